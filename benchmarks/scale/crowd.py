"""Thousands of agents in one process. They run nothing, and say over TLS all that real ones do."""

import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from threading import Thread

import psutil

from benchmarks.harness import Table, interleaved
from benchmarks.scale.job import JOB_ID, hello_of, measured_of, plan_of, ready_of
from yarnml.client.credentials import Credentials
from yarnml.protocol import messages
from yarnml.protocol.plan import CERTIFICATE_FILE, KEY_FILE
from yarnml.protocol.wire import Connection, tls_context

_RUNNING_SECONDS = 45  # half as long again as timeouts.heartbeat
_PATIENCE_SECONDS = 600
_DIALLING_AT_ONCE = 1000  # fewer than the kernel's queue holds


def two_thousand(table: Table) -> None:
    [found] = interleaved({"crowd": partial(_job, 2000)}, repeats=3, warms_up=False).values()
    table.bound("2,000 agents: from the first one's call to the last one's start", found["forming"], 10, "s")
    table.bound("The master's peak memory", found["memory"], 300, "MiB")
    table.bound("Its share of a core while they run", found["core"], 50, "%")


def ten_thousand(table: Table) -> None:
    print("  10,000 agents:", ", ".join(f"{name} {value:.1f}" for name, value in _job(10_000).items()))


def _job(tasks: int) -> dict[str, float]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as scratch, _master(Path(scratch), tasks) as master:
        figures = asyncio.run(asyncio.wait_for(_Crowd(Path(scratch), tasks).play(master), _PATIENCE_SECONDS))
        master.wait(_PATIENCE_SECONDS)
        verdict = json.loads(Path(scratch, "verdict").read_text())
    if verdict["state"] != "SUCCEEDED" or verdict["restarts"]:  # as after a heartbeat that was taken for lost
        sys.exit(f"The job did not simply succeed: {verdict['cause']}, {verdict['restarts']}")
    return figures


@contextmanager
def _master(folder: Path, tasks: int) -> Iterator[psutil.Popen]:
    credentials = Credentials.new()
    (folder / CERTIFICATE_FILE).write_bytes(credentials.certificate)
    (folder / KEY_FILE).write_bytes(credentials.key)
    argv, env = [sys.executable, "-m", "benchmarks.scale.master", str(tasks)], {"PYTHONPATH": str(Path.cwd())}
    with psutil.Popen(argv, cwd=folder, env=os.environ | env, stdout=subprocess.PIPE, text=True) as master:
        try:
            Thread(target=_follow, args=[master.stdout.readline().strip()], daemon=True).start()
            yield master
        finally:
            with suppress(psutil.NoSuchProcess):
                master.kill()


def _follow(url: str) -> None:
    """As `yarnml submit` does, until the master has gone."""
    revision, offset, opener = -1, 0, urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError):
        while True:
            with opener.open(f"{url.rstrip('/')}/updates?revision={revision}&offset={offset}&wait=2") as reply:
                revision, offset = json.loads(reply.readline())["revision"], offset + len(reply.read())
            time.sleep(0.1)


class _Crowd:
    def __init__(self, folder: Path, size: int) -> None:
        self._size, self._context = size, tls_context(folder, server=False)
        self._ports = plan_of(size).network.master_ports
        self._dialling = asyncio.Semaphore(_DIALLING_AT_ONCE)
        self._runs: dict[Connection, messages.Run] = {}
        self._all_started = asyncio.Event()
        self._start_bytes = 0

    async def play(self, master: psutil.Process) -> dict[str, float]:
        port = next(p for p in self._ports.in_order_for(JOB_ID) if _listens(master, p))
        began, busy_before = time.monotonic(), _busy_seconds(master)
        agents = asyncio.gather(*(self._agent(number, port) for number in range(self._size)))
        await self._all_started.wait()
        forming, busy = time.monotonic() - began, _busy_seconds(master)
        await asyncio.sleep(_RUNNING_SECONDS)
        figures = {
            "forming": forming,
            "busy forming": busy - busy_before,
            "core": (_busy_seconds(master) - busy) / _RUNNING_SECONDS * 100,
            "memory": int(Path(f"/proc/{master.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024,
            "KiB in a start": self._start_bytes / 1024,
        }
        for connection, run in self._runs.items():
            connection.send(messages.Exited(run, 0))
            connection.send(messages.Drained(run))
        await agents
        return figures

    async def _agent(self, number: int, port: int) -> None:
        async with self._dialling:
            connection = Connection(*await asyncio.open_connection("127.0.0.1", port, ssl=self._context))
        connection.send(hello_of(number))
        routines = []
        while received := await connection.receive():
            match received[0]:
                case messages.Prepare(heartbeat_seconds=seconds):
                    routines.append(asyncio.create_task(self._keep_telling(connection, seconds, number)))
                    connection.send(ready_of(number))
                case messages.Start() as start:
                    self._runs[connection], self._start_bytes = start.run, len(start.shared_texts)
                    if len(self._runs) == self._size:
                        self._all_started.set()
        for routine in routines:
            routine.cancel()

    async def _keep_telling(self, connection: Connection, seconds: float, number: int) -> None:
        """With each heartbeat, a measurement and a line of output."""
        await asyncio.sleep(seconds * number / self._size)
        for step in count(1):
            connection.send(messages.Heartbeat(active=True))
            if run := self._runs.get(connection):
                connection.send(measured_of(run, step))
                connection.send(messages.Printed(run, "stdout"), f"step {step}\n".encode())
            await asyncio.sleep(seconds)


def _listens(process: psutil.Process, port: int) -> bool:
    return any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in process.net_connections())


def _busy_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])
