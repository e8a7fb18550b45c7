"""One run of a task, from its start until nothing of it is left in the container."""

import asyncio
import errno
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from yarnml.agent import limits, stacks
from yarnml.agent.capture import Capture
from yarnml.agent.checkpoints import Checkpoints
from yarnml.agent.courier import Courier
from yarnml.agent.desk import Desk
from yarnml.agent.meter import Meter
from yarnml.agent.preparation import Prepared
from yarnml.agent.printed import PrintedMetric
from yarnml.agent.processes import Child, ProcessTree, helper_argv
from yarnml.agent.store import Store
from yarnml.agent.tensorboard import EventCarrier
from yarnml.agent.workspace import SetupFailed, Workspace
from yarnml.protocol import tensorboard
from yarnml.protocol.messages import Drained, Exited, Start, Unfit, Urgency
from yarnml.protocol.ports import PortUse
from yarnml.protocol.variables import AGENT_SOCKET
from yarnml.protocol.wire import Connection

STOP_GRACE_SECONDS = 5
_LAST_WORDS_SECONDS = 0.5  # for a `tee` or the like that outlives the command to finish writing


@dataclass(frozen=True)
class Surroundings:
    """What lasts from one run to the next."""

    container: str
    connection: Connection
    workspace: Workspace
    logs: Path
    processes: ProcessTree
    prepared: Prepared
    courier: Courier | None


class Execution:
    def __init__(self, start: Start, around: Surroundings) -> None:
        self.run = start.run
        self._start = start
        self._around = around
        folder = around.workspace.run_folder(start.run)
        courier, connection = around.courier, around.connection
        self.checkpoints = Checkpoints(start, folder / "checkpoints", courier, connection) if courier else None
        self.desk = Desk(folder, self.checkpoints, start.run, connection)
        self._printed = printed = PrintedMetric(start.metric) if start.metric else None
        self._captures = [Capture(start, stream, around.logs, connection, printed) for stream in ("stdout", "stderr")]
        self._meter: Meter | None = None
        self._carrier: EventCarrier | None = None
        self._variables = {AGENT_SOCKET: str(self.desk.path)}
        self._programs: list[Child] = []
        self._store: asyncio.Task[None] | None = None
        self._asked: Urgency | None = None
        self._launched = asyncio.Event()
        self.quiet = asyncio.Event()  # no process of the run is alive

    @property
    def activity(self) -> int:
        """Grows while the task prints or makes progress."""
        reports = self._meter.reports if self._meter else 0
        return reports + self.desk.saves + sum(capture.size for capture in self._captures)

    async def perform(self) -> None:
        around = self._around
        kills_before = limits.kills_for_memory(around.container)
        if not await self._launch():
            return
        if replica := around.prepared.replica:
            replica.watch(self._start, around.connection)
        local_rank, code = await self._outcome()
        if replica:
            replica.stop_watching()
        # A shell dies of SIGTERM at once, while the program that it started may be saving.
        while self._asked is Urgency.SAVE and code in (-signal.SIGTERM, 143) and around.processes.descendants():
            await asyncio.sleep(0.05)
        if reason := around.prepared.inputs.breakdown():  # first, whatever the script made of it
            around.connection.send(Unfit("input", reason))
        around.connection.send(
            Exited(
                self.run,
                code if code >= 0 else None,
                _signal_name(-code),
                stopped=self._asked is not None,
                local_rank=local_rank,
                peak_mib=max(program.peak_mib for program in self._programs),
                out_of_memory=code != 0 and limits.kills_for_memory(around.container) > kills_before,
                disk_is_full=code != 0 and limits.disk_is_full(around.workspace.container),
                is_saving=self.checkpoints is not None and self.checkpoints.is_sending,
            )
        )
        await self._clear_away()

    async def stop(self, urgency: Urgency) -> None:
        await self._launched.wait()
        processes = self._around.processes
        if urgency is Urgency.DISCARD and self.checkpoints:
            await self.checkpoints.discard()
        if (replica := self._around.prepared.replica) and urgency is not Urgency.DISCARD and not self.quiet.is_set():
            await replica.withdraw()
        processes.reap()  # a program that has already failed must not pass for one that we stopped
        codes = [program.ended.result() if program.ended.done() else None for program in self._programs]
        if self.quiet.is_set() or (self._asked is None and (None not in codes or any(codes))):
            return
        was_asked, self._asked = self._asked is not None, max(urgency, self._asked or urgency)
        if urgency is not Urgency.SAVE:
            await processes.end_all(STOP_GRACE_SECONDS)
        elif not was_asked and not self.desk.raise_stop_flag():
            processes.terminate_all()

    async def describe_stacks(self) -> str:
        await self._launched.wait()
        ranks = [program.pid for program in self._programs]
        return await stacks.describe(self._around.workspace.container, self._around.processes.descendants(), ranks)

    async def _launch(self) -> bool:
        around = self._around
        try:
            around.workspace.clear_outputs()
            if self.run.trial is not None:
                await asyncio.to_thread(around.workspace.renew)
            await self.desk.open()
            await asyncio.sleep(self._start.delay_seconds)
            gauge = around.prepared.gpu_gauge
            self._meter = Meter(self.run, self.desk.path.parent, gauge, around.connection, self._printed)
            self._see_to_events()
            self._hand_over_port()
            for local_rank in range(len(self._start.processes)):
                self._programs.append(await self._spawn(local_rank))
        except (OSError, SetupFailed) as error:
            kind = "disk" if limits.disk_is_full(around.workspace.container) else "setup"
            around.connection.send(Unfit(kind, _why_not_started(self._start.argv[0], error)))
            self.quiet.set()
        finally:
            for write_end in (end for capture in self._captures for end in capture.write_ends):
                os.close(write_end)
            self._launched.set()
        return not self.quiet.is_set()

    def _see_to_events(self) -> None:
        start, around = self._start, self._around
        if start.writes_events:
            folder = self.desk.path.with_name("tensorboard")
            self._carrier = EventCarrier(self.run, folder, around.connection)
        elif start.shows_events:
            folder = around.workspace.container / "tensorboard"  # which the next run need not fetch again
            argv = helper_argv("yarnml.tensorboard.mirror", start.shows_events, str(folder))
            around.processes.spawn(argv, stderr=self._captures[1].write_ends[0])
        else:
            return
        folder.mkdir(exist_ok=True)
        self._variables[tensorboard.DIRECTORY] = str(folder)

    def _hand_over_port(self) -> None:
        ready, port = self._around.prepared.ready, self._around.prepared.ports.take(self._start.port)
        if self._start.port_use is PortUse.STORE:
            self._store = asyncio.create_task(Store().serve(port.listener(ready.host if ready.interface else "")))
        elif self._start.port_use is PortUse.SHARED:
            port.share()
        else:
            port.vacate()

    async def _spawn(self, local_rank: int) -> Child:
        start, prepared, workspace = self._start, self._around.prepared, self._around.workspace
        share = (local_rank, len(start.processes)) if start.split_gpus else (0, 1)
        env = prepared.python.apply(workspace.environment(start, local_rank)) | prepared.gpus.variables(*share)
        env |= prepared.inputs.variables | self._variables
        env |= prepared.replica.variables(start) if prepared.replica else {}
        stdout, stderr = (capture.write_ends[local_rank] for capture in self._captures)
        if prepared.warm:
            if child := await prepared.warm.fork(start.argv[1:], env, stdout, stderr):
                return child
            os.write(stderr, b"[yarnml: the preloaded interpreter has died, so this one starts cold]\n")
        argv = prepared.python.activated(start.argv)
        return self._around.processes.spawn(argv, cwd=workspace.directory, env=env, stdout=stdout, stderr=stderr)

    async def _outcome(self) -> tuple[int | None, int]:
        """The first process to fail, if there are several, and its code; or 0 once all have succeeded."""
        pending = {program.ended: local_rank for local_rank, program in enumerate(self._programs)}
        while pending:
            done, _ = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            for ended in sorted(done, key=pending.__getitem__):
                local_rank = pending.pop(ended)
                if ended.result():
                    return local_rank if len(self._programs) > 1 else None, ended.result()
        return None, 0

    async def _clear_away(self) -> None:
        around, (stdout, stderr) = self._around, self._captures
        await self._pipes_close(_LAST_WORDS_SECONDS if all(each.ended.done() for each in self._programs) else 0)
        await around.processes.end_all(STOP_GRACE_SECONDS)
        self.quiet.set()
        self.desk.close()
        await self._pipes_close(STOP_GRACE_SECONDS)
        if self._meter:
            self._meter.finish(max(program.peak_mib for program in self._programs))
        marked = await asyncio.to_thread(stdout.text_after, self._start.marker) if self._start.marker else None
        await stdout.drain()
        tail = await stderr.drain()
        if self._carrier:
            await self._carrier.finish()
        if self.checkpoints:
            await self.checkpoints.flush()
        around.connection.send(Drained(self.run, tail, around.prepared.ports.offer(), marked))

    def close_store(self) -> None:
        """Not before the next run, since other ranks may still need it when this one has ended."""
        if self._store:
            self._store.cancel()

    async def _pipes_close(self, seconds: float) -> None:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(capture.closed.wait() for capture in self._captures)), seconds)


def _signal_name(number: int) -> str | None:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}") if number > 0 else None


def _why_not_started(program: str, error: OSError | SetupFailed) -> str:
    if isinstance(error, SetupFailed):
        return str(error)
    advice = {
        errno.ENOENT: "Check that it is shipped or on the task's PATH, and that its #! line ends without a CR",
        errno.EACCES: "Make it executable with chmod +x",
        errno.ENOEXEC: "Give it a #! line, or name its interpreter in the command",
        errno.E2BIG: "Linux limits each variable and argument to 128 KiB",
    }
    if " " in program and error.errno == errno.ENOENT:
        return f'there is no program "{program}". In a list, give each argument an item of its own'
    return f"{program}: {error.strerror}. {advice.get(error.errno or 0, '')}".rstrip(". ")
