"""An open topic, and this rank's loops over it."""

import atexit
import hashlib
import json
import os
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pyarrow as pa

from yarnml.data import positions
from yarnml.data.arrays import as_numpy
from yarnml.data.dataset import Dealing
from yarnml.data.errors import needing
from yarnml.data.job import ask_dealer
from yarnml.data.kafka.gauge import Gauge
from yarnml.data.kafka.hauling import Hauler
from yarnml.data.kafka.in_step import InStep
from yarnml.data.kafka.intake import Recipe
from yarnml.data.kafka.leased import Leased
from yarnml.data.kafka.reading import Reading
from yarnml.data.kafka.topic import Extent, Topic
from yarnml.data.kafka.watching import Watch
from yarnml.errors import UsageError
from yarnml.protocol.offsets import Offsets

FORMAT = 1

_MEETING_SECONDS = 120  # a task may well restart while a broker does
_UNSHUFFLED_BYTES = 16 << 20
_ROUND_SECONDS = 2
_SHUFFLED_LEASE_SECONDS = 10
_WATCH_SECONDS = 0.2


class Stream:
    """Made by `yarnml.data.open`."""

    def __init__(
        self, topic: Topic, recipe: Recipe, dealing: Dealing, name: str, position: positions.Position | None
    ) -> None:
        self._topic, self._recipe, self._dealing, self._name = topic, recipe, dealing, name
        stored = None if position is None else positions.load(position, name)
        extent = topic.meet(_MEETING_SECONDS)
        ledger = Offsets(topic.beginning(extent)) if stored is None else _resumed(stored, topic, extent)
        work = hashlib.sha256(f"{name} {topic.plan.url}".encode()).hexdigest()
        ask = partial(ask_dealer, work=work, reader=str(dealing.rank))
        self._sharing: InStep | Leased
        if dealing.has_master and not dealing.even:
            self._sharing = Leased(ledger, dealing.rank, dealing.ranks, ask)
        else:
            self._sharing = InStep(ledger, dealing.rank, dealing.ranks, dealing.seed, ask)
        self._loop: Generator[pa.RecordBatch, None, None] | None = None

    def batches(self, size: int, *, linger: float = 1.0, follow: bool = True) -> Iterator[pa.RecordBatch]:
        """This rank's records, until the task is asked to stop; without `follow`, those that the topic has now.

        A batch has `size` records, or fewer once it has waited `linger` seconds. A later call goes on from this one.
        """
        if not isinstance(size, Integral) or size < 1:
            raise UsageError(f"A batch cannot have {size!r} records. Pass a whole number from 1.")
        if not isinstance(linger, Real) or not linger >= 0:
            raise UsageError(f"`linger` is a number of seconds, not {linger!r}.")
        self._leave_loop()
        self._loop = self._read(int(size), linger, follow)
        return self._loop

    def to_numpy(self, size: int, *, linger: float = 1.0, follow: bool = True) -> Iterator[dict[str, Any]]:
        return map(as_numpy, self.batches(size, linger=linger, follow=follow))

    def to_torch(self, size: int, *, linger: float = 1.0, follow: bool = True) -> Iterator[dict[str, Any]]:
        """Loop over it directly. It fetches ahead by itself, and a DataLoader would hide how far it has come."""
        with needing("to_torch", "torch"):
            from yarnml.data.pytorch import as_tensors
        return map(as_tensors, self.batches(size, linger=linger, follow=follow))

    def position(self) -> dict[str, Any]:
        """Where all ranks are, as JSON values for `open(position=…)`."""
        topic = {"topic": self._topic.plan.topic, "topic_id": self._topic.id}
        return {"format": FORMAT, **topic, **self._sharing.position().to_dict()}

    def save_position(self, folder: str | os.PathLike[str]) -> None:
        """Into a checkpoint's folder, so that it is committed with the model."""
        Path(folder, positions.file_name(self._name)).write_text(json.dumps(self.position()))

    def _read(self, size: int, linger: float, follow: bool) -> Generator[pa.RecordBatch, None, None]:
        dealing, watch = self._dealing, None
        with ExitStack() as stack:
            atexit.register(self._leave_loop)  # librdkafka's threads must not outlive the interpreter
            stack.callback(atexit.unregister, self._leave_loop)
            if self._sharing.watches:
                interval = _WATCH_SECONDS * (1 if dealing.even else max(1, dealing.ranks / 4))
                watch = Watch(self._topic, self._topic.meet(_MEETING_SECONDS), interval, follows=follow)
                stack.callback(watch.close)
            hauler = stack.enter_context(closing(Hauler(self._topic, self._recipe)))
            reading = Reading(size, linger, follow, hauler, self._gauge(size), watch, self._topic.plan.topic)
            yield from self._sharing.read(reading)

    def _gauge(self, size: int) -> Gauge:
        """A lease is short, as what one reader holds no other can take."""
        dealing = self._dealing
        if dealing.seed is None:
            return Gauge(self._name, size, dealing.ranks, most_bytes=_UNSHUFFLED_BYTES, most_seconds=_ROUND_SECONDS)
        seconds = None if dealing.even else _SHUFFLED_LEASE_SECONDS
        return Gauge(self._name, size, dealing.ranks, most_bytes=dealing.buffer, most_seconds=seconds)

    def _leave_loop(self) -> None:
        if self._loop:
            with suppress(ValueError):  # another thread is inside it
                self._loop.close()


def _resumed(stored: object, topic: Topic, extent: Extent) -> Offsets:
    if not isinstance(stored, Mapping) or not isinstance(stored.get("format"), int) or "topic" not in stored:
        raise UsageError("`position` is not what Stream.position() returned. Pass that, a checkpoint, or None.")
    if stored["format"] > FORMAT:
        raise UsageError(f"This position is from a later yarnml (format {stored['format']}). Upgrade yarnml.")
    try:
        ledger = Offsets.from_dict(stored)
    except (LookupError, TypeError, ValueError, AttributeError, zlib.error):
        raise UsageError("`position` is damaged. Use an earlier checkpoint's, or leave it out.") from None
    way_out = "Leave the position out, to go on from `start`."
    if stored["topic"] != topic.plan.topic:
        raise UsageError(f'`position` is in the topic "{stored["topic"]}", not "{topic.plan.topic}". {way_out}')
    if stored.get("topic_id") != topic.id or ledger.fresh.keys() - extent.ends.keys():
        raise UsageError(f"{topic.label} is not the one in `position`: it was made again, or is a copy. {way_out}")
    return ledger
