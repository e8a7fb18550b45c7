"""A container's inputs: where its caches are, and the folders that are copied or mounted for it."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

from yarnml import folders
from yarnml.agent.masking import Masker
from yarnml.agent.processes import MARK, Child, ProcessTree, helper_argv
from yarnml.agent.python import TaskPython
from yarnml.agent.workspace import Workspace
from yarnml.protocol.codec import encode
from yarnml.protocol.inputs import DATA_SETTINGS, FAILURE_SUFFIX, LISTINGS, DataSettings
from yarnml.protocol.messages import Prepare
from yarnml.protocol.variables import variable_name

_CACHE = "yarnml-data"
_HELPER = "yarnml.data.as_folder"


class InputFailed(Exception):
    pass


def cache_name(host: str) -> str:
    """A host may run several NodeManagers, as the sandbox's does, and each has folders of its own."""
    return f"{host}:{os.environ.get('NM_PORT', '')}"


class Inputs:
    def __init__(self, order: Prepare, python: TaskPython, workspace: Workspace, processes: ProcessTree) -> None:
        self._order, self._python, self._workspace, self._processes = order, python, workspace, processes
        self._job_cache, node_cache = _caches(workspace.job_folder)
        listings = workspace.container / LISTINGS
        settings = DataSettings(str(listings), str(self._job_cache), str(node_cache), order.cache_mib, order.inputs)
        self.variables = {DATA_SETTINGS: json.dumps(encode(settings))}
        self.variables |= {variable_name("INPUT", name): source.url for name, source in order.inputs.items()}
        self._mounts: dict[asyncio.Future[int], str] = {}

    async def provide(self) -> None:
        for name, source in self._order.inputs.items():
            if source.mode != "stream":
                folder = await (self._copy(name) if source.mode == "copy" else self._mount(name))
                self.variables[variable_name("INPUT", name)] = str(folder)

    def breakdown(self) -> str | None:
        """Why a mount has ended, if one has. Its helper writes that down before any read fails."""
        for ended, name in self._mounts.items():
            said = self._mount_point(name).with_name(name + FAILURE_SUFFIX)
            if said.exists() or ended.done():
                reason = said.read_bytes() if said.exists() else b""
                return self._failure(name, "could no longer be read", reason, ended.result() if ended.done() else 1)
        return None

    async def wait_for_breakdown(self) -> str:
        never: asyncio.Future[int] = asyncio.Future()
        await asyncio.wait([never, *self._mounts], return_when=asyncio.FIRST_COMPLETED)
        return str(self.breakdown())

    async def _copy(self, name: str) -> Path:
        folder = self._job_cache / "copies" / name
        if code := await self._start_helper(name, folder, subprocess.DEVNULL).ended:
            raise InputFailed(self._failure(name, "could not be copied", self._log(name).read_bytes(), code))
        return folder

    async def _mount(self, name: str) -> Path:
        folder, (read_end, write_end) = self._mount_point(name), os.pipe()
        try:
            helper = self._start_helper(name, folder, write_end)
            os.close(write_end)
            if not await asyncio.to_thread(os.read, read_end, 1):
                code = await helper.ended
                raise InputFailed(self._failure(name, "could not be mounted", self._log(name).read_bytes(), code))
        finally:
            os.close(read_end)
        self._mounts[helper.ended] = name
        return folder

    def _start_helper(self, name: str, folder: Path, stdout: int) -> Child:
        if self._order.inputs[name].is_built_in:
            argv, env = helper_argv(_HELPER, name, str(folder)), dict(os.environ)
        else:  # the package for its scheme is the task's
            env = self._python.apply(self._workspace.node_environment() | self._order.env) | self._order.secrets
            argv = self._python.activated([self._python.program(env), "-m", _HELPER, name, str(folder)])
        env.pop(MARK, None)  # its guard must outlive it, to take the mount away
        with self._log(name).open("wb") as log:
            return self._processes.spawn(argv, lasting=True, env=env | self.variables, stdout=stdout, stderr=log)

    def _failure(self, name: str, what: str, output: bytes, code: int) -> str:
        masker = Masker(self._order.secrets.values())
        said = (masker.feed(output) + masker.flush()).decode(errors="replace")
        reason = " ".join(said.split())[-1000:].removesuffix(".") or f"its helper ended with status {code}"
        return f'the input "{name}" {what}. {reason}'

    def _mount_point(self, name: str) -> Path:
        return self._workspace.container / "mounts" / name

    def _log(self, name: str) -> Path:
        return self._workspace.container / f"input-{name}.log"


def _caches(job_folder: Path) -> tuple[Path, Path]:
    """The job's and the user's."""
    is_on_yarn = bool(os.environ.get("LOCAL_DIRS"))
    return job_folder / _CACHE, job_folder.parent.parent / _CACHE if is_on_yarn else folders.data_cache()
