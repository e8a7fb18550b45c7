"""An open input, and this rank's passes over it."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from numbers import Integral
from typing import Any

import pyarrow as pa

from yarnml.data import positions
from yarnml.data.counting import count_alone, count_together
from yarnml.data.errors import needing
from yarnml.data.ledger import Ledger
from yarnml.data.listing import Listing
from yarnml.data.positions import Position
from yarnml.data.prefetch import Manner, read_batches
from yarnml.data.scanner import Scanner
from yarnml.data.schedule import Rules, Schedule
from yarnml.data.shuffling import Mixing
from yarnml.errors import UsageError

log = logging.getLogger("yarnml")


@dataclass(frozen=True)
class Dealing:
    rank: int
    ranks: int
    even: bool
    seed: int | None
    buffer: int
    homes: tuple[str, ...]
    has_master: bool


@dataclass
class Pass:
    """One epoch's reading. `steps` is None where a framework's own prefetch hides how many were consumed."""

    rules: Rules
    epoch: int
    steps: int | None = None


class Dataset:
    """Made by `yarnml.data.open`."""

    def __init__(
        self, scanner: Scanner, listing: Listing, dealing: Dealing, name: str, position: Position | None, url: str
    ) -> None:
        self._scanner, self._listing, self._dealing, self._name = scanner, listing, dealing, name
        self._url = url
        self._resumed = None if position is None else positions.checked(positions.load(position, name), self._identity)
        self._latest: Callable[[], Pass] | None = None

    @property
    def schema(self) -> pa.Schema:
        return self._scanner.schema

    @property
    def epoch(self) -> int:
        """The first epoch to run: that of the position which was resumed, else 0."""
        return int(self._resumed["epoch"]) if self._resumed else 0

    def count_rows(self) -> int:
        """Of a whole epoch, over all ranks."""
        return sum(self._rows)

    def batches(self, size: int, *, epoch: int | None = None, drop_last: bool = False) -> Iterator[pa.RecordBatch]:
        """This rank's rows of one epoch."""
        begun = self._begin(size, epoch, drop_last)
        begun.steps = 0

        def counted() -> Iterator[pa.RecordBatch]:
            for begun.steps, batch in enumerate(self._read(begun), 1):  # noqa: B020
                yield batch

        return counted()

    def to_numpy(self, size: int, *, epoch: int | None = None, drop_last: bool = False) -> Iterator[dict[str, Any]]:
        with needing("to_numpy", "numpy"):
            from yarnml.data.arrays import as_numpy
        return map(as_numpy, self.batches(size, epoch=epoch, drop_last=drop_last))

    def to_torch(
        self,
        size: int,
        *,
        epoch: int | None = None,
        drop_last: bool = False,
        transform: Callable[[dict[str, Any]], Any] | None = None,
    ) -> Any:
        """An IterableDataset of whole batches, for `DataLoader(…, batch_size=None)`."""
        with needing("to_torch", "torch numpy"):
            from yarnml.data.pytorch import TorchBatches
        begun = self._begin(size, epoch, drop_last)
        self._ledger_to_deal(begun.epoch)  # any counting is done once here, and not in every worker
        batches = TorchBatches(self._read, begun, transform)
        self._latest = batches.current_pass
        return batches

    def to_tensorflow(self, size: int, *, epoch: int | None = None, drop_last: bool = False) -> Any:
        """A tf.data.Dataset of whole batches. Each iteration over it is the next epoch."""
        with needing("to_tensorflow", "tensorflow"):
            from yarnml.data.tensorflow import as_dataset
        first = self._begin(size, epoch, drop_last)
        self._ledger_to_deal(first.epoch)  # so that its errors are not wrapped in TensorFlow's
        epochs = count(first.epoch)
        return as_dataset(lambda: self._read(self._begin(size, next(epochs), drop_last)), self.schema)

    def infer(
        self,
        function: Callable[[pa.RecordBatch], Any],
        destination: str | os.PathLike[str],
        *,
        keep: Sequence[str] = (),
        batch_size: int = 1024,
        overwrite: bool = False,
        version: str | int | None = None,
    ) -> None:
        """Writes what the function returns for each row as Parquet, and returns once all ranks have. See the docs."""
        from yarnml.data.inference import scoring

        request = scoring.Request(function, destination, keep, batch_size, overwrite, version)
        request.check(self.schema, self._dealing.ranks)
        scoring.infer(request, self._scanner, self._url, self._listing)

    def position(self, steps: int | None = None) -> dict[str, Any]:
        """Where all ranks are after so many batches of the latest pass, as JSON values for `open(position=…)`."""
        if self._dealing.ranks > 1 and not self._dealing.even:
            raise UsageError("With even=False only a job's master knows the position. Run in a job, or leave it True.")
        latest = self._latest() if self._latest else Pass(Rules(1), self.epoch, steps=0)
        steps = latest.steps if steps is None else steps
        if not isinstance(steps, Integral) or steps < 0:
            raise UsageError("Pass position() the number of batches that this loop has taken, without the prefetched.")
        rows, ledger = self._rows, self._ledger(latest.epoch, self._rows)
        if not self._schedule(latest).advance(ledger, int(steps), rows) and self._latest:
            ledger = Ledger(latest.epoch + 1, rows)
        return ledger.to_dict() | self._identity

    def save_position(self, folder: str | os.PathLike[str], steps: int | None = None) -> None:
        """Into a checkpoint's folder, so that it is committed with the model."""
        positions.save(self.position(steps), folder, self._name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def _begin(self, size: int, epoch: int | None, drop_last: bool) -> Pass:
        if not isinstance(size, Integral) or size < 1:
            raise UsageError(f"A batch cannot have {size!r} rows. Pass a whole number from 1.")
        if epoch is not None and (not isinstance(epoch, Integral) or epoch < 0):
            raise UsageError(f"There is no epoch {epoch!r}. Pass a whole number from 0.")
        dealing, scanner = self._dealing, self._scanner
        rules = Rules(int(size), dealing.ranks, even=dealing.even, drop_last=drop_last, homes=dealing.homes)
        if dealing.seed is not None:
            rules = replace(rules, seed=dealing.seed, width=scanner.width, starts_gently=scanner.outgrows_buffer)
        begun = Pass(rules, self.epoch if epoch is None else int(epoch))
        self._latest = lambda: begun
        return begun

    def _read(self, begun: Pass, worker: int = 0) -> Iterator[pa.RecordBatch]:
        rank, shares = self._dealing.rank, self._schedule(begun).shares(self._dealing.rank)
        if not worker and not self._resumes(begun.epoch) and not any(share.windows for share in shares):
            log.warning("Rank %d of %d gets no batch: the input has too few rows or files.", rank, begun.rules.ranks)
        return read_batches(self._scanner, shares[worker].windows, shares[worker].sizes(), self._manner(begun))

    def _manner(self, begun: Pass) -> Manner:
        rules = begun.rules
        if rules.seed is None:
            return Manner(self._scanner.fetched_at_once, None, rules.drop_last)
        mixing = Mixing(f"{rules.seed} {begun.epoch}", starts_gently=rules.starts_gently and not begun.epoch)
        return Manner(self._scanner.fetched_at_once, mixing, rules.drop_last)

    def _schedule(self, begun: Pass) -> Schedule:
        return Schedule(begun.rules, begun.epoch, self._sizes, self._scanner.keys, self._ledger_to_deal(begun.epoch))

    def _ledger_to_deal(self, epoch: int) -> Ledger | None:
        """None where counting the rows is costly, and the deal can do without."""
        in_step = self._dealing.even and self._dealing.ranks > 1
        counts = in_step or self._scanner.is_cheap_to_count or self._resumes(epoch)
        return self._ledger(epoch, self._rows) if counts else None

    def _resumes(self, epoch: int) -> bool:
        return self._resumed is not None and epoch == self.epoch

    def _ledger(self, epoch: int, rows: list[int]) -> Ledger:
        return Ledger.from_dict(self._resumed, rows) if self._resumed and self._resumes(epoch) else Ledger(epoch, rows)

    @cached_property
    def _rows(self) -> list[int]:
        """Of each shard."""
        scanner, dealing = self._scanner, self._dealing
        if known := scanner.known_rows:
            return known
        if not dealing.has_master or dealing.ranks == 1:
            return count_alone(scanner)
        by_size = Schedule(Rules(1, dealing.ranks, homes=dealing.homes), 0, self._sizes, scanner.keys, None)
        return count_together(scanner, self._work, dealing.rank, set(by_size.shares(dealing.rank)[0].shards()))

    @cached_property
    def _sizes(self) -> list[int]:
        return [shard.size for shard in self._scanner.shards]

    @cached_property
    def _work(self) -> str:
        """What the master knows this reading by."""
        return hashlib.sha256(ascii((self._listing.root, self._identity)).encode()).hexdigest()

    @cached_property
    def _identity(self) -> dict[str, str]:
        """All that decides which row has which place."""
        shuffling = "" if self._dealing.seed is None else f"{self._dealing.seed} {self._dealing.buffer}"
        return {"files": self._listing.digest(), "reading": self._scanner.description, "shuffling": shuffling}
