"""Offsets and commits, on a real worker. These also pin what streaming/offsets.py relies on inside Faust."""

import sys
import time
from contextlib import nullcontext

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from geotag_workers.streaming import connection
from geotag_workers.streaming.topics import read_topic
from tests.support.commands import eventually
from tests.support.servers import Noida
from tests.support.stack import CODECS, Stack

TRAPS = {
    "exception": b'"crash"',
    "unawaited_send": b'"large"',
    "json_serializer": b"\xff\xd8 no JSON",
    "concurrency": b'"slow"',
}
FINE = b'"fine"'
# Two of the worker's commit intervals.
WATCH_S = 2


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Noida(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture
def stack(tmp_path, broker):
    with Stack(tmp_path, lambda _: nullcontext(broker), partitions=1) as stack:
        yield stack


def echo(stack, usage="ours", **settings):
    return stack.start("echo", [sys.executable, "-m", "tests.support.echo_worker", usage], **settings)


def start(stack, usage):
    small = stack.topic("located") + "-small"
    with connection.admin(stack.settings) as admin:
        shape = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "10000"}}
        admin.create_topics({small: shape}, wait_for_metadata=True)
    stack.settings = stack.settings.model_copy(update={"located_topic": small})
    return echo(stack, usage, located_topic=small)


def lost(stack):
    """The messages that are committed and have no output."""
    committed = stack.committed()
    return {str(offset).encode() for offset in range(committed)} - {
        record.key for record in stack.records("located", 300)
    }


@pytest.mark.parametrize("is_ours", [True, False], ids=["ours", "unsafe"])
@pytest.mark.parametrize("usage", TRAPS)
def test_only_the_unsafe_usage_loses_a_message(stack, usage, is_ours):
    for offset, value in enumerate([TRAPS[usage], *[b'"fine"'] * 8]):
        stack.send(str(offset), value)
    worker = start(stack, "ours" if is_ours else usage)
    if is_ours:
        eventually(lambda: worker.process.poll() is not None or len(stack.records("located")) >= 8)
        time.sleep(WATCH_S if worker.process.poll() is None else 0)
        worker.kill()
        assert not lost(stack)
    else:
        assert b"0" in eventually(lambda: lost(stack))


def test_sigterm_finishes_and_commits_what_is_in_hand(stack):
    for offset in range(1500):
        stack.send(str(offset), b'"fine"', wait=offset == 1499)
    worker = start(stack, "ours")
    eventually(lambda: stack.records("located", 5))
    assert worker.terminate() == 0
    committed = stack.committed()
    eventually(lambda: len(stack.records("located")) >= committed)
    assert len(stack.records("located", 500)) == committed


def test_every_codec_is_read_and_aborted_transactions_are_not_and_commits_pass_the_gaps(stack):
    topic, expected = stack.topic("uploaded"), {codec.encode() for codec in CODECS}
    for codec in CODECS:
        stack.producer(compression_type=codec).send(topic, FINE.ljust(1000), codec.encode()).get()
    producer = stack.producer(transactional_id=topic)
    producer.init_transactions()
    for number in range(21):
        producer.begin_transaction()
        producer.send(topic, FINE, key := b"%d" % number).get()
        if number % 2:
            producer.commit_transaction()
            expected.add(key)
        else:
            producer.abort_transaction()
    echo(stack)
    eventually(lambda: stack.committed() == stack.ends() == len(CODECS) + 2 * 21)
    assert {key.encode() for key in stack.by_key("located", len(expected), parse=bytes)} == expected
    with connection.reader(stack.settings) as reader:
        assert {message.key for message in read_topic(reader, topic, from_start=True, follow=False)} == expected


def test_starting_from_the_latest_loses_nothing_over_a_restart_or_a_restored_log(stack):
    stack.send("history", FINE)
    assert echo(stack, start_from="latest").ready().terminate() == 0
    stack.send("during the restart", FINE)
    worker = echo(stack, start_from="latest")
    assert list(stack.by_key("located", 1, parse=bytes)) == ["during the restart"]
    assert worker.terminate() == 0

    with connection.admin(stack.settings) as admin:
        beyond = {TopicPartition(stack.topic("uploaded"), 0): OffsetAndMetadata(1000, "", -1)}
        admin.alter_group_offsets(stack.settings.group, beyond)
    assert stack.committed() == 1000
    stack.send("after the restore", FINE)
    echo(stack, start_from="latest")
    eventually(lambda: stack.committed() == 3)
    assert "after the restore" in stack.by_key("located", 3, parse=bytes)


def test_a_worker_with_a_backlog_resumes_after_an_outage_of_hours(stack, tmp_path):
    for offset in range(100):
        stack.send(str(offset), b'"outage"', wait=offset == 99)
    echo(stack, index=tmp_path / "over").ready()
    time.sleep(WATCH_S)
    (tmp_path / "over").touch()
    eventually(lambda: stack.committed() == 100)
    assert len(stack.records("located", 300)) == 100
