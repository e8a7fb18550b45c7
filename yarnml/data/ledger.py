"""Which rows of an epoch remain. Pure: no file, clock or rank, so it means the same to any number of readers.

A row is named by its shard, and its place in the order in which that shard is read in that epoch.
"""

import base64
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from yarnml.errors import UsageError

FORMAT = 1


class Lease(NamedTuple):
    """Rows of one shard, which one reader consumes from the start."""

    shard: int
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


class Ledger:
    def __init__(self, epoch: int, rows: Sequence[int]) -> None:
        """A whole epoch, of shards with these numbers of rows."""
        self.epoch, self._rows = epoch, rows
        self._begun = bytearray(len(rows))
        self._left: dict[int, list[tuple[int, int]]] = {}  # of shards that are begun and not finished

    def leases(self, shard: int) -> Iterator[Lease]:
        """What remains of a shard."""
        spans = self._left.get(shard, []) if self._begun[shard] else [(0, self._rows[shard])]
        return (Lease(shard, start, stop) for start, stop in spans if start < stop)

    def finished(self) -> list[int]:
        return [shard for shard, begun in enumerate(self._begun) if begun and shard not in self._left]

    def consume(self, lease: Lease, rows: int) -> None:
        """Strikes off the lease's first rows. Safe to repeat."""
        if not rows:
            return
        left = [
            (start, stop)
            for _, first, last in self.leases(lease.shard)
            for start, stop in ((first, min(last, lease.start)), (max(first, lease.start + rows), last))
            if start < stop
        ]
        self._begun[lease.shard] = True
        self._left.pop(lease.shard, None)
        if left:
            self._left[lease.shard] = left

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "epoch": self.epoch,
            "begun": base64.b64encode(zlib.compress(self._begun)).decode(),
            "left": [[shard, *span] for shard, spans in sorted(self._left.items()) for span in spans],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], rows: Sequence[int]) -> "Ledger":
        try:
            ledger = cls(stored["epoch"], rows)
            ledger._begun = bytearray(zlib.decompress(base64.b64decode(stored["begun"])))
            if len(ledger._begun) != len(rows):
                raise ValueError
            for shard, start, stop in stored["left"]:
                if not 0 <= start < stop <= rows[shard]:
                    raise ValueError
                ledger._left.setdefault(shard, []).append((start, stop))
        except (LookupError, TypeError, ValueError, zlib.error):
            raise UsageError("`position` is damaged. Use an earlier checkpoint's, or leave it out.") from None
        return ledger
