"""Topics of a test's own, and the workers that it starts on them."""

import json
import os
import re
import uuid
from contextlib import ExitStack, closing
from urllib.request import urlopen

import kafka
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from geotag_workers.demo.broker import free_port
from geotag_workers.settings import Settings
from geotag_workers.streaming import connection
from geotag_workers.streaming.topics import create_topics
from tests.support.commands import GEOTAG, eventually
from tests.support.servers import Process

CODECS = ("gzip", "snappy", "lz4", "zstd")


class Worker(Process):
    def start(self):
        self.earlier_output = len(self.log.read_text(errors="replace")) if self.log.exists() else 0
        super().start()

    @property
    def output(self):
        return super().output[self.earlier_output :]

    def ready(self):
        eventually(lambda: self.process.poll() is not None or '"ready' in self.output)
        assert self.process.poll() is None, self.output
        return self

    @property
    def partitions(self):
        """Those that it last said it reads."""
        return json.loads(["[]", *re.findall(r"reading partitions (\[.*?\])", self.output)][-1])

    def metric(self, name, **labels):
        with urlopen(re.search(r"metrics at (\S+/metrics)", self.output)[1], timeout=5) as response:
            text = response.read().decode()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


class Workers(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.environment, self.workers = folder, {"GEOTAG_METRICS_PORT": "0"}, []

    def start(self, role, program=None, **settings):
        """The worker is not yet ready. `program` takes the place of `geotag run ROLE`."""
        environment = self.environment | {f"GEOTAG_{name.upper()}": str(value) for name, value in settings.items()}
        log = self.folder / f"{role}-{len(self.workers)}.log"
        self.workers.append(self.enter_context(Worker(program or [*GEOTAG, "run", role], log, environment)))
        return self.workers[-1]

    def start_shard(self, index, number=0, shards=1, **settings):
        address = f"127.0.0.1:{free_port()}"
        shard = self.start("shard", index=index, shards=shards, shard_number=number, shard_listen=address, **settings)
        shard.address = address
        return shard

    def __exit__(self, kind, *error):
        for worker in self.workers if kind else []:
            print(f"--- {worker.log.name}\n{worker.log.read_text()[-3000:]}")
        return super().__exit__(kind, *error)


class Stack(Workers):
    """Uses the cluster in GEOTAG_TEST_BROKERS where that is set, and else starts a broker."""

    def __init__(self, folder, broker_kind, partitions=2):
        super().__init__(folder)
        brokers = os.environ.get("GEOTAG_TEST_BROKERS")
        self.broker = None if brokers else self.enter_context(broker_kind(folder))
        prefix = f"test-{uuid.uuid4().hex[:8]}"
        names = {f"{topic}_topic": f"{prefix}.{topic}" for topic in ("uploaded", "located", "labeled", "dead")}
        names |= {"brokers": brokers or self.broker.address, "group": prefix, "session_timeout_s": "6"}
        self.settings, self.partitions = Settings.load(**names), partitions
        self.environment |= {f"GEOTAG_{name.upper()}": value for name, value in names.items()}
        create_topics(self.settings, partitions, None)
        self._producer = self.enter_context(connection.producer(self.settings))
        self._readers = {}

    def topic(self, name):
        return getattr(self.settings, f"{name}_topic")

    def send(self, key, value, topic="uploaded", wait=True, **options):
        value = json.dumps(value).encode() if isinstance(value, dict) else value
        answer = self._producer.send(self.topic(topic), value, key and key.encode(), **options)
        return answer.get() if wait else answer

    def producer(self, **options):
        """As another program would set one up."""
        return self.enter_context(closing(kafka.KafkaProducer(bootstrap_servers=self.settings.brokers, **options)))

    def ends(self, topic="uploaded"):
        """The sum of the partitions' ends, which `committed` must reach."""
        with connection.reader(self.settings) as reader:
            return sum(
                reader.end_offsets([TopicPartition(self.topic(topic), n) for n in range(self.partitions)]).values()
            )

    def records(self, topic, wait_ms=50):
        """All that the topic has held so far."""
        if topic not in self._readers:
            consumer = self.enter_context(connection.reader(self.settings))
            consumer.assign([TopicPartition(self.topic(topic), number) for number in range(self.partitions)])
            self._readers[topic] = consumer, []
        consumer, seen = self._readers[topic]
        seen += [record for records in consumer.poll(wait_ms).values() for record in records]
        return seen

    def by_key(self, topic, count, within_s=90, parse=json.loads):
        """Waits for `count` different keys, and gives each one's latest value."""
        eventually(lambda: len({record.key for record in self.records(topic)}) >= count, within_s)
        return {record.key.decode(): parse(record.value) for record in self.records(topic, 0)}

    def ask(self, photo):
        """One photo through the taggers."""
        id = uuid.uuid4().hex
        self.send(id, photo)
        return eventually(
            lambda: next((json.loads(r.value) for r in self.records("located") if r.key == id.encode()), 0),
            pause_s=0.01,
        )

    def committed(self, group_suffix=""):
        """The sum of the group's offsets."""
        group = self.settings.group + group_suffix
        topic = self.topic("labeled" if group_suffix else "uploaded")
        with connection.admin(self.settings) as admin:
            offsets = admin.list_group_offsets({group: [TopicPartition(topic, n) for n in range(self.partitions)]})
        return sum(max(0, offset.offset) for offset in offsets[group].values())
