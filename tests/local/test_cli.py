import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from tests.support.command import EXECUTABLE


def test_the_json_document_has_its_fields_and_is_the_same_from_every_command(yarnml, spec):
    submitted = yarnml.json("submit", "--local", spec(name="digits", command="echo why >&2; exit 3"), code=1)
    assert submitted == yarnml.json("status", submitted["id"]) == yarnml.json("wait", submitted["id"], code=1)
    assert list(submitted) == [
        *("id", "name", "state", "url", "cause", "tasks", "user", "queue", "tags", "submitted_at", "finished_at"),
        *("gpu_seconds", "metrics", "outputs", "links", "waiting", "warnings"),
        *("restarts", "restarts_spent", "sizes", "services", "checkpoint", "stopped", "step", "progress", "advice"),
        *("search", "best", "trials"),
    ]
    assert submitted["cause"].items() >= {"task": "worker:0", "kind": "exit", "exit_code": 3, "log_tail": "why"}.items()
    [task] = submitted["tasks"]
    assert task | {"usage": None} == {
        "task": "worker:0",
        "state": "FAILED",
        "host": "127.0.0.1",
        "attempt": 1,
        "exit_code": 3,
        "gpus": 0,
        "memory_mib": 256,
        "vcores": 1,
        "usage": None,
        "step": None,
        "metrics": {},
    }
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", submitted["finished_at"])


def test_list_shows_live_jobs_newest_first_and_all_adds_the_rest(yarnml, spec):
    ended = yarnml("submit", "--local", spec(command="true")).job_id
    older, newer = (yarnml.detach("--local", spec(command="sleep 600")) for _ in range(2))
    assert [job["id"] for job in yarnml.json("list", "--local")["jobs"]] == [newer, older]
    assert [line.split()[0] for line in yarnml("list", "--local", "--all").stdout.splitlines()] == [
        "ID",
        newer,
        older,
        ended,
    ]


def test_validate_reports_as_text_or_as_json(yarnml, write):
    write("good.yaml", "command: x\nroles: {worker: {instances: 2, gpus: 1}}")
    write("bad.yaml", "command: x\nqeue: ml")
    assert "worker: 2 tasks of 2 GiB, 1 vcore, 1 GPU" in yarnml("validate", "good.yaml").stdout
    assert yarnml.json("validate", "bad.yaml", code=2)["problems"] == [
        {"where": "bad.yaml:2", "key": "qeue", "message": 'unknown key; did you mean "queue"?'}
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("submit absent.yaml", "absent.yaml: cannot be read: No such file"),
        ("submit .", "Is a directory"),
        ("submit spec.json", "`yarnml sandbox up`. To run on this machine without Hadoop, use --local."),
        ("submit spec.json --local --set outputs.m=hdfs:///m", "It is needed for hdfs:///m."),
        ("submit spec.json -p date", "write it as NAME=VALUE"),
        ("status 42", "is not a job's id"),
        ("status local_1_1", "There is no job local_1_1"),
        ("list --since 7", "7 has no unit"),
    ],
)
def test_a_mistake_on_the_command_line_exits_with_2_and_says_what_it_was(yarnml, spec, arguments, message):
    spec(command="true")
    result = yarnml(*arguments.split(), "--json", code=2)
    assert message in result.stderr
    assert message in json.loads(result.stdout)["error"]


def test_a_reader_that_has_seen_enough_does_not_cost_the_job_its_verdict(spec):
    script = '"$0" submit --local "$1" | head -1; exit ${PIPESTATUS[0]}'
    job = spec(command="seq 500000; exit 7")
    done = subprocess.run(["bash", "-c", script, EXECUTABLE, job], capture_output=True, text=True)
    assert (done.returncode, done.stdout, "exited with code 7" in done.stderr) == (1, "[worker:0] 1\n", True)


def test_a_terminal_gets_a_live_table_and_the_logs_as_text(spec):
    screen, terminal = pty.openpty()
    command = [EXECUTABLE, "submit", "--local", spec(command="echo '[bold]:smile:'; sleep 1")]
    process = subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, env={**os.environ, "TERM": "xterm"}
    )
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # how a terminal says that its last writer has gone
        while chunk := os.read(screen, 4096):
            drawn += chunk
    text = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", drawn.decode())
    assert process.wait() == 0
    assert "[worker:0] [bold]:smile:" in text
    assert re.search(r"worker:0 +RUNNING +127\.0\.0\.1.*worker:0 +SUCCEEDED", text, re.DOTALL)
