"""What the dealer does for those who read a topic: meetings for ranks in step, and leases for the others.

Neither is saved. A gang that starts whole brings its position from the checkpoint.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from yarnml.coordinator.state import State
from yarnml.protocol.messages import Run
from yarnml.protocol.offsets import Offsets, Span, marks_of, packed, unpacked
from yarnml.protocol.roles import readers_with

_OUT_OF_STEP = (
    "This rank is out of step with the others. Each must take the same number of batches, and all must restart "
    "together. If they do not depend on each other, open the topic with even=False."
)


class Reader(NamedTuple):
    run: Run
    name: str  # which the run that replaces it has too


@dataclass
class Meetings:
    """Each rank brings a note to each meeting, and all leave with all of them."""

    number: int = 0  # of the one that is gathering
    notes: dict[str, Any] = field(default_factory=dict)
    last_notes: dict[str, Any] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)

    def meet(self, state: State, reader: Reader, number: int, ranks: int, note: Any = None) -> dict[str, Any]:
        """A rank that must wait asks again, without its note."""
        if self.runs.setdefault(reader.name, reader.run) != reader.run or number not in (self.number - 1, self.number):
            return {"error": _OUT_OF_STEP}
        if number == self.number and note is not None:
            self.notes[reader.name] = note
            if len(self.notes) == ranks:
                self.number, self.notes, self.last_notes = number + 1, {}, self.notes
        if number < self.number:
            return {"notes": self.last_notes}
        return {"missing": ranks - len(self.notes), "gone": self._gone(state, reader)}

    def _gone(self, state: State, reader: Reader) -> str | None:
        """A stop can end a task before it has come to its first meeting."""
        own = state.tasks[reader.run.task]
        peers = state.tasks_of(*readers_with(own.role)) if own.asked else []
        peers += [state.tasks[run.task] for name, run in self.runs.items() if name not in self.notes]
        return next((task.name for task in peers if task.state.ended), None)


@dataclass
class Leases:
    """Offsets go to whoever asks, and come back from a run that ends while it holds them."""

    ledger: Offsets | None = None
    held: dict[Reader, list[Span]] = field(default_factory=dict)

    def join(self, position: dict[str, Any]) -> dict[str, Any]:
        """A task that starts again alone knows less than the master does."""
        self.ledger = self.ledger or Offsets.from_dict(position)
        return {}

    def trade(
        self, state: State, reader: Reader, news: dict[str, Any], most: int, batch: int, is_due: bool, ranks: int
    ) -> dict[str, Any]:
        """Hears what the reader still holds, and grants whole batches, or whatever there is if it has waited enough."""
        ledger = self._reclaimed(state)
        ledger.give_back(unpacked(news["returned"]))
        ledger.learn(marks_of(news["ends"]), marks_of(news["lows"]))
        ledger.bad, ledger.lost = ledger.bad + news["bad"], ledger.lost + news["lost"]
        backlog = ledger.backlog
        whole = min(most, max(batch, backlog // ranks), backlog) // batch * batch
        granted = ledger.take(whole or is_due * min(most, backlog), -(-len(ledger.fresh) // ranks))
        self.held[reader] = [*unpacked(news["holding"]), *granted]
        whole_job = self._whole(ledger)
        counts = {
            "lag": whole_job.backlog,
            "arrived": sum(ledger.ends.values()),
            "bad": ledger.bad,
            "lost": ledger.lost,
        }
        return {"granted": packed(granted), "firsts": whole_job.firsts(), **counts}

    def position(self, state: State) -> dict[str, Any]:
        return self._whole(self._reclaimed(state)).to_dict()

    def _whole(self, ledger: Offsets) -> Offsets:
        return ledger.with_unread(span for spans in self.held.values() for span in spans)

    def _reclaimed(self, state: State) -> Offsets:
        if self.ledger is None:
            raise LookupError("nobody has joined")
        for reader in list(self.held):
            task = state.tasks[reader.run.task]
            if task.run != reader.run or not task.draining:
                self.ledger.give_back(self.held.pop(reader))
        return self.ledger
