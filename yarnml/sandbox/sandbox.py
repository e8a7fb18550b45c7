"""A sandbox's life: up, status and down."""

import json
import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from yarnml import folders
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.config import SANDBOX_IS_UP, HadoopConfig
from yarnml.progress import Progress
from yarnml.protocol.codec import decode, encode
from yarnml.sandbox.daemons import daemons_of, processes_of, running_daemons, stop_all
from yarnml.sandbox.distribution import distribution, java_home
from yarnml.sandbox.kafka import kafka_address
from yarnml.sandbox.layout import KAFKA_VERSION, Layout, Shape
from yarnml.sandbox.security import client_variables, get_ticket
from yarnml.sandbox.starting import start

_LOCK_SECONDS = 600


@dataclass(frozen=True)
class SandboxStatus:
    state: str  # "up", "down", or "broken" when only some of its processes live
    folder: str
    daemons: dict[str, int | None]  # name to process id
    nodes: int
    gpus: int
    hdfs: str | None = None
    yarn_ui: str | None = None
    keytabs: str | None = None  # the folder that holds a secure one's
    kafka: str | None = None


class Sandbox:
    def __init__(self) -> None:
        self._layout = Layout(folders.sandbox())
        self._up_marker = self._layout.root / SANDBOX_IS_UP
        if os.path.lexists(self._layout.root):
            self._require_own_folder()

    @property
    def shape(self) -> Shape:
        """What it was last started with."""
        try:
            return decode(Shape, json.loads(self._layout.state_file.read_text()))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return Shape()

    def status(self) -> SandboxStatus:
        shape, folder, running = self.shape, str(self._layout.root), running_daemons(self._layout)
        daemons = {daemon.name: running.get(daemon.name) for daemon in daemons_of(self._layout, shape)}
        if not (all(daemons.values()) and self._up_marker.exists()):
            state = "broken" if processes_of(self._layout) else "down"
            return SandboxStatus(state, folder, daemons, shape.nodes, shape.gpus)
        config = HadoopConfig(self._layout.conf)
        addresses = config.default_file_system, config.resource_manager_urls[-1]
        keytabs = str(self._layout.realm) if shape.secure else None
        kafka = kafka_address(self._layout) if shape.kafka else None
        return SandboxStatus("up", folder, daemons, shape.nodes, shape.gpus, *addresses, keytabs, kafka)

    def exports(self) -> str:
        if self.status().state != "up":
            raise ClusterError(f"The sandbox in {self._layout.root} is not up. Start it with `yarnml sandbox up`.")
        variables = {"HADOOP_CONF_DIR": str(self._layout.conf)}
        variables |= client_variables(self._layout) if self.shape.secure else {}
        variables |= {"KAFKA_SERVERS": kafka_address(self._layout)} if self.shape.kafka else {}
        lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        return "\n".join([*lines, f'export PATH={shlex.quote(str(self._layout.bin))}:"$PATH"'])

    def up(self, shape: Shape | None, progress: Progress) -> None:
        """Safe to repeat. After a crash it ends what is left and starts again, and HDFS keeps its files."""
        self._claim_folder()
        with self._locked(progress):
            shape = shape or (self.shape if self._up_marker.exists() else Shape())
            if self.status().state == "up":
                if shape != self.shape:
                    raise UsageError(
                        "The sandbox is already up with other settings. Run `yarnml sandbox down` first: "
                        "that ends its jobs, and keeps the files on its HDFS."
                    )
                if shape.secure:
                    get_ticket(self._layout)
                return
            java = java_home(shape.hadoop)
            jars = {self._layout.distribution: distribution("hadoop", shape.hadoop, progress)}
            if shape.kafka:
                jars[self._layout.kafka_distribution] = distribution("kafka", KAFKA_VERSION, progress)
            self._stop()
            for link, folder in jars.items():
                link.unlink(missing_ok=True)
                link.symlink_to(folder)
            try:
                with progress.step(f"Starting HDFS{', Kafka' * shape.kafka} and YARN in {self._layout.root}"):
                    start(self._layout, shape, java)
            except BaseException:
                self._stop()
                raise
            self._layout.state_file.write_text(json.dumps(encode(shape)))
            self._up_marker.touch()

    def down(self, progress: Progress) -> None:
        with self._locked(progress) if self._layout.state_file.exists() else ExitStack():
            self._stop()

    def _stop(self) -> None:
        if self._layout.state_file.exists():
            self._up_marker.unlink(missing_ok=True)
        stop_all(self._layout)

    def _claim_folder(self) -> None:
        root = self._layout.root
        if odd := folders.unfit_character(root):
            raise UsageError(
                f"Hadoop cannot run in {root}, whose path holds {odd!r}. "
                "Set YARNML_SANDBOX to a folder with a plainer path."
            )
        try:
            root.mkdir(parents=True, exist_ok=True)
            self._require_own_folder()
            if not self._layout.state_file.exists():
                if any(root.iterdir()):
                    raise UsageError(f"{root} holds other files. Set YARNML_SANDBOX to a new or empty folder.")
                self._layout.state_file.touch()
            root.chmod(0o700)
        except OSError as error:
            raise UsageError(f"Cannot use {root}: {error.strerror}. Set YARNML_SANDBOX to another folder.") from None

    def _require_own_folder(self) -> None:
        if not folders.is_own(self._layout.root):
            raise UsageError(f"{self._layout.root} is another user's. Set YARNML_SANDBOX to a folder of your own.")

    @contextmanager
    def _locked(self, progress: Progress) -> Iterator[None]:
        lock = FileLock(self._layout.root / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            with progress.step("Waiting for another `yarnml sandbox` command in this folder"):
                try:
                    lock.acquire(timeout=_LOCK_SECONDS)
                except Timeout:
                    raise ClusterError(
                        f"Another command still holds {lock.lock_file}. End it, and try again."
                    ) from None
        try:
            yield
        finally:
            lock.release()
