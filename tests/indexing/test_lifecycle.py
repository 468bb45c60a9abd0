"""An index over time: additions, trainings, rollback, pins, rebuilds and interrupted builds."""

from dataclasses import replace

import numpy as np
import pytest

from geotag import GeotagError, Geotagger
from geotag.arrays import unit
from geotag.features.extractor import Extractor
from geotag.geo import Position
from geotag.index import compaction
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag.indexing import building
from geotag.indexing.rebuilding import rebuild_index
from geotag.indexing.references import make_reference
from geotag.locating.presets import PRESETS, load_models
from geotag.locating.presets.patches import PatchPreset
from geotag.photos.labels import Labels
from geotag.photos.sources import list_source
from geotag.training import run as training
from geotag.training.options import TrainingOptions
from geotag_workers.demo.scenes import Scene, write_scenes
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import UNINDEXED_SCENE, view
from tests.support.references import MODEL, new_writer, reference, visible

DEFAULT = PRESETS["default"].default_calibration
RECKLESS, TIMID = (DEFAULT.places["fused"]["bias"] + shift for shift in (10, -10))


def with_bias(bias):
    return DEFAULT.model_copy(update={"places": DEFAULT.places | {"fused": DEFAULT.places["fused"] | {"bias": bias}}})


def test_add_train_rollback_remove_and_pin_from_the_command_line(own_index, tmp_path):
    def run(*arguments, **options):
        return geotag_json("index", *arguments, "--index", own_index, **options)

    def answer(**options):
        return Geotagger.open(own_index, **options).locate(view(UNINDEXED_SCENE))

    for number in range(3):
        (tmp_path / f"{number}.jpg").write_bytes(view(UNINDEXED_SCENE, number))
    (tmp_path / "new.csv").write_text(
        "path,lat,lon,tags,user\n" + "".join(f"{n}.jpg,5,6,mill,u{n}\n" for n in range(3))
    )
    before = run("info")[0]["version"]
    run("add", tmp_path / "new.csv")
    assert (answer().location.lat, answer().landmark) == (5, None)
    geotag("index", "train", "--index", own_index)
    trained = answer()
    assert trained.landmark.label == "Mill"
    geotag("index", "rollback", "--index", own_index)
    assert (answer().location.lat, answer().landmark) == (5, None)
    assert "no earlier" in geotag("index", "rollback", "--index", own_index, exits=2).stderr
    assert (answer(version=before).status, answer(version=trained.index_version)) == ("unlocated", trained)

    assert [row["id"] for row in run("remove", "0.jpg", "1.jpg", "2.jpg", "typo", exits=1)] == ["typo"]
    assert answer().status == answer(version=trained.index_version).status == "unlocated"
    geotag("index", "compact", "--index", own_index, "--keep-versions-s", 0)
    assert run("info")[0].items() >= {"photos": 56, "segments": 1}.items()
    with pytest.raises(GeotagError, match="not kept"):
        answer(version=before)


def test_an_interrupted_build_resumes(tmp_path, extractor, monkeypatch):
    monkeypatch.setattr(building, "_PHOTOS_A_VERSION", 3)
    write_scenes(tmp_path, indexed=3, unindexed=0, references=3, queries=0)
    writer, entries = IndexWriter(Store(index := tmp_path / "built")), list_source(tmp_path / "index.csv", labeled=True)
    adding = building.add_entries(writer, extractor, building.start_build(writer, extractor, entries, 1), 1)
    for _ in range(7):
        next(adding)
    adding.close()
    assert "resuming: 6 photos" in geotag("index", "build", tmp_path / "index.csv", "--index", index).stderr
    state = writer.store.latest()
    assert (state.photos, sum(entry.rows for entry in state.segments), state.building) == (9, 9, False)


def test_a_rebuild_serves_the_old_version_meanwhile_and_takes_in_what_changes(own_index, extractor):
    serving, writer, seen = Geotagger.open(own_index), IndexWriter(Store(own_index)), []
    late = make_reference(extractor, "late", view(UNINDEXED_SCENE, 0), Labels(lat=5, lon=6))

    def meanwhile(items, total):
        seen.append(total)
        if len(seen) == 1:
            assert Geotagger.open(own_index).locate(view(1)).landmark.label == Scene(1).name
            writer.publish({"late": late, "index/red-lighthouse-0.jpg": None}, extractor.model)
            compaction.merge_small(writer)
        return items

    smaller = Extractor(patches=144)
    smaller.witness = lambda _: pytest.fail("the witness is the same, so its stored vectors serve")
    state = rebuild_index(writer, smaller, 2, TrainingOptions(), meanwhile)
    assert (state.model.patches, state.photos) == (144, 56)
    assert "late" in visible(writer.store)
    assert len(writer.store.blobs.list("segments")) == 3 * len(state.segments)
    assert serving.refresh()
    assert serving.locate(view(1)).landmark.label == Scene(1).name


def add_places(writer, numbers):
    """Made-up places of eight photos each, in pairs that look somewhat alike."""
    photos = {}
    for number in numbers:
        look = reference(f"place-{number}").features.descriptor + reference(f"pair-{number // 2}").features.descriptor
        for id in (f"{number}-{each}" for each in range(8)):
            photo = reference(id)
            features = replace(photo.features, descriptor=unit(look + photo.features.descriptor))
            photos[id] = replace(photo, features=features, position=Position(number, 10))
    writer.publish(photos, MODEL)


def test_an_index_with_enough_places_can_only_lower_the_defaults_bias(tmp_path, monkeypatch):
    def bias(default):
        monkeypatch.setattr(PatchPreset, "default_calibration", with_bias(default))
        return load_models(writer.store, training.train_index(writer).state).calibration.places["fused"]["bias"]

    add_places(writer := new_writer(tmp_path), range(3))
    assert bias(RECKLESS) == RECKLESS
    add_places(writer, range(3, 12))
    assert bias(RECKLESS) < RECKLESS
    assert bias(TIMID) == TIMID


def test_a_calibration_that_does_worse_is_refused_and_its_landmarks_are_published(tmp_path, monkeypatch):
    def train(**weights):
        calibration = DEFAULT.model_copy(update={"places": DEFAULT.places | {"fused": weights}})
        monkeypatch.setattr(PatchPreset, "calibrate", lambda *_: calibration)
        outcome = training.train_index(writer)
        models = load_models(writer.store, outcome.state)
        return outcome.recalibrated, models.calibration.places["fused"]["bias"], len(models.landmarks.centres)

    add_places(writer := new_writer(tmp_path), range(10))
    assert train(bias=-17.0, similarity=30.0) == (True, -17, 10)
    add_places(writer, range(10, 14))
    assert train(bias=5.0, similarity=0.0) == (False, -17, 14)
    add_places(writer, range(14, 18))
    assert train(bias=-17.1, similarity=30.0) == (True, -17.1, 18)


def test_a_streamed_index_trains_to_the_same_models_as_a_built_one(tmp_path):
    built, streamed = new_writer(tmp_path / "built"), new_writer(tmp_path / "streamed")
    add_places(built, range(8))
    for place in np.random.default_rng(0).permutation(8).tolist():
        add_places(streamed, [place])
    files = [training.train_index(writer).state.training.sha256 for writer in (built, streamed)]
    assert files[0] == files[1]
