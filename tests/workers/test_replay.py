import json
import time
from datetime import UTC, datetime

from geotag_workers.demo.scenes import Scene
from geotag_workers.streaming import connection
from tests.support.commands import geotag, geotag_json
from tests.support.pictures import encode, gps_exif, labeled, view


def test_a_replay_is_bounded_repeats_exactly_and_leaves_the_live_service_alone(stack, own_index, tmp_path):
    def replay(*options, exits=0):
        geotag(
            "replay",
            "--index",
            own_index,
            "--output",
            tmp_path / "run.jsonl",
            *options,
            env=stack.environment,
            exits=exits,
        )
        return [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]

    stack.send("gps", encode(Scene(0).view(50), exif=gps_exif(*Scene(0).position)), partition=0)
    stack.send("bad", b"text", partition=0)
    time.sleep(0.05)
    middle = datetime.now(UTC).isoformat()
    time.sleep(0.05)
    stack.send("listed", view(1), partition=0)
    stack.send("other", view(2), partition=1)
    (tmp_path / "truth.csv").write_text("path,lat,lon\nlisted,{},{}\n".format(*Scene(1).position))

    first = replay("--truth", tmp_path / "truth.csv", exits=1)
    assert [(row["id"], row["source"]) for row in first] == [
        ("gps", "visual"),
        ("bad", None),
        ("listed", "visual"),
        ("other", "visual"),
    ]
    (found,) = geotag_json("evaluate", tmp_path / "run.jsonl", "--radius-m", 1000, exits=1)
    assert (found["queries"], found["without_truth"], found["hit_rate"]) == (2, 2, 100)

    (tmp_path / "new.jpg").write_bytes(view(1, 60))
    (tmp_path / "new.csv").write_text("path,lat,lon\nnew.jpg,1,2\n")
    geotag("index", "add", tmp_path / "new.csv", "--index", own_index)
    assert replay("--truth", tmp_path / "truth.csv", "--index-version", first[0]["index_version"], exits=1) == first
    assert [row["id"] for row in replay("--since", middle)] == ["listed", "other"]
    assert [row["id"] for row in replay("--until", middle, "--to-offset", 1)] == ["gps"]
    assert [row["id"] for row in replay("--from-offset", 2)] == ["listed"]
    assert (stack.committed(), stack.records("located"), stack.records("dead")) == (0, [], [])


def test_labeled_messages_bring_their_truth_and_a_run_can_go_to_a_topic_that_is_not_live(stack, scenes_index):
    stack.send("a", labeled("a", 3, 50), "labeled")
    arguments = "replay", "--index", scenes_index, "--topic", stack.topic("labeled"), "--to-topic"
    assert "live topics" in geotag(*arguments, stack.topic("located"), env=stack.environment, exits=2).stderr
    with connection.admin(stack.settings) as admin:
        admin.create_topics(
            {(name := stack.topic("located") + "-replay"): {"num_partitions": 2, "replication_factor": 1}}
        )
    geotag(*arguments, name, env=stack.environment)
    stack.settings = stack.settings.model_copy(update={"located_topic": name})
    assert stack.by_key("located", 1)["a"]["evaluation"]["truth"] == list(Scene(3).position)
