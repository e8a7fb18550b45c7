"""Independent copies of a function, one in each of several executors."""

import functools
from collections.abc import Callable
from typing import Any

from pyspark import SparkContext

from yarnml.errors import UsageError
from yarnml.protocol.roles import Kind
from yarnml.spark.capacity import Capacity
from yarnml.spark.cluster import Cluster
from yarnml.spark.node import current
from yarnml.spark.starting import START_TIMEOUT, job_plan, role_plan
from yarnml.tensorflowonspark._setting import Setting
from yarnml.tensorflowonspark.TFSparkNode import TFNodeContext

_Function = Callable[[Any, TFNodeContext], object]


def run(sc: SparkContext, map_fn: _Function, tf_args: Any, num_executors: int, use_barrier: bool = True) -> None:
    """Blocks. With `use_barrier` all run at once; without, as many at a time as Spark has slots."""
    if num_executors < 1:
        raise UsageError(f"num_executors is {num_executors}. Give 1 or more.")
    setting, first = Setting.of(sc, tf_args), 0
    while first < num_executors:
        count = num_executors if use_barrier else min(num_executors - first, max(1, Capacity(sc).slots()))
        roles = {"worker": role_plan(sc, "worker", count, Kind.TASK, setting.gpus)}
        plan = job_plan(map_fn, roles, "generic", START_TIMEOUT, is_fed=False)
        function = functools.partial(_call, map_fn, tf_args, setting, first, num_executors)
        Cluster(sc, plan, function, may_share_gpus=not setting.gpus_are_needed).wait()
        first += count


def _call(map_fn: _Function, tf_args: Any, setting: Setting, first: int, copies: int) -> None:
    ctx = TFNodeContext(first + current().index)
    ctx.num_workers = copies
    setting.enter(ctx)
    map_fn(tf_args, ctx)
