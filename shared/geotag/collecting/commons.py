"""Wikimedia Commons' Action API: the files near a point, and what is known of each."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import httpx

from geotag.collecting.client import Client
from geotag.errors import InputError
from geotag.geo import Area, Position, valid_position
from geotag.limits import MAX_TAGS, MAX_TEXT_LENGTH

# A search gives at most this many, nearest first, and has no next page.
MAX_FOUND = 500
MAX_RADIUS_M = 10_000
# The most pages that one request may name, and the most thumbnails that it may ask for.
BATCH = 50
# Wikimedia serves only its standard widths. The next smaller, 500, would starve a wide photo of pixels.
_THUMBNAIL_WIDTH = 960
# A photo is taken from some way off what it shows: across a square, or a river.
_OBJECT_ACCURACY_M = 300.0
# Coordinates that end after this many decimals were typed in, and are good only to these metres.
_ROUNDED_ACCURACY_M = {2: 1000.0, 3: 100.0}
_FREE_LICENCE = re.compile(
    r"(CC0|CC[ -]BY([ -]SA)?|Public domain|PD|PDM|FAL|GFDL|Attribution|No restrictions)([ -](?!NC|ND).*)?",
    re.IGNORECASE,
)
# `maxlag` lets the servers turn us away first when they are behind.
_ALWAYS = {"action": "query", "format": "json", "formatversion": 2, "maxlag": 5}
_DETAILS = {
    "prop": "imageinfo|coordinates|categories",
    "iiprop": "url|mime|user|extmetadata",
    "iiurlwidth": _THUMBNAIL_WIDTH,
    "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|LicenseUrl|NonFree",
    "coprimary": "all",
    "coprop": "type|globe",
    "colimit": "max",
    "clshow": "!hidden",
    "cllimit": "max",
}
_FILE_NAMESPACE = 6


@dataclass(frozen=True)
class Found:
    page_id: int
    title: str
    position: Position


@dataclass(frozen=True)
class File:
    page_id: int
    title: str
    position: Position
    categories: list[str]
    uploader: str
    author: str
    licence: str
    licence_url: str | None
    page: str
    thumbnail: str


class Commons:
    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url = client, url

    def search(self, area: Area) -> list[Found]:
        """By the camera's position or the object's."""
        where = {
            "gscoord": f"{area.lat:.6f}|{area.lon:.6f}",
            "gsradius": min(max(10, round(area.radius_m)), MAX_RADIUS_M),
        }
        which = {"list": "geosearch", "gsnamespace": _FILE_NAMESPACE, "gsprimary": "all", "gslimit": MAX_FOUND}
        found = (each for part in self._query(where | which) for each in part.get("geosearch", []))
        return [Found(int(each["pageid"]), each["title"], Position(each["lat"], each["lon"])) for each in found]

    def files(self, page_ids: Sequence[int]) -> list[File]:
        """Of at most a `BATCH`, those that are freely licensed photos with a position, in the same order."""
        pages: dict[int, dict[str, Any]] = {id: {} for id in page_ids}
        for part in self._query(_DETAILS | {"pageids": "|".join(map(str, page_ids))}):
            # Each continuation brings more of the same pages' lists.
            for page in part.get("pages", []):
                known = pages.get(page.get("pageid"), {})
                known |= {
                    key: known.get(key, []) + value if isinstance(value, list) else value for key, value in page.items()
                }
        return [file for page in pages.values() if (file := _file(page))]

    def download(self, file: File) -> bytes:
        try:
            url = httpx.URL(file.thumbnail)
        except httpx.InvalidURL as error:
            raise InputError("forbidden_uri", str(error)) from None
        api = httpx.URL(self._url)
        is_wikimedia = url.scheme == "https" and all(each.host.endswith(".wikimedia.org") for each in (url, api))
        if not (is_wikimedia or (url.scheme, url.netloc) == (api.scheme, api.netloc)):
            raise InputError("forbidden_uri", f"its picture is on {url.host}, which is no host of this wiki")
        return self._client.get(url)

    def _query(self, parameters: dict[str, Any]) -> Iterator[dict[str, Any]]:
        continuation: dict[str, Any] = {}
        while True:
            answer = self._client.json(self._url, _ALWAYS | parameters | continuation)
            yield answer.get("query", {})
            if answer.get("continue", continuation) == continuation:
                return
            continuation = answer["continue"]


def _file(page: dict[str, Any]) -> File | None:
    info = (page.get("imageinfo") or [{}])[0]
    credits = {name: _text(str(field.get("value", ""))) for name, field in (info.get("extmetadata") or {}).items()}
    licence, position = credits.get("LicenseShortName", ""), _position(page.get("coordinates", []))
    is_free = _FREE_LICENCE.fullmatch(licence) and credits.get("NonFree", "").lower() not in ("true", "1")
    # Other formats are mostly maps, plans and scans.
    if not (position and is_free and info.get("mime") == "image/jpeg" and "thumburl" in info):
        return None
    uploader = info.get("user", "")
    return File(
        page_id=int(page["pageid"]),
        title=_name(page["title"]).rpartition(".")[0],
        position=position,
        categories=[_name(category["title"]) for category in page.get("categories", [])][:MAX_TAGS],
        uploader=uploader,
        author=credits.get("Attribution") or credits.get("Artist") or uploader,
        licence=licence,
        licence_url=credits.get("LicenseUrl"),
        page=info["descriptionurl"],
        thumbnail=info["thumburl"],
    )


def _position(coordinates: list[dict[str, Any]]) -> Position | None:
    """Commons marks the camera's position by its type, or else makes it the primary one."""
    on_earth = [each for each in coordinates if each.get("globe", "earth") == "earth"]
    cameras = [
        each for each in on_earth if each.get("type") == "camera" or (each.get("primary") and not each.get("type"))
    ]
    if not on_earth:
        return None
    lat, lon = ((cameras or on_earth)[0][name] for name in ("lat", "lon"))
    rounding_m = [
        m for decimals, m in _ROUNDED_ACCURACY_M.items() if (round(lat, decimals), round(lon, decimals)) == (lat, lon)
    ]
    return valid_position(lat, lon, max(rounding_m + ([] if cameras else [_OBJECT_ACCURACY_M]), default=None))


def _name(title: str) -> str:
    """Without its namespace."""
    return title.partition(":")[2][:MAX_TEXT_LENGTH]


def _text(markup: str) -> str:
    """Credits come as HTML, which MediaWiki has already tidied."""
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^<>]*>", " ", markup, flags=re.DOTALL)).split())
