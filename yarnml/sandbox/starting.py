"""From an empty folder or a stopped sandbox to one that takes jobs."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from yarnml.errors import ClusterError
from yarnml.hadoop import http
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.hdfs import LiteralHdfs
from yarnml.hadoop.identity import KEYTAB, PRINCIPAL, PROXY_USER, current_user
from yarnml.hadoop.truststore import trusted_certificates
from yarnml.protocol.plan import TOKEN_FILE
from yarnml.protocol.ports import DEFAULT_PORTS, HeldPort
from yarnml.sandbox.availability import FIRST_TRANSITIONS
from yarnml.sandbox.configuration import write_configuration
from yarnml.sandbox.daemons import KDC, Daemon, broker, broker_formatter, daemons_of, formatter
from yarnml.sandbox.kafka import kafka_data, write_kafka_settings
from yarnml.sandbox.layout import KDC_PORT, Layout, Shape
from yarnml.sandbox.security import ORDINARY_USERS, client_variables, get_ticket, make_realm

_STEP_SECONDS = 240


def start(layout: Layout, shape: Shape, java: Path) -> None:
    for folder in (layout.logs, layout.data / "tmp"):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(layout.applications, ignore_errors=True)  # or `down` would not have ended the jobs
    with ExitStack() as stack:
        # Seeded by the folder, so that a sandbox has the same addresses each time unless one has been taken.
        held = {
            key: stack.enter_context(closing(HeldPort.first_free(DEFAULT_PORTS, str(layout.root), exclusive=False)))
            for key in shape.port_keys
        }
        ports = {key: port.number for key, port in held.items()}
        write_configuration(layout, shape, ports, java)
        starting = _Starting(layout, shape, java)
        if shape.secure:
            make_realm(layout, shape, ports, java)
            held[KDC_PORT].close()
            starting.start_kdc(ports[KDC_PORT])
        if shape.kafka:
            write_kafka_settings(layout, shape, ports)
            starting.format_kafka_once()
        starting.format_once()
        for key in held.keys() - {KDC_PORT}:
            held[key].vacate()
        starting.start_daemons()
    starting.make_folders()


class _Starting:
    def __init__(self, layout: Layout, shape: Shape, java: Path) -> None:
        self._layout, self._shape, self._java = layout, shape, java
        self._config = HadoopConfig(layout.conf)
        self._started: dict[Daemon, subprocess.Popen[bytes]] = {}

    def start_kdc(self, port: int) -> None:
        """From then on, this process is the sandbox's owner."""
        self._start([KDC])
        self._wait(lambda: None if _listens(f"127.0.0.1:{port}") else "the KDC does not answer")
        get_ticket(self._layout)
        for name in (KEYTAB, PRINCIPAL, PROXY_USER, TOKEN_FILE):
            os.environ.pop(name, None)
        os.environ.update(client_variables(self._layout), HADOOP_CONF_DIR=str(self._layout.conf))
        http.trust(trusted_certificates(self._config))

    def format_once(self) -> None:
        data = self._layout.hdfs_data(self._shape)
        if (data / "formatted").exists():
            return
        shutil.rmtree(data, ignore_errors=True)
        twins = {each: each.replace("nn2", "nn1") for each in self._shape.name_nodes}
        self._run(map(formatter, {*twins.values()}))
        for twin in twins.keys() - twins.values():
            shutil.copytree(data / f"name{twins[twin]}", data / f"name{twin}")
        (data / "formatted").touch()

    def format_kafka_once(self) -> None:
        if not (kafka_data(self._layout) / "meta.properties").exists():
            self._run([broker_formatter(self._layout)])

    def start_daemons(self) -> None:
        self._start(daemon for daemon in daemons_of(self._layout, self._shape) if daemon != KDC)
        if self._shape.ha:
            keys = ("dfs.namenode.rpc-address.sandbox.nn2", "yarn.resourcemanager.admin.address.rm2")
            self._wait(lambda: next((f"nothing listens at {key}" for key in keys if not self._listens_at(key)), None))
            for command, arguments in FIRST_TRANSITIONS:
                self._wait(lambda: self._complaint_of(command, arguments))  # noqa: B023 (called at once)
        self._wait(self._not_ready)
        if self._shape.kafka:
            log = broker(self._layout).log(self._layout)
            self._wait(lambda: None if b"Kafka Server started" in log.read_bytes() else "Kafka has not started")

    def make_folders(self) -> None:
        hdfs = LiteralHdfs(self._config.default_file_system, str(self._config.folder))
        hdfs.makedirs(f"/user/{current_user()}", exist_ok=True)
        for user in ORDINARY_USERS if self._shape.secure else ():
            hdfs.makedirs(f"/user/{user}", exist_ok=True)
            hdfs.client.set_owner(f"/user/{user}", user)
        shared = [(hdfs, "/tmp"), (hdfs, "/app-logs")]
        if archive := self._config.get("dfs.namenode.rpc-address.archive"):
            shared.append((LiteralHdfs(f"hdfs://{archive}", str(self._config.folder)), "/archive"))
        for file_system, folder in shared:
            file_system.makedirs(folder, exist_ok=True)
            file_system.client.set_permission(folder, 0o1777)

    def _run(self, programs: Iterable[Daemon]) -> None:
        for program, process in [(each, each.start(self._layout, self._java)) for each in programs]:
            try:
                code = process.wait(_STEP_SECONDS)
            except subprocess.TimeoutExpired:
                code = None
            if code != 0:
                raise program.failure(self._layout)

    def _start(self, daemons: Iterable[Daemon]) -> None:
        self._started |= {daemon: daemon.start(self._layout, self._java) for daemon in daemons}

    def _wait(self, what_is_missing: Callable[[], str | None]) -> None:
        deadline = time.monotonic() + _STEP_SECONDS
        while missing := what_is_missing():
            for daemon, process in self._started.items():
                if process.poll() is not None:
                    raise daemon.failure(self._layout)
            if time.monotonic() > deadline:
                raise ClusterError(f"After {_STEP_SECONDS}s {missing}. The logs are in {self._layout.logs}.")
            time.sleep(0.25)

    def _listens_at(self, key: str) -> bool:
        return _listens(self._config.get(key))

    def _complaint_of(self, command: str, arguments: str) -> str | None:
        try:
            argv = [str(self._layout.bin / command), *arguments.split()]
            done = subprocess.run(argv, capture_output=True, text=True, timeout=_STEP_SECONDS)
        except subprocess.TimeoutExpired:
            return f"`{command} {arguments}` has not ended"
        return f"`{command} {arguments}` still fails: {done.stderr.strip()[:300]}" if done.returncode else None

    def _not_ready(self) -> str | None:
        scheme, nodes = self._shape.web_scheme, self._shape.nodes
        bean = "jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"
        name_nodes = (self._config.get(f"dfs.namenode.{scheme}-address{each}") for each in self._shape.name_nodes)
        try:
            states = [json.loads(http.request(f"{scheme}://{each}/{bean}").body)["beans"][0] for each in name_nodes]
            yarn = json.loads(http.request(f"{self._config.resource_manager_urls[-1]}/ws/v1/cluster/metrics").body)
            active = yarn["clusterMetrics"]["activeNodes"]  # one that is going down answers with an error in JSON
        except (http.Unreachable, ValueError, LookupError):
            return "a NameNode or the ResourceManager does not answer"
        if any(state["FSState"] != "Operational" or not state["CapacityTotal"] for state in states):
            return "HDFS has no DataNode, or is in safe mode"
        return f"only {active} of {nodes} NodeManagers are healthy" if active < nodes else None


def _listens(address: str) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(address.rpartition(":")[2]))) == 0
