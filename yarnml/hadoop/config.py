"""Finding a cluster, and reading its XML configuration."""

import getpass
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from yarnml import folders
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.properties import BadProperties, Property, expand, overlay, read_properties, references
from yarnml.hadoop.tokens import HA_PREFIX

# In a sandbox's folder: its configuration, and the file that exists from `up` until `down`.
SANDBOX_CONF = "etc/hadoop"
SANDBOX_IS_UP = "up"
# Every process that a sandbox starts, down to its tasks' children, has this variable: it is how `down` finds them.
SANDBOX_MARKER = "YARNML_SANDBOX_PROCESS"
SANDBOX_KERBEROS = {"KRB5_CONFIG": "krb5.conf", "KRB5CCNAME": "ticket"}  # in a secure one's configuration

_FILES = ("core-site.xml", "hdfs-site.xml", "yarn-site.xml", "capacity-scheduler.xml")
_NAME_NODE_PORT = 8020
_ANY_HOST = "0.0.0.0"


@dataclass(frozen=True)
class HadoopConfig:
    folder: Path

    @classmethod
    def find(cls) -> "HadoopConfig | None":
        """The cluster that the environment describes, else a running sandbox."""
        for variable, subfolder in (("HADOOP_CONF_DIR", ""), ("YARN_CONF_DIR", ""), ("HADOOP_HOME", "etc/hadoop")):
            if value := os.environ.get(variable):
                return cls(Path(value, subfolder).absolute())
        sandbox = folders.sandbox()
        return cls(sandbox / SANDBOX_CONF) if folders.is_own(sandbox) and (sandbox / SANDBOX_IS_UP).exists() else None

    @classmethod
    def require(cls, otherwise: str = "") -> "HadoopConfig":
        """`otherwise` is a way out that needs no cluster."""
        config = cls.find()
        if config is None:
            raise UsageError(
                "No cluster is configured. Set HADOOP_CONF_DIR to your cluster's configuration, or start a one-machine "
                f"cluster with `yarnml sandbox up`. {otherwise}".strip()
            )
        if not any((config.folder / name).exists() for name in _FILES):
            raise UsageError(
                f"{config.folder} holds no core-site.xml or yarn-site.xml. "
                "Set HADOOP_CONF_DIR to the folder that has your cluster's configuration."
            )
        return config

    @property
    def is_sandbox(self) -> bool:
        return self.folder == folders.sandbox() / SANDBOX_CONF

    @property
    def running_sandbox(self) -> Path | None:
        """Its folder, whichever variable has led here."""
        root = self.folder.parent.parent
        return root if self.folder == root / SANDBOX_CONF and (root / SANDBOX_IS_UP).exists() else None

    def get(self, key: str, default: str = "") -> str:
        with _blaming_the_cluster():
            return expand(self._properties.get(key) or Property(key, default, ""), self._properties, getpass.getuser())

    def get_list(self, key: str) -> list[str]:
        return [item.strip() for item in self.get(key).split(",") if item.strip()]

    def get_acl(self, key: str, default: str) -> tuple[str, str]:
        """Its users and its groups, as in `ana,bo ops,ml`. A space alone stands for nobody."""
        entries = [each for each in self._entries if each.name == key and (each.value or each.is_indented)]
        if not entries:
            return default, ""
        entry = next((each for each in entries if each.is_final), entries[-1])
        with _blaming_the_cluster():
            text = expand(entry, self._properties, getpass.getuser())
        return ("", text) if entry.is_indented and text != "*" else text.partition(" ")[::2]

    @property
    def is_secure(self) -> bool:
        return self.get("hadoop.security.authentication").lower() == "kerberos"

    def namespaces(self, file_system: str) -> list[str]:
        """The hdfs:// file systems behind one, which are several under viewfs."""
        scheme, _, name = file_system.partition("://")
        if scheme != "viewfs":
            return [file_system]
        prefix = f"fs.viewfs.mounttable.{name or 'default'}.link"
        targets = (re.match(r"hdfs://[^/]+", self.get(key)) for key in self._properties if key.startswith(prefix))
        return sorted({target[0] for target in targets if target})

    def missing_fallback(self, file_system: str) -> dict[str, str]:
        """hdfs-native refuses a mount table that has none. In this one, nothing can be found or made."""
        scheme, _, name = file_system.partition("://")
        key = f"fs.viewfs.mounttable.{name or 'default'}.linkFallback"
        if scheme != "viewfs" or self.get(key):
            return {}
        namespaces = self.namespaces(file_system)
        return {key: f"{namespaces[0]}/.reserved/not-mounted"} if namespaces else {}

    def with_port(self, file_system: str) -> str:
        """hdfs-native takes every name without a port for a name service, and Hadoop only those that are declared."""
        scheme, _, name = file_system.partition("://")
        if scheme != "hdfs" or not name or ":" in name or self.get(f"dfs.ha.namenodes.{name}"):
            return file_system
        return f"{file_system}:{_NAME_NODE_PORT}"

    def token_services(self, file_system: str) -> list[str]:
        """The names under which hdfs-native looks for that file system's tokens."""
        names = (self.with_port(each).removeprefix("hdfs://") for each in self.namespaces(file_system))
        return [name if ":" in name else f"{HA_PREFIX}{name}" for name in names]

    def name_node_urls(self, service: str) -> list[str]:
        """The web servers of the NameNodes that have this token service."""
        https = self.get("dfs.http.policy").upper() == "HTTPS_ONLY"
        scheme, port = ("https", 9871) if https else ("http", 9870)
        prefix, urls = "dfs.namenode.rpc-address", []
        hosts = {key.removeprefix(prefix): self.get(key) for key in self._properties if key.startswith(prefix)}
        name = service.removeprefix(HA_PREFIX)
        suffixes = [each for each, host in hosts.items() if host == name or f"{each}.".startswith(f".{name}.")]
        for suffix in suffixes or [""]:
            host = (hosts[suffix] if suffixes else name).partition(":")[0]
            address = self.get(f"dfs.namenode.{scheme}-address{suffix}", f"0.0.0.0:{port}")
            urls.append(f"{scheme}://{host}:{address.rpartition(':')[2]}")
        return urls

    def ssl_client(self, key: str) -> str:
        file = self.folder / self.get("hadoop.ssl.client.conf", "ssl-client.xml")
        with _blaming_the_cluster():
            own = overlay(read_properties(str(file)) if os.access(file, os.R_OK) else [])
            return expand(own.get(key) or Property(key, "", ""), own, getpass.getuser())

    @property
    def default_file_system(self) -> str:
        url = self.get("fs.defaultFS") or self.get("fs.default.name")
        if not url.startswith(("hdfs://", "viewfs://")):
            raise UsageError(
                f"fs.defaultFS in {self.folder} is {url or 'not set'}, and yarnml stages jobs on hdfs:// or viewfs://. "
                "Check that HADOOP_CONF_DIR names your cluster's configuration."
            )
        return url.rstrip("/") if url.count("/") > 2 else url

    def home(self, user: str) -> str:
        scheme, _, name = self.default_file_system.partition("://")
        key = f"fs.viewfs.mounttable.{name or 'default'}.homedir" if scheme == "viewfs" else "dfs.user.home.dir.prefix"
        return f"{self.default_file_system}{self.get(key, '/user').rstrip('/')}/{user}"

    @property
    def resource_manager_urls(self) -> list[str]:
        """One for each ResourceManager, of which one is active."""
        https = self.get("yarn.http.policy").upper() == "HTTPS_ONLY"
        scheme, key, port = ("https", "webapp.https.address", 8090) if https else ("http", "webapp.address", 8088)
        return [f"{scheme}://{address}" for address in self.resource_manager_addresses(key, port)]

    def resource_manager_addresses(self, key: str = "address", port: int = 8032) -> list[str]:
        """Hadoop's own clients need only `address`, so a site may have named the host there alone."""
        highly_available = self.get("yarn.resourcemanager.ha.enabled").lower() == "true"
        suffixes = [f".{name}" for name in self.get_list("yarn.resourcemanager.ha.rm-ids")] if highly_available else []
        addresses = []
        for suffix in suffixes or [""]:
            named = (self.get(f"yarn.resourcemanager.{each}{suffix}").split(":")[0] for each in ("hostname", "address"))
            host = next((each for each in named if each not in ("", _ANY_HOST)), "localhost")
            address = self.get(f"yarn.resourcemanager.{key}{suffix}", f"{host}:{port}")
            addresses.append(host + address.removeprefix(_ANY_HOST) if address.startswith(_ANY_HOST) else address)
        return addresses

    def contents(self) -> dict[str, str]:
        """Every setting as it is written, wherever it was included from, and the variables that they refer to."""
        written = {name: each.value for name, each in self._properties.items()}
        variables = (f"${{{name}}}" for name in references(" ".join(written.values())) if name.startswith("env."))
        return written | {each: expand(Property(each, each, ""), {}) for each in variables}

    @cached_property
    def _properties(self) -> dict[str, Property]:
        return overlay(self._entries)

    @cached_property
    def _entries(self) -> list[Property]:
        files = [self.folder / name for name in _FILES]
        with _blaming_the_cluster():
            return [each for file in files if os.access(file, os.F_OK) for each in read_properties(str(file))]


@contextmanager
def _blaming_the_cluster() -> Iterator[None]:
    try:
        yield
    except BadProperties as error:
        raise ClusterError(f"{error}. Or ask the cluster's operators for a copy.") from None
