"""Getting the records at given offsets."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from yarnml.data.errors import DataError
from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.topic import Topic, Unavailable
from yarnml.protocol.offsets import Span, size_of
from yarnml.protocol.units import counted

_MOST_AT_ONCE = 500  # too few to wake Python's garbage collector, which would take a sixth of the time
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
class Lot:
    """Records by column, perhaps with some that its spans leave out.

    Compaction and transactions leave offsets that have no record.
    """

    spans: list[Span]  # of different partitions
    partitions: list[int] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)
    keys: list[bytes | None] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    times: list[int] = field(default_factory=list)  # if they were asked for
    lost: int = 0


class Fetcher:
    def __init__(self, topic: Topic, *, with_times: bool) -> None:
        self._topic, self._with_times = topic, with_times
        self._consumer = topic.client(Consumer, _SETTINGS | {"group.id": topic.plan.group or _SETTINGS["group.id"]})
        self.abandoned = threading.Event()

    def fetch(self, spans: Iterable[Span], lot_size: int) -> Iterator[Lot]:
        waiting = list(spans)
        while waiting:  # a consumer is at one place in a partition
            wave = {span.partition: span for span in reversed(waiting)}
            waiting = [span for span in waiting if wave[span.partition] is not span]
            yield from self._lots_of(wave, lot_size)

    def close(self) -> None:
        self._consumer.close()

    def _lots_of(self, wave: dict[int, Span], lot_size: int) -> Iterator[Lot]:
        reached = {partition: span.start for partition, span in wave.items()}
        self._consumer.incremental_assign([self._place(*each) for each in reached.items()])
        lot, patience = Lot(list(wave.values())), Patience()
        while wave:
            if self.abandoned.is_set():
                raise Abandoned
            before = dict(reached)
            self._consume(lot, wave, reached)
            for partition in [partition for partition, span in wave.items() if reached[partition] >= span.stop]:
                self._consumer.incremental_unassign([self._place(partition, 0)])
                del wave[partition]
            if not wave or len(lot.values) >= lot_size:
                yield lot
                lot = Lot(lot.spans)
            if reached != before:
                patience = Patience()
            elif wave:
                why = f": {self._topic.words(self._topic.trouble)}" if self._topic.trouble else ""
                patience.tell(f'partition {min(wave)} of "{self._topic.plan.topic}"{why}')

    def _consume(self, lot: Lot, wave: dict[int, Span], reached: dict[int, int]) -> None:
        lacking = sum(span.stop - reached[partition] for partition, span in wave.items())
        messages = self._consumer.consume(min(lacking, _MOST_AT_ONCE), _POLL_SECONDS)
        if events := [message for message in messages if message.error() is not None]:
            messages = [message for message in messages if message.error() is None]
        partitions: list[Any] = list(map(Message.partition, messages))
        offsets: list[Any] = list(map(Message.offset, messages))
        lot.partitions += partitions
        lot.offsets += offsets
        lot.keys += map(Message.key, messages)
        lot.values += map(Message.value, messages)
        if self._with_times:
            lot.times += (message.timestamp()[1] for message in messages)
        lasts = dict(zip(partitions, offsets, strict=True))
        reached |= {each: max(reached[each], last + 1) for each, last in lasts.items() if each in wave}
        for event in events:
            partition, error = event.partition(), event.error()
            if error.fatal() or error.code() in _HOPELESS:
                raise DataError(f"{self._topic.label} cannot be read: {self._topic.words(error)}. Ask its operators.")
            if partition in wave and error.code() == KafkaError._PARTITION_EOF:
                reached[partition] = max(reached[partition], event.offset())
            elif partition in wave and error.code() == KafkaError._AUTO_OFFSET_RESET:
                reached[partition] = self._get_back_in_range(lot, wave[partition], reached[partition])
            elif error.code() != KafkaError._PARTITION_EOF:
                self._topic.trouble = error

    def _get_back_in_range(self, lot: Lot, span: Span, offset: int) -> int:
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
        lot.lost += size_of(span.since(offset)) - size_of(span.since(max(low, offset)))
        self._consumer.incremental_unassign([self._place(span.partition, 0)])
        self._consumer.incremental_assign([self._place(span.partition, max(low, offset))])
        return max(low, offset)

    def _place(self, partition: int, offset: int) -> TopicPartition:
        return TopicPartition(self._topic.plan.topic, partition, offset)
