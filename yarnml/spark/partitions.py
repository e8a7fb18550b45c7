"""Running a feeder over an RDD or a DataFrame, in the form that costs Spark least."""

import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyspark import RDD
from pyspark.serializers import BatchedSerializer, CloudPickleSerializer, NoOpSerializer
from pyspark.sql import DataFrame

from yarnml.errors import UsageError
from yarnml.spark.blocks import Block
from yarnml.spark.feeder import Form

Data = RDD[Any] | DataFrame
Feeder = Callable[[Form, Iterable[Any]], Iterator[Block]]


def check(data: object) -> None:
    if not isinstance(data, RDD | DataFrame):
        raise UsageError(f"Only an RDD or a DataFrame can be fed, and this is a {type(data).__name__}. Convert it.")
    if isinstance(data, DataFrame) and data.isStreaming:
        raise UsageError("This DataFrame is a stream. Feed it with `stream`, or each of its batches in foreachBatch.")
    if isinstance(data, DataFrame) and len(set(data.columns)) < len(data.columns):
        raise UsageError(f"Columns are fed by name, and some of {data.columns} have the same. Rename them.")


def collect(data: Data, feeder: Feeder, times: int, *, needs_rows: bool) -> list[Block]:
    """All passes are one job, so that no reader waits for another at the end of a pass."""
    if isinstance(data, DataFrame):
        passes = functools.reduce(DataFrame.union, [_over_frame(data, feeder)] * times)
        return [pickle.loads(row[0]) for row in passes.collect()]
    return data.context.union([_over_rdd(data, feeder, needs_rows)] * times).collect()


def results(data: Data, feeder: Feeder) -> RDD[Any]:
    if isinstance(data, DataFrame):
        return _over_frame(data, feeder).rdd.flatMap(lambda row: pickle.loads(row[0]).rows())
    return _over_rdd(data, feeder, needs_rows=False).flatMap(Block.rows)


def _over_rdd(rdd: RDD[Any], feeder: Feeder, needs_rows: bool) -> RDD[Block]:
    """Where the JVM holds batches that are pickled already, they go to the function unopened."""
    serializer = rdd._jrdd_deserializer
    is_pickled = isinstance(serializer, BatchedSerializer) and isinstance(serializer.serializer, CloudPickleSerializer)
    is_computed_in_python = getattr(rdd, "_is_pipelinable", bool)()
    if needs_rows or is_computed_in_python or not is_pickled:
        return rdd.mapPartitions(functools.partial(feeder, "objects"))
    batches: RDD[bytes] = RDD(rdd._jrdd, rdd.context, NoOpSerializer())
    return batches.mapPartitions(functools.partial(feeder, "pickles"))


def _over_frame(frame: DataFrame, feeder: Feeder) -> DataFrame:
    def feed_batches(batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow as pa

        for block in feeder("arrow", batches):
            yield pa.record_batch({"block": pa.array([pickle.dumps(block, 4)], pa.binary())})

    return frame.mapInArrow(feed_batches, "block binary")
