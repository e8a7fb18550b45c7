"""Getting the records at given offsets."""

import threading
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from yarnml.data.errors import DataError
from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.topic import Topic, Unavailable
from yarnml.protocol.offsets import Span, size_of
from yarnml.protocol.units import counted

_MOST_AT_ONCE = 2000  # more would outlive the garbage collector's young generations
_POLL_SECONDS = 0.05
_SETTINGS = {
    "group.id": "yarnml",  # required, though it never joins or commits
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    # It asks only for records that are there, and a request that waits for more would hold up the next.
    "fetch.wait.max.ms": "10",
    "fetch.queue.backoff.ms": "5",
    "queued.max.messages.kbytes": "8192",
}
_HOPELESS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError._BAD_COMPRESSION,
    KafkaError._BAD_MSG,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.MSG_SIZE_TOO_LARGE,
)


class Abandoned(Exception):
    pass


@dataclass
class Catch:
    """Compaction and transactions leave offsets that have no record, so there may be fewer than the span has."""

    span: Span
    messages: list[Any] = field(default_factory=list)  # in order, and perhaps with some that the span leaves out
    lost: int = 0

    def handed_over(self) -> "Catch":
        """What it has so far, which leaves it empty."""
        so_far, self.messages, self.lost = replace(self), [], 0
        return so_far


class Fetcher:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._consumer = topic.client(Consumer, _SETTINGS | {"group.id": topic.plan.group or _SETTINGS["group.id"]})
        self.abandoned = threading.Event()

    def fetch(self, spans: Iterable[Span]) -> Iterator[list[Catch]]:
        """Lots of some thousands, each with a catch for every span. librdkafka fetches on while one is decoded."""
        catches = [Catch(span) for span in spans]
        waiting = list(catches)
        while waiting:  # a consumer is at one place in a partition
            wave = {catch.span.partition: catch for catch in reversed(waiting)}
            waiting = [catch for catch in waiting if wave[catch.span.partition] is not catch]
            for _ in self._fill(wave):
                if sum(len(catch.messages) for catch in catches) >= _MOST_AT_ONCE:
                    yield [catch.handed_over() for catch in catches]
        yield catches

    def close(self) -> None:
        self._consumer.close()

    def _fill(self, wave: dict[int, Catch]) -> Iterator[None]:
        """Pauses whenever it has come further."""
        reached = {partition: catch.span.start for partition, catch in wave.items()}
        self._consumer.incremental_assign([self._place(*each) for each in reached.items()])
        patience = Patience()
        while wave:
            if self.abandoned.is_set():
                raise Abandoned
            lacking = sum(catch.span.stop - reached[partition] for partition, catch in wave.items())
            before = dict(reached)
            self._sort(self._consumer.consume(min(lacking, _MOST_AT_ONCE), _POLL_SECONDS), wave, reached)
            for partition in [partition for partition, catch in wave.items() if reached[partition] >= catch.span.stop]:
                self._consumer.incremental_unassign([self._place(partition, 0)])
                catch = wave.pop(partition)
                del catch.messages[bisect_left(catch.messages, catch.span.stop, key=Message.offset) :]
            if reached != before:
                yield
                patience = Patience()
            elif wave:
                why = f": {self._topic.words(self._topic.trouble)}" if self._topic.trouble else ""
                patience.tell(f'partition {min(wave)} of "{self._topic.plan.topic}"{why}')

    def _sort(self, messages: list[Any], wave: dict[int, Catch], reached: dict[int, int]) -> None:
        lists = {partition: catch.messages for partition, catch in wave.items()}
        events = []
        for message in messages:
            if message.error() is not None:
                events.append(message)
            elif (kept := lists.get(message.partition())) is not None:
                kept.append(message)
        reached |= {each: max(reached[each], kept[-1].offset() + 1) for each, kept in lists.items() if kept}
        for event in events:
            partition, error = event.partition(), event.error()
            if error.fatal() or error.code() in _HOPELESS:
                raise DataError(f"{self._topic.label} cannot be read: {self._topic.words(error)}. Ask its operators.")
            if partition in wave and error.code() == KafkaError._PARTITION_EOF:
                reached[partition] = max(reached[partition], event.offset())
            elif partition in wave and error.code() == KafkaError._AUTO_OFFSET_RESET:
                reached[partition] = self._get_back_in_range(wave[partition], reached[partition])
            elif error.code() != KafkaError._PARTITION_EOF:
                self._topic.trouble = error

    def _get_back_in_range(self, catch: Catch, offset: int) -> int:
        span = catch.span
        try:
            extent = self._topic.extent()
            low, end = extent.lows.get(span.partition, offset), extent.ends.get(span.partition, offset)
        except Unavailable:
            low = end = offset  # so it fails again, and asks again
        where = f"{self._topic.label}, in partition {span.partition},"
        if end < offset:
            raise DataError(f"{where} ends at {end}, before {offset}: it has lost data. Start a new run.")
        if low > offset and self._topic.plan.lost_offsets != "skip":
            raise DataError(
                f"{where} has lost {counted(low - offset, 'offset')} from {offset} on to retention, unread. "
                "To go on without them, set `lost_offsets: skip`. To keep up, add workers or keep records longer."
            )
        catch.lost += size_of(span.since(offset)) - size_of(span.since(max(low, offset)))
        self._consumer.incremental_unassign([self._place(span.partition, 0)])
        self._consumer.incremental_assign([self._place(span.partition, max(low, offset))])
        return max(low, offset)

    def _place(self, partition: int, offset: int) -> TopicPartition:
        return TopicPartition(self._topic.plan.topic, partition, offset)
