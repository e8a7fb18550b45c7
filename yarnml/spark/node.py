"""The process that an agent starts to call the user's function."""

import json
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from pyspark import Broadcast, SparkFiles, accumulators, cloudpickle

from yarnml import task
from yarnml.errors import UsageError
from yarnml.protocol.variables import CLUSTER, whole
from yarnml.spark.blocks import Block
from yarnml.spark.channel import Channel, Server
from yarnml.spark.inbox import Inbox, Question, Receipt
from yarnml.spark.reading import Feed
from yarnml.spark.roster import Rank, Reader
from yarnml.spark.ticket import FUNCTION_FILE, Ticket, broadcast_file

DEFAULT_QUEUE = "input"

_COLLECTION_SECONDS = 5

_current: "Node | None" = None


class Node:
    def __init__(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self.role, self.index = os.environ["YARNML_ROLE"], int(os.environ["YARNML_INDEX"])
        local_rank, attempt = int(os.environ["YARNML_LOCAL_RANK"]), int(os.environ["YARNML_ATTEMPT"])
        self.rank = Rank(f"{self.role}:{self.index}", local_rank, attempt)
        self.host = json.loads(whole(CLUSTER))[self.role][self.index].rpartition(":")[0]
        self._inboxes: dict[str, Inbox] = {}
        self._lock = threading.Condition()
        self._askers = 0  # feeders that wait for results
        self._has_ended = False
        self._reader: Reader | None = None
        if ticket.charter.is_fed:
            server = Server(self.host, self.listen_on, ticket.charter.key, lambda: _Intake(self))
            self._reader = Reader(self.rank, server.address, (ticket.host, ticket.executor))
        self.tell("arrive", self.rank, self._reader)

    @property
    def listen_on(self) -> str:
        """A host's own name may resolve to loopback on it, so only an address is bound."""
        with suppress(ValueError):
            return str(ip_address(self.host))
        return ""

    def inbox(self, queue: str) -> Inbox:
        with self._lock:
            inbox = self._inboxes.setdefault(queue, Inbox())
            if self._has_ended:
                inbox.close()
            return inbox

    def feed(self, queue: str) -> Feed:
        if self._reader is None:
            raise UsageError("Nothing feeds this cluster. Pass `data` to run, or use start, or InputMode.SPARK.")
        return Feed(self.inbox(queue), lambda: self.tell("sate", self._reader, queue))

    def end_feeds(self) -> None:
        with self._lock:
            self._has_ended = True
            for inbox in self._inboxes.values():
                inbox.close()

    def count_askers(self, change: int) -> None:
        with self._lock:
            self._askers += change
            self._lock.notify_all()

    def linger(self) -> None:
        """The function's last results may not have been collected yet."""
        with self._lock:
            self._lock.wait_for(lambda: not self._askers, _COLLECTION_SECONDS)

    def exchange(self, facts: Any) -> list[Any]:
        """Every process's facts. The coordinator ends the wait if one of them fails."""
        while (everyones := self.tell("exchange", self.rank, facts)) is None:
            pass
        return list(everyones)

    def tell(self, method: str, *arguments: object) -> Any:
        with closing(Channel.to(self.ticket.charter.driver, self.ticket.charter.key)) as driver:
            return driver.call(method, *arguments)


class _Intake:
    """What one feeder may ask of this process."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._question: Question | None = None
        self.end_feeds = node.end_feeds

    def open(self, queue: str, wants_results: bool) -> None:
        self._inbox, self._question = self._node.inbox(queue), Question() if wants_results else None
        self._node.count_askers(wants_results)

    def put(self, blocks: list[Block | None]) -> Receipt:
        self._inbox.put(blocks, self._question)
        return self._inbox.wait_for_room(self._question)

    def wait_for_end(self) -> Receipt:
        return self._inbox.wait_for_end(self._question)

    def hung_up(self) -> None:
        if self._question:
            self._inbox.withdraw(self._question)
            self._inbox.put([None], self._question)  # so that no batch waits to be filled
            self._node.count_askers(-1)


def current() -> Node:
    if _current is None:
        raise UsageError("This works only inside a function that yarnml runs on Spark.")
    return _current


def feed() -> Feed:
    """Inside the function: the rows that Spark sends it."""
    return current().feed(DEFAULT_QUEUE)


def call_as_trial(function: Callable[[dict[str, Any]], Any], metric: str) -> None:
    """It may return its result, or several metrics by name."""
    result = function(task.params())
    if result is not None:
        task.report(**(result if isinstance(result, dict) else {metric: result}))


def main() -> None:
    global _current
    folder = Path.cwd().parent  # the container's
    node = _current = Node(Ticket.read(folder))
    try:
        _pose_as_a_worker(node.ticket, folder)
        function = pickle.loads((folder / FUNCTION_FILE).read_bytes())
        try:
            result = function()
        except SystemExit as leaving:
            if leaving.code:
                raise
            result = None
        updates = {number: each._value for number, each in accumulators._accumulatorRegistry.items()}
        node.tell("returned", node.rank, cloudpickle.dumps((result, updates)))
    except BaseException:
        traceback.print_exc()
        with suppress(OSError):
            node.tell("raised", node.rank, traceback.format_exc())
        sys.stdout.flush()
        os._exit(1)  # its other threads may be waiting for peers
    node.end_feeds()  # for a thread that reads ahead
    node.linger()


def _pose_as_a_worker(ticket: Ticket, folder: Path) -> None:
    """So that the function finds what it would in a Spark task: `--files`, SparkFiles and its broadcasts."""
    os.chdir(ticket.directory)
    os.environ["PWD"] = ticket.directory
    SparkFiles._root_directory, SparkFiles._is_running_on_worker = ticket.spark_files, True
    registry = sys.modules[Broadcast.__module__]._broadcastRegistry  # the module has moved in PySpark 4
    for path in folder.glob(broadcast_file(folder, "*").name):
        registry[int(path.name.rpartition("-")[2])] = Broadcast(path=str(path))
