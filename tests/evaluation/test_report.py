import pytest
from PIL import Image

from geotag.evaluation.figures import figures
from geotag.evaluation.report import render_report
from geotag.index.catalogue import Catalogue
from geotag.index.store import Store
from geotag.locating.explaining import jpeg_base64
from tests.support.browser import MARKUP, PHONE, open_page, scrolls_sideways
from tests.support.runs import query

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def report(scenes_index, tmp_path_factory):
    pictures = {"thumbnail": jpeg_base64(Image.new("RGB", (200, 150)), 200), "references": ["index/blue-bridge-0.jpg"]}
    run = [
        query("right", 10, 0.99, **pictures),
        query("less-sure", 5000, 0.85, **pictures),
        query(f"query {MARKUP}", 30_000, 0.9, label=MARKUP, landmark=MARKUP, **pictures),
        query("missed", 10, 0.7999, **pictures),
        query("rightly-unlocated", 9000, 0.7, "unindexed", **pictures),
    ]
    run[2].candidates[0].references.append(f"removed {MARKUP}")
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_report(run, figures(run), Catalogue(Store(scenes_index))))
    with open_page(path.as_uri()) as (page, requests):
        yield page
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def test_it_leads_with_the_outcomes_and_marks_the_threshold_in_use(report):
    assert all(text in report.inner_text("#setup") for text in ("the-index", "56 references", "fused"))
    assert report.locator("h2").first.inner_text() == "In 1,000 photos like these, at the threshold of 0.8"
    assert report.locator(".tiles b").all_inner_texts() == ["200", "400", "200", "200"]
    assert "200 wrong guesses, at the cost of 200 right ones" in report.inner_text("#cost")
    assert report.inner_text(".in-use").split() == ["0.8", "in", "use", "200", "400", "200", "200"]


def test_wrong_pins_come_before_misses_each_with_its_pictures(report):
    wrong, less_sure, missed = report.locator(".case").all_inner_texts()
    assert all(f"{role} {MARKUP}" in wrong for role in ("query", "removed", "shows", "Taken for"))
    assert all(text in less_sure for text in ("Taken for Tower", "5 km from the truth", "0.850"))
    assert "A right guess was rejected at confidence 0.799" in missed
    assert report.evaluate("[...document.images].map(image => image.naturalWidth)") == [200] * 6
    assert report.title() == "geotag evaluation"


def test_charts_have_legends_and_calibration_its_diagonal(report):
    legends = [text.split() for text in report.locator("#charts .legend").all_inner_texts()]
    methods = ["fused", "dvem", "gvr", "visnn"]
    assert legends == [methods, methods, [*methods, "perfect"]]
    assert report.get_by_role("img", name="Calibration").locator(".diagonal").is_visible()


def test_it_fits_a_phone(report):
    report.set_viewport_size(PHONE)
    assert not scrolls_sideways(report)
