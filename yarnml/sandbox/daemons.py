"""Starting the daemons, and finding and ending every process of a sandbox."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from yarnml.errors import ClusterError
from yarnml.protocol.plan import SHARE_GPUS
from yarnml.sandbox.availability import RESOURCE_MANAGER_ID
from yarnml.sandbox.kafka import CLUSTER_ID
from yarnml.sandbox.layout import MARKER, Layout, Shape
from yarnml.sandbox.security import kdc_variables, kerberos_program

_NAME = "-Dsandbox.daemon="
_KDC = "krb5kdc"
_HDFS, _YARN = "org.apache.hadoop.hdfs.server", "org.apache.hadoop.yarn.server"
_STOP_SECONDS = 5


@dataclass(frozen=True)
class Daemon:
    name: str
    main_class: str | None  # None for the KDC
    arguments: tuple[str, ...] = ()
    java_options: tuple[str, ...] = ()
    class_path: str | None = None  # Hadoop's by default

    def log(self, layout: Layout) -> Path:
        return layout.logs / f"{self.name}.log"

    def start(self, layout: Layout, java_home: Path) -> "subprocess.Popen[bytes]":
        environment = {
            MARKER: str(layout.root),
            "JAVA_HOME": str(java_home),
            "HADOOP_CONF_DIR": str(layout.conf),
            "PATH": f"{layout.bin}:/usr/local/bin:/usr/bin:/bin",  # as on a real node: nothing of the submitter's
            SHARE_GPUS: "1",
            "LANG": "C.UTF-8",
            "_JAVA_OPTIONS": " ".join(layout.loopback_options),  # reaches the JVMs in containers too
            "KRB5_CONFIG": kdc_variables(layout)["KRB5_CONFIG"],
        }
        with self.log(layout).open("wb") as log:
            return subprocess.Popen(
                self._java_command(layout, java_home) if self.main_class else [kerberos_program(_KDC), "-n"],
                cwd=layout.root,
                env=environment if self.main_class else environment | kdc_variables(layout),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _java_command(self, layout: Layout, java_home: Path) -> list[str]:
        return [
            str(java_home / "bin/java"),
            _NAME + self.name,
            "-Dsandbox.log.level=INFO",
            f"-Dhadoop.log.dir={layout.logs}",
            f"-Djava.io.tmpdir={layout.data}/tmp",
            *layout.java_options,
            *self.java_options,
            *("-cp", self.class_path or ":".join(layout.class_path)),
            str(self.main_class),
            *self.arguments,
        ]

    def failure(self, layout: Layout) -> ClusterError:
        lines = self.log(layout).read_text(errors="replace").splitlines()
        telling = [line for line in lines if " FATAL " in line or line.startswith(("Caused by", "java.", "org.apache"))]
        quoted = "".join(f"\n  | {line[:300]}" for line in (telling or lines)[-4:])
        return ClusterError(f"The sandbox's {self.name} stopped:{quoted}\nIts whole log is {self.log(layout)}")


KDC = Daemon("kdc", None)


def daemons_of(layout: Layout, shape: Shape) -> list[Daemon]:
    return [
        *[KDC] * shape.secure,
        *map(_name_node, shape.name_nodes),
        Daemon("datanode", f"{_HDFS}.datanode.DataNode"),
        *map(_resource_manager, shape.resource_managers),
        *(_node_manager(layout, number, address) for number, address in enumerate(shape.node_addresses, 1)),
        *[broker(layout)] * shape.kafka,
    ]


def broker(layout: Layout) -> Daemon:
    return Daemon("kafka", "kafka.Kafka", (str(layout.kafka_settings),), (), f"{layout.kafka_distribution}/jars/*")


def broker_formatter(layout: Layout) -> Daemon:
    arguments = ("format", "--cluster-id", CLUSTER_ID, "--config", str(layout.kafka_settings))
    return replace(broker(layout), name="format.kafka", main_class="kafka.tools.StorageTool", arguments=arguments)


def formatter(suffix: str) -> Daemon:
    """Namespaces that share a DataNode must share a cluster's id."""
    name_node = _name_node(suffix)
    arguments = (*name_node.arguments, "-format", "-clusterId", "sandbox", "-force", "-nonInteractive")
    return replace(name_node, name=f"format{suffix}", arguments=arguments)


def _name_node(suffix: str) -> Daemon:
    identity = zip(("dfs.nameservice.id", "dfs.ha.namenode.id"), suffix.split(".")[1:], strict=False)
    arguments = tuple(f"-D{key}={value}" for key, value in identity)
    return Daemon(f"namenode{suffix}", f"{_HDFS}.namenode.NameNode", arguments)


def _resource_manager(suffix: str) -> Daemon:
    options = (f"-D{RESOURCE_MANAGER_ID}={suffix[1:]}",) if suffix else ()
    return Daemon(f"resourcemanager{suffix}", f"{_YARN}.resourcemanager.ResourceManager", java_options=options)


def _node_manager(layout: Layout, number: int, address: str) -> Daemon:
    settings = {
        "hostname": address,
        "address": f"{address}:0",
        "localizer.address": f"{address}:0",
        "webapp.address": f"{address}:0",
        "webapp.https.address": f"{address}:0",
        "local-dirs": f"{layout.data}/node{number}/local",
        "log-dirs": f"{layout.data}/node{number}/logs",
    }
    arguments = tuple(f"-Dyarn.nodemanager.{key}={value}" for key, value in settings.items())
    return Daemon(f"nodemanager{number}", f"{_YARN}.nodemanager.NodeManager", arguments)


def processes_of(layout: Layout) -> list[psutil.Process]:
    """The daemons, their containers, and whatever those left behind."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get(MARKER) == str(layout.root):
                found.append(process)
    return found


def running_daemons(layout: Layout) -> dict[str, int]:
    """Name to process id."""
    pids = {}
    for process in sorted(processes_of(layout), key=lambda process: -process.create_time()):  # the parent wins a fork
        with suppress(psutil.Error, IndexError):
            if process.name() == _KDC:
                pids[KDC.name] = process.pid
            elif (name := process.cmdline()[1]).startswith(_NAME):
                pids[name.removeprefix(_NAME)] = process.pid
    return pids


def stop_all(layout: Layout) -> None:
    """Asks first, then insists: a NodeManager without its ResourceManager would take 30 s to obey."""
    for process in processes_of(layout):
        with suppress(psutil.Error):
            process.terminate()
    patience = time.monotonic() + _STOP_SECONDS
    while left := processes_of(layout):
        if time.monotonic() > patience + 30:
            pids = ", ".join(str(process.pid) for process in left)
            raise ClusterError(f"These processes of the sandbox outlived SIGKILL, and may be stuck on a disk: {pids}")
        if time.monotonic() > patience:
            for process in left:
                with suppress(psutil.Error):
                    process.kill()
        time.sleep(0.1)
