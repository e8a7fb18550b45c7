"""Turning a share of offsets into rows that are ready to be consumed, on a thread beside the training."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from yarnml.data import counters
from yarnml.data.filters import Filter
from yarnml.data.kafka.decoding import Decoding
from yarnml.data.kafka.fetching import Catch, Fetcher
from yarnml.data.kafka.hands import Hand, flags_of, narrowed
from yarnml.data.kafka.rejects import Rejects
from yarnml.data.kafka.topic import Topic
from yarnml.protocol.offsets import Span

# Columns that come from the record itself, for those who name them.
ENVELOPE: dict[str, tuple[Any, pa.DataType]] = {
    "_partition": (Message.partition, pa.int32()),
    "_offset": (Message.offset, pa.int64()),
    "_key": (Message.key, pa.binary()),
    "_timestamp": (lambda message: message.timestamp()[1], pa.timestamp("ms", "UTC")),
}


@dataclass(frozen=True)
class Recipe:
    decoding: Decoding
    chosen: list[str]
    row_filter: Filter
    seed: int | None  # None without shuffling


@dataclass(frozen=True)
class Haul:
    hand: Hand  # the records that gave any rows
    rows: pa.Table  # in the hand's order
    bounds: Any  # where each record's rows start, and where the last one's stop
    bad: int = 0
    lost: int = 0
    size_in_bytes: int = 0

    def batch(self, first: int, stop: int) -> pa.RecordBatch:
        start = int(self.bounds[first])
        part = self.rows.slice(start, int(self.bounds[stop]) - start)
        counters.add(rows=len(part))
        return part.combine_chunks().to_batches()[0]


NOTHING = Haul(Hand([], None), pa.table({}), np.zeros(1, int))


class Hauler:
    def __init__(self, topic: Topic, recipe: Recipe) -> None:
        self._recipe, self._fetcher, self._rejects = recipe, Fetcher(topic), Rejects(topic)
        self._thread: threading.Thread | None = None

    def begin(self, spans: list[Span]) -> "Future[Haul]":
        """One at a time. A pool's thread would keep the process from exiting while the brokers are away."""
        result: Future[Haul] = Future()

        def work() -> None:
            try:
                result.set_result(self._haul(spans))
            except BaseException as error:
                result.set_exception(error)

        self._thread = threading.Thread(target=work, name="yarnml-kafka-haul", daemon=True)
        self._thread.start()
        return result

    def close(self) -> None:
        self._fetcher.abandoned.set()
        if self._thread:
            self._thread.join()
        self._fetcher.close()

    def _haul(self, spans: list[Span]) -> Haul:
        intake = _Intake(spans)
        decoded = self._recipe.decoding.decode(map(intake.values_of, self._fetcher.fetch(spans)))
        self._rejects.handle([(intake.messages[place], why) for place, why in sorted(decoded.bad.items())])
        table, owners = self._selected(decoded.table, decoded.owners, intake.messages)

        slots = np.concatenate(intake.slots)[owners]
        rows_each = np.bincount(slots, minlength=intake.first_slots[-1])
        by_span = zip(spans, np.split(rows_each, intake.first_slots[1:]), strict=False)
        kept = (narrowed(span, span.start + np.flatnonzero(rows)) for span, rows in by_span)
        hand, rows_each = Hand(list(chain.from_iterable(kept)), self._recipe.seed), rows_each[rows_each > 0]
        order = hand.order()
        bounds = np.concatenate([[0], np.cumsum(rows_each[order])])
        if len(table):
            starts = np.cumsum(rows_each) - rows_each
            wanted = np.repeat(starts[order] - bounds[:-1], rows_each[order]) + np.arange(len(table))
            table = table.take(np.argsort(slots, kind="stable")[wanted])
        size = max(table.nbytes, intake.size_in_bytes)
        counters.add(bytes_from_source=size)
        return Haul(hand, table, bounds, len(decoded.bad), intake.lost, size)

    def _selected(self, table: pa.Table, owners: Any, messages: list[Any]) -> tuple[pa.Table, Any]:
        recipe = self._recipe
        if not len(owners):
            return table, owners
        for name in ENVELOPE.keys() & {*recipe.chosen, *recipe.row_filter.columns}:
            getter, kind = ENVELOPE[name]
            table = table.append_column(name, pa.array(list(map(getter, messages)), kind).take(owners))
        for name in set(recipe.row_filter.columns) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        if (mask := recipe.row_filter.mask(table)) is not None:
            table, owners = table.filter(mask), owners[np.array(mask.to_pylist(), bool)]
        return table.select(recipe.chosen or [name for name in table.column_names if name not in ENVELOPE]), owners


class _Intake:
    """A share's records in the order of their coming. A slot is an offset's place with the spans laid end to end."""

    def __init__(self, spans: list[Span]) -> None:
        self.first_slots = np.cumsum([0, *(span.bits.bit_length() for span in spans)])
        self.messages: list[Any] = []
        self.slots = [np.arange(0)]
        self.lost = self.size_in_bytes = 0

    def values_of(self, lot: list[Catch]) -> list[bytes | None]:
        before = len(self.messages)
        for first_slot, catch in zip(self.first_slots, lot, strict=False):
            self.lost += catch.lost
            if catch.messages:
                self.slots.append(first_slot + _sifted(catch) - catch.span.start)
                self.messages += catch.messages
        values = list(map(Message.value, self.messages[before:]))
        self.size_in_bytes += sum(map(len, filter(None, values)))
        return values


def _sifted(catch: Catch) -> Any:
    """Drops the messages that the span leaves out, and returns the others' offsets."""
    span, messages = catch.span, catch.messages
    first, stop = messages[0].offset(), messages[-1].offset() + 1
    if len(messages) == stop - first and span.size == span.bits.bit_length():
        return np.arange(first, stop)
    offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
    is_wanted = flags_of(span)[offsets - span.start]
    catch.messages = list(compress(messages, is_wanted))
    return offsets[is_wanted]
