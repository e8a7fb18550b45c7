"""The agent's descendants: starting them, learning how they ended, and leaving none behind."""

import asyncio
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 10

MARK = "YARNML_PROCESS_MARK"

# YARN kills only the agent's own process group. This waits for the agent's end of a pipe to close, which it does
# however the agent dies, and then kills the groups that it was last told of and whatever else carries the mark.
_GUARD = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3; do
  for file in $(grep -lszxF -- "$0" /proc/[0-9]*/environ); do
    file=${file%/environ}
    kill -s KILL "${file#/proc/}"
  done
done
"""


class Child:
    """A process in a session of its own, so that its `kill 0` cannot reach the agent."""

    def __init__(self, pid: int, *, lasting: bool) -> None:
        self.pid = pid
        self.lasting = lasting  # a helper of ours, which outlives runs
        self.ended: asyncio.Future[int] = asyncio.get_running_loop().create_future()  # negative for a signal
        self.peak_mib = 0
        self.popen: subprocess.Popen[bytes] | None = None


class ProcessTree:
    def __init__(self) -> None:
        self._children: dict[int, Child] = {}
        self._ending = asyncio.Lock()
        # Orphans become ours instead of init's, so even a daemon that a task leaves behind stays in sight.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self.reap)
        os.environ[MARK] = os.urandom(16).hex()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, f"{MARK}={os.environ[MARK]}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            start_new_session=True,
            bufsize=0,
        )

    def spawn(self, argv: list[str], *, lasting: bool = False, **options: Any) -> Child:
        popen = subprocess.Popen(argv, stdin=subprocess.DEVNULL, start_new_session=True, **options)
        child = self.adopt(popen.pid, lasting=lasting)
        child.popen = popen  # or Popen would reap it behind our back
        return child

    def adopt(self, pid: int, *, lasting: bool = False) -> Child:
        child = self._children[pid] = Child(pid, lasting=lasting)
        self._brief_guard()
        return child

    async def run(self, argv: list[str], timeout: float | None, **options: Any) -> tuple[int, str]:
        """A short program of our own: its exit code, and the end of what it printed."""
        import tempfile

        with tempfile.TemporaryFile(dir=".") as output:
            try:
                child = self.spawn(argv, stdout=output, stderr=output, **options)
            except OSError as error:
                return 127, f"{argv[0]}: {error.strerror}"
            try:
                code = await asyncio.wait_for(asyncio.shield(child.ended), timeout)
            except asyncio.TimeoutError:
                return 124, f"{argv[0]} did not end in {timeout}s"
            self._children.pop(child.pid, None)
            self._brief_guard()
            output.seek(max(0, output.tell() - 8192))
            return code, output.read().decode(errors="replace").strip()

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (result := os.wait4(-1, os.WNOHANG))[0]:
                if (child := self._children.get(result[0])) and not child.ended.done():
                    child.peak_mib = result[2].ru_maxrss >> 10
                    child.ended.set_result(os.waitstatus_to_exitcode(result[1]))
                    if child.popen:
                        child.popen.returncode = child.ended.result()
                    if child.lasting:
                        del self._children[child.pid]
                        self._brief_guard()

    async def end_all(self, grace_seconds: float) -> None:
        """SIGTERM, then SIGKILL. Gives up on a process that the kernel cannot kill, such as one stuck in a driver."""
        async with self._ending:  # or one that lingers would take what is started after another for its prey
            began = time.monotonic()
            self.terminate_all()
            while self.descendants() and (waited := time.monotonic() - began) < grace_seconds + _KILL_SECONDS:
                if waited >= grace_seconds:
                    self._signal(signal.SIGKILL)
                await asyncio.sleep(min(0.005 + waited / 4, 0.1))
            self.reap()
            for child in [child for child in self._children.values() if not child.lasting]:
                del self._children[child.pid]
                if not child.ended.done():
                    child.ended.set_result(-signal.SIGKILL)
            self._brief_guard()

    async def close(self, grace_seconds: float) -> None:
        for child in self._children.values():
            child.lasting = False
        await self.end_all(grace_seconds)

    def terminate_all(self) -> None:
        self._signal(signal.SIGTERM)
        self._signal(signal.SIGCONT)

    def descendants(self) -> list[int]:
        """The task's, parents first."""
        children_of = defaultdict(list)
        for pid, fields in process_table():
            children_of[int(fields[1])].append(pid)
        ours = {self._guard.pid, *(child.pid for child in self._children.values() if child.lasting)}
        found = [pid for pid in children_of[os.getpid()] if pid not in ours]
        for pid in found:
            found += children_of[pid]
        return found

    def _signal(self, number: signal.Signals) -> None:
        for pid in self.descendants():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, number)

    def _brief_guard(self) -> None:
        assert self._guard.stdin is not None
        with suppress(OSError):
            self._guard.stdin.write(f"{' '.join(map(str, self._children))}\n".encode())


def process_table() -> Iterator[tuple[int, list[bytes]]]:
    """Every process, with the fields of its `stat` that follow its name: its state, its parent, and so on."""
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208 (pathlib would triple the cost)
        try:
            descriptor = os.open(f"/proc/{name}/stat", os.O_RDONLY)
            try:
                line = os.read(descriptor, 4096)
            finally:
                os.close(descriptor)
        except OSError:  # it has ended
            continue
        if fields := line.rpartition(b")")[2].split():
            yield int(name), fields


def helper_argv(module: str, *arguments: str) -> list[str]:
    flags = ["-I", "-S", "-X", "utf8"] if sys.flags.no_site else []  # as the launcher bundle runs us
    return [sys.executable, *flags, "-m", module, *arguments]
