"""What a sandbox is made of, and where each part lies."""

from dataclasses import dataclass, field
from pathlib import Path

from yarnml.hadoop.config import SANDBOX_CONF, SANDBOX_KERBEROS, SANDBOX_MARKER

MARKER = SANDBOX_MARKER

HADOOP_VERSION = "3.5.0"
KAFKA_VERSION = "4.4.0"
KDC_PORT = "kdc"
KAFKA_PORTS = ("kafka", "kafka.controller")

_RESOURCE_MANAGERS_SERVERS = ("address", "scheduler.address", "resource-tracker.address", "admin.address")


@dataclass(frozen=True)
class Shape:
    """What `up` was asked for."""

    nodes: int = 2
    gpus: int = 2
    settings: dict[str, str] = field(default_factory=dict)
    secure: bool = False
    ha: bool = False
    hadoop: str = HADOOP_VERSION
    kafka: bool = False

    @property
    def host(self) -> str:
        """A Kerberos principal names a host, not an address."""
        return "localhost" if self.secure else "127.0.0.1"

    @property
    def web_scheme(self) -> str:
        return "https" if self.secure else "http"

    @property
    def name_nodes(self) -> tuple[str, ...]:
        """Each by what ends the names of its own settings, as are the next."""
        return (".sandbox.nn1", ".sandbox.nn2", ".archive") if self.ha else ("",)

    @property
    def resource_managers(self) -> tuple[str, ...]:
        return (".rm1", ".rm2") if self.ha else ("",)

    @property
    def port_keys(self) -> list[str]:
        """The ports that clients must know. Every other one is left to the kernel."""
        yarns = (*_RESOURCE_MANAGERS_SERVERS, "webapp.https.address" if self.secure else "webapp.address")
        return [
            *(f"dfs.namenode.{kind}-address{each}" for each in self.name_nodes for kind in ("rpc", self.web_scheme)),
            *(f"yarn.resourcemanager.{key}{each}" for each in self.resource_managers for key in yarns),
            *[KDC_PORT] * self.secure,
            *KAFKA_PORTS * self.kafka,
        ]

    @property
    def node_addresses(self) -> list[str]:
        """On Linux all of 127/8 is loopback, so each node can look like a host of its own."""
        return [f"127.0.0.{2 + index}" for index in range(self.nodes)]


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def conf(self) -> Path:
        return self.root / SANDBOX_CONF

    @property
    def bin(self) -> Path:
        return self.root / "bin"

    @property
    def data(self) -> Path:
        return self.root / "data"

    def hdfs_data(self, shape: Shape) -> Path:
        """A NameNode's files suit one version and one set of namespaces."""
        return self.data / f"hdfs-{shape.hadoop}{'-ha' * shape.ha}"

    @property
    def applications(self) -> Path:
        """What a ResourceManager hands over to the other."""
        return self.data / "applications"

    @property
    def realm(self) -> Path:
        return self.root / "etc/security"

    def keytab(self, name: str) -> Path:
        return self.realm / f"{name}.keytab"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def distribution(self) -> Path:
        return self.root / "share"

    @property
    def kafka_distribution(self) -> Path:
        return self.root / "share-kafka"

    @property
    def kafka_settings(self) -> Path:
        return self.root / "etc/kafka.properties"

    @property
    def state_file(self) -> Path:
        return self.root / "sandbox.json"

    @property
    def class_path(self) -> list[str]:
        return [str(self.conf), f"{self.distribution}/jars/*", f"{self.distribution}/pages"]

    @property
    def loopback_options(self) -> list[str]:
        """With these a JVM asks no DNS server and no other KDC, and takes this machine's name for 127.0.0.1."""
        realm = f"-Djava.security.krb5.conf={self.conf / SANDBOX_KERBEROS['KRB5_CONFIG']}"
        return [f"-Djdk.net.hosts.file={self.root}/etc/hosts", "-Djava.net.preferIPv4Stack=true", realm]

    @property
    def java_options(self) -> list[str]:
        quick_start = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
        return [*quick_start, "--add-opens=java.base/java.lang=ALL-UNNAMED", *self.loopback_options]
