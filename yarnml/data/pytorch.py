"""Batches for torch's DataLoader."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import IterableDataset, get_worker_info

from yarnml.data import counters
from yarnml.data.arrays import as_numpy
from yarnml.data.dataset import Pass
from yarnml.errors import UsageError

_MOST_WORKERS = 256


class TorchBatches(IterableDataset):  # type: ignore[misc]
    def __init__(
        self,
        read: Callable[[Pass, int], Iterator[pa.RecordBatch]],
        first: Pass,
        transform: Callable[[dict[str, Any]], Any] | None,
    ) -> None:
        self._read, self._rules, self._transform = read, first.rules, transform
        # Workers are copies, and may outlive an epoch. What they and this process tell each other is in shared memory.
        self._epoch, self._workers = torch.tensor(first.epoch).share_memory_(), torch.tensor(1).share_memory_()
        self._counters = totals = torch.zeros(_MOST_WORKERS, len(counters.NAMES), dtype=torch.float64).share_memory_()
        counters.include(lambda: totals.sum(0).tolist())

    def set_epoch(self, epoch: int) -> None:
        """Call it before each epoch, as for a DistributedSampler."""
        self._epoch.fill_(epoch)

    def current_pass(self) -> Pass:
        return Pass(replace(self._rules, workers=int(self._workers)), int(self._epoch))

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        if worker and worker.num_workers > _MOST_WORKERS:
            raise UsageError(f"A DataLoader can have at most {_MOST_WORKERS} workers here. Lower num_workers.")
        self._workers.fill_(worker.num_workers if worker else 1)
        for batch in self._read(self.current_pass(), worker.id if worker else 0):
            tensors = as_tensors(batch)
            if worker:
                self._counters[worker.id] += torch.tensor(counters.drain(), dtype=torch.float64)
            yield self._transform(tensors) if self._transform else tensors
        if worker:
            self._counters[worker.id] += torch.tensor(counters.drain(), dtype=torch.float64)


def as_tensors(batch: pa.RecordBatch) -> dict[str, Any]:
    return {name: _as_tensor(array) for name, array in as_numpy(batch).items()}


def _as_tensor(array: Any) -> Any:
    """A list for what no tensor holds."""
    if array.dtype.kind in "biuf":
        return torch.from_numpy(array)
    if array.dtype.kind in "mM":  # at a finer unit, tolist gives bare integers
        return array.astype(f"{array.dtype.kind}8[us]").tolist()
    return [_as_tensor(item) if isinstance(item, np.ndarray) else item for item in array]
