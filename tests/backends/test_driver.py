"""Which driver serves a command. No JVM is started."""

import socket
from dataclasses import replace

import pytest

from yarnml.backends.yarn import driver, jvm, keeping
from yarnml.backends.yarn.jvm import Recipe
from yarnml.backends.yarn.keeping import Endpoint
from yarnml.backends.yarn.rpc import Unavailable
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import Identity

KEPT, NEW = Endpoint(1, "", ""), Endpoint(2, "", "")


@pytest.fixture
def config(configured, write, monkeypatch):
    for program in ("java", "yarn"):
        home = write(f"home/bin/{program}", mode=0o755).parent.parent
    for name in ("JAVA_HOME", "HADOOP_HOME"):
        monkeypatch.setenv(name, str(home))
    return configured({"a": "1"})


def test_any_change_in_what_a_driver_reads_calls_for_another(config, configured, write, monkeypatch):
    seen = []

    def is_new(options=()):
        seen.append(Recipe(config, list(options)).facts())
        return seen[-1] not in seen[:-1]

    assert is_new()
    monkeypatch.setenv("OLDPWD", "/elsewhere")
    assert not is_new()
    assert is_new(["-Dx=1"])
    configured({"a": "22"})
    assert is_new()
    monkeypatch.setenv("HADOOP_USER_NAME", "ben")
    assert is_new()
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{write('ticket', 'old')}")
    monkeypatch.setattr(jvm, "identity", lambda config: Identity("ana", "ana@REALM"))
    assert is_new()
    write("ticket", "renewed")
    assert is_new()


def test_so_does_a_change_in_an_included_file_or_in_a_variable_that_a_setting_names(config, write, monkeypatch):
    def facts(value, cluster):
        entry = f"<property><name>fs.defaultFS</name><value>{value}</value></property>"
        write("more.xml", f"<configuration>{entry}</configuration>")
        monkeypatch.setenv("CLUSTER", cluster)
        return repr(Recipe(HadoopConfig(config.folder), []).facts())

    write("conf/core-site.xml", '<configuration><include href="../more.xml"/></configuration>')
    assert facts("hdfs://a", "x") == facts("hdfs://a", "y") != facts("hdfs://b", "y")
    assert facts("hdfs://${env.CLUSTER}", "x") != facts("hdfs://${env.CLUSTER}", "y")


class FakeJvm:
    def __init__(self, *arguments):
        pass

    def endpoint(self):
        return NEW


@pytest.fixture
def submit(config, monkeypatch):
    """With a kept driver that fails so. Returns the job's id or the error, and the drivers that got the job."""

    def submit(error, who=None):
        asked = []

        def ask(endpoint, method, *rest):
            asked.extend([endpoint] * (method == "submit"))
            if (endpoint, method) == (KEPT, "submit"):
                raise error
            return {"id": "job"}

        monkeypatch.setattr(keeping, "is_allowed", lambda: True)
        monkeypatch.setattr(keeping, "borrow", lambda facts: keeping.Loan(KEPT, socket.socket()))
        monkeypatch.setattr(driver, "Jvm", FakeJvm)
        monkeypatch.setattr(driver, "_ask", ask)
        recipe = Recipe(config, [])
        recipe.who = replace(recipe.who, **who or {})
        try:
            return driver.Driver(recipe, lambda: ("", ""), keep=True).submit({}), asked
        except (ClusterError, UsageError) as failure:
            return str(failure), asked

    return submit


def test_what_a_kept_driver_refuses_goes_to_a_new_one(submit):
    assert submit(ClusterError("Failed to submit:\nGSS initiate failed")) == ("job", [KEPT, NEW])


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (ClusterError("Failed:\nunknown queue"), "Change the spec's queue"),
        (Unavailable("deadline"), "may have submitted"),
    ],
)
def test_a_mistake_in_the_spec_or_a_job_that_may_be_running_is_not_sent_again(submit, error, message):
    outcome, asked = submit(error)
    assert (message in outcome, asked) == (True, [KEPT])


def test_a_command_that_has_only_tokens_borrows_none(submit):
    assert submit(AssertionError(), {"token_file": "tokens"}) == ("job", [NEW])
