"""Leasing work to readers that do not wait for each other: an epoch's shards, files to count, and a topic's offsets.

It is no part of the saved state. Whatever ends a master restarts every task, and they bring a position with them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import gcd
from typing import Any, NamedTuple

from yarnml.coordinator.state import State
from yarnml.coordinator.streams import Leases, Meetings, Reader
from yarnml.protocol.messages import AskDealer
from yarnml.protocol.roles import readers_with
from yarnml.protocol.status import TaskState

_READ_TWICE = (
    "This rank has read epoch {} to its end, and with even=False its shards are not dealt twice. "
    "Pass the next `epoch`, or call set_epoch()."
)
_LEFT = "With even=False a rank reads one epoch at a time, and this one has begun another pass. Keep to one loop."


class Place(NamedTuple):
    reader: Reader
    epoch: int
    turn: int  # tells this pass from one that was left, and whose prefetch may still ask


class Book:
    """Units of work, each of which is free, held or done."""

    def __init__(self, units: int, done: Iterable[int] = ()) -> None:
        self._taken = bytearray(units)
        for unit in done:
            self._taken[unit] = True
        self.free = self._taken.count(False)
        self.held: dict[Reader, set[int]] = {}
        self.ended: set[Reader] = set()  # have handed all that they hold to a framework's own prefetch
        self.results: dict[int, Any] = {}
        # Neighbours are often alike, so those that nobody asks for are given out from all over.
        self._stride = next(step for step in range(int(0.618 * units) + 1, 2 * units + 2) if gcd(step, units) == 1)
        self._cursor = 0

    @property
    def is_done(self) -> bool:
        return not self.free and not any(self.held.values())

    def done(self) -> list[int]:
        held = set().union(*self.held.values())
        return [unit for unit, is_taken in enumerate(self._taken) if is_taken and unit not in held]

    def grant(self, reader: Reader, wanted: list[int], others: int) -> list[int]:
        """Those that are wanted and free, and up to so many others."""
        granted = [unit for unit in wanted if self._take(unit)]
        most = len(granted) + others
        while self.free and len(granted) < most:
            self._cursor = (self._cursor + self._stride) % len(self._taken)
            granted += [self._cursor] * self._take(self._cursor)
        self.held.setdefault(reader, set()).update(granted)
        return granted

    def finish(self, reader: Reader, units: Iterable[int]) -> None:
        self.held.get(reader, set()).difference_update(units)

    def take_back(self, reader: Reader) -> None:
        for unit in self.held.pop(reader, ()):
            self._taken[unit], self.free = False, self.free + 1

    def reclaim(self, state: State) -> None:
        """From the runs that are over."""
        for reader in list(self.held):
            task = state.tasks[reader.run.task]
            if task.run == reader.run and task.state is TaskState.SUCCEEDED and reader in self.ended:
                del self.held[reader]
            elif task.run != reader.run or not task.draining:
                self.take_back(reader)

    def _take(self, unit: int) -> bool:
        was_free, self._taken[unit] = not self._taken[unit], True
        self.free -= was_free
        return was_free


@dataclass
class Reading:
    """One input, read in one way by one group of tasks."""

    formation: int
    books: dict[int, Book] = field(default_factory=dict)  # by epoch
    places: dict[str, Place] = field(default_factory=dict)  # by the readers' names
    meetings: Meetings = field(default_factory=Meetings)
    leases: Leases = field(default_factory=Leases)


class Dealer:
    def __init__(self) -> None:
        self._readings: dict[tuple[int, tuple[str, ...], str], Reading] = {}
        self._counts: dict[str, Book] = {}  # these hold for the whole job

    def answer(self, state: State, question: AskDealer) -> dict[str, Any]:
        task, order = state.tasks[question.run.task], dict(question.order)
        if task.run != question.run or not task.draining:
            return {"error": "The job has gone on without this task, so this run is over."}
        try:
            verb, work, reader = order.pop("verb"), order.pop("work"), Reader(question.run, order.pop("reader"))
            if verb == "count":
                return self._count(state, work, reader, **order)
            # A gang that starts whole has gone back to its checkpoint, so what was read since must be read again.
            key, formation = (task.gang, readers_with(task.role), work), state.gangs[task.gang].formation
            if key not in self._readings or self._readings[key].formation != formation:
                self._readings[key] = Reading(formation)
            return _VERBS[verb](state, self._readings[key], reader, **order)
        except (LookupError, TypeError):
            return {"error": "The task's yarnml and its job's master do not understand each other. Use one version."}

    def _count(
        self, state: State, work: str, reader: Reader, units: int, wanted: list[int], others: int, results: list[Any]
    ) -> dict[str, Any]:
        book = self._counts.get(work) or self._counts.setdefault(work, Book(units))
        book.results.update(results)
        book.finish(reader, book.results)
        book.take_back(reader)
        book.reclaim(state)
        if len(book.results) == units:
            return {"results": [book.results[unit] for unit in range(units)]}
        return {"granted": book.grant(reader, wanted, others), "missing": units - len(book.results)}


def _begin(state: State, reading: Reading, reader: Reader, epoch: int, shards: int, done: list[int]) -> dict[str, Any]:
    book = reading.books.get(epoch) or reading.books.setdefault(epoch, Book(shards, done))
    if reader in book.ended:
        return {"error": _READ_TWICE.format(epoch)}
    if last := reading.places.get(reader.name):
        left = reading.books[last.epoch]
        left.reclaim(state)
        if last.reader != reader and last.epoch < epoch and left.free:
            return {"owed": last.epoch}  # it died there, and the others may have gone on
        if reader in left.ended:
            left.held.pop(reader, None)
        left.take_back(reader)  # it left that loop early
    reading.places[reader.name] = place = Place(reader, epoch, last.turn + 1 if last else 0)
    return {"turn": place.turn}


def _take(state: State, reading: Reading, reader: Reader, turn: int, wanted: list[int], others: int) -> dict[str, Any]:
    if (place := reading.places[reader.name]).turn != turn:
        return {"error": _LEFT}
    book = reading.books[place.epoch]
    book.reclaim(state)
    return {"granted": book.grant(reader, wanted, others), "free": book.free}


def _finish(state: State, reading: Reading, reader: Reader, turn: int, shards: list[int], ends: bool) -> dict[str, Any]:
    if (place := reading.places[reader.name]).turn != turn:
        return {"error": _LEFT}
    reading.books[place.epoch].finish(reader, shards)
    if ends:
        reading.books[place.epoch].ended.add(reader)
    return {}


def _position(state: State, reading: Reading, reader: Reader) -> dict[str, Any]:
    """The oldest epoch that somebody has yet to finish. Nothing, if none has begun."""
    if not (places := list(reading.places.values())):
        return {}
    going_on = [place for place in places if state.tasks[place.reader.run.task].state is not TaskState.SUCCEEDED]
    epoch = min(place.epoch for place in going_on or places)
    while book := reading.books.get(epoch):
        book.reclaim(state)
        if not book.is_done:
            return {"epoch": epoch, "done": book.done()}
        epoch += 1
    return {"epoch": epoch, "done": []}


_VERBS: dict[str, Callable[..., dict[str, Any]]] = {
    "begin": _begin,
    "take": _take,
    "finish": _finish,
    "position": _position,
    "meet": lambda state, reading, reader, **order: reading.meetings.meet(state, reader, **order),
    "join": lambda state, reading, reader, **order: reading.leases.join(**order),
    "trade": lambda state, reading, reader, **order: reading.leases.trade(state, reader, **order),
    "offsets": lambda state, reading, reader: reading.leases.position(state),
}
