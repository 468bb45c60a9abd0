"""The page's files and its offline map. They say nothing about the index, so they need no token."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from geotag.basemap import TILE_PIXELS, Frame, Town, draw_outlines, towns_in
from geotag_workers.api.tiles import tile_origin

# As in map.js.
_MAX_ZOOM = 19
_MAX_PIXELS = TILE_PIXELS * 2**_MAX_ZOOM
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_MAP_HEADERS = {"cache-control": "max-age=86400"}

TileNumber = Annotated[int, Path(ge=0, lt=2**_MAX_ZOOM)]
Corner = Annotated[int, Query(ge=-2 * _MAX_PIXELS, le=2 * _MAX_PIXELS)]
Length = Annotated[int, Query(ge=0, le=_MAX_PIXELS)]


def page_routes(tile_url: str | None) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    images = "'self' data: blob:" + (f" {tile_origin(tile_url)}" if tile_url else "")
    headers = {
        "content-security-policy": f"default-src 'self'; img-src {images}; frame-ancestors 'none'",
        "referrer-policy": "no-referrer",
    }

    def serve(path: str, content: bytes, media_type: str) -> None:
        router.add_api_route(path, lambda: Response(content, 200, headers, media_type), methods=["GET", "HEAD"])

    leaflet = files("xstatic.pkg.leaflet") / "data"
    for file in (*(files(__package__) / "static").iterdir(), leaflet / "leaflet.js", leaflet / "leaflet.css"):
        if media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            serve("/" if file.name == "index.html" else f"/static/{file.name}", file.read_bytes(), media_type)
    router.add_api_route("/map/{zoom}/{x}/{y}.svg", _tile)
    router.add_api_route("/map/towns", _towns)
    return router


def _tile(zoom: Annotated[int, Path(ge=0, le=_MAX_ZOOM)], x: TileNumber, y: TileNumber) -> Response:
    root = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {TILE_PIXELS} {TILE_PIXELS}">'
    return Response(f"{root}{draw_outlines(Frame.of_tile(zoom, x, y))}</svg>", 200, _MAP_HEADERS, "image/svg+xml")


def _towns(
    zoom: Annotated[int, Query(ge=0, le=_MAX_ZOOM)], left: Corner, top: Corner, width: Length, height: Length
) -> list[Town]:
    return towns_in(Frame(TILE_PIXELS * 2**zoom, left, top, width, height))
