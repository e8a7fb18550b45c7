"""Turning a share of offsets into rows that are ready to be consumed, on a thread beside the training."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from yarnml.data import counters
from yarnml.data.kafka.fetching import Fetcher
from yarnml.data.kafka.hands import Hand, narrowed
from yarnml.data.kafka.intake import Intake, Recipe
from yarnml.data.kafka.rejects import Rejects
from yarnml.data.kafka.topic import Topic
from yarnml.protocol.offsets import Span

_PYTHON_LOT = 1000
_ARROW_LOT = 10_000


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
        self._recipe, self._rejects = recipe, Rejects(topic)
        self._fetcher = Fetcher(topic, with_times="_timestamp" in recipe.envelope)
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
        intake = self._taken_in(spans)
        self._rejects.handle(intake.bad)
        table, slots = intake.rows()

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
        return Haul(hand, table, bounds, len(intake.bad), intake.lost, size)

    def _taken_in(self, spans: list[Span]) -> Intake:
        intake = Intake(spans, self._recipe)
        if self._recipe.decoding.is_by_python:  # it holds the GIL, and its rows burden the garbage collector
            for lot in self._fetcher.fetch(spans, _PYTHON_LOT):
                intake.add(lot)
        else:
            with ThreadPoolExecutor(1) as decoding:
                for added in [decoding.submit(intake.add, lot) for lot in self._fetcher.fetch(spans, _ARROW_LOT)]:
                    added.result()
        return intake
