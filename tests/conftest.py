import os
import shutil

import pytest
from filelock import FileLock

from geotag import Geotagger
from geotag.features.extractor import Extractor
from geotag_workers.demo.scenes import write_scenes
from tests.support import servers
from tests.support.commands import geotag
from tests.support.stack import Stack

# No test may reach an operator's own brokers, stores or credentials.
for name in [name for name in os.environ if name.startswith(("GEOTAG_", "AWS_")) and name != "GEOTAG_TEST_BROKERS"]:
    del os.environ[name]


def pytest_collection_modifyitems(items):
    """The quick tests go last, so that xdist's workers end together."""
    items.sort(key=lambda item: item.path.parent.name in ("dvem", "mmlc", "models", "photos"))


@pytest.fixture(scope="session")
def extractor():
    return Extractor()


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Gives a folder that `fill` has filled, in whichever of xdist's workers asked first."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (done := shared / f"{name}.done").exists():
                fill(shared / name)
                done.touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def scenes(made_once):
    """The demo's synthetic scenes: seven in index.csv, and two more only in queries.csv."""
    return made_once("scenes", write_scenes)


@pytest.fixture(scope="session")
def scenes_index(scenes, made_once):
    """Not to be changed. See `own_index`."""
    return made_once("scenes-index", lambda index: geotag("index", "build", scenes / "index.csv", "--index", index))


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
