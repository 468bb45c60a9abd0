import re
import sys
import time

import httpx

from tests.support.commands import eventually
from tests.support.pictures import view


def passes(worker, probe):
    time.sleep(0.1)
    return httpx.get(re.search(r"metrics at (\S+)/metrics", worker.output)[1] + probe).is_success


def test_a_worker_that_sits_on_a_message_is_not_alive(stack):
    worker = stack.start("echo", [sys.executable, "-m", "tests.support.echo_worker", "ours"], stuck_after_s=4).ready()
    stack.send("quick", b"1")
    eventually(lambda: stack.records("located") and passes(worker, "/healthz"))
    stack.send("slow", b'"slow"')
    eventually(lambda: not passes(worker, "/healthz"))
    assert worker.metric("geotag_consumer_lag_messages") == 1


def test_a_tagger_is_ready_with_its_index_and_alive_through_outages(stack, scenes_index, tmp_path):
    shard = stack.start_shard(index := tmp_path / "index")
    tagger = stack.start("tagger", index=index, shard_addresses=shard.address).ready()
    assert not passes(tagger, "/readyz")
    index.symlink_to(scenes_index)
    eventually(lambda: passes(tagger, "/readyz") and passes(shard, "/readyz"))

    def waiting_counts_as_progress(code):
        before = tagger.metric("geotag_waits_total", code=code)
        eventually(lambda: tagger.metric("geotag_waits_total", code=code) > before + 1)
        return eventually(lambda: tagger.metric("geotag_stalled_seconds") < 1)

    shard.kill()
    stack.send("a", view(1))
    assert waiting_counts_as_progress("shard_unavailable")
    shard.start()
    assert stack.by_key("located", 1)["a"]["status"] == "located"
    if stack.broker:
        stack.broker.pause()
        assert waiting_counts_as_progress("broker_unavailable")
        stack.broker.resume()
