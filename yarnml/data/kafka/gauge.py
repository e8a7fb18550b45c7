"""How fast a reader goes: which sizes its rounds, and tells the job its lag and its load."""

import logging
import time
from collections import deque
from typing import NamedTuple

from yarnml.data import counters
from yarnml.data.kafka.hauling import Haul
from yarnml.protocol.inputs import LOAD
from yarnml.task import report

REPORT_SECONDS = 1

_WINDOW_SECONDS = 6
_CATCH_UP_SECONDS = 300  # so long that the lag of one restart is no reason to grow
_FIRST_SHUFFLED = 512  # records, whose size is not known yet
_MOST_RECORDS = 200_000

log = logging.getLogger("yarnml")


class _Sample(NamedTuple):
    at: float
    idle: float
    steps: int
    arrived: int


class Gauge:
    def __init__(self, name: str, size: int, ranks: int, *, most_bytes: int, most_seconds: float | None) -> None:
        self._name, self._size, self._ranks = name, size, ranks
        self._most_bytes, self._most_seconds = most_bytes, most_seconds
        self._samples: deque[_Sample] = deque()
        self._idle = 0.0
        self._bytes_each: float | None = None
        self._density = 1.0  # the share of offsets that give rows
        self._lost: int | None = None
        self._last_share = 0
        self.steps = 0
        self.steps_a_second: float | None = None  # while it has records
        self.due_at = 0.0

    def rest(self, seconds: float) -> None:
        """For want of records."""
        began = time.monotonic()
        time.sleep(seconds)
        self._idle += time.monotonic() - began

    def note_wait(self, seconds: float) -> None:
        """For a fetch. It holds nothing up while the topic keeps running dry."""
        if not self._samples or self._idle == self._samples[0].idle:
            counters.add(seconds_waiting=seconds)

    def weigh(self, haul: Haul, offsets: int) -> None:
        self._last_share = offsets
        if haul.hand.size:
            self._bytes_each, self._density = haul.size_in_bytes / offsets, haul.hand.size / offsets

    def appetite(self) -> int:
        """How many offsets it would like in its next round: whole batches, and one at least."""
        if self._bytes_each is None:
            wanted: float = max(4 * self._last_share, 0 if self._most_seconds else _FIRST_SHUFFLED)
        else:
            wanted = self._most_bytes / max(1, self._bytes_each)
            if self._most_seconds:
                wanted = min(wanted, self._most_seconds * pace if (pace := self._pace()) else 4 * self._last_share)
        return max(1, int(min(wanted, _MOST_RECORDS)) // self._size) * self._size

    def sample(self, arrived: int) -> None:
        """The first step is left out, in which a framework compiles."""
        now = _Sample(time.monotonic(), self._idle, self.steps, arrived)
        if self._samples and not self._samples[-1].steps and self.steps:
            self._samples.clear()
        self._samples.append(now)
        while len(self._samples) > 2 and now.at - self._samples[1].at >= _WINDOW_SECONDS:
            self._samples.popleft()
        first = self._samples[0]
        if now.steps > first.steps:
            self.steps_a_second = (now.steps - first.steps) / max(1e-6, now.at - first.at - now.idle + first.idle)

    def tell(self, lag: int, bad: int, lost: int, *, is_last: bool = False) -> None:
        if lost > (self._lost if self._lost is not None else lost):
            log.warning("Retention has removed %d offsets of %s before they were read, in all.", lost, self._name)
        self._lost = lost
        if time.monotonic() < self.due_at and not is_last:
            return
        self.due_at = time.monotonic() + REPORT_SECONDS
        figures = {"lag": lag, LOAD: self._load(lag), "bad_records": bad or None, "lost_offsets": lost or None}
        report(
            None, progress=None, **{f"{self._name}.{key}": each for key, each in figures.items() if each is not None}
        )

    def _pace(self) -> float | None:
        """In offsets a second."""
        return self.steps_a_second and self.steps_a_second * self._size / self._density

    def _load(self, lag: int) -> float | None:
        if not self._samples or self._samples[-1].at - self._samples[0].at < REPORT_SECONDS:
            return None
        first, last = self._samples[0], self._samples[-1]
        demand = (last.arrived - first.arrived) / (last.at - first.at) + lag / _CATCH_UP_SECONDS
        if pace := self._pace():
            return demand / (pace * self._ranks)
        return 0 if last.idle > first.idle and not self.steps else None
