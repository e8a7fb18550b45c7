import json
import os
import shutil
import signal

import psutil
import pytest

from tests.support.environments import venv
from tests.support.examples import SPECS
from tests.support.oozie import Oozie, read_properties
from tests.support.waiting import eventually, until_exists

AWKWARD = "a b & <c> 'd' \"é\" $HOME"


@pytest.fixture(scope="module")
def server(shared_sandbox, tmp_path_factory):
    oozie = Oozie(tmp_path_factory.mktemp("oozie"), shared_sandbox)
    try:
        oozie.start()
        yield oozie
    finally:
        oozie.stop()


@pytest.fixture
def oozie(server, cluster):
    return server


def jobs_named(cluster, name):
    return [each for each in cluster.applications("applicationTags=yarnml") if each["name"] == name]


def job_of(oozie, workflow, cluster, name):
    def submitted():
        assert oozie.action(workflow).get("status") in (None, "PREP", "RUNNING"), oozie.action(workflow)
        return jobs_named(cluster, name)

    return eventually(submitted, 240)[0]["id"]


def test_a_workflow_needs_nothing_of_the_edge_node_and_survives_its_launchers_restart(
    oozie, cluster, yarnml, spec, write, tmp_path
):
    write("job/code/train.py", "import sys, yarnml.task\nyarnml.task.report(accuracy=0.97)\nprint(sys.argv[1])")
    write("job/notes.txt", "a file\n")
    write("job/password", "open sesame")
    command = f'python train.py {{label}}; cat notes.txt; echo "${{#PASSWORD}}"; {until_exists(tmp_path / "go")}'
    keys = {"code": "code", "files": ["notes.txt"], "secrets": {"PASSWORD": {"file": "password"}}}
    shutil.make_archive(tmp_path / "job/python", "gztar", venv(tmp_path / "job/venv"))
    keys["python"] = {"archive": "python.tar.gz"}
    file = spec("job/nightly.json", command=command, params={"label": None}, **keys)
    yarnml("oozie", file, "-p", "label=an example", "-o", "nightly")
    (tmp_path / "job").rename(tmp_path / "gone")
    cluster.put("/tmp/password", b"open sesame")

    workflow = oozie.run(tmp_path / "nightly", label=AWKWARD, **{"yarnml.secret.PASSWORD": "/tmp/password"})
    job_id = job_of(oozie, workflow, cluster, "nightly")
    yarnml.wait_for_log(job_id, "] 11")
    launcher = oozie.action(workflow)["externalId"]
    for process in psutil.process_iter(["environ"]):
        if (
            (process.info["environ"] or {})
            .get("CONTAINER_ID", "")
            .startswith(launcher.replace("application", "container"))
        ):
            os.kill(process.pid, signal.SIGKILL)
    second_launchers_logs = f"data/node*/logs/{launcher}/*_02_000001/stderr"
    eventually(lambda: any("has this key" in log.read_text() for log in cluster.root.glob(second_launchers_logs)))
    (tmp_path / "go").touch()

    assert oozie.outcome(workflow) == "SUCCEEDED"
    captured = read_properties(oozie.action(workflow)["data"])
    assert captured == {"id": job_id, "state": "SUCCEEDED", "metrics.accuracy": "0.97"}
    assert [each["id"] for each in jobs_named(cluster, "nightly")] == [job_id]
    assert yarnml("logs", job_id, "worker:0").stdout == f"{AWKWARD}\na file\n11\n"


def test_a_failed_job_fails_its_workflow_and_killing_a_workflow_kills_its_job(oozie, cluster, yarnml, write, tmp_path):
    keys = {"name": "{name}", "command": ["sh", "-c", "{script}"], "params": {"name": "x", "script": "true"}}
    yarnml("oozie", write("spec.json", json.dumps({**keys, "roles": {"worker": {"memory": "256m"}}})))
    failing = oozie.run(tmp_path / "workflow", name="failing", script="exit 3")
    endless = oozie.run(tmp_path / "workflow", name="endless", script="echo began; sleep 600")

    job_id = job_of(oozie, endless, cluster, "endless")
    yarnml.wait_for_log(job_id, "began")
    oozie.kill(endless)
    assert yarnml.json("wait", job_id, code=3)["state"] == "KILLED"
    assert oozie.outcome(failing) == "KILLED"  # as Oozie calls a workflow that has reached a <kill> node
    assert oozie.action(failing)["status"] == "ERROR"
    assert "exited with code 3" in jobs_named(cluster, "failing")[0]["diagnostics"]


def test_the_examples_workflow_is_valid(oozie):
    assert oozie.validate(SPECS / "end-to-end/workflow.xml") == "Valid workflow-app"
