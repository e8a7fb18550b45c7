"""Units of work that are each done once between a job's processes, or by one process outside a job."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from yarnml.data.background import PATIENCE_SECONDS
from yarnml.data.errors import DataError
from yarnml.data.job import ask_dealer
from yarnml.protocol.asking import has_agent
from yarnml.protocol.units import format_duration

log = logging.getLogger("yarnml")


class Leases:
    """For any thread. The master takes back what a dead run held, and leaving the block gives it back."""

    def __init__(self, work: str, units: int) -> None:
        self._work, self._units, self.missing = work, units, units
        self.results: list[Any] = [None] * units  # whole once nothing is missing
        self._held: set[int] = set()
        self._free = iter(range(units))  # outside a job
        self._lock, self._has_left = threading.Lock(), False

    def __enter__(self) -> "Leases":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock, suppress(DataError):
            self._has_left = True
            self._held.clear()
            self._exchange(0, {})

    def take(self) -> int | None:
        """None if none is free just now."""
        with self._lock:
            return None if self._has_left else self._exchange(1, {})

    def finish(self, unit: int, result: Any) -> None:
        with self._lock:
            self._held.discard(unit)
            self._exchange(0, {unit: result})

    def wait(self, what: Callable[[], str], meanwhile: Callable[[], None] = lambda: None) -> int | None:
        """A unit as soon as one is free, or None once all are done."""
        started = told_at = time.monotonic()
        while (unit := self.take()) is None and self.missing:
            meanwhile()
            time.sleep(min(0.01 + (waited := time.monotonic() - started) / 20, 1))
            if time.monotonic() - told_at > PATIENCE_SECONDS:
                told_at = time.monotonic()
                log.warning("Still waiting for %s, after %s", what(), format_duration(waited))
        return unit

    def _exchange(self, more: int, results: dict[int, Any]) -> int | None:
        if not self.missing:
            return None
        if not has_agent():
            for unit, result in results.items():
                self.results[unit], self.missing = result, self.missing - 1
            return next(self._free, None) if more else None
        # Each question gives back whatever it does not ask for again.
        order = {"units": self._units, "wanted": sorted(self._held), "others": more, "results": [*results.items()]}
        answer = ask_dealer("count", self._work, str(os.getpid()), **order)
        self.results, self.missing = answer.get("results", self.results), answer.get("missing", 0)
        new = set(answer.get("granted", ())) - self._held
        self._held |= new
        return min(new, default=None)


def once(work: str, step: Callable[[], Any], what: str) -> Any:
    """What the step returns, as JSON values, in whichever process it ran."""
    with Leases(work, 1) as leases:
        while leases.wait(lambda: f"another task to {what}") is not None:
            leases.finish(0, step())
        return leases.results[0]
