"""Spark reads what `infer` writes, whatever its types."""

from datetime import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from yarnml import data


def test_spark_reads_awkward_types_and_an_output_without_rows(spark, tmp_path):
    at = pa.array([1_000_001_999], pa.timestamp("ns", "UTC"))
    table = pa.table({"id": [7], "at": at, "time": [time(5)], "nothing": pa.nulls(1), "count": np.ones(1, np.uint64)})
    pq.write_table(table, rows := tmp_path / "rows.parquet")
    data.open(rows).infer(lambda batch: np.ones((1, 1, 2), np.float16), tmp_path / "all", keep=table.column_names)
    [row] = spark.read.parquet(str(tmp_path / "all")).selectExpr("*", "unix_micros(at)").drop("at").collect()
    assert tuple(row) == (7, "05:00:00.000000", None, 1, [[1.0, 1.0]], 1_000_001)

    data.open(rows, filters=[("id", "<", 0)]).infer(len, tmp_path / "none", keep=["id", "at"])
    nothing = spark.read.parquet(str(tmp_path / "none"))
    assert (nothing.columns, nothing.count()) == (["id", "at"], 0)
