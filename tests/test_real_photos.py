"""Default settings on parts of the real photos. The whole sets take too long here: the benchmarks hold those."""

import json
import os
import resource
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import geotag, geotag_json
from tests.support.shared_data import PHOTOS, UPLOADS, needs_photos, needs_uploads, part_of, score

LANDMARKS = PHOTOS / "landmarks"
# The comparisons between ways of serving take every so many of the queries. QUERY_STRIDE=1 takes them all.
STRIDE = int(os.environ.get("QUERY_STRIDE", 6))
on_landmarks = pytest.mark.xdist_group("landmarks")


@pytest.fixture(scope="module")
def landmarks_index(tmp_path_factory):
    """A young one, with three photos of each landmark."""
    folder, seen = tmp_path_factory.mktemp("landmarks"), Counter()

    def is_among_the_first(_number, row):
        seen.update([name := row["true_landmark"]])
        return name and seen[name] <= 3

    geotag("index", "build", part_of(LANDMARKS / "index.csv", folder, is_among_the_first), "--index", folder / "index")
    return folder / "index"


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    return part_of(LANDMARKS / "queries.csv", tmp_path_factory.mktemp("queries"), lambda number, _: number % 10 == 0)


@pytest.fixture(scope="module")
def answers(landmarks_index, queries):
    return geotag_json("locate", queries, "--index", landmarks_index)


@needs_photos
@on_landmarks
def test_landmarks(answers, queries):
    figures = score("landmarks", answers, queries)
    assert figures["published_precision"] >= 98
    assert figures["published_recall"] >= 50


@needs_photos
@on_landmarks
def test_ordinary_uploads_get_no_wrong_pin(landmarks_index, tmp_path):
    uploads = part_of(PHOTOS / "flickr" / "queries.csv", tmp_path, lambda number, _: number % 6 == 0)
    assert score("flickr", geotag_json("locate", uploads, "--index", landmarks_index), uploads)["wrong_pins"] == 0


@needs_photos
@on_landmarks
def test_the_broker_and_four_shards_give_the_same_answers(stack, landmarks_index, queries, answers, tmp_path):
    some, expected = part_of(queries, tmp_path, lambda number, _: number % STRIDE == 0), answers[::STRIDE]
    shards = [stack.start_shard(landmarks_index, number, 4) for number in range(4)]
    stack.start("tagger", index=landmarks_index, shard_addresses=",".join(shard.address for shard in shards))
    geotag("send", some, env=stack.environment)
    assert stack.by_key("located", len(expected), within_s=500) == {result["id"]: result for result in expected}
    assert geotag_json("locate", some, "--index", landmarks_index, "--shards", 4) == expected


@needs_photos
def test_evaluate_gives_the_scorers_figures_at_street_level(tmp_path):
    references = part_of(PHOTOS / "campus" / "index.csv", tmp_path, lambda number, _: number % 12 == 0)
    asked = part_of(PHOTOS / "campus" / "queries.csv", tmp_path, lambda number, _: number % 16 == 0)
    geotag("index", "build", references, "--index", index := tmp_path / "index")
    (evaluated,) = geotag_json(
        "evaluate", asked, "--index", index, "--radius-m", 25, "--output", run := tmp_path / "run.jsonl"
    )
    figures = score("campus", map(json.loads, run.read_text().splitlines()), asked)
    assert {name: evaluated.get(name, 0) for name in figures} == figures
    assert figures["published_within_1_km"] == 100

    # The campus is also an index of a single place, with no rival to calibrate against.
    elsewhere = part_of(LANDMARKS / "queries.csv", tmp_path, lambda n, row: row["kind"] == "elsewhere" and n % 4 == 0)
    assert not any(result["location"] for result in geotag_json("locate", elsewhere, "--index", index))


@needs_uploads
def test_every_real_upload_is_answered_within_2_gb(scenes_index):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))

    results = geotag_json("locate", UPLOADS, "--index", scenes_index, preexec_fn=limit)
    assert sum(Path(result["id"]).parent == UPLOADS for result in results) == 52  # the others are in reported/
    assert {result["source"] for result in results} == {"exif", None}
