import json
import re
import socket

import httpx
import pytest

from geotag.limits import MAX_PHOTO_BYTES
from geotag_workers.demo.scenes import Scene
from tests.support.browser import MARKUP, open_page
from tests.support.commands import geotag
from tests.support.pictures import UNINDEXED_SCENE, view
from tests.support.stack import Workers

pytestmark = pytest.mark.xdist_group("api")


def start_api(workers, index, **settings):
    api = workers.start("api", index=index, api_listen="127.0.0.1:0", **settings).ready()
    api.url = re.search(r"the page is at (http://[\d.:]+)", api.output)[1]
    return api


@pytest.fixture(scope="module")
def api(scenes_index, tmp_path_factory):
    with Workers(tmp_path_factory.mktemp("api")) as workers:
        api = start_api(workers, scenes_index)
        with httpx.Client(base_url=api.url, timeout=60) as client:
            yield client
        assert api.terminate() == 0
        assert "Traceback" not in api.output


def test_a_body_or_a_form_gets_the_result_that_python_gives(api, geotagger):
    expected = geotagger.locate(view(2), id="a").model_dump(mode="json")
    assert expected["status"] == "located"
    assert api.post("/locate?id=a", content=view(2)).json() == expected
    assert api.post("/locate?id=a", files={"photo": ("x.jpg", view(2))}).json() == expected
    assert api.post("/explain?id=a", content=view(2)).json()["result"] == expected


def test_a_hint_elsewhere_lowers_the_confidence(api):
    plain, hinted = (
        api.post("/locate", content=view(2), params=hint).json()["confidence"]
        for hint in ({}, {"near_lat": -80, "near_lon": 0, "near_radius_m": 10})
    )
    assert hinted < plain


def test_similar(api):
    assert [each["landmark"] for each in api.post("/similar?count=3", content=view(2)).json()] == [Scene(2).name] * 3


@pytest.mark.parametrize(
    ("path", "request_", "status", "code"),
    [
        ("/locate", {"content": b"words"}, 422, "not_a_photo"),
        ("/similar", {"content": b""}, 422, "not_a_photo"),
        ("/similar?count=0", {"content": b"x"}, 400, "bad_message"),
        ("/locate?near_lat=95&near_lon=0&near_radius_m=1", {"content": b"x"}, 400, "bad_message"),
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
    assert paths.keys() == {"/locate", "/explain", "/similar"}
    assert all("application/octet-stream" in path["post"]["requestBody"]["content"] for path in paths.values())


def test_beyond_loopback_it_does_not_start_without_a_token(scenes_index):
    assert (
        "GEOTAG_API_TOKEN" in geotag("run", "api", "--index", scenes_index, "--api-listen", "0.0.0.0:0", exits=2).stderr
    )


def test_the_page_asks_for_the_token_shows_the_evidence_and_keeps_markup_as_text(own_index, tmp_path):
    (tmp_path / "new.jpg").write_bytes(view(UNINDEXED_SCENE, 0))
    row = {"path": "new.jpg", "id": MARKUP, "lat": 48.858, "lon": 2.294, "landmark": MARKUP}
    (tmp_path / "new.jsonl").write_text(json.dumps(row))
    geotag("index", "add", tmp_path / "new.jsonl", "--index", own_index)

    def drop(photo, headline):
        page.set_input_files("#photo", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": photo})
        page.get_by_role("heading", name=headline).wait_for()

    with Workers(tmp_path) as workers:
        url = start_api(workers, own_index, api_token="a-secret").url
        assert httpx.post(f"{url}/similar", content=b"x", headers={"authorization": "Bearer wrong"}).status_code == 401
        with open_page(url) as (page, requests):
            drop(view(UNINDEXED_SCENE, 0), "That did not work")
            page.fill("#token", "a-secret")
            page.click("button")
            page.get_by_role("heading", name=MARKUP).wait_for()
            assert "48.85800, 2.29400, within" in page.inner_text("#detail")
            assert "Paris, FR" in page.inner_text("#place")
            assert MARKUP in page.inner_text("#candidates")
            assert page.locator("#references circle").count() == 1
            assert page.eval_on_selector("#evidence", "image => image.decode().then(() => image.naturalWidth)") > 500
            assert (page.title(), page.locator("img").count()) == ("geotag", 1)
            drop(view(UNINDEXED_SCENE + 1), "Not located")
            assert not page.is_visible("#maps")
            assert all(request.startswith((url, "data:")) for request in requests)
