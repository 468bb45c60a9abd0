"""`geotag index`: building and keeping an index without a broker."""

import time
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from geotag.errors import InputError, SetupError
from geotag.options import PresetName
from geotag.results import Result
from geotag_workers.cli import landmarks
from geotag_workers.cli.flags import FEATURES, TRAINING, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, note, progress
from geotag_workers.cli.photos import Sources, list_entries
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.index.writer import IndexWriter
    from geotag.locating.presets.base import AnyExtractor
    from geotag.photos.sources import Entry

app = typer.Typer(help="Build and keep an index.", no_args_is_help=True)
app.add_typer(landmarks.app, name="landmarks")
PresetOption = Annotated[
    PresetName | None,
    typer.Option(help="accurate: twice the pixels, and no glance. paper: DVEM as published, on RootSIFT."),
]


@app.command()
@with_settings(*FEATURES, "shards", *TRAINING)
def build(settings: Settings, sources: Sources, preset: PresetOption = None, as_json: AsJson = False) -> None:
    """Make and train an index from geotagged photos. Run it again to resume after an interruption."""
    from geotag.indexing.building import start_build
    from geotag.locating.presets import PRESETS, load_extractor, preset_of
    from geotag_workers.serving.options import extractor_options

    writer, entries = _writer(settings, existing=False), list_entries(sources, labeled=True)
    chosen, options = PRESETS[preset or "default"], extractor_options(settings)
    if not (begun := writer.store.latest()):
        extractor = chosen.new_extractor(writer.store, [entry.read for entry in entries], options)
    elif preset_of(begun.model) == chosen:
        extractor = load_extractor(writer.store, begun.model, options)
    else:
        raise SetupError("index_exists", f"{settings.index} already holds an index of another preset")
    remaining = start_build(writer, extractor, entries, settings.shards or 1, settings.landmark_users)
    if len(remaining) < len(entries):
        note(f"resuming: {len(entries) - len(remaining)} photos are already in the index")
    failures = _add(writer, extractor, remaining, settings, as_json)
    if not writer.store.require_latest().photos:
        raise SetupError("no_photos", "none of the photos could be indexed")
    _train(writer, settings)
    raise typer.Exit(bool(failures))


@app.command()
@with_settings(*FEATURES)
def add(settings: Settings, sources: Sources, as_json: AsJson = False) -> None:
    """Add photos, or update those whose id is known. They can be matched at once."""
    from geotag.locating.presets import load_extractor
    from geotag_workers.serving.options import extractor_options

    writer, entries = _writer(settings), list_entries(sources, labeled=True)
    extractor = load_extractor(writer.store, writer.store.require_latest().model, extractor_options(settings))
    failures = _add(writer, extractor, entries, settings, as_json)
    _summarise(writer)
    raise typer.Exit(bool(failures))


@app.command()
@with_settings("index")
def remove(
    settings: Settings,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    user: Annotated[str | None, typer.Option(help="Remove all of this user's photos.")] = None,
    as_json: AsJson = False,
) -> None:
    """Stop photos from matching, in every version. `compact` then erases them."""
    from geotag.index.forgotten import record_removal

    if bool(ids) == bool(user := (user or "").strip()):
        raise SetupError("bad_setting", "give either the photos' ids or --user")
    writer, rows, ids = _writer(settings), ResultRows(as_json), ids or []
    unknown = [id for id, is_held in zip(ids, writer.holds(ids), strict=True) if not is_held]
    for id in ids:
        record_removal(writer.store, ("photo", id), time.time())
    if user:
        note(f"removed {writer.remove_user(user)} photos")
    else:
        writer.publish(dict.fromkeys(ids), writer.store.require_latest().model)
    for id in unknown:
        rows.print_result(Result.failed(id, InputError("not_found", "the index holds no photo with this id")))
    _summarise(writer)
    raise typer.Exit(bool(unknown))


@app.command("list")
@with_settings("index")
def list_photos(
    settings: Settings,
    user: Annotated[str | None, typer.Option(help="Only this user's photos.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the photos that the index holds, private ones too, and say which are public."""
    from geotag.index.owners import user_hash
    from geotag.index.store import Store
    from geotag.index.tables import Tables
    from geotag.models.sharing import reviewed

    store, rows = Store(settings.index_location), Rows(as_json, public=6, user=16, lat=12, lon=13, landmark=20, id=0)
    table = store.with_latest(lambda state: Tables(store).of(reviewed(store, state)))
    (wanted,) = (table.is_live & (table.users == user_hash(user)) if user else table.is_live).nonzero()
    for row, is_public, photo in zip(table.rows[wanted], table.is_public[wanted], table.details(wanted), strict=True):
        position = {name: row[name].item() for name in ("lat", "lon", "accuracy_m")}
        rows.print({**photo.model_dump(mode="json"), **position, "public": bool(is_public)})


@app.command()
@with_settings("index", *TRAINING)
def train(settings: Settings) -> None:
    """Refresh the landmarks, MMLC and the calibration."""
    _train(_writer(settings), settings)


@app.command()
@with_settings("index", "keep_versions_s")
def compact(settings: Settings) -> None:
    """Merge segments, erase removed photos and expire old versions."""
    from geotag.index import compaction
    from geotag.indexing.erasing import compact_and_erase

    writer = _writer(settings)
    compact_and_erase(writer, settings.keep_versions_s, merge_all=True)
    compaction.sweep(writer)
    _summarise(writer)


@app.command()
@with_settings(*FEATURES, *TRAINING)
def rebuild(
    settings: Settings,
    preset: PresetOption = None,
    patches: Annotated[int | None, typer.Option(min=64, max=1369, help="Patches a photo. Default: as now.")] = None,
) -> None:
    """Make the features again, under --model or with a new vocabulary, while the old version serves."""
    from geotag.index.catalogue import Catalogue
    from geotag.indexing.rebuilding import rebuild_index
    from geotag.locating.presets import PRESETS, preset_of
    from geotag_workers.serving.options import extractor_options, training_options

    writer = _writer(settings)
    store, model = writer.store, writer.store.require_latest().model
    chosen, options = preset_of(model), replace(extractor_options(settings), patches=patches)
    if preset:
        chosen = PRESETS[preset]
    else:
        options = replace(options, model=options.model or model.name)
    extractor = chosen.new_extractor(
        store, [partial(store.read_rendition, row) for row in Catalogue(store).rows()], options
    )
    rebuild_index(
        writer, extractor, settings.threads, training_options(settings), partial(progress, doing="extracting")
    )
    _summarise(writer)


@app.command()
@with_settings(*FEATURES)
def migrate(settings: Settings) -> None:
    """Bring an index of an earlier format up to date, while it serves. The trainer does this by itself."""
    from geotag.indexing.migration import migrate_index
    from geotag_workers.serving.options import extractor_options

    writer = _writer(settings)
    migrate_index(writer, extractor_options(settings), partial(progress, doing="migrating"))
    _summarise(writer)


@app.command()
@with_settings("index")
def rollback(settings: Settings) -> None:
    """Go back to the trained models before these. Photos added or removed since stay so."""
    writer = _writer(settings)
    writer.roll_back_training()
    _summarise(writer)


@app.command()
@with_settings("index")
def info(settings: Settings, as_json: AsJson = False) -> None:
    """Describe the latest version, and name the references whose position contradicts their matches."""
    from geotag.index.state import FORMAT
    from geotag.index.store import Store
    from geotag.indexing.migration import needs_migration
    from geotag.locating.presets import load_models
    from geotag.training.misplaced import misplaced_ids

    store = Store(settings.index_location)
    state, trained = store.with_latest(lambda state: (state, load_models(store, state)))
    record = {
        "photos": state.photos,
        "version": state.version,
        "oldest_version": min(store.versions()),
        "published": datetime.fromtimestamp(state.created, UTC).isoformat(timespec="seconds"),
        "format": 1 if needs_migration(state) else FORMAT,
        "model": state.model.name,
        "witness_model": state.model.witness and state.model.witness.name,
        "model_identity": state.model.identity,
        "shards": state.shards,
        "segments": len(state.segments),
        "landmarks": len(trained.landmarks.listed()),
        "misplaced": store.with_latest(lambda latest: misplaced_ids(store, latest, trained.landmarks)),
        "trained_on_version": state.training.data_version if state.training else None,
        "changes_since_training": state.changes_since_training,
        "building": state.building,
    }
    rows = Rows(as_json, name=22, value=0)
    for row in [record] if as_json else [{"name": name, "value": value} for name, value in record.items()]:
        rows.print(row)


def _writer(settings: Settings, *, existing: bool = True) -> "IndexWriter":
    from geotag_workers.serving.writing import open_writer

    writer = open_writer(settings)
    if existing:
        writer.store.require_latest()
    return writer


def _add(
    writer: "IndexWriter", extractor: "AnyExtractor", entries: "list[Entry]", settings: Settings, as_json: bool
) -> int:
    """Prints a result for each photo that failed, and gives their number."""
    from geotag.indexing.building import add_entries

    repeated = [id for id, count in Counter(entry.id for entry in entries if entry.is_id_given).items() if count > 1]
    if repeated:
        note(f"{len(repeated)} ids are listed more than once, such as {repeated[0]}; the last row of each counts")
    rows, failures, skipped, effects = ResultRows(as_json), 0, 0, Counter[str]()
    adding = add_entries(writer, extractor, entries, settings.threads)
    for entry, effect, error in progress(adding, len(entries), "indexing"):
        effects[effect] += 1
        if error and error.code == "no_position" and entry.from_folder:  # a mixed library is the normal case
            skipped += 1
        elif error:
            rows.print_result(Result.failed(entry.id, error))
            failures += 1
    if skipped:
        note(f"skipped {skipped} photos that have no position")
    if effects["withdrawn"]:
        note(f"removed {effects['withdrawn']} photos that no longer have a position")
    note(f"{effects['added']} added, {effects['updated']} updated, {effects['skipped'] + effects['withdrawn']} skipped")
    return failures


def _train(writer: "IndexWriter", settings: Settings) -> None:
    from geotag.training.run import train_index
    from geotag_workers.serving.options import training_options

    note("training")
    if not train_index(writer, training_options(settings)).recalibrated:
        note("the new calibration did worse on held-out references, so the old one stays")
    _note_private(writer)
    _summarise(writer)


def _note_private(writer: "IndexWriter") -> None:
    from geotag.index.tables import Tables

    table = writer.store.with_latest(Tables(writer.store).of)
    if private := (table.is_live & ~table.is_public).sum():
        note(f"{private} photos serve only their own users; `geotag index list` says which")


def _summarise(writer: "IndexWriter") -> None:
    state = writer.store.require_latest()
    note(f"{writer.store.location}: version {state.version}, {state.photos} photos")
