"""Commands about photos, which need no broker."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from geotag.errors import InputError, SetupError
from geotag.parallel import map_in_order
from geotag.results import Result
from geotag_workers.cli.flags import LOCATING, SHARD_CALLS, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, progress
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.photos.sources import Entry

app = typer.Typer()
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Photos, folders or manifests.")]
_INSPECTED_AREA = 64 * 64


def list_entries(sources: list[str], *, labeled: bool) -> "list[Entry]":
    from geotag.photos.sources import list_source

    entries = [entry for source in sources for entry in list_source(source, labeled=labeled)]
    if not entries:
        raise SetupError("no_photos", f"there are no photos in {', '.join(sources)}")
    return entries


@app.command()
@with_settings(*LOCATING, *SHARD_CALLS)
def locate(settings: Settings, sources: Sources, as_json: AsJson = False) -> None:
    """Say where photos were taken."""
    from geotag_workers.opening import make_geotagger

    geotagger, entries = make_geotagger(settings), list_entries(sources, labeled=False)
    geotagger.index.store.require_latest()
    geotagger.refresh()
    rows, failed = ResultRows(as_json), False
    results = map_in_order(geotagger.locate, entries, settings.threads)
    for result in progress(results, len(entries), "locating", prints_rows=True):
        rows.print_result(result)
        failed |= result.status == "failed"
    raise typer.Exit(failed)


@app.command()
@with_settings("threads")
def inspect(settings: Settings, sources: Sources, as_json: AsJson = False) -> None:
    """Show what is read from photos and their sidecars."""
    from geotag.photos.decoding import decode

    def describe(entry: "Entry") -> dict[str, Any]:
        try:
            photo = decode(entry.read(), _INSPECTED_AREA)
            metadata = entry.sidecars().completed_by(photo.metadata)
        except InputError as error:
            return Result.failed(entry.id, entry.blame(error)).model_dump(include={"id", "status", "error"})
        position = {name: getattr(metadata.position, name, None) for name in ("lat", "lon", "accuracy_m")}
        size = {"format": photo.format, "width": photo.width, "height": photo.height}
        return {"id": entry.id, **size, **position, "tags": metadata.tags}

    rows, failed = Rows(as_json, format=6, width=6, height=6, lat=10, lon=11, accuracy_m=10, id=40, tags=0), False
    for record in map_in_order(describe, list_entries(sources, labeled=False), settings.threads):
        cells = {name: round(value, 6) if isinstance(value, float) else value for name, value in record.items()}
        if error := record.get("error"):
            cells, failed = (
                {"format": "failed", "id": record["id"], "tags": f"{error['message']} [{error['code']}]"},
                True,
            )
        rows.print(record, cells)
    raise typer.Exit(failed)
