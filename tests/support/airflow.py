"""A real Airflow 3, with its API server, scheduler and triggerer, and this yarnml installed beside it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tests.support.cluster import get
from tests.support.examples import SPECS
from tests.support.servers import Servers, free_port
from tests.support.spark import write_spark_submit
from tests.support.waiting import eventually

_DAGS = Path(__file__).parents[1] / "services/airflow"
_PROJECT = Path(__file__).parents[2]
_BUNDLE = "airflow.dag_processing.bundles.local.LocalDagBundle"

DIGITS_TOKEN = "a-token-that-is-long-enough"


class Airflow:
    def __init__(self, home, sandbox):
        self._home, self._servers, port = home, Servers(home), free_port()
        self._url, self._program = f"http://127.0.0.1:{port}", home / "venv/bin/airflow"
        self.python, self._tasks_port = home / "venv/bin/python", free_port()
        bundles = [
            {"name": folder.name, "classpath": _BUNDLE, "kwargs": {"path": str(folder)}}
            for folder in (_DAGS, SPECS / "end-to-end")
        ]
        settings = {
            "DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
            "CORE__LOAD_EXAMPLES": False,
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
            "CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # its default asks DNS
            "CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{self._tasks_port}/execution/",
            "CORE__PARALLELISM": 4,
            "API__HOST": "127.0.0.1",
            "API__PORT": port,
            "API__BASE_URL": self._url,
            "WORKERS__MIN_HEARTBEAT_INTERVAL": 1,
        }
        connection = {"conn_type": "yarnml", "extra": {"hadoop_conf_dir": str(sandbox.root / "etc/hadoop")}}
        self.variables = {
            **{name: value for name, value in os.environ.items() if name in ("HOME", "JAVA_HOME", "XDG_CACHE_HOME")},
            **{f"AIRFLOW__{key}": str(value) for key, value in settings.items()},
            "AIRFLOW_HOME": str(home),
            **{f"AIRFLOW_CONN_{name}": json.dumps(connection) for name in ("SANDBOX", "HADOOP")},
            "DIGITS_TOKEN": DIGITS_TOKEN,
            "PATH": f"{write_spark_submit(home / 'bin', sandbox).parent}:{os.environ['PATH']}",
        }

    def start(self):
        uv, venv = find_uv_bin(), self._home / "venv"
        subprocess.run([uv, "venv", "-q", "--no-project", "--python", sys.executable, venv], check=True)
        wanted = ["--constraint", _DAGS / "constraints.txt", "--editable", f"{_PROJECT}[airflow]"]
        subprocess.run([uv, "pip", "install", "-q", "--python", venv, *wanted], check=True)
        for command in (("db", "migrate"), ("dags", "reserialize")):
            done = subprocess.run([self._program, *command], env=self.variables, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        # Apart, since one server waits for SQLite's lock on the very event loop that would release it.
        self._servers.start("api", [self._program, "api-server", "--apps=core"], self.variables)
        for_tasks = [self._program, "api-server", "--apps=execution", f"--port={self._tasks_port}"]
        self._servers.start("execution", for_tasks, self.variables)
        for name in ("scheduler", "triggerer"):  # their log servers would listen on every interface
            self._servers.start(name, [self._program, name, "--skip-serve-logs"], self.variables)
        eventually(lambda: self._servers.are_alive() and self._answers())

    def stop(self):
        self._servers.stop()

    def ask(self, path, method="GET", **body):
        status, text = get(f"{self._url}/api/v2/{path}", method, json.dumps(body) if body else None)
        assert status < 300, text
        return json.loads(text)

    def run(self, dag, run, task="train", **conf):
        self.ask(f"dags/{dag}/dagRuns", "POST", dag_run_id=run, logical_date=None, conf=conf)
        return Task(self, dag, run, task)

    def log_of(self, dag, run, task):
        lines = [
            line
            for file in sorted(self._home.glob(f"logs/dag_id={dag}/run_id={run}/task_id={task}/*.log"))
            for line in file.open()
        ]
        return "".join(lines)

    def _answers(self):
        try:
            get(f"http://127.0.0.1:{self._tasks_port}/execution/health")
            return self.ask("monitor/health")["triggerer"]["status"] == "healthy"
        except OSError:
            return False


class Task:
    def __init__(self, airflow, dag, run, name):
        self._airflow, self._names = airflow, (dag, run, name)
        self._path = f"dags/{dag}/dagRuns/{run}/taskInstances/{name}"

    @property
    def facts(self):
        return self._airflow.ask(self._path)

    @property
    def log(self):
        return self._airflow.log_of(*self._names)

    @property
    def links(self):
        return self._airflow.ask(f"{self._path}/links")["extra_links"]

    def xcom(self, key):
        return self._airflow.ask(f"{self._path}/xcomEntries/{key}")["value"]

    def reaches(self, state):
        now = eventually(lambda: (now := self.facts["state"]) in (state, "success", "failed") and now, 240)
        assert now == state, self.log

    def logs(self, text, count=1):
        eventually(lambda: self.log.count(text) >= count or self.facts["state"] == "failed", 240)
        assert self.log.count(text) >= count, self.log

    def mark_failed(self):
        self._airflow.ask(self._path, "PATCH", new_state="failed")

    def clear(self):
        dag, run, name = self._names
        # Airflow loses a clearing that comes just as it ends the run.
        eventually(lambda: self._airflow.ask(f"dags/{dag}/dagRuns/{run}")["state"] == "success")
        choice = {"dag_run_id": run, "task_ids": [name], "only_failed": False, "dry_run": False}
        self._airflow.ask(f"dags/{dag}/clearTaskInstances", "POST", **choice)
