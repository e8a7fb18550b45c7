"""The driver's handle on a function that runs in Spark's executors."""

import atexit
import logging
import pickle
import secrets
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark import RDD, SparkContext, accumulators, cloudpickle
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery

from yarnml.client.credentials import Credentials
from yarnml.errors import ClusterError, UsageError, WaitTimeout, YarnmlError
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.ports import is_loopback_name
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import JobState, JobStatus, TaskState, some_of
from yarnml.protocol.units import counted, format_duration
from yarnml.spark import partitions
from yarnml.spark.backend import SparkBackend
from yarnml.spark.capacity import SETTINGS, Capacity
from yarnml.spark.channel import Key, Server
from yarnml.spark.container import Cargo
from yarnml.spark.desk import Desk
from yarnml.spark.feeding import Feeding
from yarnml.spark.node import DEFAULT_QUEUE
from yarnml.spark.roster import Roster
from yarnml.spark.shipping import ship
from yarnml.spark.supervisor import Supervisor
from yarnml.spark.ticket import Charter

FEED_TIMEOUT = 600

_FIRST_WORD_SECONDS = 15
_KILL_SECONDS = 90

_log = logging.getLogger("yarnml")


class Cluster:
    """Made by `start`. As a context manager, it waits for the function on the way out, or kills it on an error."""

    def __init__(
        self,
        sc: SparkContext,
        plan: JobPlan,
        function: Callable[[], Any],
        *,
        fed_roles: Collection[str] = (),
        on_driver: Collection[str] = (),
        may_share_gpus: bool = False,
    ) -> None:
        if sc._jsc is None:
            raise UsageError("This SparkContext has been stopped. Start another.")
        self._sc, self._plan = sc, plan
        Capacity(sc).check(sum(role.instances for name, role in plan.roles.items() if name not in on_driver))
        pickled, broadcasts = _pickled(sc, function)
        ship(sc)
        tasks = {f"{name}:{index}": name for name, role in plan.roles.items() for index in range(role.instances)}
        self._awaited = [task for task, role in tasks.items() if plan.roles[role].kind is Kind.TASK]
        self._roster = Roster(
            {task: plan.roles[role].processes for task, role in tasks.items()},
            [task for task, role in tasks.items() if role in fed_roles],
        )
        self._status: JobStatus | None = None
        self._failure: BaseException | None = None
        self._results: list[Any] | None = None
        self._ended = threading.Event()

        credentials, folder = Credentials.new(), Path(tempfile.mkdtemp(prefix="yarnml-"))
        key, job_id = Key(credentials.certificate, credentials.key), f"spark_{secrets.token_hex(6)}"
        key.write(folder)
        plan = replace(plan, history=str(folder / "history"), submitted_at=time.time())
        self._host, listen_on = _addresses(sc)
        backend = self._backend = SparkBackend(sc, plan, job_id, listen_on)
        self._server = Server(self._host, listen_on, key, lambda: Desk(backend, self._roster))
        charter = Charter(job_id, self._server.address, key, plan.network.master_ports, bool(fed_roles), may_share_gpus)
        self._feeding = Feeding(sc, charter, self._roster)
        backend.launch(Cargo(charter, pickled, broadcasts), on_driver)
        self._supervisor = Supervisor(plan, backend, folder, self._hear, self._conclude)
        atexit.register(self._abandon)
        self._wait_until(self._roster.is_whole, self._describe_start)

    def feed(
        self,
        data: partitions.Data,
        *,
        epochs: int = 1,
        even: bool = False,
        timeout: float | None = FEED_TIMEOUT,
        queue: str = DEFAULT_QUEUE,
    ) -> None:
        """Returns once every row has been taken. With `even`, every process gets the same number of rows."""
        partitions.check(data)
        if not isinstance(epochs, int) or epochs < 1:
            raise UsageError(f"epochs is {epochs!r}. Give a whole number from 1.")
        self._raise_failure()
        with self._feeding.held_open(queue, timeout) as route, self._killed_on_error():
            self._feeding.deliver(data, route, epochs, even)
        self._raise_failure()

    def infer(
        self, data: partitions.Data, *, timeout: float | None = FEED_TIMEOUT, queue: str = DEFAULT_QUEUE
    ) -> RDD[Any]:
        """A lazy RDD of the function's replies, with the partitions and the order of the rows."""
        partitions.check(data)
        self._raise_failure()
        return self._feeding.answers(data, self._feeding.route(queue, timeout))

    def stream(
        self,
        data: DataFrame,
        *,
        even: bool = False,
        timeout: float | None = FEED_TIMEOUT,
        queue: str = DEFAULT_QUEUE,
        **options: str,
    ) -> StreamingQuery:
        """Starts a query that feeds each micro-batch. `options` are the writer's, such as checkpointLocation."""
        if not (isinstance(data, DataFrame) and data.isStreaming):
            raise UsageError("Only a DataFrame from readStream can be streamed. Use `feed` for any other.")
        self._raise_failure()
        self._feeding.route(queue, timeout)  # refuses now what would fail the first micro-batch

        def feed_batch(batch: DataFrame, _: int) -> None:
            self._feeding.check_is_wanted(queue)
            self.feed(batch, even=even, timeout=timeout, queue=queue)
            self._feeding.check_is_wanted(queue)  # the last reader may have left in the middle of it

        query = data.writeStream.options(**options).foreachBatch(feed_batch).start()
        self._feeding.queries.append(query)
        return query

    def wait(self, timeout: float | None = None) -> list[Any]:
        """Ends the feed, waits for the function, and returns what each process of it returned.

        After `timeout` seconds it kills the cluster and raises WaitTimeout.
        """
        if self._results is None:
            try:
                self._wait_for(self._awaited, timeout)
                self._wait_until(self._ended.is_set, lambda: "the servers to stop")
                self._results = self._open_results()
            finally:
                self.kill()
        return self._results

    def kill(self) -> None:
        """Returns once its processes are gone. Safe to repeat."""
        self._end()
        self._feeding.stop_queries()

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.kill() if kind else self.wait()

    # Waiting

    def _wait_for(self, tasks: list[str], timeout: float | None) -> None:
        def running() -> list[str]:
            statuses = self._status.tasks if self._status else []
            done = {each.task for each in statuses if each.state is TaskState.SUCCEEDED}
            return [] if self._ended.is_set() else [task for task in tasks if task not in done]

        began = time.monotonic()
        self._feeding.admit_no_more()
        self._wait_until(self._feeding.is_idle, lambda: "a feed that is under way", timeout, began)
        with self._killed_on_error():
            self._feeding.close()
        self._wait_until(lambda: not running(), lambda: f"{some_of(running())} to return", timeout, began)

    def _wait_until(
        self,
        is_ready: Callable[[], object],
        what: Callable[[], str],
        timeout: float | None = None,
        since: float | None = None,
    ) -> None:
        """Or until the cluster ends. Raises its failure."""
        began, next_word = since or time.monotonic(), _FIRST_WORD_SECONDS
        with self._killed_on_error():
            while True:
                with self._roster.changed:
                    if self._roster.wait(lambda: is_ready() or self._ended.is_set()):
                        break
                waited = time.monotonic() - began
                if timeout is not None and waited >= timeout:
                    raise WaitTimeout(
                        f"{self._plan.name} was killed after {format_duration(timeout)} of waiting for {what()}."
                    )
                if waited >= next_word:
                    level = logging.INFO if self._roster.is_whole() else logging.WARNING
                    _log.log(level, "%s has waited %s for %s.", self._plan.name, format_duration(waited), what())
                    next_word *= 4
            self._raise_failure()

    def _describe_start(self) -> str:
        slots = counted(Capacity(self._sc).slots(), "task slot")
        doing = self._status and self._status.waiting
        return f"its tasks to start, on executors that have {slots} ({SETTINGS}). {doing or 'Waiting for Python'}"

    # Ending

    @contextmanager
    def _killed_on_error(self) -> Iterator[None]:
        """An interrupt too. A failure of the function is raised in place of what it has set off."""
        try:
            yield
        except BaseException as error:
            with self._roster.changed:
                first = self._failure = self._failure or error
            self._end()
            if first is error or not isinstance(error, Exception):
                raise
            raise first from None

    def _end(self) -> None:
        self._supervisor.order("kill")
        if not self._ended.wait(_KILL_SECONDS):
            _log.warning("%s has not ended %ss after it was killed.", self._plan.name, _KILL_SECONDS)
        self._server.close()
        atexit.unregister(self._abandon)

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _hear(self, status: JobStatus | None) -> None:
        with self._roster.changed:
            trouble = "The SparkContext was stopped." if self._sc._jsc is None else self._backend.failure
            if trouble and self._failure is None:
                self._failure = ClusterError(f"Spark could not go on running {self._plan.name}: {trouble}")
                self._supervisor.order("kill")
            if status:
                self._status = status
                self._roster.changed.notify_all()

    def _conclude(self, outcome: JobStatus | BaseException) -> None:
        failure = outcome if isinstance(outcome, BaseException) else self._failure_in(outcome)
        with self._roster.changed:
            self._failure = self._failure or failure
            self._status = self._status if isinstance(outcome, BaseException) else outcome
            self._roster.ending = str(self._failure or "The cluster has ended, as every function has returned.")
            self._ended.set()
            self._roster.changed.notify_all()

    def _failure_in(self, status: JobStatus) -> BaseException | None:
        if status.state is JobState.SUCCEEDED:
            return None
        from yarnml.spark.failure import ClusterFailed  # brings the whole client, which is slow to load

        with self._roster.changed:
            blamed = (status.cause.task, self._roster.attempt) if status.cause and status.cause.kind == "exit" else None
            texts = (text for rank, text in self._roster.tracebacks.items() if (rank.task, rank.attempt) == blamed)
            return ClusterFailed(status, next(texts, None))

    def _open_results(self) -> list[Any]:
        results = []
        for rank in self._roster.ranks():
            if rank in self._roster.results:
                result, updates = pickle.loads(self._roster.results[rank])
                for number, update in updates.items():
                    accumulators._accumulatorRegistry[number].add(update)
                results += [result] if rank.task in self._awaited else []
            elif rank.task in self._awaited:
                raise YarnmlError(f"{rank.task} ended without returning from its function, as os._exit(0) would.")
        return results

    def _abandon(self) -> None:
        if isinstance(self._failure, YarnmlError):
            print(self._failure, file=sys.stderr)
        elif self._failure or not self._ended.is_set():  # the master cannot go on in an interpreter that is ending
            print(f"{self._plan.name} is killed, as the program ends without having waited for it.", file=sys.stderr)
        self._end()


def _pickled(sc: SparkContext, function: Callable[[], Any]) -> tuple[bytes, dict[int, Any]]:
    """With the broadcasts that it refers to."""
    try:
        return cloudpickle.dumps(function), {each._jbroadcast.id(): each for each in sc._pickled_broadcast_vars}
    except Exception as error:
        raise UsageError(
            f"The function or its arguments cannot be sent to executors: {error}. Make such objects inside it."
        ) from error
    finally:
        sc._pickled_broadcast_vars.clear()


def _addresses(sc: SparkContext) -> tuple[str, str]:
    """The driver's, as executors know it, and the one to listen on."""
    settings = sc.getConf()
    host = settings.get("spark.driver.host") or ""
    if str(sc.master).startswith("local") or host == "localhost":
        return "127.0.0.1", "127.0.0.1"
    return host, host if is_loopback_name(host) else settings.get("spark.driver.bindAddress") or host
