"""The figures that the product must reach, with default settings, on the real photos."""

import csv
import json
import os
import resource

import pytest

from tests.support.commands import geotag, geotag_json
from tests.support.shared_data import PHOTOS, UPLOADS, needs_photos, needs_uploads, score

LANDMARKS, CAMPUS = PHOTOS / "landmarks", PHOTOS / "campus"
# The comparisons between ways of serving take every so many queries. QUERY_STRIDE=1 takes them all.
STRIDE = int(os.environ.get("QUERY_STRIDE", 8))
on_landmarks = pytest.mark.xdist_group("landmarks")


@pytest.fixture(scope="module")
def landmarks_index(tmp_path_factory):
    index = tmp_path_factory.mktemp("landmarks")
    geotag("index", "build", LANDMARKS / "index.csv", "--index", index)
    return index


@pytest.fixture(scope="module")
def answers(landmarks_index):
    return {
        result["id"]: result for result in geotag_json("locate", LANDMARKS / "queries.csv", "--index", landmarks_index)
    }


def some_queries(folder, keep):
    """A manifest of the landmarks queries that `keep` accepts, under their usual ids."""
    with (LANDMARKS / "queries.csv").open(encoding="utf-8") as file:
        paths = [row["path"] for number, row in enumerate(csv.DictReader(file)) if keep(number, row)]
    (folder / "some.csv").write_text("id,path\n" + "".join(f"{path},{LANDMARKS / path}\n" for path in paths))
    return folder / "some.csv"


@needs_photos
@on_landmarks
def test_landmarks(answers):
    figures = score("landmarks", answers.values())
    assert figures["hit_rate"] >= 96
    assert figures["recall_at_99_precision"] >= 85
    assert figures["published_precision"] >= 98
    assert figures["published_recall"] >= 80
    assert figures["landmark_named_right"] >= 93


@needs_photos
@on_landmarks
def test_the_broker_and_four_shard_processes_give_the_same_answers(stack, landmarks_index, answers, tmp_path):
    shards = [stack.start_shard(landmarks_index, number, 4) for number in range(4)]
    stack.start("tagger", index=landmarks_index, shard_addresses=",".join(shard.address for shard in shards))
    geotag("send", some_queries(tmp_path, lambda number, _: number % STRIDE == 0), env=stack.environment)
    expected = dict(list(answers.items())[::STRIDE])
    assert stack.by_key("located", len(expected), within_s=500) == expected


@needs_photos
@on_landmarks
def test_four_shards_in_process_give_the_same_answers(landmarks_index, answers, tmp_path):
    queries = some_queries(tmp_path, lambda number, _: number % STRIDE == 0)
    results = geotag_json("locate", queries, "--index", landmarks_index, "--shards", 4)
    assert results == list(answers.values())[::STRIDE]


@needs_photos
def test_campus(tmp_path):
    index = tmp_path / "index"
    geotag("index", "build", CAMPUS / "index.csv", "--index", index)
    (evaluated,) = geotag_json(
        "evaluate", CAMPUS / "queries.csv", "--index", index, "--output", run := tmp_path / "run.jsonl"
    )
    figures = score("campus", map(json.loads, run.read_text().splitlines()))
    assert {name: evaluated.get(name, 0) for name in figures} == figures
    assert figures["hit_rate"] >= 68
    assert figures["published_share"] >= 70
    assert figures["inside_own_radius"] >= 85
    assert figures["median_radius_m"] <= 60

    # The campus is also an index of a single place, with no rival to calibrate against.
    elsewhere = geotag_json(
        "locate", some_queries(tmp_path, lambda _, row: row["kind"] == "elsewhere"), "--index", index
    )
    assert sum(result["status"] == "located" for result in elsewhere) <= 0.02 * len(elsewhere)


@needs_uploads
def test_every_real_upload_is_answered_within_2_gb(scenes_index):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))

    results = geotag_json("locate", UPLOADS, "--index", scenes_index, preexec_fn=limit)
    assert len(results) == 52
    assert {result["source"] for result in results} == {"exif", None}
