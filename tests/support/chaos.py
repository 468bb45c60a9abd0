"""Photos through two taggers, two indexers, two shards and Redis, while they and the broker are killed or paused.

Uploads come in every codec and in transactions, and some name an origin that is down or drips.
"""

import json
import time
from collections import defaultdict

from PIL import Image

from geotag.index.store import Store
from geotag_workers.demo.scenes import Scene
from tests.support.commands import eventually
from tests.support.origin import photo_origin
from tests.support.pictures import encode, labeled, view
from tests.support.references import visible
from tests.support.servers import Redis
from tests.support.stack import CODECS

BAD = [b"not a photo", b'{"id": ', b'{"uri": "file:///nowhere.jpg"}', view()[:900]]
SLOW_PATHS = ["drip", "trickle", "down"]
# Answered without a model, so that a long run spends its time on the stream.
BLANK = encode(Image.new("RGB", (64, 48), "white"))
# Of every so many uploads, one is bad, one is slow, one is a scene, one is a scene by URI, and the rest are blank.
CYCLE = 50
TRANSACTION_LENGTH = 10
OUTAGE_S = 3
# Shorter than a tagger's pause, which must not count against it.
FETCH_DEADLINE_S = 6


class Chaos:
    def __init__(self, stack, index, labeled_a_pause):
        self.stack, self.labeled_a_pause, self.expected_index, self.removed = stack, labeled_a_pause, {}, set()
        self.origin, _, _ = stack.enter_context(photo_origin(view(0)))
        self.redis = stack.enter_context(Redis(stack.folder))
        self.shards = [stack.start_shard(index, number, 2, redis_url=self.redis.url) for number in range(2)]
        settings = {"index": index, "redis_url": self.redis.url, "threads": 1, "fetch_deadline_s": FETCH_DEADLINE_S}
        settings |= {"photo_roots": self.origin, "shard_addresses": ",".join(s.address for s in self.shards)}
        self.taggers = [stack.start("tagger", **settings) for _ in range(2)]
        # In a store of their own, so that the taggers' answers stay the same throughout.
        self.store = Store(stack.folder / "streamed")
        self.indexers = [stack.start("indexer", index=self.store.location, threads=1) for _ in range(2)]
        self.compressing = [stack.producer(compression_type=codec, enable_idempotence=False) for codec in CODECS]
        self.transactional = stack.producer(transactional_id=stack.settings.group)
        self.transactional.init_transactions()
        self.ends = {}

    def run(self, photos, rounds):
        """Gives counts of what was lost, repeated, answered wrongly, revived and left uncommitted."""
        stack, blows = self.stack, [blow for round in range(rounds) for blow in self.blows(round)]
        for number, blow in enumerate(blows):
            share = range(number * photos // len(blows), (number + 1) * photos // len(blows))
            self.upload(share)
            eventually(lambda share=share: len(self.answered()) > share.start, 180)  # once this share is under way
            blow()
        eventually(lambda: time.sleep(0.5) or (self.answered() and not self.uncommitted()), 90 + photos / 100)
        for indexer in self.indexers:  # whatever a woken indexer still holds is published before it ends
            assert indexer.terminate() == 0
        for _ in range(20):
            stack.records("located", 100), stack.records("dead", 100)
        held = visible(self.store)
        return self.judge_results(photos) | {
            "labeled": len(self.expected_index) + len(self.removed),
            "revived": len(self.removed & held.keys()),
            "stale or missing": sum(held.get(id) != user for id, user in self.expected_index.items()),
            "uncommitted": self.uncommitted(),
        }

    def blows(self, round):
        taggers, shards = self.taggers, self.shards
        return [
            lambda: restart(taggers[0], type(taggers[0]).kill),
            lambda: restart(shards[0], type(shards[0]).kill),
            lambda: restart(taggers[1], type(taggers[1]).terminate),
            lambda: pause(self.stack.broker),
            lambda: restart(self.redis, Redis.kill),
            lambda: pause(shards[1]),
            lambda: self.overtake_indexer(round),
            # Long enough to be thrown out of the group, and to wake up holding messages that are no longer its own.
            lambda: pause(taggers[0], self.stack.settings.session_timeout_s + OUTAGE_S),
        ]

    def value(self, number):
        turn, place = divmod(number, CYCLE)
        paths = {1: SLOW_PATHS[turn % len(SLOW_PATHS)], 2: "a.jpg"}
        if place in paths:
            return json.dumps({"uri": f"{self.origin}/photos/{paths[place]}"}).encode()
        # The tail makes each photo's content its own, so that the cache cannot answer for the pipeline.
        return BAD[turn % len(BAD)] if place == 0 else (view(turn % 7) if place == 3 else BLANK) + b"%d" % number

    def upload(self, numbers):
        producers = [*self.compressing, self.transactional]
        for start in range(0, len(numbers), TRANSACTION_LENGTH):
            batch = numbers[start : start + TRANSACTION_LENGTH]
            producer = producers[(batch.start // TRANSACTION_LENGTH + batch.start // CYCLE) % len(producers)]
            if producer is self.transactional:
                producer.begin_transaction()
            for answer in [producer.send(self.stack.topic("uploaded"), self.value(n), b"%d" % n) for n in batch]:
                sent = answer.get()
                # Counted here, since Tansu reports a partition's end short by its last batch. A marker takes an offset.
                self.ends[sent.partition] = sent.offset + 1 + (producer is self.transactional)
            if producer is self.transactional:
                producer.commit_transaction()

    def overtake_indexer(self, round):
        """One sleeps with additions in hand, while the other takes over, and removes or updates those photos."""
        stack, sleeper = self.stack, self.indexers[round % 2]
        ids = [f"{round}-{number}" for number in range(self.labeled_a_pause)]
        eventually(lambda: all(indexer.partitions for indexer in self.indexers))
        for id in ids:
            stack.send(id, labeled(id, 0, 0, user="first", private=False), "labeled")
        time.sleep(1)  # they are read by now, and not yet published
        sleeper.pause()
        for number, id in enumerate(ids):
            if number % 3:
                self.removed.add(id)
            else:
                self.expected_index[id] = "second"
            stack.send(id, None if number % 3 else labeled(id, 0, 1, user="second", private=False), "labeled")
        eventually(lambda: time.sleep(0.5) or stack.committed("-indexer") == stack.ends("labeled"))
        sleeper.resume()

    def answered(self):
        for worker in [*self.taggers, *self.indexers]:  # as a supervisor would
            if worker.process.poll() is not None:
                worker.start()
        return {record.key for record in self.stack.records("located")}

    def uncommitted(self):
        stack = self.stack
        return sum(self.ends.values()) - stack.committed() + stack.ends("labeled") - stack.committed("-indexer")

    def judge_results(self, photos):
        results = defaultdict(list)
        for record in self.stack.records("located"):
            results[int(record.key)].append(json.loads(record.value))
        bad = {number for number in range(photos) if number % CYCLE < 2}
        dead = {int(record.key) for record in self.stack.records("dead")}

        def is_right(number, result):
            turn, place = divmod(number, CYCLE)
            label = {2: Scene(0).name, 3: Scene(turn % 7).name}.get(place)
            return (result["status"] == "failed", (result["landmark"] or {}).get("label")) == (number in bad, label)

        return {
            "lost": photos - len(results) + len(bad - dead),
            "duplicates": sum(len(each) - 1 for each in results.values()),
            "disagreeing": sum(any(result != each[0] for result in each) for each in results.values()),
            "wrong": len(dead - bad) + sum(not is_right(number, each[0]) for number, each in results.items()),
        }


def restart(process, stop):
    stop(process)
    process.start()


def pause(process, seconds=OUTAGE_S):
    if process:  # a cluster that is not ours is left alone
        process.pause()
        time.sleep(seconds)
        process.resume()
