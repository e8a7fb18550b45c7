"""Making and filling topics on a sandbox's broker, with Kafka's own client."""

import itertools
import json
import subprocess
from contextlib import closing

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.support.waiting import eventually, is_alive

_numbers = itertools.count()


class Topic:
    def __init__(self, servers, partitions=3, name=None):
        self.servers, self.partitions, self.name = servers, partitions, name or f"topic-{next(_numbers)}"
        self.url = f"kafka://{servers}/{self.name}"
        self.input = {"kafka": {"servers": servers, "topic": self.name}}
        self.settings = {"bootstrap.servers": servers, "log_level": 2, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.settings)
        self.admin.create_topics([NewTopic(self.name, partitions)])[self.name].result()
        self._wait_for_partitions()

    def send(self, values, producer=None):
        """To each partition in turn. A number stands for a JSON object with that id."""
        producer = producer or Producer(self.settings | {"enable.idempotence": True})
        for place, value in enumerate(values):
            data = json.dumps({"id": value}).encode() if isinstance(value, int) else value
            producer.produce(self.name, data, partition=place % self.partitions)
        assert producer.flush(120) == 0
        return self

    def grow(self, partitions):
        self.partitions = partitions
        self.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self._wait_for_partitions()

    def lose_before(self, partition, offset):
        """As retention does."""
        [removed] = self.admin.delete_records([TopicPartition(self.name, partition, offset)]).values()
        removed.result()

    def committed(self, group):
        places = [TopicPartition(self.name, partition) for partition in range(self.partitions)]
        with closing(Consumer(self.settings | {"group.id": group, "enable.auto.commit": False})) as consumer:
            return sum(max(0, each.offset) for each in consumer.committed(places, timeout=60))

    def _wait_for_partitions(self):
        def found():
            described = self.admin.list_topics(timeout=30).topics.get(self.name)
            return len(described.partitions) if described else 0

        eventually(lambda: found() == self.partitions)


def kill_broker(sandbox):
    """Returns the function that starts it again."""
    broker = psutil.Process(sandbox.yarnml.json("sandbox", "status")["daemons"]["kafka"])
    argv, environment = broker.cmdline(), broker.environ()
    broker.kill()
    eventually(lambda: not is_alive(broker.pid))
    return lambda: subprocess.Popen(argv, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
