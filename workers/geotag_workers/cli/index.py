"""`geotag index`: building and keeping an index without a broker."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from geotag.errors import InputError, SetupError
from geotag.results import Result
from geotag_workers.cli.flags import FEATURES, TRAINING, AsJson, with_settings
from geotag_workers.cli.output import ResultRows, Rows, note, progress
from geotag_workers.cli.photos import Sources, list_entries
from geotag_workers.settings import Settings

if TYPE_CHECKING:
    from geotag.index.writer import IndexWriter
    from geotag.locating.extractors import AnyExtractor
    from geotag.photos.sources import Entry

app = typer.Typer(help="Build and keep an index.", no_args_is_help=True)
PresetOption = Annotated[
    Literal["default", "accurate", "paper"] | None,
    typer.Option(help="accurate: twice the pixels, and no glance. paper: DVEM as published, on RootSIFT."),
]


@app.command()
@with_settings(*FEATURES, "shards", *TRAINING)
def build(settings: Settings, sources: Sources, preset: PresetOption = None, as_json: AsJson = False) -> None:
    """Make and train an index from geotagged photos. Run it again to resume after an interruption."""
    from geotag.features.extractor import PRESET_PATCHES, Extractor
    from geotag.locating.building import start_build
    from geotag.locating.extractors import extractor_of, learn_vocabulary

    writer, entries = _writer(settings, existing=False), list_entries(sources, labeled=True)
    begun = writer.store.latest()
    extractor: AnyExtractor
    if preset != "paper":
        extractor = Extractor(settings.model, PRESET_PATCHES[preset or "default"], settings.device)
    elif begun:
        extractor = extractor_of(writer.store, begun.model)
        if begun.model.kind != "rootsift":
            raise SetupError("index_exists", f"{settings.index} already holds an index of another preset")
    else:
        note("learning the visual vocabulary")
        extractor = learn_vocabulary(writer.store, [entry.read for entry in entries], settings.threads)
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
    from geotag.locating.extractors import extractor_of

    writer, entries = _writer(settings), list_entries(sources, labeled=True)
    extractor = extractor_of(writer.store, writer.store.require_latest().model, settings.model, settings.device)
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
    from geotag.features.extractor import PRESET_PATCHES, Extractor
    from geotag.index.catalogue import Catalogue
    from geotag.locating.extractors import learn_vocabulary
    from geotag.locating.rebuilding import rebuild_index
    from geotag_workers.opening import training_options

    writer = _writer(settings)
    store, model = writer.store, writer.store.require_latest().model
    extractor: AnyExtractor
    if preset == "paper" or (preset is None and model.kind == "rootsift"):
        photos = [partial(store.read_rendition, row) for row in Catalogue(store).rows()]
        extractor = learn_vocabulary(store, photos, settings.threads)
    elif preset:
        extractor = Extractor(settings.model, patches or PRESET_PATCHES[preset], settings.device)
    else:
        extractor = Extractor(settings.model or model.name, patches or model.patches, settings.device)
    options = training_options(settings)
    rebuild_index(writer, extractor, settings.threads, options, partial(progress, doing="extracting"))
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
    """Describe the latest version."""
    from geotag.index.manifest import FORMAT
    from geotag.index.store import Store
    from geotag.locating.trained import Trained

    store = Store(settings.index_location)
    manifest, trained = store.with_latest(lambda manifest: (manifest, Trained.read(store, manifest)))
    record = {
        "photos": manifest.photos,
        "version": manifest.version,
        "oldest_version": min(store.versions()),
        "published": datetime.fromtimestamp(manifest.created, UTC).isoformat(timespec="seconds"),
        "format": FORMAT,
        "model": manifest.model.name,
        "model_identity": manifest.model.identity,
        "shards": manifest.shards,
        "segments": len(manifest.segments),
        "landmarks": sum(label is not None for label in trained.landmarks.labels),
        "trained_on_version": manifest.training.data_version if manifest.training else None,
        "changes_since_training": manifest.changes_since_training,
        "building": manifest.building,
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
    from geotag.locating.building import add_entries

    repeated = [id for id, count in Counter(entry.id for entry in entries).items() if count > 1]
    if repeated:
        note(f"{len(repeated)} ids are listed more than once, such as {repeated[0]}; the last row of each counts")
    rows, failures = ResultRows(as_json), 0
    for entry, error in progress(add_entries(writer, extractor, entries, settings.threads), len(entries), "indexing"):
        if error:
            rows.print_result(Result.failed(entry.id, error))
            failures += 1
    return failures


def _train(writer: "IndexWriter", settings: Settings) -> None:
    from geotag.locating.training import train_index
    from geotag_workers.opening import training_options

    note("training")
    if not train_index(writer, training_options(settings)).published:
        note("the new models did worse on held-out references, so the old ones stay")
    _summarise(writer)


def _summarise(writer: "IndexWriter") -> None:
    manifest = writer.store.require_latest()
    note(f"{writer.store.location}: version {manifest.version}, {manifest.photos} photos")
