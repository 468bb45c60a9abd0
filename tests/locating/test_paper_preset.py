import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

from geotag import Geotagger
from geotag.locating.retrieval import Tuning
from geotag_workers.demo.scenes import Scene
from geotag_workers.settings import Settings
from geotag_workers.shards.connecting import make_geotagger
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.pictures import UNINDEXED_SCENE, encode, labeled, view
from tests.support.stack import Workers

pytestmark = pytest.mark.xdist_group("paper")


@pytest.fixture(scope="module")
def index(scenes, tmp_path_factory):
    index = tmp_path_factory.mktemp("paper")
    geotag("index", "build", scenes / "index.csv", "--index", index, "--preset", "paper")
    return index


def test_it_locates_and_names_with_no_neural_network(index, tmp_path):
    (tmp_path / "a.jpg").write_bytes(view(4))
    script = f"""
import sys
from geotag import Geotagger
print(Geotagger.open({str(index)!r}).locate({str(tmp_path / "a.jpg")!r}).landmark.label)
assert not {{"onnxruntime", "torch", "huggingface_hub"}} & set(sys.modules)"""
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()
        == Scene(4).name
    )


def test_a_photo_with_one_keypoint_or_none_is_unlocated(index):
    gradient = Image.linear_gradient("L").point(lambda shade: shade // 64 * 80)
    assert Geotagger.open(index).locate(encode(gradient)).status == "unlocated"


def test_shard_processes_give_the_same_answer(index, tmp_path):
    with Workers(tmp_path) as workers:
        shards = [shard.ready() for shard in [workers.start_shard(index, number, 2) for number in range(2)]]
        remote = make_geotagger(Settings.load(index=str(index), shard_addresses=[shard.address for shard in shards]))
        remote.refresh()
        assert remote.locate(view(4)) == Geotagger.open(index).locate(view(4))


def test_its_parameters_take_effect(index):
    geotagger = Geotagger.open(index)
    # Geo-distinctiveness needs rival locations, so the photo shows two places.
    photo = Scene(4).view(100)
    photo.paste(Scene(5).view(100).crop((0, 0, photo.width // 2, photo.height)))
    usual = geotagger.locate(photo := encode(photo))
    for tuning in (
        Tuning({"a": 2}),
        Tuning({"b": 2}),
        Tuning({"delta": 500}),
        Tuning({"theta": 1}),
        Tuning(location_m=1e7),
    ):
        assert replace(geotagger, tuning=tuning).locate(photo).confidence != usual.confidence


def test_live_updates_landmark_locations_and_a_new_vocabulary(index, stack, tmp_path):
    own = shutil.copytree(index, tmp_path / "index")
    stack.start("indexer", index=own, publish_after_s=0.2)
    for number in range(4):
        stack.send(str(number), labeled(str(number), UNINDEXED_SCENE, number, landmark=f"Mill {number % 2}"), "labeled")
    eventually(lambda: stack.committed("-indexer") == 4)
    (photo := tmp_path / "a.jpg").write_bytes(view(UNINDEXED_SCENE))

    def best(*options):
        return sorted(geotag_json("locate", photo, "--index", own, *options)[0]["candidates"][0]["references"])

    assert best() == list("0123")
    assert best("--locations-by-landmark") in (["0", "2"], ["1", "3"])
    (old,) = own.glob("vocabularies/*")
    geotag("index", "rebuild", "--index", own)
    assert not old.exists()
    assert best() == list("0123")
