"""A stand-in for Commons and Wikidata, which refuses what their documentation rules out."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from PIL import Image

from geotag.geo import metres, to_points
from tests.support.origin import serving
from tests.support.pictures import encode

STANDARD_WIDTHS = {20, 40, 60, 120, 250, 330, 500, 960, 1280, 1920, 3840}
PICTURE = encode(Image.new("RGB", (64, 48)))


@dataclass
class Page:
    title: str
    camera: tuple | None = None
    object: tuple | None = None
    licence: str = "CC BY-SA 4.0"
    categories: tuple = ()
    user: str = "Anna"
    picture: bytes = PICTURE
    host: str | None = None

    @property
    def coordinates(self):
        given = [("object", self.object), ("camera", self.camera)]
        return [
            {"lat": at[0], "lon": at[1], "primary": kind == "camera", "type": kind, "globe": "earth"}
            for kind, at in given
            if at
        ]


@dataclass
class Wikimedia:
    pages: list
    sights: list = field(default_factory=list)
    """Each one's label, category and point, the best known first."""
    faults: dict = field(default_factory=dict)
    """By the number of the request: its status and headers."""
    requests: list = field(default_factory=list)
    agents: set = field(default_factory=set)
    url: str = ""

    @property
    def downloads(self):
        return [path for path, _ in self.requests if path.startswith("/thumb/")]

    def answer(self, path, query):
        if path == "/sparql":
            rows = self.sights[: int(re.search(r"LIMIT (\d+)", query["query"])[1])]
            cells = [zip(("itemLabel", "category", "position"), row, strict=True) for row in rows]
            return {"results": {"bindings": [{name: {"value": value} for name, value in row} for row in cells]}}
        if path == "/w/api.php":
            assert (query["action"], query["format"], query["formatversion"]) == ("query", "json", "2")
            return self.geosearch(query) if query.get("list") == "geosearch" else self.properties(query)
        number, width = map(int, re.fullmatch(r"/thumb/(\d+)/(\d+)px\.jpg", path).groups())
        assert width in STANDARD_WIDTHS
        return self.pages[number - 1].picture

    def geosearch(self, query):
        assert (10 <= int(query["gsradius"]) <= 10_000, int(query["gslimit"]) <= 500, query["gsnamespace"]) == (
            True,
            True,
            "6",
        )
        listed = [
            {"pageid": number, "title": page.title, **at}
            for number, page in enumerate(self.pages, 1)
            for at in page.coordinates
            if at["primary"] or query.get("gsprimary") == "all"
        ]
        points = to_points([each["lat"] for each in listed], [each["lon"] for each in listed])
        distances = metres(points, to_points(*map(float, query["gscoord"].split("|"))))
        found = [listed[row] for row in distances.argsort() if distances[row] <= int(query["gsradius"])]
        return {"batchcomplete": True, "query": {"geosearch": found[: int(query["gslimit"])]}}

    def properties(self, query):
        """The categories always come in a continuation."""
        numbers = list(map(int, query["pageids"].split("|")))
        assert len(numbers) <= 50
        pages = [{"pageid": number, "ns": 6, "title": self.pages[number - 1].title} for number in sorted(numbers)]
        for answer in pages:
            number, page = answer["pageid"], self.pages[answer["pageid"] - 1]
            if "clcontinue" in query:
                answer["categories"] = [{"ns": 14, "title": f"Category:{name}"} for name in page.categories]
                continue
            credits = {"LicenseShortName": page.licence, "Artist": f'<a href="//x">{page.user} &amp; co</a>'}
            info = {"user": page.user, "mime": "image/jpeg", "descriptionurl": f"{self.url}/wiki/{number}"}
            info["thumburl"] = f"{page.host or self.url}/thumb/{number}/{query['iiurlwidth']}px.jpg"
            answer["imageinfo"] = [info | {"extmetadata": {name: {"value": text} for name, text in credits.items()}}]
            answer["coordinates"] = [at for at in page.coordinates if at["primary"] or query.get("coprimary") == "all"]
        more = (
            {"batchcomplete": True} if "clcontinue" in query else {"continue": {"clcontinue": "1|A", "continue": "||"}}
        )
        return more | {"query": {"pages": pages}}


@contextmanager
def wikimedia(pages, **options):
    site = Wikimedia(pages, **options)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            site.requests.append(request := (address.path, dict(parse_qsl(address.query))))
            site.agents.add(self.headers["user-agent"])
            status, headers, body = 200, {}, {"error": {"code": "fault"}}
            if len(site.requests) in site.faults:
                status, headers = site.faults[len(site.requests)]
            else:
                try:
                    body = site.answer(*request)
                except AssertionError:
                    status = 400
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with serving(Handler) as site.url:
        yield site
