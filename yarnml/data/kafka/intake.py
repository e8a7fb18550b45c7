"""Turning a share's records into rows, lot by lot as they come."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from yarnml.data.filters import Filter
from yarnml.data.kafka.decoding import Decoding
from yarnml.data.kafka.fetching import Catch
from yarnml.data.kafka.hands import flags_of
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


class Intake:
    """A slot is an offset's place with the spans laid end to end. Of the messages, it keeps only the bad."""

    def __init__(self, spans: list[Span], recipe: Recipe) -> None:
        self._recipe = recipe
        self.first_slots = np.cumsum([0, *(span.bits.bit_length() for span in spans)])
        self.bad: list[tuple[Any, str]] = []
        self.lost = self.size_in_bytes = 0
        self._tables: list[pa.Table] = []
        self._slots = [np.arange(0)]
        named = ENVELOPE.keys() & {*recipe.chosen, *recipe.row_filter.columns}
        self._envelope: dict[str, list[pa.Array]] = {name: [] for name in named}

    def add(self, lot: list[Catch]) -> None:
        messages: list[Any] = []
        slots = [np.arange(0)]
        for first_slot, catch in zip(self.first_slots, lot, strict=False):
            self.lost += catch.lost
            if catch.messages:
                slots.append(first_slot + _sifted(catch) - catch.span.start)
                messages += catch.messages
        values = list(map(Message.value, messages))
        self.size_in_bytes += sum(map(len, filter(None, values)))
        decoded = self._recipe.decoding.decode(values)
        self.bad += [(messages[place], why) for place, why in sorted(decoded.bad.items())]
        self._tables.append(decoded.table)
        self._slots.append(np.concatenate(slots)[decoded.owners])
        for name, parts in self._envelope.items():
            getter, kind = ENVELOPE[name]
            parts.append(pa.array(list(map(getter, messages)), kind).take(decoded.owners))

    def rows(self) -> tuple[pa.Table, Any]:
        """Those that pass the filter, with the chosen columns, and each one's slot."""
        recipe = self._recipe
        table, slots = recipe.decoding.joined(self._tables), np.concatenate(self._slots)
        if not len(slots):
            return table, slots
        for name, parts in self._envelope.items():
            table = table.append_column(name, pa.chunked_array(parts))
        for name in set(recipe.row_filter.columns) - set(table.column_names):
            table = table.append_column(name, pa.nulls(len(table)))
        if (mask := recipe.row_filter.mask(table)) is not None:
            table, slots = table.filter(mask), slots[np.array(mask.to_pylist(), bool)]
        return table.select(recipe.chosen or [name for name in table.column_names if name not in ENVELOPE]), slots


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
