import json

import pytest
from kafka import TopicPartition

from geotag.results import Location, Region, Result
from geotag_workers.cli.bookmarks import Bookmark
from geotag_workers.retag import Unpinned
from geotag_workers.streaming import connection
from geotag_workers.streaming.messages import Message
from tests.support.commands import eventually, geotag_json
from tests.support.pictures import UNINDEXED_SCENE, inline, view

PIN = {"status": "located", "source": "exif", "location": Location(lat=1, lon=2, radius_m=30)}


def answered(stack, id, **fields):
    stack.send(id, Result(id=id, **{"status": "unlocated"} | fields).model_dump_json().encode(), "located")


def test_only_new_answers_are_published_and_only_once(stack, scenes_index, tmp_path):
    unknown, vienna = view(UNINDEXED_SCENE), Region(city="Vienna", country="AT", lat=48, lon=16, confidence=0.9)
    uploads = [
        *(("new", view(1)), ("pinned", view(1)), ("waiting", view(1)), ("unknown", unknown)),
        *(("replaced", view(1)), ("replaced", unknown), ("deleted", view(1)), ("deleted", None)),
        *((id, inline(unknown, tags=["wien", "austria"])) for id in ("tagged", "known region")),
    ]
    for id, value in uploads:
        stack.send(id, value, partition=0)
    for id in ("new", "pinned", "unknown", "replaced", "deleted", "tagged"):
        answered(stack, id)
    answered(stack, "pinned", **PIN)
    answered(stack, "known region", region=vienna)
    before = stack.ends("located")

    def retag():
        env = stack.environment | {"XDG_STATE_HOME": str(tmp_path / "state")}
        return geotag_json("retag", "--index", scenes_index, env=env)

    new, tagged = retag()
    assert (new["id"], new["source"], tagged["id"], tagged["region"]["city"]) == ("new", "visual", "tagged", "Vienna")
    assert retag() == []
    assert (stack.ends("located"), stack.committed(), stack.ends("dead")) == (before + 2, 0, 0)
    assert eventually(lambda: new in [json.loads(record.value) for record in stack.records("located")])

    answered(stack, "corrected")
    with connection.reader(stack.settings) as consumer:
        unpinned = Unpinned(consumer, stack.topic("located"))
        assert unpinned.is_bettered_by(Result(id="corrected", **PIN))
        answered(stack, "corrected", **PIN)
        assert not unpinned.is_bettered_by(Result(id="corrected", **PIN))


def test_a_stopped_run_resumes_and_a_finished_one_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    first, second = (TopicPartition("uploads", number) for number in range(2))
    spans = {first: range(3, 10), second: range(5)}
    with pytest.raises(KeyboardInterrupt), Bookmark("job") as bookmark:
        for offset in (3, 4):
            bookmark.move_past(Message(None, None, offset=offset))
        raise KeyboardInterrupt
    assert Bookmark("another job").rest_of(spans) == spans
    with Bookmark("job") as bookmark:
        assert bookmark.rest_of(spans) == {first: range(5, 10), second: range(5)}
    assert Bookmark("job").rest_of(spans) == spans
