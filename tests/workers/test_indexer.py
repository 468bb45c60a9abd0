import signal
import sys

import pytest

from geotag import s3 as s3_client
from geotag.index.state import IndexState
from geotag.index.store import Store
from geotag.index.writer import IndexWriter
from geotag_workers.demo.scenes import Scene
from geotag_workers.settings import Settings
from geotag_workers.trainer import is_due
from tests.support.commands import eventually, geotag
from tests.support.documents import s3_event
from tests.support.origin import photo_origin
from tests.support.pictures import UNINDEXED_SCENE, encode, gps_exif, inline, labeled, view
from tests.support.references import MODEL, visible
from tests.support.servers import Redis


def test_the_service_learns_from_no_index_on_s3_and_forgets_on_request(stack, s3, tmp_path):
    redis = stack.enter_context(Redis(tmp_path))
    stack.environment |= {"GEOTAG_INDEX": "s3://photos/live", "GEOTAG_REDIS_URL": redis.url}
    stack.start("tagger")
    assert stack.ask(view()).items() >= {"status": "unlocated", "index_version": None}.items()
    # With no backlog, neither a labeled photo nor a removal waits for this.
    indexer = stack.start("indexer", publish_after_s=1000, threads=3)
    for number in range(3):
        stack.send(f"p{number}", labeled(f"p{number}", 0, number, tags=["beacon"], user=f"u{number}"), "labeled")
    assert eventually(lambda: stack.ask(view())["location"])["lat"] == Scene(0).position[0]

    trainer = stack.start("trainer")
    assert eventually(lambda: stack.ask(view())["landmark"])["label"] == "Beacon"
    assert trainer.metric("geotag_trainings_total", outcome="published") >= 1

    for number in range(3):
        stack.send(f"p{number}", None, "labeled")
    eventually(lambda: not stack.ask(view())["candidates"])
    assert not any(b'"failed"' in record.value for record in stack.records("located"))
    assert (indexer.terminate(), trainer.terminate(), stack.committed("-indexer")) == (0, 0, 6)


def test_labeled_messages_are_applied_in_order_or_refused_by_name(stack, tmp_path):
    messages = [
        ("twice", labeled("twice", 0, 0, user="first", private=False)),
        ("twice", labeled("twice", 0, 1, user="second", private=False)),
        ("back", labeled("back", 1, 0, user="first", private=False)),
        ("back", None),
        ("back", labeled("back", 1, 1, user="second", private=False)),
        ("exif", encode(Scene(2).view(0), exif=gps_exif(1, 2))),
        ("key", labeled("not-the-key", 0, 0)),
        ("nowhere", inline(view())),
        ("stripped", encode(Scene(2).view(1), exif=gps_exif(1, 2))),
        ("stripped", view(2, 1)),
        ("off-earth", inline(view(), lat=100, lon=0)),
    ]
    for key, value in messages:
        stack.send(key, value, "labeled")
    stack.start("indexer", index=tmp_path / "index", publish_after_s=0.2)
    eventually(lambda: stack.committed("-indexer") == len(messages))
    assert visible(Store(tmp_path / "index")) == {"twice": "second", "back": "second", "exif": None}
    codes = {id: letter["error"]["code"] for id, letter in stack.by_key("dead", 4).items()}
    assert codes.pop("stripped") == "no_position"
    assert codes == {"not-the-key": "key_mismatch", "nowhere": "no_position", "off-earth": "bad_message"}

    stack.send("nowhere", None, "labeled")
    assert "superseded" in geotag("dead", "retry", "nowhere", env=stack.environment, exits=1).stdout


def test_neither_a_slow_addition_nor_an_old_versions_expiry_undoes_what_came_later(stack, s3, tmp_path):
    store, bucket, photo = Store(tmp_path / "index"), s3_client.connect("s3://photos"), Scene(2).view(0)
    url, _, mended = stack.enter_context(photo_origin(view()))
    stack.start("indexer", index=store.location, publish_after_s=0.2, photo_roots=f"{url},s3://photos")
    stack.send("slow", {"uri": f"{url}/photos/down", "lat": 1, "lon": 2}, "labeled", partition=0)
    stack.send("slow", None, "labeled", partition=0)
    for name in ("live.jpg", "gone.jpg"):
        bucket.put(name, encode(photo, exif=gps_exif(1, 2)))
        stack.send(f"photos/{name}", s3_event(name), "labeled", partition=0)
    eventually(lambda: store.latest() and store.latest().photos == 2)
    assert stack.committed("-indexer") == 0

    bucket.delete("gone.jpg")
    for name in ("live.jpg", "gone.jpg"):
        expiry = s3_event(name, name="LifecycleExpiration:Delete")
        expiry["Records"][0]["s3"]["object"]["versionId"] = "v1"
        stack.send(f"photos/{name}", expiry, "labeled", partition=0)
    mended.set()
    eventually(lambda: stack.committed("-indexer") == 6)
    assert (set(visible(store)), stack.records("dead")) == ({"photos/live.jpg"}, [])


def test_the_indexer_and_the_tagger_follow_a_rebuild(stack, own_index):
    stack.environment["GEOTAG_INDEX"] = str(own_index)
    for worker in (stack.start("indexer", publish_after_s=0.2), stack.start("tagger")):
        worker.ready()
    geotag("index", "rebuild", "--index", own_index, "--patches", 144)
    stack.send("late", labeled("late", UNINDEXED_SCENE, 100), "labeled")
    assert eventually(lambda: stack.ask(view(UNINDEXED_SCENE))["location"])["lat"] == Scene(UNINDEXED_SCENE).position[0]


STEPS_OF_A_PUBLISH = [
    ("after", "write", "renditions/"),
    ("after", "write", r"\.npy"),
    ("after", "write", r"\.jsonl"),
    ("after", "write", r"\.features"),
    ("after", "write", "versions/"),
    ("after", "write", "latest"),
    ("before", "delete", "segments/"),
    ("after", "delete", "segments/"),
]


def test_kill_9_at_each_step_of_a_publish_loses_nothing(group_stack, tmp_path, extractor):
    stack, store, ids = group_stack, Store(tmp_path / "index"), set()
    IndexWriter(store).create(extractor.model)
    stack.environment |= {"GEOTAG_INDEX": store.location, "GEOTAG_PUBLISH_AFTER_S": "0.2"}
    stack.environment["GEOTAG_SESSION_TIMEOUT_S"] = "2" if stack.broker else "6"
    for number, step in enumerate(STEPS_OF_A_PUBLISH):
        ids.add(id := f"photo-{number}")
        stack.send(id, labeled(id, number, 0), "labeled")
        dying = stack.start("indexer", [sys.executable, "-m", "tests.support.dying_indexer", *step])
        assert dying.process.wait(90) == -signal.SIGKILL
        held = set(visible(store))
        assert held <= ids
        assert stack.committed("-indexer") <= len(held) == store.latest().photos
    stack.start("indexer")
    eventually(lambda: stack.committed("-indexer") == len(ids))
    assert set(visible(store)) == ids


def test_the_indexer_erases_removed_photos_and_expires_versions_by_itself(stack, own_index):
    stack.start("indexer", index=own_index, publish_after_s=0.2, compact_every_s=0.5, keep_versions_s=0)
    stack.send("index/red-lighthouse-0.jpg", None, "labeled")
    eventually(lambda: len(list(own_index.glob("renditions/*/*"))) == 55)
    eventually(lambda: len(Store(own_index).versions()) == 1)


@pytest.mark.parametrize(
    ("changes", "waited_s", "building", "due"),
    [
        (0, 1e6, False, False),
        (99, 1, False, False),
        (100, 1, False, True),
        (1, 600, False, True),
        (900, 1, True, False),
    ],
)
def test_training_is_due_by_share_or_by_age(changes, waited_s, building, due):
    state = IndexState(model=MODEL, photos=1000, changes_since_training=changes, building=building)
    assert is_due(state, waited_s, Settings()) == due
