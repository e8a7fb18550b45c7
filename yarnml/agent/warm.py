"""The agent's end of `preload`: starting the warm interpreter, and forking tasks from it."""

import asyncio
import json
import socket
import sys
from pathlib import Path

from yarnml.agent.processes import Child, ProcessTree
from yarnml.agent.python import TaskPython
from yarnml.agent.workspace import SetupFailed, Workspace
from yarnml.protocol.plan import YARNML_SOURCE

_FORK_SECONDS = 30


class WarmInterpreter:
    def __init__(self, channel: socket.socket, processes: ProcessTree) -> None:
        self._channel = channel
        self._processes = processes

    @classmethod
    async def start(
        cls, modules: list[str], python: TaskPython, env: dict[str, str], workspace: Workspace, processes: ProcessTree
    ) -> "WarmInterpreter":
        """Raises SetupFailed. Only timeouts.start bounds the imports."""
        script, log = workspace.container / "fork_server.py", workspace.container / "fork_server.log"
        script.write_bytes(_source_of(script.name))
        ours, theirs = socket.socketpair()
        with theirs, log.open("wb") as output:
            argv = [str(python.interpreter or "python3"), str(script), str(theirs.fileno()), *modules]
            options = {"env": env, "cwd": workspace.directory, "stdout": output, "stderr": output}
            child = processes.spawn(python.activated(argv), lasting=True, pass_fds=[theirs.fileno()], **options)
        ours.setblocking(False)
        if not await asyncio.get_running_loop().sock_recv(ours, 64):
            why = log.read_text(errors="replace").strip()[-1000:] or f"it ended with status {await child.ended}"
            raise SetupFailed(f"its Python could not preload {', '.join(modules)}: {why}")
        return cls(ours, processes)

    async def fork(self, arguments: list[str], env: dict[str, str], stdout: int, stderr: int) -> Child | None:
        """None if the interpreter has died or hangs, and then for good."""
        try:
            return await asyncio.wait_for(self._fork(arguments, env, stdout, stderr), _FORK_SECONDS)
        except (OSError, ValueError, asyncio.TimeoutError):
            self._channel.close()
            return None

    async def _fork(self, arguments: list[str], env: dict[str, str], stdout: int, stderr: int) -> Child:
        loop, order = asyncio.get_running_loop(), json.dumps({"arguments": arguments, "env": env}).encode() + b"\n"
        leash, theirs = socket.socketpair()
        with leash:
            with theirs:
                socket.send_fds(self._channel, [order[:1]], [stdout, stderr, theirs.fileno()])
            await loop.sock_sendall(self._channel, order[1:])
            leash.setblocking(False)
            pid = int(await loop.sock_recv(leash, 64))
            await loop.sock_recv(self._channel, 64)
            child = self._processes.adopt(pid)
            leash.send(b"!")
        return child


def _source_of(name: str) -> bytes:
    """The launcher bundle runs from bytecode, which the task's Python may not be able to read."""
    if (archive := Path(sys.prefix, YARNML_SOURCE)).exists():
        import zipfile

        with zipfile.ZipFile(archive) as sources:
            return sources.read(f"yarnml/agent/{name}")
    return Path(__file__).with_name(name).read_bytes()
