"""Shuffling a shard's rows, a chunk at a time."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from yarnml.data.ledger import Lease

Chunk = tuple[pa.Table | None, bool]  # and whether it is the last

# Of a whole chunk. Each is little more than the one before, so that it arrives while that one is consumed.
_GENTLE_START = (0.2, 0.3, 0.45, 0.6, 0.8)


@dataclass(frozen=True)
class Mixing:
    seed: str  # of one epoch
    starts_gently: bool  # with small chunks, for caches that are cold


def chunks(
    pieces: Iterable[tuple[pa.Table, int]], lease: Lease, mixing: Mixing | None, *, is_awaited: bool
) -> Iterator[Chunk]:
    """The lease's rows. Where shuffled chunks end depends on the shard alone, so all readers find one order."""
    held: list[pa.Table] = []
    size = start = stop = 0
    parts = iter(_GENTLE_START if (mixing.starts_gently if mixing else is_awaited) else ())
    part = next(parts, 1.0)

    def leased() -> pa.Table | None:
        first, last = max(start, lease.start) - start, min(stop, lease.stop) - start
        tables, held[:] = held[:], []
        if first >= last:
            return None
        table = pa.concat_tables(tables)
        if mixing is None:
            return table[first:last]
        return table.take(permutation(len(table), f"{mixing.seed} {lease.shard} {start}")[first:last])

    for piece, chunk_bytes in pieces:
        held.append(piece)
        size, stop = size + piece.nbytes, stop + len(piece)
        del piece  # or each shard that waits would hold on to one
        if size >= part * chunk_bytes:
            if stop >= lease.stop:
                break
            if (chunk := leased()) is not None:
                yield chunk, False
            size, start, part = 0, stop, next(parts, 1.0)
    pieces = ()  # frees the decoder, while this waits to be thrown away
    yield leased(), True


def permutation(count: int, seed: str) -> pa.Array:
    """From a hash, which no upgrade changes, as it may a library's generator."""
    keys = pa.py_buffer(hashlib.shake_128(seed.encode()).digest(4 * count))
    return pc.sort_indices(pa.Array.from_buffers(pa.uint32(), count, [None, keys]))
