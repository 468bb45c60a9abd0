import csv
import io

import pytest
from PIL import Image

from geotag.evaluation.runs import Evaluator, Truth, read_run
from geotag_workers.demo.scenes import Scene
from tests.support.browser import MARKUP, open_page
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import encode, gps_exif, view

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


def test_own_gps_is_the_truth_and_is_hidden_from_the_pipeline(geotagger):
    evaluated = Evaluator(geotagger)("a", encode(Scene(0).view(50), exif=gps_exif(1, 2)), Truth())
    assert (evaluated.source, evaluated.evaluation.truth) == ("visual", (1, 2))
    assert evaluated.location.lat == pytest.approx(Scene(0).position[0], abs=0.01)


def test_evaluate_saves_a_run_that_gives_the_same_figures_and_gates_a_release(scenes, scenes_index, tmp_path):
    good, bad = tmp_path / "good.jsonl", tmp_path / "bad.jsonl"
    arguments = "evaluate", scenes / "queries.csv", "--index", scenes_index, "--radius-m", 1000
    (found,) = geotag_json(*arguments, "--output", good)
    assert (found["hit_rate"], found["with_a_reference_in_radius"]["hit_rate"]) == (77.8, 100)
    assert set(found["mean_ms"]) == {"decode", "features", "search", "verify"}
    assert geotag_json("evaluate", good, "--radius-m", 1000) == [found]
    assert "HR@1 within 2500000 m" in geotag(*arguments, "--output", bad, "--threshold", 1).stdout
    assert len(read_run(bad)) == 18
    assert not geotag_json("compare", bad, good, "--radius-m", 1000)[0]["worse"]
    assert "unlocated" in geotag("compare", good, bad, "--radius-m", 1000, exits=1).stdout


def test_the_report_needs_no_network_and_markup_stays_text(scenes, own_index, tmp_path):
    for name, id in (("add.csv", f"reference {MARKUP}"), ("ask.csv", f"query {MARKUP}")):
        with (tmp_path / name).open("w", newline="") as file:
            photo = scenes / f"queries/red-windmill-{8 + (name == 'ask.csv')}.jpg"
            csv.writer(file).writerows(
                [["id", "path", "lat", "lon", "tags", "landmark"], [id, photo, ord(name[1]) - 90, 5, MARKUP, MARKUP]]
            )
    geotag("index", "add", tmp_path / "add.csv", "--index", own_index)
    geotag("evaluate", tmp_path / "ask.csv", "--index", own_index, "--report", report := tmp_path / "report.html")
    with open_page(report.as_uri()) as (page, requests):
        text = page.inner_text("body")
        assert all(f"{role} {MARKUP}" in text for role in ("query", "reference", "shows", "taken for"))
        assert page.title() == "geotag evaluation"
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [200, 200]
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
