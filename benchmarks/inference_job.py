"""One worker's scoring, by `infer` or by hand. It prints its seconds and its peak memory."""

import json
import os
import sys
import time
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import yarnml.data

BATCH, FEATURES, CLASSES = 1024, 256, 10

random = np.random.default_rng(0)
HIDDEN, LAST = (random.standard_normal((FEATURES, width), np.float32) for width in (FEATURES, CLASSES))


def model(batch: pa.RecordBatch) -> np.ndarray:
    return np.maximum(batch["features"].flatten().to_numpy().reshape(-1, FEATURES) @ HIDDEN, 0) @ LAST


def ours(destination: str) -> None:
    yarnml.data.open("rows").infer(model, destination, keep=["id"], batch_size=BATCH)


def by_hand(destination: str) -> None:
    """With no care for faults, and a row group for each file."""
    fs, source = fsspec.url_to_fs(os.environ["YARNML_INPUT_ROWS"])
    fs.makedirs(folder := fsspec.url_to_fs(destination)[1])
    native = pa.fs.LocalFileSystem() if destination.startswith("/") else fs
    for number, path in enumerate(fs.ls(source, detail=False)):
        scored = []
        for batch in pq.ParquetFile(path, filesystem=native).iter_batches(BATCH):
            scores = pa.FixedSizeListArray.from_arrays(model(batch).ravel(), CLASSES)
            scored.append(pa.record_batch({"id": batch["id"], "prediction": scores}))
        pq.write_table(pa.Table.from_batches(scored), f"{folder}/part-{number}.parquet", filesystem=native)


if __name__ == "__main__":
    pa.array(np.zeros(1))  # imports pandas, which is neither's work
    started = time.monotonic()
    {"ours": ours, "by_hand": by_hand}[sys.argv[1]](sys.argv[2])
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    print(json.dumps({"seconds": time.monotonic() - started, "peak": peak}))
