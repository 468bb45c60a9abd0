"""`geotag collect`: references from Wikimedia Commons."""

import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from geotag.errors import SetupError
from geotag_workers.cli.output import note, progress

if TYPE_CHECKING:
    from geotag.geo import Area

# About six minutes at Wikimedia's rate.
_PHOTOS_AN_AREA = 1000
# Enough for a sight's usual views, by day and by night.
_PHOTOS_A_SIGHT = 30


def collect(
    contact: Annotated[
        str, typer.Option(envvar="GEOTAG_CONTACT", help="Your email address or a URL. Wikimedia requires it of robots.")
    ],
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where the photos and the manifest go.")] = Path(
        "commons"
    ),
    near: Annotated[str | None, typer.Option(metavar="LAT,LON", help="Collect around this position,")] = None,
    radius_km: Annotated[float | None, typer.Option(min=0.01, max=100, help="as far as this.")] = None,
    landmarks: Annotated[int | None, typer.Option(min=1, max=5000, help="Or collect the best-known sights.")] = None,
    photos: Annotated[
        int | None,
        typer.Option(min=1, help=f"Default: {_PHOTOS_AN_AREA} of an area, or {_PHOTOS_A_SIGHT} of each sight."),
    ] = None,
    commons_url: Annotated[
        str, typer.Option(envvar="GEOTAG_COMMONS_URL", help="Commons' Action API.")
    ] = "https://commons.wikimedia.org/w/api.php",
    wikidata_url: Annotated[
        str, typer.Option(envvar="GEOTAG_WIKIDATA_URL", help="Wikidata's query service.")
    ] = "https://query.wikidata.org/sparql",
) -> None:
    """Fetch geotagged, freely licensed photos from Wikimedia Commons, with a manifest for `index build`."""
    from geotag.collecting.client import Client
    from geotag.collecting.collector import Collector
    from geotag.collecting.commons import Commons
    from geotag.collecting.folder import Folder
    from geotag.collecting.wikidata import best_known_sights

    if bool(near) == bool(landmarks) or bool(near) != bool(radius_km):
        raise SetupError("bad_setting", "give either --near with --radius-km, or --landmarks")
    area = _area(near, radius_km) if near and radius_km else None
    with closing(Client(contact, note)) as client:
        collected = Folder(folder)
        collector, before = Collector(Commons(client, commons_url), collected, note), len(collected)
        if area:
            note("listing the photos of that area")
            wanted = photos or _PHOTOS_AN_AREA
            list(progress(collector.area(area, wanted), wanted, "collecting"))
        elif landmarks:
            note("asking Wikidata for the best-known sights")
            sights = best_known_sights(client, wikidata_url, landmarks)
            for number, sight in enumerate(sights, 1):
                list(collector.sight(sight, photos or _PHOTOS_A_SIGHT))
                note(f"{number} of {len(sights)}: {sight.name}, {collected.count_of(sight.name)} photos")
    if not len(collected):
        raise SetupError("no_photos", "Commons has no freely licensed photo with a position there")
    note(f"{len(collected)} photos, {len(collected) - before} of them new")
    note(f"index them with: geotag index build {shlex.quote(str(collected.manifest))} --index INDEX")


def _area(near: str, radius_km: float) -> "Area":
    from geotag_workers.intake.events import Near

    lat, _, lon = near.partition(",")
    return Near.check({"lat": lat, "lon": lon, "radius_m": 1000 * radius_km}, "bad_setting").area
