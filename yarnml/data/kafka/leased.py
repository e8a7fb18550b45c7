"""Readers that do not wait for each other. The master keeps the ledger, and leases offsets to whoever has room."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import pyarrow as pa

from yarnml.checkpoint import stop_requested
from yarnml.data.errors import DataError
from yarnml.data.kafka.hauling import NOTHING, Haul
from yarnml.data.kafka.reading import Reading
from yarnml.protocol.offsets import Offsets, Span, marks_of, packed, size_of, unpacked


class Leased:
    watches = True

    def __init__(self, ledger: Offsets, rank: int, ranks: int, ask: Callable[..., dict[str, Any]]) -> None:
        self._rank, self._ranks, self._ask = rank, ranks, ask
        self._haul, self._consumed = NOTHING, 0  # a batch counts once the loop has come back from it
        self._share: list[Span] = []  # that is being fetched
        self._untold = {"bad": 0, "lost": 0}
        ask("join", position=ledger.to_dict())

    def position(self) -> Offsets:
        """What each reader had consumed when it last told the master."""
        return Offsets.from_dict(self._ask("offsets"))

    def read(self, reading: Reading) -> Iterator[pa.RecordBatch]:
        coming: Future[Haul] | None = None
        try:
            while not stop_requested():
                if (haul := reading.arrival(coming) if coming else NOTHING) is None:
                    return
                if coming:
                    reading.gauge.weigh(haul, size_of(self._share))
                self._haul, self._consumed, self._share = haul, 0, []
                self._untold = {"bad": haul.bad, "lost": haul.lost}
                lag = self._trade(reading, most=reading.gauge.appetite())
                coming = reading.hauler.begin(self._share) if self._share else None
                if coming or haul.hand.size:
                    reading.wake()
                elif reading.follows or lag:  # a reader that dies may yet give some back
                    reading.rest()
                else:
                    return
                yield from self._consume(reading, haul)
        finally:
            with suppress(DataError):  # the master takes back what a run holds when it ends
                self._trade(reading, is_leaving=True)
            self._haul, self._consumed, self._share = NOTHING, 0, []

    def _consume(self, reading: Reading, haul: Haul) -> Iterator[pa.RecordBatch]:
        records = haul.hand.size
        while self._consumed < records and not stop_requested():
            if time.monotonic() >= reading.gauge.due_at:
                self._trade(reading)
            stop = min(self._consumed + reading.size, records)
            yield haul.batch(self._consumed, stop)
            self._consumed, reading.gauge.steps = stop, reading.gauge.steps + 1

    def _trade(self, reading: Reading, most: int = 0, *, is_leaving: bool = False) -> int:
        """Returns the job's lag."""
        assert reading.watch is not None
        unread = packed([*self._haul.hand.after(self._consumed), *self._share])
        news = {"holding": [], "returned": unread, "ends": {}, "lows": {}, **self._untold}
        if not is_leaving:
            news |= {"holding": unread, "returned": [], **reading.watch.news()}
        answer = self._ask("trade", news=news, most=most, batch=reading.size, is_due=reading.is_due, ranks=self._ranks)
        self._share += unpacked(answer["granted"])
        self._untold = {"bad": 0, "lost": 0}
        if self._rank == 0:
            reading.watch.firsts = marks_of(answer["firsts"])
        reading.gauge.sample(answer["arrived"])
        reading.gauge.tell(answer["lag"], answer["bad"], answer["lost"], is_last=is_leaving)
        return int(answer["lag"])
