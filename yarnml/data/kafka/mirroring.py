"""Showing a consumer group how far the job has come. It is for lag monitors alone: nothing is ever read back."""

import logging

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from yarnml.data.kafka.topic import Topic
from yarnml.protocol.offsets import Marks

_FAILURES_TO_TELL = 5  # a group's coordinator takes a moment to come up
_SETTINGS = {
    "enable.auto.commit": "false",
    "session.timeout.ms": "4000",  # it never joins, so this only bounds a commit's wait for the coordinator
    "socket.timeout.ms": "4000",
}

log = logging.getLogger("yarnml")


class Mirror:
    """Through a consumer. After a broker's restart, librdkafka's admin client may never find the group again."""

    def __init__(self, topic: Topic, group: str) -> None:
        self._topic, self._group = topic, group
        self._consumer = topic.client(Consumer, _SETTINGS | {"group.id": group})
        self._shown: Marks | None = None
        self._failures = 0

    def show(self, firsts: Marks | None) -> None:
        if not firsts or firsts == self._shown:
            return
        if (error := self._commit(firsts)) is None:
            self._shown, self._failures = firsts, 0
            return
        self._failures += 1
        if self._failures == _FAILURES_TO_TELL:
            advice = "Training is not affected. The group must be allowed, and have no other consumer"
            why = self._topic.words(error)
            log.warning('The group "%s" does not take the offsets: %s. %s.', self._group, why, advice)

    def close(self) -> None:
        self._consumer.close()

    def _commit(self, firsts: Marks) -> KafkaError | None:
        offsets = [TopicPartition(self._topic.plan.topic, partition, offset) for partition, offset in firsts.items()]
        try:
            errors = [each.error for each in self._consumer.commit(offsets=offsets, asynchronous=False)]
        except KafkaException as failure:
            event = self._consumer.poll(0)  # which says why there is no coordinator, as when the group is forbidden
            errors = [failure.args[0] if event is None else event.error()]
        return next((error for error in errors if error is not None), None)
