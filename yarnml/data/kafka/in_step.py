"""Ranks that train in step. Each keeps the whole ledger, and so knows where all are after any number of batches.

They meet between rounds, and about once a second. A meeting tells all of them the same news, from which they work out
the same deal. So when the topic is idle they wait here together, and none is left alone in a collective.
"""

import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from yarnml.checkpoint import stop_requested
from yarnml.data.errors import DataError
from yarnml.data.kafka.gauge import REPORT_SECONDS
from yarnml.data.kafka.hands import Hand
from yarnml.data.kafka.hauling import NOTHING, Haul
from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.reading import Reading
from yarnml.protocol.offsets import Offsets, Span, marks_of, packed, size_of, split, unpacked
from yarnml.protocol.units import counted

Note = dict[str, Any]

_PEERS_WORD_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 0.1


@dataclass
class _Round:
    """All ranks take equally many batches, none of them empty. Where offsets had no record, they are short."""

    hands: list[Hand]
    size: int
    step: int = 0

    def __post_init__(self) -> None:
        self._sizes = [hand.size for hand in self.hands]
        self.steps = min(min(self._sizes), -(-max(self._sizes) // self.size))

    def consumed(self, rank: int, step: int) -> int:
        return min(self._sizes[rank], self.steps * self.size) * step // max(1, self.steps)

    def unread(self) -> list[Span]:
        return [span for rank, hand in enumerate(self.hands) for span in hand.after(self.consumed(rank, self.step))]

    def unread_size(self) -> int:
        return sum(size - self.consumed(rank, self.step) for rank, size in enumerate(self._sizes))


class InStep:
    def __init__(self, ledger: Offsets, rank: int, ranks: int, seed: int | None, ask: Callable[..., Note]) -> None:
        self._ledger, self._rank, self._ranks, self._seed, self._ask = ledger, rank, ranks, seed, ask
        self._round: _Round | None = None
        self._shares: list[list[Span]] = []  # of the round that is being fetched
        self._meetings = 0

    @property
    def watches(self) -> bool:
        return self._rank == 0

    def position(self) -> Offsets:
        """After the batches that have been handed out."""
        unread = self._round.unread() if self._round else []
        return self._ledger.with_unread([*unread, *(span for share in self._shares for span in share)])

    def read(self, reading: Reading) -> Iterator[pa.RecordBatch]:
        coming: Future[Haul] | None = None
        try:
            while True:
                haul = reading.arrival(coming) if coming else NOTHING
                if not (notes := self._meet(reading, self._note_of(reading, haul))) or haul is None:
                    return
                self._round = round = self._settle(reading, notes)
                self._shares = self._deal(reading.size, notes)
                coming = reading.hauler.begin(self._shares[self._rank]) if self._shares else None
                if round.steps or coming:
                    reading.wake()
                elif reading.follows:
                    reading.rest()
                else:
                    return
                if not (yield from self._consume(reading, round, haul, notes)):
                    return
        finally:
            self._ledger, self._round, self._shares = self.position(), None, []
            self._tell(reading, is_last=True)

    def _consume(
        self, reading: Reading, round: _Round, haul: Haul, notes: list[Note]
    ) -> Generator[pa.RecordBatch, None, bool]:
        """Returns whether to go on."""
        next_meeting = min(note["stride"] for note in notes)
        for step in range(round.steps):
            if step == next_meeting:
                if not (notes := self._meet(reading, {})):
                    return False
                next_meeting += min(note["stride"] for note in notes)
            round.step = step + 1
            yield haul.batch(round.consumed(self._rank, step), round.consumed(self._rank, step + 1))
            reading.gauge.steps += 1
        self._ledger.give_back(round.unread())
        self._round = None
        return True

    def _note_of(self, reading: Reading, haul: Haul | None) -> Note:
        if haul is None:
            return {}
        note: Note = {}
        if self._shares:
            share = self._shares[self._rank]
            reading.gauge.weigh(haul, size_of(share))
            if haul.hand.spans != share:
                note |= {"kept": packed(haul.hand.spans), "bad": haul.bad, "lost": haul.lost}
        return note | {"appetite": reading.gauge.appetite(), "is_due": reading.is_due, "size": reading.size}

    def _settle(self, reading: Reading, notes: list[Note]) -> _Round:
        if any(note.get("size") != reading.size for note in notes):
            raise DataError(
                "The ranks are out of step. Give each the same batch size, and take as many batches in each."
            )
        shares = self._shares or [[]] * self._ranks
        kept = [unpacked(note["kept"]) if "kept" in note else share for note, share in zip(notes, shares, strict=True)]
        self._ledger.bad += sum(note.get("bad", 0) for note in notes)
        self._ledger.lost += sum(note.get("lost", 0) for note in notes)
        return _Round([Hand(spans, self._seed) for spans in kept], reading.size)

    def _deal(self, size: int, notes: list[Note]) -> list[list[Span]]:
        each = min(self._ledger.backlog // self._ranks, *(note["appetite"] for note in notes))
        if not (each := each // size * size or each * notes[0]["is_due"]):
            return []
        shares, rest = [], self._ledger.take(each * self._ranks)
        while rest:
            share, rest = split(rest, each)
            shares.append(share)
        return shares

    def _meet(self, reading: Reading, note: Note) -> list[Note]:
        """Everybody's notes, or none if it is time to stop."""
        stride = max(1, int((reading.gauge.steps_a_second or 0) * REPORT_SECONDS))
        note |= {"stride": stride, "stop": stop_requested(), **(reading.watch.news() if reading.watch else {})}
        if not self._meetings and not self._rank:  # each has looked up the topic's beginning at another moment
            note["position"] = self._ledger.to_dict()
        notes = self._gather(note) if self._ranks > 1 else [note]
        self._meetings += 1
        if notes and "position" in notes[0]:
            self._ledger = Offsets.from_dict(notes[0]["position"])
        if not notes or any(each["stop"] for each in notes):
            return []
        self._tell(reading)
        self._ledger.learn(marks_of(notes[0]["ends"]), marks_of(notes[0]["lows"]))
        reading.gauge.sample(sum(self._ledger.ends.values()))
        return notes

    def _gather(self, note: Note) -> list[Note]:
        patience = Patience(_PEERS_WORD_SECONDS)
        answer = self._ask("meet", number=self._meetings, ranks=self._ranks, note=note)
        while "notes" not in answer:
            if answer["gone"] and stop_requested():
                return []
            if answer["gone"]:
                raise DataError(
                    f"{answer['gone']} has ended, while this rank still reads in step with it. Leave the loop on all "
                    "ranks at the same batch, or open the topic with even=False."
                )
            patience.tell(f"{counted(answer['missing'], 'other rank')} to take as many batches as this one")
            time.sleep(min(0.001 + patience.seconds / 4, _LONGEST_PAUSE_SECONDS))
            answer = self._ask("meet", number=self._meetings, ranks=self._ranks)
        return [answer["notes"][str(rank)] for rank in range(self._ranks)]

    def _tell(self, reading: Reading, *, is_last: bool = False) -> None:
        """The mirror counts a round as unread until it is over, which spares working out each rank's order."""
        if reading.watch:
            coming = [span for share in self._shares for span in share]
            in_hand = [span for hand in self._round.hands for span in hand.spans] if self._round else []
            reading.watch.firsts = self._ledger.with_unread([*coming, *in_hand]).firsts()
            lag = self._ledger.backlog + size_of(coming) + (self._round.unread_size() if self._round else 0)
            if self._ledger.ends:
                reading.gauge.tell(lag, self._ledger.bad, self._ledger.lost, is_last=is_last)
