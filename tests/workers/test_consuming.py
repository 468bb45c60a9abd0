"""Each way in which Faust loses messages. The same check passes on our consumer, and fails on the unsafe usage."""

import sys
import time

import pytest

from geotag_workers.streaming import connection
from tests.support.commands import eventually
from tests.support.servers import Noida
from tests.support.stack import Stack

TRAPS = {
    "exception": b'"crash"',
    "unawaited_send": b'"large"',
    "json_serializer": b"\xff\xd8 no JSON",
    "concurrency": b'"slow"',
}
# Several of the worker's commit intervals.
WATCH_S = 4


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path, Noida, partitions=1) as stack:
        yield stack


def start(stack, usage):
    small = stack.topic("located") + "-small"
    with connection.admin(stack.settings) as admin:
        shape = {"num_partitions": 1, "replication_factor": 1, "configs": {"max.message.bytes": "10000"}}
        admin.create_topics({small: shape}, wait_for_metadata=True)
    stack.settings = stack.settings.model_copy(update={"located_topic": small})
    return stack.start("echo", [sys.executable, "-m", "tests.support.echo_worker", usage], located_topic=small)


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
        eventually(lambda: '"ready' in worker.output)
        time.sleep(WATCH_S)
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
