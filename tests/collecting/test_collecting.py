import json
import time
from contextlib import closing, contextmanager
from email.utils import formatdate

import numpy as np
import pytest

from geotag import Geotagger
from geotag.collecting.choosing import files_in
from geotag.collecting.client import Client, retry_after_s
from geotag.collecting.collector import Collector
from geotag.collecting.commons import Commons
from geotag.collecting.folder import Folder
from geotag.errors import SetupError, UnavailableError
from geotag.geo import Area, to_points
from geotag.photos.sources import list_source
from tests.support.commands import geotag
from tests.support.pictures import view
from tests.support.wikimedia import Page, wikimedia

TOWER, QUAY = (48.85837, 2.29448), (48.85991, 2.29215)
AREA = Area(*TOWER, 2000)


@contextmanager
def commons_of(site, waits=None):
    with closing(Client("me@example.org", print, [].append if waits is None else waits.append)) as client:
        yield Commons(client, f"{site.url}/w/api.php")


def collect(site, folder, wanted=100, waits=None):
    with commons_of(site, waits) as commons:
        list(Collector(commons, Folder(folder), print).area(AREA, wanted))
    return {entry.labels.title: entry.labels for entry in list_source(folder / "manifest.jsonl", labeled=True)}


def test_only_free_photos_are_taken_with_the_cameras_position_or_an_honest_accuracy(tmp_path):
    with wikimedia([]) as elsewhere:
        pages = [
            Page("File:both.jpg", QUAY, TOWER, categories=("Quays; piers",)),
            Page("File:object.jpg", None, TOWER, licence="Public domain"),
            Page("File:../../typed.jpg", (48.858, 2.294), licence="CC0"),
            Page("File:rough.jpg", (48.86, 2.29)),
            Page("File:from afar.jpg", (48.95123, 2.29448), TOWER),
            *(Page("File:unfree.jpg", QUAY, licence=name) for name in ("CC BY-NC 2.0", "CC BY-ND", "Fair use", "")),
            Page("File:map.svg", QUAY),
            Page("File:broken.jpg", QUAY, picture=b"<html>"),
            Page("File:other host.jpg", QUAY, host=elsewhere.url),
        ]
        with wikimedia(pages) as site:
            found = collect(site, tmp_path)
    positions = {name: (each.lat, each.lon, each.accuracy_m) for name, each in found.items()}
    assert positions == {"both": (*QUAY, None), "object": (*TOWER, 300), "../../typed": (48.858, 2.294, 100)}
    assert (found["both"].tags, found["both"].private, elsewhere.requests) == (("Quays; piers",), False, [])


def test_it_waits_as_told_stops_when_told_to_stay_away_and_resumes(tmp_path):
    lag = 200, {"mediawiki-api-error": "maxlag", "retry-after": "7"}
    faults, waits = {1: lag, 5: (429, {"retry-after": "40"}), 8: (429, {"retry-after": "3600"})}, []
    with wikimedia([Page(f"File:{n}.jpg", QUAY) for n in range(4)], faults=faults) as site:
        with pytest.raises(UnavailableError, match="60 minutes"):
            collect(site, tmp_path, waits=waits)
        assert (len(site.requests), waits[1] > 6, waits[5] > 39, max(waits[2:5]) < 1) == (8, True, True, True)
        with (tmp_path / "manifest.jsonl").open("a") as manifest:
            manifest.write('{"id": "cut')
        (tmp_path / "photos" / "4.jpg").unlink()
        site.requests.clear()
        site.faults.clear()
        assert sorted(collect(site, tmp_path)) == list("0123")
        assert site.downloads == [f"/thumb/{number}/960px.jpg" for number in (4, 2, 1)]


def test_retry_after_holds_seconds_or_a_date():
    assert retry_after_s(formatdate(time.time() + 10_000, usegmt=True)) == pytest.approx(10_000, rel=0.1)
    assert [retry_after_s(text) for text in ("12", "", "soon", "-1", "²")] == [12, None, None, None, None]


@pytest.mark.parametrize("area", [Area(*TOWER, 3000), Area(-16.8, 179.99, 25_000)])
def test_an_area_is_covered_beyond_what_one_search_can_give(area):
    offsets = np.random.default_rng(0).uniform(-1.1, 1.1, (900, 2)) * area.radius_m / 111_195
    positions = [(area.lat + north, (area.lon + east + 180) % 360 - 180) for north, east in offsets.tolist()]
    with wikimedia([Page(f"File:{n}.jpg", at) for n, at in enumerate(positions)]) as site, commons_of(site) as commons:
        found = [file.page_id for file in files_in(commons, area, 1000)]
    inside = [n for n, at in enumerate(positions, 1) if area.contains(to_points(*at))]
    assert (sorted(found), len(inside) > 500) == (inside, True)


@pytest.mark.parametrize("contact", ["", "me", "me@example.org\r\nx-other: 1", "é@example.org"])
def test_the_contact_must_be_one_and_stay_in_its_header(contact):
    with pytest.raises(SetupError, match="--contact"):
        Client(contact, print)


def test_the_best_known_sights_become_an_index(tmp_path):
    point = f"Point({TOWER[1]} {TOWER[0]})"
    sights = [("Eiffel Tower", "Tour Eiffel", point), ("Tycho", "Tycho", f"<moon> {point}"), ("Third", "Third", point)]
    pages = [
        Page("File:The Eiffel tower.jpg", QUAY, picture=view(1, 1)),
        Page("File:DSC1.jpg", QUAY, categories=("Tour Eiffel at night",), user="Ben", picture=view(1, 2)),
        Page("File:A pigeon.jpg", QUAY, user="Cem"),
    ]
    with wikimedia(pages, sights=sights) as site:
        urls = "--commons-url", f"{site.url}/w/api.php", "--wikidata-url", f"{site.url}/sparql"
        geotag("collect", "--landmarks", 2, "--contact", "me@example.org (Anna)", *urls, cwd=tmp_path)
    (agent,) = site.agents
    assert agent.startswith("geotag-collect-bot/")
    assert r"(me@example.org \(Anna\))" in agent
    rows = [json.loads(line) for line in (tmp_path / "commons" / "manifest.jsonl").read_text().splitlines()]
    assert [(row["author"], row["licence"], row["page"]) for row in rows] == [
        ("Anna & co", "CC BY-SA 4.0", f"{site.url}/wiki/1"),
        ("Ben & co", "CC BY-SA 4.0", f"{site.url}/wiki/2"),
    ]
    geotag("index", "build", tmp_path / "commons" / "manifest.jsonl", "--index", tmp_path / "index")
    similar = Geotagger.open(tmp_path / "index").similar(view(1))
    assert [each.landmark for each in similar] == ["Eiffel Tower"] * 2
