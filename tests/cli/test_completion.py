import os
import shutil
import socket
import subprocess
import time

import pytest

from tests.support.command import EXECUTABLE

# What bash does on Tab, with the function that the script has registered.
TAB = """
eval "$(yarnml completion bash)"
COMP_WORDS=(yarnml "$@") COMP_CWORD=$#
$(complete -p yarnml | sed 's/.*-F //')
printf '%s\\n' "${COMPREPLY[@]}"
"""


@pytest.fixture(autouse=True)
def _on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{EXECUTABLE.parent}:{os.environ['PATH']}")


def offered(*words):
    done = subprocess.run([shutil.which("bash"), "-c", TAB, "bash", *words], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["oo"], ["oozie"]),
        (["sandbox", "d"], ["down"]),
        (["submit", "spec.yaml", "--d"], ["--detach", "--dry-run"]),
        (["init", "py"], ["pytorch"]),
    ],
)
def test_bash_completes_commands_options_and_choices(words, expected):
    assert offered(*words) == expected


def test_jobs_ids_are_offered_even_while_the_cluster_is_silent(yarnml, spec, configured, monkeypatch):
    job = yarnml("submit", "--local", spec(name="two\nlines", command="true")).job_id
    assert offered("logs", "") == [job]
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        config = configured({"fs.defaultFS": f"hdfs://{address}", "yarn.resourcemanager.webapp.address": address})
        monkeypatch.setenv("HADOOP_CONF_DIR", str(config.folder))
        started = time.monotonic()
        assert offered("status", "") == [job]
        assert 2 <= time.monotonic() - started < 10


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_each_shell_gets_a_script_that_asks_in_its_own_way(yarnml, shell):
    assert f"_YARNML_COMPLETE={shell}_complete" in yarnml("completion", shell).stdout
