import io
from dataclasses import replace

import pytest
from PIL import Image

from geotag.evaluation.figures import figures
from geotag.evaluation.rejudging import at_threshold
from geotag.evaluation.runs import Evaluator, Truth, read_run
from geotag.geo import Position
from geotag.photos.labels import Authorship
from geotag_workers.demo.scenes import Scene
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, view
from tests.support.runs import query

OWN = "index/red-lighthouse-0.jpg"


def references(evaluated):
    return [id for candidate in evaluated.candidates for id in candidate.references]


def test_a_query_matches_neither_itself_nor_a_copy_nor_on_request_its_uploader(geotagger):
    original, evaluator = view(0, 0), Evaluator(geotagger)
    copy = encode(Image.open(io.BytesIO(original)).resize((280, 210)), quality=70)
    assert references(geotagger.locate(copy))[0] == OWN
    assert OWN not in references(evaluator("a copy", copy, Truth()))
    best = references(evaluator("new", view(), Truth()))[0]
    assert best not in references(evaluator(best, view(), Truth()))
    uploader = Truth(user="user" + best[-5])
    assert best in references(evaluator("new", view(), uploader))
    assert not [id for id in references(Evaluator(geotagger, True)("new", view(), uploader)) if id[-5] == best[-5]]


def test_a_region_is_scored_and_comes_back_where_a_higher_threshold_takes_the_pin(geotagger):
    said, vienna = Authorship(tags=["wien", "austria"]), Truth(Position(48.2, 16.37))
    run = [Evaluator(replace(geotagger, threshold=0))("a", view(UNINDEXED_SCENE), vienna, said=said)]
    assert (run[0].region, figures(run)["city_precision"]) == (None, 0)
    found = figures([at_threshold(run[0], 0.99)])
    assert (found["right_city_share"], found["city_precision"], found["published_share"]) == (100, 100, 0)


def test_own_gps_is_the_truth_and_is_hidden_from_the_pipeline(geotagger):
    evaluated = Evaluator(geotagger)("a", encode(Scene(0).view(50), exif=gps_exif(1, 2)), Truth())
    assert (evaluated.source, evaluated.evaluation.truth) == ("visual", (1, 2))
    assert evaluated.location.lat == pytest.approx(Scene(0).position[0], abs=0.01)


def test_evaluate_saves_a_run_that_gives_the_same_figures_and_gates_a_release(scenes, scenes_index, tmp_path):
    good, bad = tmp_path / "good.jsonl", tmp_path / "bad.jsonl"
    arguments = "evaluate", scenes / "queries.csv", "--index", scenes_index
    (found,) = geotag_json(*arguments, "--output", good)
    assert (found["hit_rate"], found["with_a_reference_in_radius"]["hit_rate"]) == (77.8, 100)
    assert set(found["mean_ms"]) - {"proof"} == {"decode", "features", "search", "verify", "witness", "words"}
    assert geotag_json("evaluate", good, "--index", scenes_index, "--report", tmp_path / "report.html") == [found]
    assert f"<b>{scenes_index}</b>" in (tmp_path / "report.html").read_text()
    table = geotag(*arguments, "--output", bad, "--threshold", 1).stdout
    assert all(text in table for text in ("1 (in use)", "published_recall within 1 km", "HR@1 within 2500000 m"))
    assert len(read_run(bad)) == 18
    assert not geotag_json("compare", bad, good)[0]["worse"]
    table = geotag("compare", good, bad, "--radius-m", 500, exits=1).stdout
    assert all(text in table for text in ("unlocated", "hit_rate within 500 m"))


def test_no_flag_is_ignored_on_a_finished_run(tmp_path):
    (run := tmp_path / "run.jsonl").write_text(query("a", 10, 0.5).model_dump_json())
    (found,) = geotag_json("evaluate", run, "--threshold", 0.3, env={"GEOTAG_METHOD": "gvr"})
    assert (found["threshold"], found["published_recall"]) == (0.3, 100)
    refusal = geotag("evaluate", run, "--method", "gvr", "--no-glance", "--exclude-uploader", exits=2).stderr
    assert "--exclude-uploader, --glance, --method cannot change" in refusal
    assert "--index only gives --report" in geotag("evaluate", run, "--index", tmp_path, exits=2).stderr


def test_a_photo_keeps_its_picture_wherever_a_report_may_show_it(geotagger):
    evaluator, here = Evaluator(replace(geotagger, threshold=1)), Position(*Scene(0).position)
    miss = evaluator("a", view(), Truth(here))
    assert (miss.status, miss.evaluation.pin.landmark.label) == ("unlocated", Scene(0).name)
    assert miss.evaluation.thumbnail
    assert evaluator("a", view(), Truth()).evaluation.thumbnail is None
