"""Photos through two taggers, two shards and Redis, while each of them and the broker is killed, stopped or paused."""

import json
import time
from collections import defaultdict

from geotag_workers.demo.scenes import Scene
from tests.support.commands import eventually
from tests.support.pictures import view
from tests.support.servers import Redis

BAD = [b"not a photo", b'{"id": ', b'{"uri": "file:///nowhere.jpg"}', view()[:900]]
EVERY_NTH_IS_BAD = 20
OUTAGE_S = 3


def run_chaos(stack, index, photos, rounds):
    """Gives counts of what was lost, repeated and answered wrongly."""
    redis = stack.enter_context(Redis(stack.folder))
    shards = [stack.start_shard(index, number, 2, redis_url=redis.url) for number in range(2)]
    settings = {"index": index, "redis_url": redis.url, "threads": 1}
    taggers = [stack.start("tagger", shard_addresses=",".join(s.address for s in shards), **settings) for _ in range(2)]

    def restart(process, stop):
        stop(process)
        process.start()

    def pause(process, seconds=OUTAGE_S):
        if process:  # a cluster that is not ours is left alone
            process.pause()
            time.sleep(seconds)
            process.resume()

    blows = [
        lambda: restart(taggers[0], type(taggers[0]).kill),
        lambda: restart(shards[0], type(shards[0]).kill),
        lambda: restart(taggers[1], type(taggers[1]).terminate),
        lambda: pause(stack.broker),
        lambda: restart(redis, Redis.kill),
        lambda: pause(shards[1]),
        # Long enough to be thrown out of the group, and to wake up holding messages that are no longer its own.
        lambda: pause(taggers[0], stack.settings.session_timeout_s + OUTAGE_S),
    ] * rounds

    def answered():
        for tagger in taggers:  # as a supervisor would
            if tagger.process.poll() is not None:
                tagger.start()
        return {record.key for record in stack.records("located")}

    share = photos // len(blows) + 1
    for number in range(photos):
        # The tail makes each photo's content its own, so that the cache cannot answer for the pipeline.
        photo = (
            BAD[number // EVERY_NTH_IS_BAD % len(BAD)]
            if number % EVERY_NTH_IS_BAD == 0
            else view(number % 7) + b"%d" % number
        )
        stack.send(str(number), photo, wait=number % share == share - 1 or number == photos - 1)
        if number % share == share - 1 or number == photos - 1:
            # Strike once this share is under way.
            eventually(lambda first=number - number % share: len(answered()) > first, 180)
            blows[number // share]()
    eventually(lambda: answered() and stack.committed() == photos, 300)
    time.sleep(1)

    results = defaultdict(list)
    for _ in range(20):
        stack.records("located", 100), stack.records("dead", 100)
    for record in stack.records("located"):
        results[int(record.key)].append(json.loads(record.value))
    bad, dead = set(range(0, photos, EVERY_NTH_IS_BAD)), {int(record.key) for record in stack.records("dead")}
    labels = {number: (each[0]["landmark"] or {}).get("label") for number, each in results.items() if number not in bad}
    return {
        "lost": photos - len(results) + len(bad - dead),
        "duplicates": sum(len(each) - 1 for each in results.values()),
        "disagreeing": sum(any(result != each[0] for result in each) for each in results.values()),
        "wrong": len(dead - bad) + sum(label != Scene(number % 7).name for number, label in labels.items()),
    }
