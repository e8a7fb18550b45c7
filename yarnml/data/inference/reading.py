"""Leasing shards, and reading them a little ahead of the function."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import groupby, repeat
from operator import itemgetter

import pyarrow as pa

from yarnml.data import counters
from yarnml.data.background import result_of
from yarnml.data.inference.leases import Leases
from yarnml.data.prefetch import in_batches
from yarnml.data.scanner import Scanner

_PIECES_AHEAD = 8
_LEASED_AHEAD_SECONDS = 5  # of the function's time: a slow one must leave the other shards to the other ranks

_Piece = tuple[int, pa.Table]


class Reader:
    """`shards` has the shard of each unit of the leases. `ahead` has a single thread."""

    def __init__(
        self, scanner: Scanner, shards: Sequence[int], leases: Leases, ahead: Executor, small_files: Executor
    ) -> None:
        self._scanner, self._shards, self._leases = scanner, shards, leases
        self._ahead, self._small_files = ahead, small_files
        self._started, self._rows_read, self.rows_done = time.monotonic(), 0, 0
        self._reading = ""

    def units(self, first: int, batch_size: int) -> Iterator[tuple[int, Iterator[pa.RecordBatch]]]:
        """That unit and its batches, and then others for as long as one is free when it is wanted."""
        for unit, pieces in groupby(self._prefetched(self._pieces(first)), itemgetter(0)):
            yield unit, self._counted(in_batches(map(itemgetter(1), pieces), repeat(batch_size), drop_last=False))

    def _counted(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield batch
            self.rows_done += len(batch)

    def _prefetched(self, pieces: Iterator[_Piece]) -> Iterator[_Piece]:
        coming = deque(self._ahead.submit(next, pieces, None) for _ in range(_PIECES_AHEAD))
        while True:
            started = time.monotonic()
            piece = result_of(coming.popleft(), self._reading or "the input")
            counters.add(seconds_waiting=time.monotonic() - started)
            if piece is None:
                return
            coming.append(self._ahead.submit(next, pieces, None))
            yield piece

    def _pieces(self, unit: int | None) -> Iterator[_Piece]:
        while unit is not None:
            self._reading, before = self._scanner.describe(self._shards[unit]), self._rows_read
            for table, _ in self._scanner.pieces(self._shards[unit], self._small_files.map):
                if len(table):
                    self._rows_read += len(table)
                    yield unit, table
            if self._rows_read == before:
                self._leases.finish(unit, 0)
            unit = self._leases.take() if self._runs_out_soon() else None

    def _runs_out_soon(self) -> bool:
        seconds = time.monotonic() - self._started
        return (self._rows_read - self.rows_done) * seconds <= self.rows_done * _LEASED_AHEAD_SECONDS
