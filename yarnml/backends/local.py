"""Containers that are processes on this machine. Nothing limits their memory or cores."""

import itertools
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from yarnml.coordinator.events import ContainerEnded, ContainerGranted
from yarnml.protocol.plan import CERTIFICATE_FILE, ENDPOINT_FILE, KEY_FILE, SHARE_GPUS, JobPlan
from yarnml.protocol.status import JobStatus

HOST = "127.0.0.1"

_EXIT_SECONDS = 2


class LocalBackend:
    master_attempt = 1
    has_one_node = True
    listen_on = HOST

    def __init__(self, plan: JobPlan, job_id: str, folder: Path) -> None:
        self.job_id = job_id
        self._plan = plan
        self._folder = folder
        self._numbers = itertools.count(1)
        self._supplied: Counter[str] = Counter()
        self._agents: dict[str, subprocess.Popen[bytes]] = {}
        self._unreported: list[tuple[str, str]] = []
        for role, total in plan.first_request.items():  # as on YARN, they start beside the master
            self.request(role, total)

    def announce(self, url: str) -> None:
        (self._folder / f"{ENDPOINT_FILE}.partial").write_text(url)
        (self._folder / f"{ENDPOINT_FILE}.partial").rename(self._folder / ENDPOINT_FILE)

    def show_progress(self, share: float) -> None:
        """There is no bar."""

    def request(self, role: str, total: int) -> None:
        while self._supplied[role] < total:
            self._supplied[role] += 1
            container = f"{self.job_id}_{next(self._numbers)}"
            self._agents[container] = self._start_agent(container, role)
            self._unreported.append((container, role))

    def kill(self, container: str) -> None:
        if agent := self._agents.get(container):
            agent.kill()

    def poll(self, now: float) -> Iterator[ContainerGranted | ContainerEnded]:
        granted, self._unreported = self._unreported, []
        yield from (ContainerGranted(now, container, role, HOST) for container, role in granted)
        for container, agent in list(self._agents.items()):
            if (code := agent.poll()) is not None:
                del self._agents[container]
                how = f"its agent was killed by signal {-code}" if code < 0 else f"its agent exited with code {code}"
                log = (self._folder / container / "agent.log").read_text(errors="replace")
                yield ContainerEnded(now, container, "container_lost", how, log.strip()[-2000:])

    def finish(self, status: JobStatus) -> None:
        deadline = time.monotonic() + _EXIT_SECONDS
        for agent in self._agents.values():
            agent.terminate()  # one that never found the master has no connection to lose
        for agent in self._agents.values():
            try:
                agent.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                agent.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start_agent(self, container: str, role: str) -> "subprocess.Popen[bytes]":
        folder = self._folder / container
        folder.mkdir()
        for name in (CERTIFICATE_FILE, KEY_FILE, *(payload.source for payload in self._plan.roles[role].payloads)):
            (folder / name).symlink_to(self._folder / name)
        options = {
            "job": self.job_id,
            "master": HOST,
            "master-attempt": self.master_attempt,
            "ports": self._plan.network.master_ports,
            "container": container,
            "role": role,
            "host": HOST,
            "logs": folder,
        }
        with (folder / "agent.log").open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "yarnml.agent", *(f"--{name}={value}" for name, value in options.items())],
                cwd=folder,
                env={**os.environ, SHARE_GPUS: "1"},
                stdout=log,
                stderr=log,
            )
