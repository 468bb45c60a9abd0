import json

import pytest
from PIL import Image

from geotag_workers.streaming import connection
from tests.support.commands import eventually, geotag, geotag_json
from tests.support.documents import s3_event, xmp
from tests.support.origin import photo_origin
from tests.support.pictures import encode, gps_exif, inline, view


def test_every_message_ends_as_a_result_a_dead_letter_or_a_skip(stack, scenes_index, geotagger):
    trace = ("traceparent", b"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
    stack.send("raw", view(0), headers=[trace, ("authorization", b"secret")])
    stack.send("other-key", inline(view(1), id="json"))
    keyless = stack.send(None, view(2))
    bad = stack.send("bad", b"not a photo")
    stack.send("broken", b'{"id": ')
    stack.send("gone", None)
    stack.send("film", s3_event("film.mp4"))
    tagger = stack.start("tagger", index=scenes_index).ready()

    results, dead = stack.by_key("located", 5), stack.by_key("dead", 2)
    for scene, id in enumerate(["raw", "json", f"{keyless.topic}-{keyless.partition}-{keyless.offset}"]):
        assert results[id] == geotagger.locate(view(scene), id=id).model_dump()
    assert [record.headers for record in stack.records("located") if record.key == b"raw"] == [[trace]]
    assert (results["bad"]["status"], dead["bad"]["error"]) == ("failed", results["bad"]["error"])
    assert dead["bad"]["source"] == {"topic": bad.topic, "partition": bad.partition, "offset": bad.offset}
    assert dead["broken"]["error"]["code"] == "bad_message"

    eventually(lambda: stack.committed() == 7 and tagger.metric("geotag_consumer_lag_messages") == 0)
    assert tagger.metric("geotag_photos_total", outcome="visual") == 3
    assert tagger.metric("geotag_dead_letters_total", code="not_a_photo") == 1
    assert tagger.metric("geotag_skipped_events_total") == 2
    assert tagger.metric("geotag_index_photos") == 56
    assert tagger.metric("geotag_stage_seconds_count", stage="features") == 3
    assert tagger.terminate() == 0
    assert all("message" in json.loads(line) for line in tagger.output.splitlines())


def test_send_and_tail_carry_what_locate_prints(stack, scenes, scenes_index):
    stack.start("tagger", index=scenes_index)
    geotag("send", scenes / "queries.csv", env=stack.environment)
    streamed = geotag_json("tail", "--count", 18, env=stack.environment)
    local = geotag_json("locate", scenes / "queries.csv", "--index", scenes_index)
    assert {result["id"]: result for result in streamed} == {result["id"]: result for result in local}
    assert len(geotag_json("tail", "--no-follow", env=stack.environment)) == 18


@pytest.mark.parametrize("role", ["tagger", "indexer"])
def test_a_missing_topic_is_a_named_error_and_is_not_created(stack, scenes_index, role):
    done = geotag("run", role, "--index", scenes_index, "--dead-topic", "absent", env=stack.environment, exits=2)
    assert "no topic absent" in done.stderr
    with connection.admin(stack.settings) as admin:
        assert "absent" not in admin.list_topics()


def test_topics_are_created_once_with_their_limits(stack):
    from kafka.admin import ConfigResource

    variables = stack.environment | {"GEOTAG_LABELED_TOPIC": (name := stack.topic("labeled") + "2")}
    created = geotag_json("topics", "create", "--partitions", 3, env=variables)
    assert [row["topic"] for row in created if row["status"] == "created"] == [name]
    with connection.admin(stack.settings) as admin:
        (configs,) = admin.describe_configs([ConfigResource("TOPIC", name)], config_filter="all")["topic"].values()
        assert len(admin.describe_topics([name])[0]["partitions"]) == 3
    assert (configs["cleanup.policy"]["value"], configs["max.message.bytes"]["value"]) == ("compact", str(32 * 2**20))
    days = [int(configs[name]["value"]) / 86_400_000 for name in ("delete.retention.ms", "max.compaction.lag.ms")]
    assert days == [30, 7]


def test_large_messages_pass_and_their_dead_letters_fit(stack, scenes_index):
    stack.start("tagger", index=scenes_index)
    stack.send("large", view() + bytes(6_000_000))
    stack.send("large-and-bad", bytes(6_000_000))
    assert stack.by_key("located", 2)["large"]["status"] == "located"
    assert stack.by_key("dead", 1)["large-and-bad"]["original"] is None
    geotag("dead", "retry", env=stack.environment)
    eventually(lambda: len(stack.records("dead")) == 2)


def test_a_dead_letter_is_listed_and_retried_once_its_cause_is_mended(stack, scenes_index, tmp_path):
    (root := tmp_path / "uploads").mkdir()
    tagger = stack.start("tagger", index=scenes_index, photo_roots=root)
    stack.send("late", {"uri": (root / "late.jpg").as_uri()})
    stack.send("signed", {"uri": "https://127.0.0.1:9/a.jpg?signature=hush"})
    results = stack.by_key("located", 2)
    stack.by_key("dead", 2)
    listed = geotag_json("dead", "list", env=stack.environment)
    assert {row["id"]: row["error"]["code"] for row in listed} == {"late": "not_found", "signed": "forbidden_uri"}
    assert "hush" not in json.dumps([results, listed]) + tagger.output

    (root / "late.jpg").write_bytes(view())
    assert "sent 1 " in geotag("dead", "retry", "--code", "not_found", env=stack.environment).stderr
    eventually(lambda: stack.by_key("located", 2)["late"]["status"] == "located")


def test_send_reports_a_photo_that_is_too_large_and_sends_the_rest(stack, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.jpg").write_bytes(view() + bytes(200_000))
    (folder / "b.jpg").write_bytes(view())
    (failure,) = geotag_json("send", folder, "--max-message-bytes", 100_000, env=stack.environment, exits=1)
    assert failure["error"]["code"] == "too_many_bytes"
    assert eventually(lambda: stack.records("uploaded"))[0].value == view()


def test_slow_photos_hold_up_only_the_commit_and_a_known_position_wins(stack, scenes_index, tmp_path):
    blank = Image.new("RGB", (64, 48))
    (tmp_path / "archived.jpg").write_bytes(encode(blank))
    (tmp_path / "archived.jpg.xmp").write_bytes(xmp({"GPSLatitude": "5,0N", "GPSLongitude": "6,0E"}))
    url, _, mended = stack.enter_context(photo_origin(encode(blank)))
    stack.start("tagger", index=scenes_index, photo_roots=url, upload_fields="uri=file.url")
    stack.send("corrected", {"file": {"url": f"{url}/photos/down"}}, partition=0)
    for number in range(80):  # more than a worker has in hand at once
        stack.send(
            f"slow-{number}", {"uri": f"{url}/photos/{('drip', 'trickle')[number % 2]}"}, partition=0, wait=False
        )
    stack.send("corrected", inline(encode(blank, exif=gps_exif(1, 2)), lat=3, lon=4), partition=0)
    stack.send("behind", encode(blank), partition=0)
    stack.send("beside", encode(blank), partition=1)
    assert stack.by_key("located", 2).keys() == {"behind", "beside"}
    eventually(lambda: stack.committed() == 1)

    geotag("send", tmp_path / "archived.jpg", env=stack.environment)
    archived = stack.by_key("located", 3)[str(tmp_path / "archived.jpg")]
    assert (archived["source"], archived["location"]["lat"], archived["location"]["lon"]) == ("exif", 5, 6)

    mended.set()
    eventually(lambda: stack.committed() == 85 == len(stack.records("located")))
    first, correction = [json.loads(r.value) for r in stack.records("located") if r.key == b"corrected"]
    assert (first["source"], correction["source"], correction["location"]["lat"]) == (None, "exif", 3)
