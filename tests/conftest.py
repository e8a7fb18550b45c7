import getpass
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.cluster import Sandbox
from tests.support.command import Yarnml
from tests.support.examples import SPECS
from yarnml.hadoop.config import HadoopConfig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Commands would inherit the signals that `nohup` or `&` ignores. One that has a handler is not passed on."""
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process has the sandbox and every test that uses it. Others take the rest, a file at a time."""
    for item in items:
        group = "sandbox" if "shared_sandbox" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's cluster, site files or jobs. Only the cache of jars and launchers is shared."""
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_HOME", "HADOOP_USER_NAME", "YARNML_CONF_DIR"):
        monkeypatch.delenv(name, raising=False)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("YARNML_SANDBOX", str(home / "sandbox"))
    monkeypatch.setenv("TONY_CONF_DIR", str(home / "tony"))
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)


@pytest.fixture
def write(tmp_path):
    """Writes a file below the test's folder."""

    def write(name, content="", mode=0o644):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    return write


@pytest.fixture
def spec(write):
    """Writes a spec from keywords. Roles get little memory unless they say otherwise."""

    def spec(file="spec.json", **keys):
        roles = {name: {"memory": "256m", **role} for name, role in keys.pop("roles", {"worker": {}}).items()}
        return write(file, json.dumps({**keys, "roles": roles}))

    return spec


@pytest.fixture
def site(write, monkeypatch):
    def site(text):
        monkeypatch.setenv("YARNML_CONF_DIR", str(write("site/yarnml.yaml", text).parent))

    return site


@pytest.fixture
def yarnml(tmp_path):
    """The real command, run in the test's folder. Local jobs that a test leaves are killed."""
    command = Yarnml(tmp_path)
    yield command
    command.end_background_commands()
    if Path(os.environ["XDG_STATE_HOME"], "yarnml").exists():
        for job in command.json("list", "--local")["jobs"]:
            command("kill", job["id"])


@pytest.fixture(scope="session")
def shared_sandbox(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("cluster"))
    capacity = "yarn.scheduler.capacity.root"
    settings = {
        # So that a test can have a line of bash run at the start of every container.
        "yarn.nodemanager.admin-env": f"MALLOC_ARENA_MAX=4,BASH_ENV={sandbox.container_hook}",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
        "yarn.nodemanager.container-monitor.interval-ms": 500,
        "yarn.nodemanager.vmem-check-enabled": "true",
        "yarn.nodemanager.vmem-pmem-ratio": 60,
        **{f"hadoop.proxyuser.{getpass.getuser()}.{key}": "*" for key in ("hosts", "users")},  # for Oozie
        f"{capacity}.queues": "default,small",
        f"{capacity}.default.capacity": 90,
        f"{capacity}.default.user-limit-factor": 2,
        f"{capacity}.small.capacity": 10,
        f"{capacity}.small.maximum-capacity": 25,
        f"{capacity}.small.user-limit-factor": 10,
        f"{capacity}.small.maximum-am-resource-percent": 0.01,  # one job at a time
        f"{capacity}.accessible-node-labels.fast.capacity": 100,
        f"{capacity}.default.accessible-node-labels.fast.capacity": 100,
    }
    try:
        sandbox.up(*(f"--set={key}={value}" for key, value in settings.items()))
        yield sandbox
    finally:
        sandbox.down()


@pytest.fixture(scope="session")
def digits(shared_sandbox):
    """The examples' data, where they look for it."""
    subprocess.run(
        [sys.executable, SPECS / "prepare_digits.py", f"{shared_sandbox.status['hdfs']}/data/digits"], check=True
    )


@pytest.fixture
def cluster(shared_sandbox, monkeypatch):
    """The shared sandbox, found as a user's would be: through YARNML_SANDBOX alone."""
    monkeypatch.setenv("YARNML_SANDBOX", str(shared_sandbox.root))
    yield shared_sandbox
    shared_sandbox.container_hook.write_text("")
    shared_sandbox.kill_live_applications()


@pytest.fixture
def configured(write):
    def configured(properties):
        entries = "".join(
            f"<property><name>{key}</name><value>{value}</value></property>" for key, value in properties.items()
        )
        return HadoopConfig(write("conf/yarn-site.xml", f"<configuration>{entries}</configuration>").parent)

    return configured
