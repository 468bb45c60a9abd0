"""`geotag index`: building and keeping an index without a broker."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from geotag.errors import InputError, SetupError
from geotag.options import PresetName
from geotag.results import Result
from geotag_workers.cli.flags import FEATURES, TRAINING, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, note, progress
from geotag_workers.cli.photos import Sources, list_entries
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.index.writer import IndexWriter
    from geotag.locating.presets.base import AnyExtractor
    from geotag.photos.sources import Entry

app = typer.Typer(help="Build and keep an index.", no_args_is_help=True)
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
    remaining = start_build(writer, extractor, entries, settings.shards or 1)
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
    settings: Settings, ids: Annotated[list[str], typer.Argument(metavar="ID...")], as_json: AsJson = False
) -> None:
    """Stop photos from matching, in every version. `compact` then erases them."""
    writer, rows = _writer(settings), ResultRows(as_json)
    unknown = [id for id, is_held in zip(ids, writer.holds(ids), strict=True) if not is_held]
    writer.publish(dict.fromkeys(ids), writer.store.require_latest().model)
    for id in unknown:
        rows.print_result(Result.failed(id, InputError("not_found", "the index holds no photo with this id")))
    _summarise(writer)
    raise typer.Exit(bool(unknown))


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

    writer = _writer(settings)
    compaction.compact(writer, settings.keep_versions_s, merge_all=True)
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
        "landmarks": sum(label is not None for label in trained.landmarks.labels),
        "misplaced": store.with_latest(lambda latest: misplaced_ids(store, latest, trained.landmarks)),
        "trained_on_version": state.training.data_version if state.training else None,
        "changes_since_training": state.changes_since_training,
        "building": state.building,
    }
    rows = Rows(as_json, name=22, value=0)
    for row in [record] if as_json else [{"name": name, "value": value} for name, value in record.items()]:
        rows.print(row)


def _writer(settings: Settings, *, existing: bool = True) -> "IndexWriter":
    from geotag.index.store import Store
    from geotag.index.writer import IndexWriter

    store = Store(settings.index_location)
    if existing:
        store.require_latest()
    return IndexWriter(store)


def _add(
    writer: "IndexWriter", extractor: "AnyExtractor", entries: "list[Entry]", settings: Settings, as_json: bool
) -> int:
    """Prints a result for each photo that failed, and gives their number."""
    from geotag.indexing.building import add_entries

    repeated = [id for id, count in Counter(entry.id for entry in entries).items() if count > 1]
    if repeated:
        note(f"{len(repeated)} ids are listed more than once, such as {repeated[0]}; the last row of each counts")
    rows, failures, skipped = ResultRows(as_json), 0, 0
    for entry, error in progress(add_entries(writer, extractor, entries, settings.threads), len(entries), "indexing"):
        if error and error.code == "no_position" and entry.from_folder:  # a mixed library is the normal case
            skipped += 1
        elif error:
            rows.print_result(Result.failed(entry.id, error))
            failures += 1
    if skipped:
        note(f"skipped {skipped} photos that have no position")
    return failures


def _train(writer: "IndexWriter", settings: Settings) -> None:
    from geotag.training.run import train_index
    from geotag_workers.serving.options import training_options

    note("training")
    if not train_index(writer, training_options(settings)).recalibrated:
        note("the new calibration did worse on held-out references, so the old one stays")
    _summarise(writer)


def _summarise(writer: "IndexWriter") -> None:
    state = writer.store.require_latest()
    note(f"{writer.store.location}: version {state.version}, {state.photos} photos")
