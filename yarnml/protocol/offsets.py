"""Which of a topic's records remain. Pure, and free of ranks, so it means the same to any number of readers."""

import base64
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

Marks = dict[int, int]  # an offset for each partition


class Span(NamedTuple):
    """Some offsets of one partition. Shuffling scatters them, so each is a bit, from the lowest, which is set."""

    partition: int
    start: int
    bits: int

    @property
    def size(self) -> int:
        return self.bits.bit_count()

    @property
    def stop(self) -> int:
        return self.start + self.bits.bit_length()

    def trimmed(self) -> list["Span"]:
        """Without the zeros that it starts with. None if it is empty."""
        zeros = (self.bits & -self.bits).bit_length() - 1
        return [Span(self.partition, self.start + zeros, self.bits >> zeros)] if self.bits else []

    def since(self, offset: int) -> list["Span"]:
        skipped = max(0, offset - self.start)
        return Span(self.partition, self.start + skipped, self.bits >> skipped).trimmed()

    def first(self, size: int) -> "Span":
        def below(width: int) -> int:
            return self.bits & ((1 << width) - 1)

        width = bisect_left(range(self.bits.bit_length()), size, key=lambda width: below(width).bit_count())
        return self._replace(bits=below(width))


def size_of(spans: Iterable[Span]) -> int:
    return sum(span.size for span in spans)


def split(spans: list[Span], size: int) -> tuple[list[Span], list[Span]]:
    """The first so many offsets, and the rest."""
    for place, span in enumerate(spans):
        if not size:
            return spans[:place], spans[place:]
        if size < span.size:
            head = span.first(size)
            return [*spans[:place], head], [*span.since(head.stop), *spans[place + 1 :]]
        size -= span.size
    return list(spans), []


def packed(spans: Iterable[Span]) -> list[list[Any]]:
    """As JSON values."""

    def text(bits: int) -> str:
        return base64.b64encode(zlib.compress(bits.to_bytes(-(-bits.bit_length() // 8), "little"))).decode()

    return [[span.partition, span.start, text(span.bits)] for span in spans]


def unpacked(stored: Iterable[list[Any]]) -> list[Span]:
    return [
        Span(int(partition), int(start), int.from_bytes(zlib.decompress(base64.b64decode(text)), "little"))
        for partition, start, text in stored
    ]


def marks_of(stored: Mapping[Any, Any]) -> Marks:
    """JSON has made text of the keys."""
    return {int(partition): int(offset) for partition, offset in stored.items()}


@dataclass
class Offsets:
    """The ledger of a topic. All from `fresh` on remains, and before that whatever was taken and given back."""

    fresh: Marks
    returned: list[Span] = field(default_factory=list)
    bad: int = 0  # records that were passed over, as is the next
    lost: int = 0
    ends: Marks = field(default_factory=dict)  # of the partitions, as last seen

    @property
    def backlog(self) -> int:
        return size_of(self.returned) + sum(self._waiting().values())

    def learn(self, ends: Marks, lows: Marks) -> None:
        """A new partition is read from its beginning. What lies below `lows` is given up as lost."""
        for partition, end in ends.items():
            self.fresh.setdefault(partition, 0)
            self.ends[partition] = max(end, self.ends.get(partition, 0))
        before = size_of(self.returned)
        self.returned = [left for span in self.returned for left in span.since(lows.get(span.partition, 0))]
        self.lost += before - size_of(self.returned)
        for partition in lows.keys() & self.fresh.keys():
            self.lost += max(0, lows[partition] - self.fresh[partition])
            self.fresh[partition] = max(lows[partition], self.fresh[partition])

    def take(self, size: int, most_partitions: int | None = None) -> list[Span]:
        """What was given back, and then from each partition in proportion, which keeps them level in time."""
        taken, self.returned = split(self.returned, size)
        size -= size_of(taken)
        waiting = sorted(self._waiting().items(), key=lambda each: (-each[1], each[0]))
        if sum(count for _, count in waiting[:most_partitions]) >= size:
            waiting = waiting[:most_partitions]
        total = sum(count for _, count in waiting)
        for partition, count in waiting:
            if share := min(count, -(-size * count // total)):
                taken.append(Span(partition, self.fresh[partition], (1 << share) - 1))
                self.fresh[partition] += share
            size, total = size - share, total - count
        return sorted(taken)

    def give_back(self, spans: Iterable[Span]) -> None:
        self.returned = sorted([*self.returned, *spans])

    def with_unread(self, spans: Iterable[Span]) -> "Offsets":
        return replace(self, fresh=dict(self.fresh), ends=dict(self.ends), returned=sorted([*self.returned, *spans]))

    def firsts(self) -> Marks:
        """The lowest offset that remains, which is what a consumer group holds."""
        return self.fresh | {span.partition: span.start for span in sorted(self.returned, reverse=True)}

    def to_dict(self) -> dict[str, Any]:
        fresh = {str(partition): offset for partition, offset in sorted(self.fresh.items())}
        return {"fresh": fresh, "returned": packed(self.returned), "bad": self.bad, "lost": self.lost}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Offsets":
        return cls(marks_of(stored["fresh"]), unpacked(stored["returned"]), int(stored["bad"]), int(stored["lost"]))

    def _waiting(self) -> dict[int, int]:
        return {each: end - self.fresh[each] for each, end in self.ends.items() if end > self.fresh[each]}
