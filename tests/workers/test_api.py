import base64
import socket

import httpx
import pytest

from geotag.errors import SetupError
from geotag.limits import MAX_PHOTO_BYTES
from geotag_workers.api.tiles import tile_origin
from geotag_workers.demo.scenes import Scene
from tests.support.api import start_api
from tests.support.browser import PHONE, choose, expect, open_page, scrolls_sideways
from tests.support.commands import geotag
from tests.support.doubt import doubtful_view
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, view
from tests.support.stack import Workers

pytestmark = pytest.mark.xdist_group("api")

TITLED = b"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:dc="http://purl.org/dc/elements/1.1/">
<rdf:Description dc:title="Wien, Austria"/></rdf:RDF>"""


@pytest.fixture(scope="module")
def api(scenes_index, tmp_path_factory):
    with Workers(tmp_path_factory.mktemp("api")) as workers:
        api = start_api(workers, scenes_index)
        with httpx.Client(base_url=api.url, timeout=60) as client:
            client.metric = api.metric
            yield client
        assert api.terminate() == 0
        assert "Traceback" not in api.output


def test_a_body_or_a_form_gets_the_result_that_python_gives(api, geotagger):
    expected = geotagger.locate(view(2), id="a").model_dump(mode="json")
    assert expected["status"] == "located"
    assert api.post("/locate?id=a", content=view(2)).json() == expected
    assert api.post("/locate?id=a", files={"photo": ("x.jpg", view(2))}).json() == expected
    assert api.post("/explain?id=a", content=view(2)).json()["result"] == expected


def test_a_hint_elsewhere_lowers_the_confidence(api, geotagger):
    doubtful = doubtful_view(geotagger)
    plain, hinted = (
        api.post("/locate", content=doubtful, params=hint).json()["confidence"]
        for hint in ({}, {"near_lat": -80, "near_lon": 0, "near_radius_m": 10})
    )
    assert hinted < plain


def test_the_query_carries_words_as_python_does(api, geotagger):
    said = {"id": "a", "user": "anna", "title": "Austria", "taken": "2024-05-04T12:00:00+02:00"}
    expected = geotagger.locate(view(UNINDEXED_SCENE), tags=["cat", "dog", "wien"], **said)
    answer = api.post("/locate", content=view(UNINDEXED_SCENE), params=said | {"tags": ["cat", "dog;wien"]}).json()
    assert (answer, answer["region"]["city"]) == (expected.model_dump(mode="json"), "Vienna")
    assert api.metric("geotag_regions_total", kind="city") >= 1


def test_similar(api):
    assert [each["landmark"] for each in api.post("/similar?count=3", content=view(2)).json()] == [Scene(2).name] * 3


@pytest.mark.parametrize(
    ("path", "request_", "status", "code"),
    [
        ("/locate", {"content": b"words"}, 422, "not_a_photo"),
        ("/similar", {"content": b""}, 422, "not_a_photo"),
        ("/similar?count=0", {"content": b"x"}, 400, "bad_message"),
        ("/locate?near_lat=95&near_lon=0&near_radius_m=1", {"content": b"x"}, 400, "bad_message"),
        ("/locate?taken=yesterday", {"content": b"x"}, 400, "bad_message"),
        ("/locate?near_lat=5", {"content": b"x"}, 400, "bad_message"),
        ("/locate", {"files": {"a": b"x", "b": b"y"}}, 400, "bad_message"),
        (
            "/locate",
            {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
            400,
            "bad_message",
        ),
        ("/locate", {"content": b"x", "headers": {"host": "rebound.example"}}, 403, "forbidden"),
        ("/locate", {"content": b"x", "headers": {"origin": "https://other.example"}}, 403, "forbidden"),
    ],
)
def test_refusals_are_named(api, path, request_, status, code):
    answer = api.post(path, **request_)
    assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)


def test_too_large_a_photo_is_refused_before_it_is_sent(api):
    with socket.create_connection((api.base_url.host, api.base_url.port), 60) as connection:
        connection.sendall(
            b"POST /locate HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n" % (MAX_PHOTO_BYTES + 1)
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_openapi_describes_each_call(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert paths.pop("/landmarks").keys() == {"get"}
    assert paths.keys() == {"/locate", "/explain", "/similar"}
    assert all("application/octet-stream" in path["post"]["requestBody"]["content"] for path in paths.values())


def test_beyond_loopback_it_does_not_start_without_a_token(scenes_index):
    assert (
        "GEOTAG_API_TOKEN" in geotag("run", "api", "--index", scenes_index, "--api-listen", "0.0.0.0:0", exits=2).stderr
    )


def test_the_landmarks_are_listed_with_their_positions(api):
    listed = {each["label"]: (each["lat"], each["lon"]) for each in api.get("/landmarks").json()}
    assert listed == {Scene(n).name: pytest.approx(Scene(n).position, abs=0.001) for n in range(UNINDEXED_SCENE)}


def test_a_photo_with_gps_far_from_any_landmark_has_a_preview_and_no_guess(api):
    explanation = api.post("/explain", content=encode(Scene(2).view(100), exif=gps_exif(48.858, 2.294))).json()
    assert (explanation["result"]["source"], explanation["guesses"]) == ("exif", [])
    assert base64.b64decode(explanation["preview"]).startswith(b"\xff\xd8")


@pytest.mark.parametrize(("gps", "rejected"), [(Scene(2).position, False), (Scene(3).position, True)])
def test_a_sure_guess_is_rejected_where_the_gps_says_otherwise(api, gps, rejected):
    explanation = api.post("/explain", content=encode(Scene(2).view(100), exif=gps_exif(*gps))).json()
    assert explanation["result"]["candidates"][0]["confidence"] > explanation["threshold"]
    best, *others = explanation["guesses"]
    assert (best["rejected"], len(best["pictures"])) == (rejected, 4)
    assert {(guess["rejected"], len(guess["pictures"])) for guess in others} == {(True, 1)}


@pytest.mark.parametrize("path", ["/map/20/0/0.svg", "/map/1/-1/0.svg", "/map/towns?zoom=1"])
def test_the_map_refuses_what_is_not_on_it(api, path):
    assert api.get(path).status_code == 400


def test_a_tile_server_is_named_to_the_browser_by_its_origin_alone():
    assert tile_origin("https://{s}.tiles.example:8443/{z}/{x}/{y}{r}.png?key=k") == "https://*.tiles.example:8443"
    for url in ("tiles.example/{z}/{x}/{y}", "https://a.example/{z}/{x}", "https://a.example; x/{z}/{x}/{y}"):
        with pytest.raises(SetupError, match="GEOTAG_TILE_URL"):
            tile_origin(url)


def test_as_it_comes_the_page_shows_the_index_and_an_answer_and_loads_nothing_from_elsewhere(api):
    with open_page(url := str(api.base_url)) as (page, requests):
        expect(page.locator("#known")).to_have_text("The index knows 7 named landmarks.")
        expect(page.locator("#map")).to_contain_text(Scene(3).name)
        choose(page, ("a.jpg", view(2)))
        expect(page.locator(".card h2")).to_have_text(Scene(2).name)
        expect(page.locator(".basis")).to_contain_text("Rests on pixels.")
        expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
        expect(page.locator(".leaflet-control-scale")).to_contain_text("km")
        assert page.locator("#map .reference").count() == 8
        assert "index/" not in page.inner_text(".card")

        page.set_viewport_size(PHONE)
        page.click("summary")
        assert not scrolls_sideways(page)
        pictures = page.locator(".evidence img")
        widths = pictures.evaluate_all("all => Promise.all(all.map(each => each.decode().then(() => each.width)))")
        assert (len(widths), widths[0] > 300, min(widths) > 150) == (5, True, True)

        choose(page, ("b.jpg", encode(Scene(UNINDEXED_SCENE).view(100), xmp=TITLED)))
        expect(page.locator(".card h2", has_text="No pin")).to_contain_text("probably near Vienna, Austria")
        page.locator(".card", has_text="No pin").get_by_text("Show on map").click()
        expect(page.locator("#map .town").first).to_be_attached()
        assert all(request.startswith((url, f"blob:{url}", "data:")) for request in requests)
