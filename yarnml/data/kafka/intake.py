"""Turning a share's records into rows, lot by lot as they come."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from yarnml.data.filters import Filter
from yarnml.data.kafka.decoding import Decoding
from yarnml.data.kafka.fetching import Lot
from yarnml.data.kafka.hands import flags_of
from yarnml.data.kafka.rejects import Reject
from yarnml.protocol.offsets import Span

# Columns that come from the record itself, for those who name them.
ENVELOPE: dict[str, tuple[Any, pa.DataType]] = {
    "_partition": (lambda lot: lot.partitions, pa.int32()),
    "_offset": (lambda lot: lot.offsets, pa.int64()),
    "_key": (lambda lot: lot.keys, pa.binary()),
    "_timestamp": (lambda lot: lot.times, pa.timestamp("ms", "UTC")),
}


@dataclass(frozen=True)
class Recipe:
    decoding: Decoding
    chosen: list[str]
    row_filter: Filter
    seed: int | None  # None without shuffling

    @property
    def envelope(self) -> set[str]:
        return ENVELOPE.keys() & {*self.chosen, *self.row_filter.columns}


class Intake:
    """A slot is an offset's place with the spans laid end to end."""

    def __init__(self, spans: list[Span], recipe: Recipe) -> None:
        self._recipe = recipe
        self.first_slots = np.cumsum([0, *(span.bits.bit_length() for span in spans)])
        self._first_slot_of = dict(zip(spans, self.first_slots, strict=False))
        self._is_in_a_span = np.concatenate([np.zeros(0, bool), *map(flags_of, spans)])
        self.bad: list[Reject] = []
        self.lost = self.size_in_bytes = 0
        self._tables: list[pa.Table] = []
        self._slots = [np.arange(0)]
        self._envelope: dict[str, list[pa.Array]] = {name: [] for name in recipe.envelope}

    def add(self, lot: Lot) -> None:
        places, slots = self._sifted(lot)
        values = lot.values if len(places) == len(lot.values) else [lot.values[place] for place in places.tolist()]
        self.lost += lot.lost
        self.size_in_bytes += sum(map(len, filter(None, values)))
        decoded = self._recipe.decoding.decode(values)
        for number, why in sorted(decoded.bad.items()):
            place = places[number]
            self.bad.append(Reject(lot.partitions[place], lot.offsets[place], lot.keys[place], lot.values[place], why))
        self._tables.append(decoded.table)
        self._slots.append(slots[decoded.owners])
        for name, parts in self._envelope.items():
            column_of, kind = ENVELOPE[name]
            parts.append(pa.array(column_of(lot), kind).take(places[decoded.owners]))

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

    def _sifted(self, lot: Lot) -> tuple[Any, Any]:
        """The places in the lot of the records that its spans have, and their slots."""
        partitions, offsets = np.array(lot.partitions, int), np.array(lot.offsets, int)
        by_partition = np.zeros((3, 1 + max(partitions.max(initial=0), *(span.partition for span in lot.spans))), int)
        for span in lot.spans:
            by_partition[:, span.partition] = span.start, span.stop, self._first_slot_of[span]
        starts, stops, first_slots = by_partition[:, partitions]
        places = np.flatnonzero((starts <= offsets) & (offsets < stops))
        slots = (first_slots + offsets - starts)[places]
        is_wanted = self._is_in_a_span[slots]
        return places[is_wanted], slots[is_wanted]
