"""Reading a share ahead of its consumer.

Nothing here runs on its own: each step is begun when the one before it is taken. So memory is bounded, and no thread
is left waiting for a consumer that has gone.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import islice, tee

import pyarrow as pa
import pyarrow.compute as pc

from yarnml.data import counters
from yarnml.data.background import after, result_of, threads
from yarnml.data.errors import DataError
from yarnml.data.ledger import Lease
from yarnml.data.scanner import Scanner
from yarnml.data.schedule import UNCOUNTED
from yarnml.data.shuffling import Chunk, Mixing, chunks
from yarnml.data.window import Window

_URGENT_THREADS = 32  # one for each shard of a window, since the slowest holds up all
_LATER_THREADS = 10
_NEARBY_THREADS = min(8, os.cpu_count() or 1) + 1
_ROUND_BYTES = 8 << 20
_SMALL_FILE_THREADS = 128  # each file takes several round trips


@dataclass(frozen=True)
class Manner:
    width: int  # how many shards are fetched at a time
    mixing: Mixing | None
    drop_last: bool


@dataclass(frozen=True)
class _Crew:
    """Hiding a link's latency takes many threads and much memory. Rows that are on this node are faster without."""

    scanner: Scanner
    now: Executor
    later: Executor
    nearby: Executor

    @property
    def chunks_ahead(self) -> int:
        """With one, a link idles, and then all shards reach a row group's dictionary at once."""
        return 2 if self.scanner.is_far else 1

    def pool(self, *, is_awaited: bool) -> Executor:
        return self.nearby if not self.scanner.is_far else self.now if is_awaited else self.later


def read_batches(
    scanner: Scanner,
    windows: Iterable[Window],
    sizes: Iterator[int],
    manner: Manner,
    was_read: Callable[[Window, int], None] | None = None,
) -> Iterator[pa.RecordBatch]:
    """`was_read` is told of each window's end, with the rows so far, ahead of the consumer."""
    # Apart, so that what is needed now never queues behind what is needed later, or behind what waits for it.
    with (
        threads(_URGENT_THREADS) as now,
        threads(_LATER_THREADS) as later,
        threads(_NEARBY_THREADS) as nearby,
        threads(_SMALL_FILE_THREADS) as small_files,
        threads(1) as mixer,
    ):
        crew = _Crew(scanner, now, later, nearby)

        def open_stream(lease: Lease, is_awaited: bool) -> _Stream:
            pieces = scanner.pieces(lease.shard, small_files.map)
            return _Stream(chunks(pieces, lease, manner.mixing, is_awaited=is_awaited), lease, crew, is_awaited)

        openers = partial(open_stream, is_awaited=True), partial(open_stream, is_awaited=False)
        rounds = _rounds(windows, *openers, manner.width, was_read)
        yield from in_batches(_one_ahead(rounds, mixer), sizes, manner.drop_last)


class _Stream:
    """A lease's rows: the chunk in hand, and the next on their way."""

    def __init__(self, source: Iterator[Chunk], lease: Lease, crew: _Crew, is_awaited: bool) -> None:
        self._source, self._lease, self._crew = source, lease, crew
        self._name = crew.scanner.describe(lease.shard)
        self.has_arrived = False  # its last chunk
        self._coming = deque([crew.pool(is_awaited=is_awaited).submit(self._next)])
        if not is_awaited and crew.chunks_ahead > 1:  # for a later window, so its second chunk delays nobody's first
            self._coming.append(after(self._coming[0], crew.later, self._next))
        self._chunk: pa.Table | None = None
        self.is_last = False
        self.taken = self.held = 0
        self.bytes_a_row = 0.0

    def fill(self) -> bool:
        """Whether there are rows left."""
        while not self.held and not self.is_last:
            self._chunk, self.is_last = result_of(latest := self._coming.popleft(), self._name)
            while not self.is_last and len(self._coming) < self._crew.chunks_ahead:
                pool = self._crew.pool(is_awaited=True)
                self._coming.append(after(self._coming[-1] if self._coming else latest, pool, self._next))
            if self._chunk is not None:
                self.held, self.bytes_a_row = len(self._chunk), self._chunk.nbytes / len(self._chunk)
        if not self.held and self._lease.stop != UNCOUNTED and self.taken < self._lease.rows:
            raise DataError(f"{self._name} has fewer rows than were counted in it. Check that it is whole.")
        return bool(self.held)

    def _next(self) -> Chunk:
        chunk, self.has_arrived = next(self._source, (None, True))
        return chunk, self.has_arrived

    def take(self, rows: int) -> pa.Table:
        assert self._chunk is not None
        table = self._chunk.slice(len(self._chunk) - self.held, rows)
        self.taken, self.held = self.taken + rows, self.held - rows
        if not self.held:
            self._chunk = None
        return table


_Opener = Callable[[Lease], _Stream]


def _rounds(
    windows: Iterable[Window],
    open_now: _Opener,
    open_later: _Opener,
    width: int,
    was_read: Callable[[Window, int], None] | None,
) -> Iterator[pa.Table]:
    """At most `width` leases are being fetched. As one arrives in full, a later window's takes its place.

    After a narrow window two do, and no more, or they would crowd out what it still needs.
    """
    windows, ahead = tee(windows)
    leases, rows = (lease for window in ahead for lease in window.leases), 0
    opened: deque[_Stream] = deque()
    for window in windows:
        opened.extend(map(open_now, islice(leases, max(0, len(window.leases) - len(opened)))))
        streams = {number: opened.popleft() for number in range(len(window.leases))}
        for table in _interleaved(window, streams):
            rows += len(table)
            yield table
            fetching = sum(not stream.has_arrived for stream in streams.values())
            room = width - fetching if len(streams) == 1 else min(width - fetching, 2 * (len(streams) - fetching))
            opened.extend(map(open_later, islice(leases, max(0, room - len(opened)))))
        if was_read:
            was_read(window, rows)


def _interleaved(window: Window, streams: dict[int, _Stream]) -> Iterator[pa.Table]:
    while streams := {number: stream for number, stream in streams.items() if stream.fill()}:
        if len(streams) == 1:
            [stream] = streams.values()
            yield stream.take(stream.held)
            continue
        # A round ends when it is large enough, or at the first row that has not arrived.
        bytes_a_tick = sum(max(1, stream.bytes_a_row) / window.strides[number] for number, stream in streams.items())
        start = min(window.tick(number, stream.taken) for number, stream in streams.items())
        missing = [window.tick(number, each.taken + each.held) for number, each in streams.items() if not each.is_last]
        stop = min([start + 1 + int(_ROUND_BYTES / bytes_a_tick), *missing])
        tables, ticks = [], []
        for number, stream in streams.items():
            if (rows := min(stream.held, window.rows_before(number, stop) - stream.taken)) > 0:
                first, stride = window.tick(number, stream.taken), window.strides[number]
                ticks.append(pc.cumulative_sum(pa.repeat(stride, rows), first - stride))
                tables.append(stream.take(rows))
        yield pa.concat_tables(tables).take(pc.sort_indices(pa.concat_arrays(ticks)))


def _one_ahead(rounds: Iterator[pa.Table], pool: Executor) -> Iterator[pa.Table]:
    following = pool.submit(next, rounds, None)
    while True:
        started = time.monotonic()
        table = following.result()  # the streams say what they wait for
        counters.add(seconds_waiting=time.monotonic() - started)
        if table is None:
            return
        following = pool.submit(next, rounds, None)
        yield table


def in_batches(tables: Iterator[pa.Table], sizes: Iterator[int], drop_last: bool) -> Iterator[pa.RecordBatch]:
    runs = (run for table in tables for run in table.to_batches() if len(run))
    run, used = None, 0
    for size in sizes:
        parts, lacking = [], size
        while lacking:
            if run is None or used == len(run):
                run, used = next(runs, None), 0
                if run is None:
                    break
            parts.append(run.slice(used, lacking))
            used, lacking = used + len(parts[-1]), lacking - len(parts[-1])
        if parts and not (lacking and drop_last):
            counters.add(rows=size - lacking)
            yield parts[0] if len(parts) == 1 else _joined(parts)
        if lacking:
            return


def _joined(parts: list[pa.RecordBatch]) -> pa.RecordBatch:
    batch, *overflow = pa.Table.from_batches(parts).combine_chunks().to_batches()
    if overflow:
        raise DataError("A column of this batch would exceed Arrow's 2 GiB. Lower the batch size.")
    return batch
