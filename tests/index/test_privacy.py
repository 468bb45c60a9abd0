"""Who may see a reference, and what a removal leaves, on made-up features."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from geotag.arrays import unit
from geotag.geo import Position, metres, to_degrees
from geotag.index import compaction
from geotag.index.ordering import LogPosition, Origin
from geotag.index.segment import keys_of
from geotag.index.store import Store
from geotag.index.tables import Tables
from geotag.index.writer import IndexWriter, Unlearn
from geotag.indexing.bursts import without_bursts
from geotag.indexing.erasing import compact_and_erase
from geotag.indexing.naming import name_landmarks
from geotag.locating.presets import PRESETS, load_models
from geotag.locating.snapshots import LocalShards
from geotag.models.landmarks import Landmarks
from geotag.models.sharing import SceneReview
from geotag.models.trained import TrainedModels
from geotag.training import run as training
from geotag.training.options import TrainingOptions
from tests.support.references import MODEL, reference, search, visible

USERS = ("ann", "bob", "cy")


@pytest.fixture
def writer(tmp_path):
    store = Store(tmp_path)
    writer = IndexWriter(store, review=SceneReview(Tables(store)))
    writer.create(MODEL)
    return writer


def shot(id, scene, user=None, north_m=0, spread=0.5, **details):
    """Two shots of a scene have a cosine of about 0.8. `scene` may name several, joined by +."""
    photo, look = reference(id), unit(sum(reference(part).features.descriptor for part in scene.split("+")))
    features = replace(photo.features, descriptor=unit(look + spread * photo.features.descriptor))
    details = photo.details.model_copy(update={"user": user, **details})
    return replace(photo, details=details, features=features, position=Position(50 + north_m / 111_200, 8))


def visits(scene, users=USERS, **options):
    return [shot(f"{scene}-{user}", scene, user, **options) for user in users]


def add(writer, *photos, **origins):
    return writer.publish({photo.details.id: photo for photo in photos}, MODEL, origins)


def ids(photos):
    return {photo.details.id for photo in photos}


def sent(log, time):
    return Origin(log, LogPosition(time, time), LogPosition(time, time), LogPosition())


def landmarks(writer):
    return load_models(writer.store, writer.store.latest()).landmarks


def names(writer):
    return sorted(landmark.label for landmark in landmarks(writer).listed())


def stored_bytes(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("shards", [1, 3])
def test_the_flag_and_the_user_decide_who_finds_and_fetches_a_reference(writer, shards):
    everyones = [shot("operator", "a"), shot("released", "b", "ann", private=False)]
    anns = [shot("unflagged", "c", "ann"), shot("secret", "tower", "ann", private=True)]
    add(writer, *everyones, *anns, shot("ownerless", "d", private=True), *visits("tower", ("bob", "cy", "di")))
    public, state = ids(everyones + visits("tower", ("bob", "cy", "di"))), writer.store.latest()
    for viewer, expected in ((None, public), ("", public), ("bob", public), ("ann", public | ids(anns))):
        assert set(visible(writer.store, shards=shards, viewer=viewer)) == expected
        members = replace(LocalShards(writer.store, shards)(state), viewer=viewer)
        assert [bool(each) for each in members.features(keys_of(sorted(ids(anns))), state.version)] == [
            viewer == "ann"
        ] * 2


def test_private_photos_do_not_crowd_out_a_shortlist(writer):
    add(writer, *(shot(f"home-{n}", "home", "ann") for n in range(50)), shot("public", "tower"))
    hits = search(writer.store, reference("home").features.descriptor, 1, viewer="bob")
    assert [hits.details(0).id] == ["public"]


def test_a_scene_is_public_while_three_uploaders_have_it(writer):
    add(writer, *visits("tower", USERS[:2]), shot("again", "tower", "ann"), shot("ours", "tower"))
    add(writer, shot("secret", "tower", "di", private=True), shot("far", "tower", "ed", north_m=2000))
    assert set(visible(writer.store)) == {"ours"}
    pinned = add(writer, *visits("tower", ["cy"])).version
    compaction.merge_small(writer)
    assert set(visible(writer.store)) == ids(visits("tower")) | {"again", "ours"}
    writer.publish({"tower-bob": None}, MODEL)
    assert set(visible(writer.store)) == set(visible(writer.store, pinned)) == {"ours"}
    training.train_index(writer, TrainingOptions(landmark_users=2))
    assert set(visible(writer.store)) == {"tower-ann", "tower-cy", "again", "ours"}


def test_lying_near_is_not_enough_and_a_balcony_does_not_take_the_home_with_it(writer):
    home = [shot(f"home-{n}", "home", "di", north_m=50) for n in range(5)]
    neighbours = [shot(f"{user}-flat", f"{user}-flat", user) for user in USERS]
    add(writer, *visits("tower"), *home, *neighbours, shot("balcony", "tower+home", "di", north_m=50))
    assert set(visible(writer.store)) == ids(visits("tower")) | {"balcony"}


def test_a_new_picture_or_flag_under_a_public_id_is_judged_anew(writer):
    pinned = add(writer, *visits("tower", [*USERS, "di"]), shot("released", "a", "ann", private=False)).version
    add(writer, shot("tower-di", "home", "di"), shot("released", "a", "ann", private=True))
    assert set(visible(writer.store)) == set(visible(writer.store, pinned)) == ids(visits("tower"))


def test_a_removal_that_was_compacted_before_any_review_still_counts(writer):
    add(writer, *visits("tower"))
    (plain := IndexWriter(writer.store)).publish({"tower-cy": None}, MODEL)
    compaction.compact(plain, 0)
    training.review_scenes(plain, 3)
    assert visible(writer.store) == {}


def test_an_index_from_before_the_rule_obeys_it_without_being_written_to(writer):
    plain, home = IndexWriter(writer.store), shot("home", "home", "di", north_m=5000, landmark="Home")
    add(plain, *visits("tower", tags=("tower",)), home)
    leaky = Landmarks(home.position.point[None], ["Home"], np.zeros(0, "S16"), np.zeros(0, np.int64))
    data = TrainedModels(PRESETS["default"].default_calibration, leaky).dumps()
    old = writer.store.write_training(data, 2).model_copy(update={"has_members": False})

    def age(draft):
        draft.review, draft.trainings = "none", [old]
        return True

    state = plain.commit(age)
    assert (set(visible(writer.store)), names(writer)) == (ids(visits("tower")), ["Tower"])
    assert "home" in visible(writer.store, viewer="di")
    assert writer.store.latest() == state
    assert b"Home" not in writer.store.read_training(compact_and_erase(writer, 0).training)


def test_shots_are_the_users_own_nearest_the_middle_first(writer):
    noon = datetime(2024, 5, 31, 12, tzinfo=UTC)
    photos = [
        shot(f"at{minutes}", "a", "ann", taken=noon + timedelta(minutes=minutes)) for minutes in (-90, -20, 5, 30)
    ]
    state = add(writer, *photos, shot("untimed", "a", "ann"), shot("bobs", "a", "bob", taken=noon, private=False))
    hour = timedelta(hours=1)
    hits = LocalShards(writer.store, 2)(state).shots("ann", noon - hour, noon + hour, state.version)
    assert [hits.details(row).id for row in range(len(hits))] == ["at5", "at-20", "at30"]


def test_private_photos_change_nothing_that_is_trained(writer):
    add(writer, *(photo for n in range(15) for photo in visits(f"place{n}", north_m=5000 * n, tags=(f"place{n}x",))))
    before = training.train_index(writer).state.training.sha256
    add(writer, *(shot(f"home-{n}", "home", "di", 60, landmark="Home", tags=("place0x",)) for n in range(12)))
    assert training.train_index(writer).state.training.sha256 == before


def test_a_removal_takes_names_and_positions_out_of_every_training_and_then_every_file(writer, tmp_path):
    places = [photo for n in range(15) for photo in visits(f"place{n}", north_m=5000 * (n + 2), tags=(f"place{n}x",))]
    named, party = shot("named", "hut", north_m=-5000, landmark="Secret Hut"), visits("party", tags=("jane doe",))
    add(writer, *places, named, *party)
    for _ in range(2):
        training.train_index(writer)
    traces = b"Secret Hut", b"Jane Doe", b"janedoe", named.position.point.tobytes(), party[0].position.point.tobytes()
    assert all(trace in stored_bytes(tmp_path / "trained") for trace in traces)
    writer._write([named], MODEL)  # as a publish that failed leaves it
    writer.publish({"named": None}, MODEL)
    writer.publish({"party-cy": None}, MODEL)
    assert len(names(writer)) == 15
    assert "janedoe" not in load_models(writer.store, writer.store.latest()).tag_places.rows
    compact_and_erase(writer, 3600)
    assert not any(trace in stored_bytes(tmp_path) for trace in (*traces, b"pixels of named"))
    writer.roll_back_training()
    assert names(writer) == sorted(f"Place{n}x" for n in range(15))


def test_a_centre_moves_to_the_photos_that_are_left_and_sending_again_changes_nothing(writer):
    add(writer, *visits("tower", tags=("tower",)), shot("aside", "tower", "di", north_m=80))
    training.train_index(writer)
    add(writer, *visits("tower", tags=("tower",)))
    assert metres(landmarks(writer).centres[0], Position(50, 8).point) == pytest.approx(20, abs=1)
    assert writer.remove_user("di") == 1
    assert (names(writer), to_degrees(landmarks(writer).centres[0])) == (["Tower"], (50, 8))


def test_a_writer_whose_files_a_sweep_took_starts_again(writer, monkeypatch):
    add(writer, shot("gone", "hut", landmark="Secret Hut"))
    write, other = writer.store.write_training, IndexWriter(Store(writer.store.location))

    def overtaken(*arguments):
        monkeypatch.undo()
        written = write(*arguments)
        other.publish({"gone": None}, MODEL)
        compact_and_erase(other, 0)
        return written

    monkeypatch.setattr(writer.store, "write_training", overtaken)
    training.train_index(writer)
    assert names(writer) == []


def test_the_operators_names_merge_hide_and_survive_trainings(writer):
    tags = {"mill": 0, "barn": 300, "jane": 5000}
    add(writer, *(photo for tag, north_m in tags.items() for photo in visits(tag, north_m=north_m, tags=(tag,))))
    training.train_index(writer)
    name_landmarks(writer, "barn", "Mill")
    name_landmarks(writer, "Jane", None)
    add(writer, *visits("jane", ["di", "ed", "flo", "gus"], north_m=5000, tags=("doe",)), *visits("new", north_m=-5000))
    training.train_index(writer)
    assert [(landmark.label, landmark.photos) for landmark in landmarks(writer).listed()] == [("Mill", 6)]
    name_landmarks(writer, "doe", "Quay")
    assert names(writer) == ["Mill", "Quay"]


def test_a_forgotten_users_earlier_messages_are_refused_from_any_log(writer):
    add(writer, shot("a", "home", "ann"), a=sent("labeled/0", 1))
    assert writer.remove_user("ann", sent("labeled/1", 5)) == 1
    add(writer, shot("late", "home", "ann"), shot("new", "home", "ann"), late=sent("uploaded/0", 4), new=sent("x", 6))
    assert writer.remove_user("ann", sent("labeled/1", 5)) == 0
    assert set(visible(writer.store, viewer="ann")) == {"new"}


def test_an_upload_replaces_only_what_was_learnt_from_its_user(writer):
    add(writer, shot("labeled", "a", "ann", private=True), *(shot(id, id, "ann", is_learnt=True) for id in "bc"))
    add(writer, shot("labeled", "x", "ann", is_learnt=True, uri="new"), shot("b", "x", "bob", is_learnt=True))
    writer.publish({"labeled": Unlearn("ann"), "b": Unlearn("bob"), "c": Unlearn("ann")}, MODEL)
    table = Tables(writer.store).of(writer.store.latest())
    held = {(photo.id, photo.user, photo.private) for photo in table.details(np.flatnonzero(table.is_live))}
    assert (held, table.state.photos) == ({("labeled", "ann", True), ("b", "ann", None)}, 2)


def test_bursts_are_thinned_for_each_user_and_standpoint(writer):
    def upload(id, scene, user="ann", north_m=0):
        return shot(id, scene, user, north_m, spread=0.1, is_learnt=True)

    state = add(writer, upload("held", "tower"), upload("again", "gate"))
    kept = [
        upload("again", "gate"),
        upload("bobs", "tower", "bob"),
        upload("far", "tower", north_m=90),
        upload("1", "x"),
    ]
    changes = {photo.details.id: photo for photo in [*kept, upload("twin", "tower"), upload("2", "x")]}
    thinned = without_bursts(changes, Tables(writer.store).of(state))
    assert {id for id, change in thinned.items() if isinstance(change, Unlearn)} == {"twin", "2"}
