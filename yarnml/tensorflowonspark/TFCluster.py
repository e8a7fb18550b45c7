"""A TensorFlow cluster in Spark's executors, as its driver sees it."""

import itertools
import logging
import secrets
import time
from collections.abc import Callable, Iterable
from typing import Any

from pyspark import RDD, SparkContext
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from yarnml.protocol.roles import Kind
from yarnml.spark.starting import job_plan, role_plan
from yarnml.tensorflowonspark import reservation
from yarnml.tensorflowonspark._driver import Nodes
from yarnml.tensorflowonspark._node import Program
from yarnml.tensorflowonspark._setting import Setting

_DEFAULT_EPOCHS = 10
_EVALUATOR_SECONDS = 60

_log = logging.getLogger("yarnml")


class InputMode:
    TENSORFLOW = 0  # the program reads its own data
    SPARK = 1  # Spark feeds it


class TFCluster:
    """Made by `run`."""

    def __init__(self, sc: SparkContext, nodes: Nodes, program: Program, input_mode: int) -> None:
        self._nodes = nodes
        self.sc, self.input_mode, self.queues = sc, input_mode, program.queues
        self.defaultFS, self.working_dir = program.setting.default_fs, program.setting.working_dir
        self.num_executors, self.cluster_id = sum(map(len, program.template.values())), secrets.randbits(64)
        self.nodeRDD = sc.parallelize(range(self.num_executors), self.num_executors)
        self.server = reservation.Server(self.num_executors, host=nodes.driver_host)
        for registration in self.cluster_info:
            self.server.reservations.add(registration)
        address = self.server.start()
        _log.info("The cluster takes requests to stop at %s.", address)
        self.meta = self.cluster_meta = {
            "id": self.cluster_id,
            "cluster_template": program.template,
            "num_executors": self.num_executors,
            "default_fs": self.defaultFS,
            "working_dir": self.working_dir,
            "server_addr": address,
            "release_port": program.release_port,
        }

    @property
    def cluster_info(self) -> list[dict[str, Any]]:
        return [{**each, "addr": None, "authkey": None} for each in self._nodes.registrations()]

    def train(
        self,
        dataRDD: Any,
        num_epochs: int = 0,
        feed_timeout: float | None = 600,
        qname: str = "input",
        *,
        even: bool = False,
    ) -> StreamingQuery | None:
        """Feeds an RDD or a DataFrame `num_epochs` times, where 0 means 10; or each batch of a stream once."""
        self._check_feed(qname)
        _require(num_epochs >= 0, f"num_epochs is {num_epochs}. Give 0 or more.")
        options: dict[str, Any] = {"even": even, "timeout": feed_timeout, "queue": qname}
        is_dstream = hasattr(type(dataRDD), "foreachRDD")
        if not (is_dstream or (isinstance(dataRDD, DataFrame) and dataRDD.isStreaming)):
            self._nodes.feed(dataRDD, epochs=num_epochs or _DEFAULT_EPOCHS, **options)
            return None
        _log.warning("To end the stream, call reservation.Client(%s).request_stop().", self.meta["server_addr"])
        if not is_dstream:
            return self._nodes.stream(dataRDD, **options)
        dataRDD.foreachRDD(lambda rdd: self._nodes.feed(rdd, **options))
        return None

    def inference(self, dataRDD: Any, feed_timeout: float | None = 600, qname: str = "input") -> RDD[Any]:
        """Lazy: run an action on it before `shutdown`."""
        self._check_feed(qname)
        return self._nodes.infer(dataRDD, timeout=feed_timeout, queue=qname)

    def shutdown(self, ssc: Any = None, grace_secs: float = 0, timeout: float = 259200) -> None:
        """Waits for the stream, if one is given, and for every worker's `map_fun`. Raises the first failure."""
        limit, began = timeout if timeout > 0 else None, time.monotonic()
        try:
            if isinstance(ssc, StreamingQuery):
                self._nodes.adopt(ssc)
                self._nodes.wait_for_stream(lambda: self.server.done or not ssc.isActive, limit)
            elif ssc is not None:
                try:
                    self._nodes.wait_for_stream(lambda: self.server.done or ssc.awaitTerminationOrTimeout(0.001), limit)
                finally:
                    ssc.stop(stopSparkContext=False, stopGraceFully=True)
            left = limit and max(0, limit - (time.monotonic() - began))
            self._nodes.finish(left, max(grace_secs, _EVALUATOR_SECONDS))
        finally:
            self.abort()

    def abort(self) -> None:
        """Kills every node now."""
        self._nodes.kill()
        self.server.stop()

    def tensorboard_url(self) -> str | None:
        return next((f"http://{each['host']}:{each['tb_port']}" for each in self.cluster_info if each["tb_port"]), None)

    def _check_feed(self, qname: str) -> None:
        _require(self.input_mode == InputMode.SPARK, "Only a cluster with input_mode=InputMode.SPARK can be fed.")
        _require(qname in self.queues, f"There is no queue {qname!r}. Add it to the `queues` of TFCluster.run.")


def run(
    sc: SparkContext,
    map_fun: Callable[[Any, Any], object],
    tf_args: Any,
    num_executors: int,
    num_ps: int,
    tensorboard: bool = False,
    input_mode: int = InputMode.TENSORFLOW,
    log_dir: str | None = None,
    driver_ps_nodes: bool = False,
    master_node: str | None = None,
    reservation_timeout: float | None = 600,
    queues: Iterable[str] = ("input", "output", "error"),
    eval_node: bool = False,
    release_port: bool = True,
) -> TFCluster:
    """Returns once every node has registered, and is about to call `map_fun(tf_args, ctx)`."""
    is_fed = input_mode == InputMode.SPARK
    _require(is_fed or input_mode == InputMode.TENSORFLOW, f"input_mode is {input_mode!r}. Give one of InputMode's.")
    for name, is_given in (("driver_ps_nodes", driver_ps_nodes), ("eval_node", eval_node)):
        _require(not (is_fed and is_given), f"{name} works only with InputMode.TENSORFLOW.")
    template = _template(num_executors, num_ps, master_node, eval_node)
    setting = Setting.of(sc, tf_args)
    roles = {
        job: role_plan(sc, job, len(ids), *((Kind.SERVER, 0) if job == "ps" else (Kind.TASK, setting.gpus)))
        for job, ids in template.items()
    }
    board = f"{'worker' if 'worker' in template else master_node}:0" if tensorboard else None
    program = Program(map_fun, tf_args, setting, template, list(queues), release_port, board, log_dir)
    nodes = Nodes(
        sc,
        job_plan(map_fun, roles, "generic", reservation_timeout, is_fed=is_fed),
        program,
        fed_roles=[job for job in template if is_fed and job != "ps"],
        on_driver=["ps"] if driver_ps_nodes else [],
        may_share_gpus=not setting.gpus_are_needed,
    )
    try:
        return TFCluster(sc, nodes, program, input_mode)
    except BaseException:
        nodes.kill()
        raise


def _template(num_executors: int, num_ps: int, master_node: str | None, eval_node: bool) -> dict[str, list[int]]:
    _require(num_ps >= 0, f"num_ps is {num_ps}. Give 0 or more.")
    _require(master_node not in ("ps", "evaluator", "worker"), f'master_node is {master_node!r}. Use "chief".')
    counts = {"ps": num_ps, **({master_node: 1} if master_node else {}), "evaluator": int(bool(eval_node))}
    taken = sum(counts.values())
    needed = taken if master_node else taken + 1
    _require(num_executors >= needed, f"num_executors is {num_executors}, and these roles need at least {needed}.")
    counts["worker"] = num_executors - taken
    ids = itertools.count()
    return {job: list(itertools.islice(ids, count)) for job, count in counts.items() if count}


def _require(condition: bool, message: str) -> None:
    """Programs expect this very type, under `python -O` too."""
    if not condition:
        raise AssertionError(message)
