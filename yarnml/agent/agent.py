"""The agent's conversation with its master."""

import asyncio
import signal
import traceback
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from yarnml.agent.courier import Courier
from yarnml.agent.execution import STOP_GRACE_SECONDS, Execution, Surroundings
from yarnml.agent.preparation import prepare
from yarnml.agent.processes import ProcessTree, helper_argv
from yarnml.agent.tensorboard import relay
from yarnml.agent.tokens import store_tokens
from yarnml.agent.workspace import Workspace
from yarnml.protocol.messages import (
    WARNING,
    AskStacks,
    AskTensorBoard,
    Dealt,
    Evicted,
    FetchModel,
    Heartbeat,
    Hello,
    Latest,
    Message,
    Prepare,
    Siblings,
    Stacks,
    Start,
    Stop,
    Tokens,
    Unfit,
    Upload,
    Uploaded,
    Urgency,
)
from yarnml.protocol.wire import Connection

_LONGEST_EVICTION_SECONDS = 900  # for a SIGTERM that no SIGKILL follows


class Agent:
    def __init__(self, connection: Connection, hello: Hello, container: Path, logs: Path) -> None:
        self._connection = connection
        self._hello = hello
        self._logs = logs
        self._workspace = Workspace(container)
        self._processes = ProcessTree()
        self._surroundings: Surroundings | None = None
        self._execution: Execution | None = None
        self._performance: asyncio.Task[None] | None = None
        self._is_leaving = False
        self._background: set[asyncio.Task[None]] = set()

    async def serve(self) -> None:
        """Until the master hangs up, which is how a container is released, and also what its death looks like."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, lambda: self._in_background(self._leave()))
        self._connection.send(self._hello)
        try:
            while received := await self._connection.receive():
                self._obey(received[0])
        finally:
            if self._surroundings and (replica := self._surroundings.prepared.replica):
                await replica.close()
            await self._processes.close(STOP_GRACE_SECONDS)

    def _obey(self, message: Message) -> None:
        execution, replica = self._execution, self._surroundings and self._surroundings.prepared.replica
        match message:
            case Tokens():
                store_tokens(message, self._workspace.container)
            case Prepare():
                self._in_background(self._beat(message.heartbeat_seconds))
                self._in_background(self._prepare(message))
            case Start() if self._surroundings and not self._is_leaving:
                if execution:
                    execution.close_store()
                self._execution = Execution(message, self._surroundings)
                self._performance = self._in_background(self._execution.perform())
            case Latest() if execution and execution.checkpoints and message.run == execution.run:
                execution.checkpoints.hear(message.checkpoint)
            case Dealt() if execution and message.run == execution.run:
                execution.desk.hear(message)
            case AskStacks() if execution and message.run == execution.run:
                self._in_background(self._tell_stacks(execution))
            case AskTensorBoard():
                self._in_background(relay(message, execution.desk.path.parent if execution else None, self._connection))
            case Stop() if execution and message.run == execution.run:
                self._in_background(execution.stop(message.urgency))
            case FetchModel() if replica:
                self._in_background(replica.fetch(message, self._connection))
            case Siblings() if replica:
                replica.meet(message)
            case Upload() if execution and message.run == execution.run:
                self._in_background(self._upload(execution, message))

    async def _beat(self, seconds: float) -> None:
        activity = 0
        while True:
            await asyncio.sleep(seconds)
            before, activity = activity, self._execution.activity if self._execution else 0
            self._connection.send(Heartbeat(active=activity != before))

    async def _prepare(self, order: Prepare) -> None:
        connection, workspace, processes = self._connection, self._workspace, self._processes
        courier = Courier(order.checkpoints, processes) if order.checkpoints else None
        if courier and order.will_restore:
            await courier.start()
        outcome = await prepare(order, self._hello, connection.local_address, workspace, processes)
        if isinstance(outcome, Unfit):
            connection.send(outcome)
            return
        name = self._hello.container
        self._surroundings = Surroundings(name, connection, workspace, self._logs, processes, outcome, courier)
        connection.send(outcome.ready)
        reason = await outcome.inputs.wait_for_breakdown()
        if not self._is_leaving:
            connection.send(Unfit("input", reason))

    async def _tell_stacks(self, execution: Execution) -> None:
        self._connection.send(Stacks(execution.run, await execution.describe_stacks()))

    async def _leave(self) -> None:
        """SIGKILL follows, by default within 250 ms. The task gets what time there is, and its last lines go out."""
        self._is_leaving = True
        self._connection.send(Evicted())
        if self._execution and self._performance:
            await self._execution.stop(Urgency.SAVE)
            await asyncio.wait([self._performance], timeout=_LONGEST_EVICTION_SECONDS)
        with suppress(OSError):
            await self._connection.drain()
        await asyncio.sleep(0.05)
        self._connection.close()

    async def _upload(self, execution: Execution, upload: Upload) -> None:
        await execution.quiet.wait()
        error = warning = None
        folders = {url: self._workspace.output(name) for name, url in upload.urls.items()}
        arguments = [str(part) for url, folder in folders.items() if any(folder.glob("*")) for part in (folder, url)]
        if arguments:
            code, output = await self._processes.run(helper_argv("yarnml.shipping.upload", *arguments), timeout=None)
            error = (output[-1000:] or f"the uploader ended with status {code}") if code else None
            warning = output.partition(WARNING)[2].partition("\n")[0] or None
        self._connection.send(Uploaded(upload.run, error, warning))

    def _in_background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._hang_up_on_error)
        return task

    def _hang_up_on_error(self, task: "asyncio.Task[None]") -> None:
        """Otherwise the master would wait for ever for a message that is not coming."""
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(error)
            self._connection.close()
