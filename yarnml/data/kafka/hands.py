"""One reader's records of a round, and the order in which it consumes them, which any rank can work out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yarnml.data.shuffling import permutation
from yarnml.protocol.offsets import Span, size_of, split


def flags_of(span: Span) -> Any:
    """For each offset from its start to its stop, whether the span has it."""
    width = span.bits.bit_length()
    octets = np.frombuffer(span.bits.to_bytes(-(-width // 8), "little"), np.uint8)
    return np.unpackbits(octets, count=width, bitorder="little").astype(bool)


def narrowed(span: Span, offsets: Any) -> list[Span]:
    """To these of its offsets."""
    flags = np.zeros(span.bits.bit_length(), bool)
    flags[offsets - span.start] = True
    return span._replace(bits=int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")).trimmed()


@dataclass(frozen=True)
class Hand:
    spans: list[Span]
    seed: int | None

    @property
    def size(self) -> int:
        return size_of(self.spans)

    def order(self) -> Any:
        """Places among the spans' offsets."""
        if self.seed is None or not self.spans:
            return np.arange(self.size)
        order = permutation(self.size, f"{self.seed} {self.spans[0].partition} {self.spans[0].start}")
        return np.frombuffer(order.buffers()[1], np.int64, len(order))

    def after(self, consumed: int) -> list[Span]:
        """What remains."""
        if self.seed is None or consumed in (0, self.size):
            return split(self.spans, consumed)[1]
        remains = np.ones(self.size, bool)
        remains[self.order()[:consumed]] = False
        parts = np.split(remains, np.cumsum([span.size for span in self.spans[:-1]], dtype=int))
        return [
            left
            for span, part in zip(self.spans, parts, strict=True)
            for left in narrowed(span, span.start + np.flatnonzero(flags_of(span))[part])
        ]
