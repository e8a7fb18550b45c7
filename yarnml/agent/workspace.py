"""What a task finds around it: its working directory, its output folders and its variables."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from yarnml.protocol.messages import Run, Start
from yarnml.protocol.plan import NODE_LIBRARY_PATH, SHARE_GPUS, Payload
from yarnml.protocol.variables import IN_FILE, LISTS, is_too_long, variable_name
from yarnml.unpack import BadArchive, unpack

_LARGEST_COPY_BYTES = 64 << 20

_Survey = dict[Path, int | None]  # when each file was last changed in any way; None for a folder


class SetupFailed(Exception):
    pass


class Workspace:
    def __init__(self, container: Path) -> None:
        self.container = container
        self.directory = container / "work"
        self._payloads: list[Payload] = []
        self._laid_out: _Survey | None = None  # as the first trial found it

    @property
    def job_folder(self) -> Path:
        """Shared by the job's containers on this node. YARN gives each usercache/USER/appcache/ID on every disk."""
        disks = os.environ.get("LOCAL_DIRS")
        return Path(min(disks.split(","))) if disks else self.container.parent

    @property
    def runs(self) -> Path:
        """YARN deletes a container's folder as soon as it has sent SIGTERM, while a preempted task is still saving."""
        is_yarns = self.container.name == os.environ.get("CONTAINER_ID")
        return self.job_folder / "yarnml-runs" / self.container.name if is_yarns else self.container / "runs"

    def run_folder(self, run: Run) -> Path:
        return self.runs / (str(run.generation) if run.trial is None else f"{run.trial}.{run.generation}")

    def output(self, name: str) -> Path:
        return self.container / "outputs" / name

    def clear_outputs(self) -> None:
        """A run that follows another in this container starts with what it would have in a new one."""
        shutil.rmtree(self.container / "outputs", ignore_errors=True)

    def renew(self) -> None:
        """No trial finds what the last one left, which it might take for its own model to go on from."""
        shutil.rmtree(self.runs, ignore_errors=True)
        found = dict(_survey(self.directory))
        if self._laid_out is None:
            self._laid_out = found
        is_intact = self._laid_out.items() <= found.items()
        for path in found.keys() - self._laid_out.keys() if is_intact else found:
            shutil.rmtree(path, ignore_errors=True) if found[path] is None else path.unlink(missing_ok=True)
        if not is_intact:
            self.lay_out(self._payloads)
            self._laid_out = dict(_survey(self.directory))

    def lay_out(self, payloads: list[Payload]) -> None:
        """YARN's own copies are read-only, shared and without their modes, so each task gets its own."""
        self.directory.mkdir(exist_ok=True)
        self._payloads = payloads
        for payload in payloads:
            try:
                self._place(payload)
            except (OSError, BadArchive) as error:
                name = "the code" if payload.destination == "." else payload.destination
                raise SetupFailed(f"{name} could not be put in its working directory: {error}") from None

    def node_environment(self) -> dict[str, str]:
        """The container's variables, without a trace of the launcher."""
        ours = ("SKEIN_", "YARNML_LOG_DIR", SHARE_GPUS)
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        if NODE_LIBRARY_PATH in env:
            del env["LD_LIBRARY_PATH"]
            if node_path := env.pop(NODE_LIBRARY_PATH):
                env["LD_LIBRARY_PATH"] = node_path
        if env.get("HOME", "/home/") == "/home/":  # YARN's default, where no library can keep its cache
            env["HOME"] = str(_made(self.container / "home"))
        return env | {"PWD": str(self.directory)}

    def environment(self, start: Start, local_rank: int) -> dict[str, str]:
        outputs = {variable_name("OUTPUT", name): str(_made(self.output(name))) for name in start.outputs}
        own = start.variables(local_rank)
        for name in (name for name, value in own.items() if is_too_long(name, value) and name in LISTS):
            file = self.run_folder(start.run) / name
            if local_rank == 0:  # which may be reading it when the next starts
                file.write_text(own[name])
            own[name] = f"{IN_FILE}{file}"
        return self.node_environment() | own | start.secrets | outputs

    def _place(self, payload: Payload) -> None:
        source, target = self.container / payload.source, self.directory / payload.destination
        if payload.unpack and not payload.shared:
            unpack(source, target)
            return
        _made(target.parent)
        if payload.shared and target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)  # the code has a folder of that name
        target.unlink(missing_ok=True)
        if payload.shared:
            target.symlink_to(_unpacked_once(source, _made(self.job_folder / "yarnml-unpacked") / payload.source))
        elif source.stat().st_size > _LARGEST_COPY_BYTES:
            target.symlink_to(source.resolve())
        else:
            shutil.copyfile(source, target)
            target.chmod(payload.mode)


def _survey(folder: Path) -> Iterator[tuple[Path, int | None]]:
    for entry in list(os.scandir(folder)):
        is_folder = entry.is_dir(follow_symlinks=False)
        yield Path(entry), None if is_folder else entry.stat(follow_symlinks=False).st_ctime_ns
        yield from _survey(Path(entry)) if is_folder else ()


def _unpacked_once(archive: Path, folder: Path) -> Path:
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(partial := folder.with_suffix(".partial"), ignore_errors=True)
            unpack(archive, partial)
            partial.rename(folder)
    return folder


def _made(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder
