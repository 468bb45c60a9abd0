"""Commands about photos, which need no broker."""

import gc
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from geotag.errors import InputError, SetupError
from geotag.parallel import map_in_order
from geotag.results import Result
from geotag_workers.cli.exports import CsvRows, GeoJsonRows, flattened
from geotag_workers.cli.flags import LOCATING, SHARD_CALLS, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, note, progress
from geotag_workers.cli.sidecars import SidecarWriter
from geotag_workers.cli.timelines import ClockOffsets, SourcesTimeline, Tracks
from geotag_workers.settings import Settings, bad_setting

if TYPE_CHECKING:
    from geotag.index.catalogue import Catalogue
    from geotag.locating.geotagger import Geotagger
    from geotag.locating.pipeline import Examination
    from geotag.photos.sources import Entry

app = typer.Typer()
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Photos, folders or manifests.")]
AsGeoJson = Annotated[bool, typer.Option("--geojson", help="Print a GeoJSON FeatureCollection.")]
User = Annotated[str | None, typer.Option(help="Who is asking. Their private references are searched too.")]
_INSPECTED_AREA = 64 * 64
_REASONS_SHOWN = 5


def list_entries(sources: list[str], *, labeled: bool) -> "list[Entry]":
    from geotag.photos.sources import PassedOver, list_source

    passed_over: list[PassedOver] = []
    entries = [entry for source in sources for entry in list_source(source, labeled=labeled, passed_over=passed_over)]
    if passed_over:
        reasons = Counter(each.reason for each in passed_over).most_common(_REASONS_SHOWN)
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons)
        note(f"not photos, and passed over: {len(passed_over)} ({counts}); `geotag inspect --passed-over` lists them")
    if not entries:
        raise SetupError("no_photos", f"there are no photos in {', '.join(sources)}")
    return entries


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Libraries and the index stay for good. Searching them for garbage, now and at exit, slows a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def loaded_geotagger(settings: Settings) -> "Geotagger":
    with _without_garbage_collection():
        from geotag_workers.shards.connecting import make_geotagger

        geotagger = make_geotagger(settings)
        geotagger.index.store.require_latest()
        geotagger.refresh()
        return geotagger


@app.command()
@with_settings(*LOCATING, *SHARD_CALLS)
def locate(
    settings: Settings,
    sources: Sources,
    user: User = None,
    track: Tracks = None,
    clock_offset: ClockOffsets = None,
    time: Annotated[bool, typer.Option(help="Place photos by the shots and tracks near them in time.")] = True,
    explain: Annotated[bool, typer.Option("--explain", help="Draw each photo's evidence.")] = False,
    explain_dir: Annotated[Path, typer.Option(file_okay=False, help="Where those pictures go.")] = Path("explained"),
    xmp: Annotated[bool, typer.Option("--xmp", help="Write each estimate to the photo's XMP sidecar.")] = False,
    xmp_name: Annotated[
        Literal["long", "short"] | None,
        typer.Option(help="A new sidecar's name. long, the default: X.jpg.xmp. short: X.xmp, for Lightroom."),
    ] = None,
    xmp_force: Annotated[bool, typer.Option("--xmp-force", help="Also write pins that you have deleted.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what --xmp would do, and change no sidecar.")] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    geojson: AsGeoJson = False,
) -> None:
    """Say where photos were taken."""
    with _without_garbage_collection():
        from geotag.index.catalogue import Catalogue
        from geotag.locating.geotagger import examine_source
        from geotag.locating.pipeline import Pipeline
        from geotag.locating.retrieval import Tuning
        from geotag.photos.decoding import decode
        from geotag.photos.folders import listing_folders_once
        from geotag.photos.labels import Authorship

    said = Authorship.check({"user": user}, "bad_setting")
    if as_json + as_csv + geojson > 1:
        raise SetupError("bad_setting", "choose one of --json, --csv and --geojson")
    if (xmp_name or xmp_force or dry_run) and not xmp:
        raise SetupError("bad_setting", "--xmp-name, --xmp-force and --dry-run need --xmp")
    if (track or clock_offset) and not time:
        raise SetupError("bad_setting", "--track and --clock-offset do nothing with --no-time")
    if explain and not settings.index:
        raise bad_setting("index", "--explain draws matches with an index, so say which to use")
    # Without an index, finding no match says nothing against an earlier estimate.
    sidecars = (
        SidecarWriter(xmp_name or "long", dry_run=dry_run, force=xmp_force, withdraws=bool(settings.index))
        if xmp
        else None
    )
    entries = list_entries(sources, labeled=False)
    timeline = SourcesTimeline(settings, entries, said, track or [], clock_offset or [])
    geotagger = loaded_geotagger(settings) if settings.index else None
    catalogue = Catalogue(geotagger.index.store) if geotagger and explain else None
    if geotagger is None:
        note("no --index (GEOTAG_INDEX) is given, so only GPS, time and words can answer")

    def answer(entry: "Entry") -> Result:
        pipeline = (
            geotagger.pipeline() if geotagger else Pipeline(None, decode, settings.threshold, settings.method, Tuning())
        )
        run = replace(pipeline, uses_time=time, sources=timeline).run
        examination = examine_source(run, entry, None, None, said=said)
        if catalogue:
            _save_explanation(examination, catalogue, explain_dir)
        return examination.result

    rows, failed = CsvRows() if as_csv else GeoJsonRows() if geojson else ResultRows(as_json), False
    results = progress(map_in_order(answer, entries, settings.threads), len(entries), "locating", prints_rows=True)
    with rows, listing_folders_once():
        for result, entry in zip(results, entries, strict=True):
            if isinstance(rows, ResultRows):
                rows.print_result(result)
            else:
                rows.print(flattened(result))
            failed |= result.status == "failed" or bool(sidecars and not sidecars.save(entry, result))
    if sidecars:
        sidecars.summarise()
    raise typer.Exit(failed)


def _save_explanation(examination: "Examination", catalogue: "Catalogue", folder: Path) -> None:
    from geotag.locating.explaining import explain

    if picture := explain(examination, catalogue):
        # An id may hold anything, and two may differ only in what a file's name cannot.
        id = examination.result.id
        path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', id).strip('-')[-80:]}-{zlib.crc32(id.encode()):08x}.png"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            picture.save(path)
        except OSError as error:
            raise SetupError("bad_setting", f"{path} cannot be written: {error.strerror}") from None
        note(f"drew {path}")


@app.command()
@with_settings("index", "model", "device", "shards", "index_version", *SHARD_CALLS)
def similar(
    settings: Settings,
    photo: Path,
    count: Annotated[int, typer.Option(min=1, max=1000, help="How many to show.")] = 10,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """List the indexed photos of what a photo shows, by MMLC's ranking."""
    rows = Rows(as_json, score=8, lat=10, lon=11, landmark=26, id=0)
    for found in loaded_geotagger(settings).similar(photo, count, user=user):
        rows.print(found.model_dump())


@app.command()
@with_settings("landmark_users")
def landmarks(
    settings: Settings,
    manifest: Path,
    geojson: AsGeoJson = False,
    as_json: AsJson = False,
) -> None:
    """Discover landmarks from positions, tags and users alone."""
    from geotag.training.discovery import discover

    bad_rows = []

    def report(line: int, error: InputError) -> None:
        bad_rows.append(line)
        note(f"{manifest}, line {line}: {error.message} [{error.code}]")

    rows = GeoJsonRows() if geojson else Rows(as_json, lat=10, lon=11, photos=7, users=6, label=26, tags=0)
    found = discover(manifest, settings.landmark_users, report)
    with rows:
        for landmark in found:
            rows.print(landmark.model_dump())
    if not found:
        note("no landmark: each needs precise photos close together, with a `tags` or `landmark` column that names it")
    raise typer.Exit(bool(bad_rows))


@app.command()
@with_settings("threads")
def inspect(
    settings: Settings,
    sources: Sources,
    passed_over: Annotated[bool, typer.Option("--passed-over", help="List what in the folders is no photo.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what the index would take from photos, their sidecars and a manifest's columns."""
    from geotag.photos.decoding import decode
    from geotag.photos.precedence import known_metadata

    if passed_over:
        _list_passed_over(sources, Rows(as_json, reason=16, id=0))
        return

    def describe(entry: "Entry") -> dict[str, Any]:
        try:
            photo = decode(entry.read(), _INSPECTED_AREA)
            metadata = known_metadata(photo.metadata, entry.path, entry.labels)
        except InputError as error:
            return Result.failed(entry.id, entry.blame(error)).model_dump(include={"id", "status", "error"})
        position = {name: getattr(metadata.position, name, None) for name in ("lat", "lon", "accuracy_m")}
        size = {"format": photo.format, "width": photo.width, "height": photo.height}
        shot = {"taken": metadata.taken and metadata.taken.isoformat(), "camera": metadata.camera}
        return {"id": entry.id, **size, **position, "tags": metadata.tags, "title": metadata.title, **shot}

    rows = Rows(as_json, format=6, width=6, height=6, lat=10, lon=11, accuracy_m=10, taken=25, id=40, tags=0)
    failed = False
    for record in map_in_order(describe, list_entries(sources, labeled=True), settings.threads):
        cells = {name: round(value, 6) if isinstance(value, float) else value for name, value in record.items()}
        cells["taken"] = re.sub(r"\.\d+", "", record.get("taken") or "")
        if error := record.get("error"):
            cells, failed = (
                {"format": "failed", "id": record["id"], "tags": f"{error['message']} [{error['code']}]"},
                True,
            )
        rows.print(record, cells)
    raise typer.Exit(failed)


def _list_passed_over(sources: list[str], rows: Rows) -> None:
    from geotag.photos.sources import PassedOver, list_source

    found: list[PassedOver] = []
    for source in sources:
        if not Path(source).is_dir():
            raise SetupError("bad_setting", f"--passed-over needs folders, and {source} is not one")
        list_source(source, labeled=False, passed_over=found)
    for each in found:
        rows.print({"id": each.id, "reason": each.reason})
