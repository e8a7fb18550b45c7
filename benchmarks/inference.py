"""`infer` beside a hand-written pyarrow loop, each as the one worker of a local job. It takes under two minutes."""

import json
import sys
import tempfile
import uuid
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.harness import Table, interleaved, run, sandbox
from benchmarks.inference_job import FEATURES

ROWS_A_FILE, ROWS_A_GROUP = 64_000, 16_000
LOCAL_FILES, HDFS_FILES, FEW_FILES = 8, 4, 2
REPEATS = 3


def write_rows(path: Path) -> None:
    values = np.random.default_rng(0).standard_normal(ROWS_A_FILE * FEATURES, np.float32)
    table = pa.table({"id": np.arange(ROWS_A_FILE), "features": pa.FixedSizeListArray.from_arrays(values, FEATURES)})
    pq.write_table(table, path, row_group_size=ROWS_A_GROUP, use_dictionary=False)


def copies(file: Path, count: int) -> str:
    (folder := file.with_name(f"rows-{count}")).mkdir()
    for number in range(count):
        (folder / f"{number}.parquet").hardlink_to(file)
    return str(folder)


def score(scratch: Path, how: str, source: str, files: int) -> dict[str, float]:
    destination = f"{source}-{uuid.uuid4().hex}"
    spec = {
        "command": [sys.executable, str(Path(__file__).with_name("inference_job.py")), how, destination],
        "python": "none",
        "env": {"OPENBLAS_NUM_THREADS": "1"},
        "inputs": {"rows": {"path": source, "cache": "none"}},
    }
    (scratch / "spec.json").write_text(json.dumps(spec))
    printed = run("yarnml", "submit", "--local", scratch / "spec.json")
    measured = json.loads(printed.splitlines()[0].removeprefix("[worker:0] "))
    fs, folder = fsspec.url_to_fs(destination)
    rows = sum(pq.read_metadata(part, filesystem=fs).num_rows for part in fs.glob(f"{folder}/part-*"))
    if rows != files * ROWS_A_FILE:
        sys.exit(f"{how} wrote {rows} rows of {files * ROWS_A_FILE}")
    return {"rate": rows / measured["seconds"] / 1000, "peak": measured["peak"]}


def race(table: Table, what: str, scratch: Path, source: str, files: int) -> None:
    samples = interleaved({how: partial(score, scratch, how, source, files) for how in ("ours", "by_hand")}, REPEATS)
    table.compare(what, samples["ours"]["rate"], samples["by_hand"]["rate"], None, "thousand rows/s", least=0.9)


def main() -> int:
    table = Table()
    with tempfile.TemporaryDirectory(prefix="yarnml-bench-") as name:
        scratch = Path(name)
        write_rows(file := scratch / "rows.parquet")
        race(table, "Local files", scratch, copies(file, LOCAL_FILES), LOCAL_FILES)
        few, many = (score(scratch, "ours", copies(file, count), count) for count in (FEW_FILES, 10 * FEW_FILES))
        table.compare("Peak memory at ten times the input", [many["peak"]], [few["peak"]], 1.1, "MiB")
        with sandbox("--nodes", "1"):
            run("hdfs", "dfs", "-put", copies(file, HDFS_FILES), "/rows")
            race(table, "From HDFS to HDFS", scratch, "hdfs:///rows", HDFS_FILES)
    return table.missed


if __name__ == "__main__":
    sys.exit(main())
