"""Writing a sandbox's Hadoop settings, site defaults and `hadoop`, `hdfs` and `yarn` commands."""

import shlex
import socket
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import yaml

from yarnml.protocol.plan import SHARE_GPUS
from yarnml.sandbox.availability import availability_settings
from yarnml.sandbox.kafka import SETTING_PREFIX
from yarnml.sandbox.layout import KAFKA_PORTS, KDC_PORT, MARKER, Layout, Shape
from yarnml.sandbox.security import client_variables, security_settings

_LOG4J = """\
sandbox.log.level=WARN
log4j.rootLogger=${sandbox.log.level},stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
"""

# Command, then subcommand, to its class below org.apache.hadoop and the arguments that come first.
_TOOLS = {
    "hadoop": {"fs": "fs.FsShell", "version": "util.VersionInfo"},
    "hdfs": {
        "dfs": "fs.FsShell",
        "dfsadmin": "hdfs.tools.DFSAdmin",
        "fetchdt": "hdfs.tools.DelegationTokenFetcher",
        "fsck": "hdfs.tools.DFSck",
        "getconf": "hdfs.tools.GetConf",
        "haadmin": "hdfs.tools.DFSHAAdmin",
        "version": "util.VersionInfo",
    },
    "yarn": {
        "app": "yarn.client.cli.ApplicationCLI application",
        "application": "yarn.client.cli.ApplicationCLI application",
        "applicationattempt": "yarn.client.cli.ApplicationCLI applicationattempt",
        "cluster": "yarn.client.cli.ClusterCLI",
        "container": "yarn.client.cli.ApplicationCLI container",
        "logs": "yarn.client.cli.LogsCLI",
        "node": "yarn.client.cli.NodeCLI",
        "queue": "yarn.client.cli.QueueCLI",
        "rmadmin": "yarn.client.cli.RMAdminCLI",
        "version": "util.VersionInfo",
    },
}

# Hadoop reads each setting from one file only. The first prefix that fits decides.
_FILE_BY_PREFIX = {
    "yarn.scheduler.capacity.": "capacity-scheduler.xml",
    "yarn.resource-types": "resource-types.xml",
    "yarn.nodemanager.resource-type.": "node-resources.xml",
    "yarn.": "yarn-site.xml",
    "dfs.": "hdfs-site.xml",
    "ssl.client.": "ssl-client.xml",
    "ssl.server.": "ssl-server.xml",
    "": "core-site.xml",
}


def write_configuration(layout: Layout, shape: Shape, ports: dict[str, int], java_home: Path) -> None:
    addresses = {key: f"{shape.host}:{port}" for key, port in ports.items() if key not in (KDC_PORT, *KAFKA_PORTS)}
    settings = {
        **addresses,
        **_hdfs_settings(layout, shape, addresses[f"dfs.namenode.rpc-address{shape.name_nodes[0]}"]),
        **_yarn_settings(layout),
        **(availability_settings(layout, shape, addresses) if shape.ha else {}),
        **(security_settings(layout, shape) if shape.secure else {}),
        **_gpu_settings(shape.gpus),
        **{key: value for key, value in shape.settings.items() if not key.startswith(SETTING_PREFIX)},
    }
    files: dict[str, dict[str, str]] = defaultdict(dict, {name: {} for name in _FILE_BY_PREFIX.values()})
    for key, value in settings.items():
        files[next(name for prefix, name in _FILE_BY_PREFIX.items() if key.startswith(prefix))][key] = value

    layout.conf.mkdir(parents=True, exist_ok=True)
    for name, properties in files.items():
        _write_xml(layout.conf / name, properties)
    (layout.conf / "log4j.properties").write_text(_LOG4J)
    (layout.conf / "yarnml.yaml").write_text(yaml.safe_dump(_site_defaults(layout)))
    (layout.root / "etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    layout.bin.mkdir(exist_ok=True)
    for command in _TOOLS:
        (layout.bin / command).write_text(_command_script(layout, shape, command, java_home))
        (layout.bin / command).chmod(0o755)


def _site_defaults(layout: Layout) -> dict[str, object]:
    return {
        "python": {"path": "current"},  # the nodes share this disk
        "master": {"memory": "512m"},
        "driver": {"java_options": layout.loopback_options},
    }


def _hdfs_settings(layout: Layout, shape: Shape, namenode: str) -> dict[str, str]:
    data = layout.hdfs_data(shape)
    return {
        "fs.defaultFS": f"hdfs://{namenode}",
        "hadoop.tmp.dir": f"{layout.data}/tmp",
        **{f"dfs.namenode.name.dir{each}": f"file://{data}/name{each}" for each in shape.name_nodes},
        "dfs.datanode.data.dir": f"file://{data}/blocks",
        "dfs.datanode.hostname": "127.0.0.1",
        "dfs.datanode.address": "127.0.0.1:0",
        "dfs.datanode.http.address": "127.0.0.1:0",
        "dfs.datanode.ipc.address": "127.0.0.1:0",
        "dfs.replication": "1",
        "dfs.namenode.safemode.extension": "0",
        # Blocks that a crash left half written must not keep the next start in safe mode.
        "dfs.namenode.safemode.threshold-pct": "0",
        "dfs.namenode.safemode.min.datanodes": "1",
        # The daemons start together, and look for each other more often than once a second.
        "ipc.client.connect.retry.interval": "300",
        "yarn.resourcemanager.connect.retry-interval.ms": "500",
        "yarn.resourcemanager.connect.max-wait.ms": "60000",
    }


def _yarn_settings(layout: Layout) -> dict[str, str]:
    capacity, ours = "yarn.scheduler.capacity", f"_JAVA_OPTIONS,KRB5_CONFIG,{MARKER},{SHARE_GPUS}"
    return {
        "yarn.resourcemanager.hostname": "127.0.0.1",
        "yarn.application.classpath": ",".join(layout.class_path),
        "yarn.nodemanager.env-whitelist": f"JAVA_HOME,HADOOP_CONF_DIR,PATH,LANG,TZ,{ours}",
        "yarn.nodemanager.resource.memory-mb": "8192",
        "yarn.nodemanager.resource.cpu-vcores": "8",
        "yarn.scheduler.minimum-allocation-mb": "128",
        "yarn.scheduler.maximum-allocation-mb": "8192",
        "yarn.scheduler.maximum-allocation-vcores": "8",
        # "Enforced" leaves memory to cgroups, which need root. Without it the NodeManager polls and kills by itself.
        "yarn.nodemanager.resource.memory.enforced": "false",
        "yarn.nodemanager.pmem-check-enabled": "true",
        "yarn.nodemanager.vmem-check-enabled": "false",
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "99.9",
        "yarn.log-aggregation-enable": "true",
        "yarn.nodemanager.remote-app-log-dir": "/app-logs",
        "yarn.node-labels.enabled": "true",
        "yarn.node-labels.fs-store.root-dir": f"file://{layout.data}/labels",
        # By default one folder in /tmp, over which two sandboxes that start together would fall.
        "yarn.node-attribute.fs-store.root-dir": f"file://{layout.data}/attributes",
        f"{capacity}.resource-calculator": "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
        f"{capacity}.maximum-am-resource-percent": "0.5",
        f"{capacity}.root.queues": "default",
        f"{capacity}.root.default.capacity": "100",
    }


def _gpu_settings(gpus: int) -> dict[str, str]:
    """A resource that YARN counts and schedules, with no device behind it."""
    if not gpus:
        return {}
    return {"yarn.resource-types": "yarn.io/gpu", "yarn.nodemanager.resource-type.yarn.io/gpu": str(gpus)}


def _write_xml(path: Path, properties: dict[str, str]) -> None:
    root = ElementTree.Element("configuration")
    for key, value in properties.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = value
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _command_script(layout: Layout, shape: Shape, command: str, java_home: Path) -> str:
    class_path = ":".join(layout.class_path)
    java = shlex.join([str(java_home / "bin/java"), *layout.java_options, "-cp", class_path])
    cases = "\n".join(f"  {name}) tool={shlex.quote(tool)} ;;" for name, tool in _TOOLS[command].items())
    ticket = f'export KRB5CCNAME="${{KRB5CCNAME:-{client_variables(layout)["KRB5CCNAME"]}}}"\n' * shape.secure
    return f"""\
#!/bin/sh
{ticket}case "$1" in
  classpath)
    if [ "$2" = --glob ]; then
      printf '%s:' {layout.conf} {layout.distribution}/jars/*.jar; echo {layout.distribution}/pages
    else
      echo '{class_path}'
    fi
    exit ;;
{cases}
  *) echo "The sandbox's {command} has these subcommands: classpath {" ".join(_TOOLS[command])}" >&2; exit 2 ;;
esac
shift
exec {java} org.apache.hadoop.$tool "$@"
"""
