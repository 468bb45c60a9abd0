import os
import shutil

import pytest

from geotag import Geotagger
from geotag.features.extractor import Extractor
from geotag_workers.demo.scenes import write_scenes
from tests.support import servers
from tests.support.commands import geotag
from tests.support.stack import Stack

# No test may reach an operator's own brokers, stores or credentials.
for name in [name for name in os.environ if name.startswith(("GEOTAG_", "AWS_")) and name != "GEOTAG_TEST_BROKERS"]:
    del os.environ[name]


@pytest.fixture(scope="session")
def extractor():
    return Extractor()


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """The demo's synthetic scenes: seven in index.csv, and two more only in queries.csv."""
    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder)
    return folder


@pytest.fixture(scope="session")
def scenes_index(scenes, tmp_path_factory):
    """Not to be changed. See `own_index`."""
    index = tmp_path_factory.mktemp("scenes-index")
    geotag("index", "build", scenes / "index.csv", "--index", index)
    return index


@pytest.fixture
def own_index(scenes_index, tmp_path):
    return shutil.copytree(scenes_index, tmp_path / "index")


@pytest.fixture(scope="session")
def geotagger(scenes_index):
    return Geotagger.open(scenes_index)


@pytest.fixture
def stack(tmp_path):
    """Topics on a broker that suits one worker a group."""
    with Stack(tmp_path, servers.Noida) as stack:
        yield stack


@pytest.fixture
def group_stack(tmp_path):
    """Topics on a broker that rebalances, and expires dead workers."""
    with Stack(tmp_path, servers.Tansu) as stack:
        yield stack


@pytest.fixture
def s3(tmp_path, monkeypatch):
    """A real S3 server with a bucket called photos, and the variables that lead to it."""
    with servers.Minio(tmp_path) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
