"""The page in a browser. Where the server is not the point, the browser answers /explain itself."""

import base64
import re

import httpx
import pytest

from tests.support.api import start_api
from tests.support.browser import MARKUP, PHONE, choose, drop, expect, open_browser, scrolls_sideways
from tests.support.pictures import view
from tests.support.stack import Workers

pytestmark = pytest.mark.xdist_group("page")

TOKEN = "a-secret"
# The browser answers for this one too, so nothing is sent to it.
TILES = "http://tiles.localhost"
PICTURE = base64.b64encode(view()).decode()
PARIS = {"location": {"lat": 48.858, "lon": 2.294, "radius_m": 30}, "status": "located"}
PARIS["place"] = {"city": "Paris", "country": "FR", "distance_km": 4.0}


def explanation(guess=None, rejected=True, **result):
    """`guess` is the confidence of one guess, in Marseille."""
    marseille = {"lat": 43.26984, "lon": 5.39589}
    place = {"city": "Marseille", "country": "FR", "distance_km": 3.2}
    count = guess is not None
    candidates = [marseille | {"confidence": guess, "references": ["stadium.jpg"]}] * count
    return {
        "result": {"status": "unlocated", "confidence": guess or 0, "candidates": candidates} | result,
        "threshold": 0.8,
        "preview": PICTURE,
        "picture": PICTURE,
        "references": [marseille] * count,
        "guesses": [{"rejected": rejected, "place": place, "distance_m": 660_000, "pictures": [PICTURE]}] * count,
    }


def pin(label):
    return explanation(0.9876, False, source="visual", landmark={"label": label}, **PARIS)


@pytest.fixture(scope="module")
def url(scenes_index, tmp_path_factory):
    with Workers(tmp_path_factory.mktemp("page")) as workers:
        tiles = {"tile_url": TILES + "/{z}/{x}/{y}.png", "tile_attribution": MARKUP}
        yield start_api(workers, scenes_index, api_token=TOKEN, **tiles).url


@pytest.fixture(scope="module")
def tab():
    with open_browser() as browser:
        yield browser.new_page(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def unopened(tab):
    errors = []

    def note(error):
        errors.append(error)

    tab.on("pageerror", note)
    tab.route(f"{TILES}/**", lambda route: route.fulfill(body=view()))
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.remove_listener("pageerror", note)
    assert not errors


@pytest.fixture
def page(unopened, url):
    unopened.route("**/page-settings", lambda route: route.fulfill(json={"max_photo_bytes": 2**20}))
    unopened.route("**/landmarks", lambda route: route.fulfill(json=[{"label": MARKUP, "lat": 48.9, "lon": 2.3}]))
    unopened.goto(url)
    return unopened


def answer_with(page, reply):
    """Chooses one photo, and gives its card."""
    page.route("**/explain", lambda route: route.fulfill(json=reply), times=1)
    choose(page, ("a.jpg", view()))
    expect(page.locator(".card.waiting")).to_have_count(0)
    return page.locator(".card").first


def test_the_token_guards_all_that_tells_of_the_index_or_the_operator(url):
    for method, path in (("POST", "similar"), ("POST", "explain"), ("GET", "landmarks"), ("GET", "page-settings")):
        assert httpx.request(method, f"{url}/{path}", headers={"authorization": "Bearer wrong"}).status_code == 401


def test_a_first_visit_asks_for_the_token_and_then_goes_on_with_street_tiles(unopened, url):
    (page := unopened).goto(url)
    field, problem = page.locator("#token"), page.locator("#token-problem")
    expect(field).to_be_focused()
    assert (problem.inner_text(), page.inner_text("#known")) == ("", "")
    choose(page, ("a.jpg", view(2)))
    for token, complaint in (("пароль", "only Latin letters"), ("wrong", "did not accept")):
        field.fill(token)
        page.keyboard.press("Enter")
        expect(problem).to_contain_text(complaint)
        expect(field).to_be_focused()
    assert not scrolls_sideways(page)
    field.fill(TOKEN)
    with page.expect_request(f"{TILES}/**") as tile:
        page.keyboard.press("Enter")
    expect(page.locator(".card h2")).to_have_text("Blue Bridge")
    expect(field).to_be_hidden()
    expect(page.locator(f".leaflet-tile-loaded[src^='{TILES}']").first).to_be_attached()
    assert tile.value.headers["referer"] == f"{url}/"
    assert "authorization" not in tile.value.headers
    assert MARKUP in page.inner_text(".leaflet-control-attribution")


def test_each_photo_has_its_own_card_from_the_start_whatever_the_order_of_the_answers(page, tmp_path):
    paths, held = [tmp_path / f"{name}.jpg" for name in "abcd"], []
    for number, path in enumerate(paths):
        path.write_bytes(view(number))
    names = {path.read_bytes(): path.stem for path in paths}
    page.route("**/explain", lambda route: held.append(route))
    page.set_input_files("#photos", paths[0])
    drop(page, *paths[1:])
    page.set_input_files("#photos", paths[0])
    expect(page.locator(".name")).to_have_text(["5a.jpg", "2b.jpg", "3c.jpg", "4d.jpg", "1a.jpg"])
    previews = "all => Promise.all(all.map(each => each.decode().then(() => each.naturalWidth)))"
    assert page.locator(".preview img").evaluate_all(previews) == [320] * 5
    for waiting in range(5, 0, -1):
        expect(page.locator(".card.waiting")).to_have_count(waiting)
        while not held:
            page.evaluate("new Promise(requestAnimationFrame)")
        route = held.pop()
        route.fulfill(json=pin(names[route.request.post_data_buffer]))
    expect(page.locator(".card h2")).to_have_text(list("abcda"))
    page.get_by_label("Remove").first.click()
    assert sorted(page.locator("#map .pin").all_text_contents()) == list("1234")


def test_a_pin_can_be_copied_and_opened_and_names_stay_text(page):
    expect(page.locator("#map .landmark")).to_have_text(MARKUP)
    card = answer_with(page, pin(MARKUP))
    assert card.locator("h2").inner_text() == MARKUP
    assert re.findall(r"[\d.]+%", card.text_content()) == ["98.7%"]
    expect(page.locator("#map .town").first).to_be_attached()
    card.get_by_text("Copy position").click()
    expect(card.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "48.85800, 2.29400"
    assert "mlat=48.858&mlon=2.294" in card.get_by_role("link").get_attribute("href")
    card.get_by_text("Close-up", exact=True).click()
    expect(page.locator(".leaflet-control-scale")).to_have_text(re.compile(r"^\d0 m$"))
    choose(page, (MARKUP * 9, b"x" * (2**20 + 1)))
    expect(card.locator(".name")).to_contain_text(MARKUP)
    assert (page.title(), scrolls_sideways(page)) == ("geotag", False)


def test_a_rejected_guess_is_folded_away_and_never_on_the_map(page):
    for reply, basis, reason in (
        (explanation(0.0001), "No guess reached the confidence of 80%", "under 0.1%, and a pin needs 80%"),
        (explanation(0.95, source="exif", **PARIS), "Rests on GPS", "it lies 660 km from the answer"),
    ):
        card = answer_with(page, reply)
        assert basis in card.inner_text()
        assert "Marseille" not in card.inner_text()
        assert page.locator(".evidence, #map .reference").count() == 0
        card.get_by_text("1 rejected guess").click()
        assert all(text in card.inner_text() for text in ("Marseille, France", "Rejected", reason))
        assert not re.search(r"43\.2|stadium|agree", card.inner_text())


def test_time_and_words_are_named_and_a_region_is_never_a_pin(page):
    lyon = {"city": "Lyon", "country": "FR", "lat": 45.75, "lon": 4.85, "confidence": 0.91}
    text = answer_with(page, explanation(region=lyon)).inner_text()
    assert all(words in text for words in ("probably near Lyon, France", "Rests on words", "25 km", "91%"))
    country = lyon | dict.fromkeys(["city", "lat", "lon"])
    assert "probably in France" in answer_with(page, explanation(region=country)).inner_text()
    assert [page.locator(f"#map .{kind}").count() for kind in ("pin", "region")] == [0, 1]
    assert "Rests on time" in answer_with(page, explanation(source="time", confidence=0.9, **PARIS)).inner_text()
    assert page.locator("#map .pin").count() == 1


def test_each_failure_is_blamed_on_its_cause_and_can_be_tried_again(page, tmp_path):
    card, title = page.locator(".card").first, page.locator(".card h2").first
    drop(page, tmp_path)
    expect(title).to_have_text("This is a folder")
    choose(page, ("huge.jpg", b"x" * (2**20 + 1)))
    expect(card).to_contain_text("It has 2 MiB, and the limit is 1 MiB.")

    page.route("**/explain", lambda route: route.abort())
    choose(page, ("a.heic", b"nothing that a browser can show"))
    expect(title).to_have_text("The server cannot be reached")
    for reply, words in (
        ({"status": 502, "body": "<html>Bad Gateway"}, "a proxy in front of it, gave HTTP status 502"),
        ({"status": 413, "body": "<html>"}, "A proxy in front of the server refused its size"),
        ({"status": 422, "json": explanation(error={"code": "not_a_photo", "message": "empty"})}, "is not a photo"),
        ({"json": pin("Tower")}, "Tower"),
    ):
        page.route("**/explain", lambda route, _, reply=reply: route.fulfill(**reply))
        card.get_by_text("Try again").click()
        expect(card).to_contain_text(words)
    assert card.locator(".preview img").get_attribute("src").endswith(PICTURE)


def test_a_hung_server_is_given_up_on(page):
    page.clock.install()
    page.route("**/explain", lambda _: None)
    with page.expect_request("**/explain"):
        choose(page, ("a.jpg", view()))
    page.clock.fast_forward("00:11")
    expect(page.locator(".card h2")).to_have_text("Still looking…")
    expect(page.get_by_text("Try again")).to_be_visible()
    page.clock.fast_forward("02:00")
    expect(page.locator(".card h2")).to_have_text("The server did not answer")
