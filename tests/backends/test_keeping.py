"""The keeper, with `cat` for a JVM: it too lives until its stdin closes."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.waiting import eventually, is_alive
from yarnml.backends.yarn import keeping
from yarnml.backends.yarn.keeping import Endpoint

ENDPOINT = Endpoint(1234, "certificate", "key")


@pytest.fixture
def facts(tmp_path):
    return str(tmp_path)


@pytest.fixture
def leave(facts):
    """Returns the ids of the JVM and of its keeper."""
    jvms, keepers = [], []

    def leave():
        jvms.append(jvm := subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        with jvm.stdin:
            if not keeping.leave(facts, jvm, ENDPOINT, {}):
                return None
        keepers.append(keeper := eventually(lambda: keeper_of(jvm)))
        return jvm.pid, keeper.pid

    yield leave
    for process in (*jvms, *keepers):
        with suppress(psutil.NoSuchProcess):  # a keeper ends with its JVM
            process.kill()


def keeper_of(jvm):
    children = psutil.Process().children()
    return next((each for each in children if is_alive(each.pid) and str(jvm.pid) in each.cmdline()[-2:]), None)


def end(*pids):
    return eventually(lambda: not any(map(is_alive, pids)), 20)


def test_a_driver_is_lent_only_for_the_same_facts_and_only_one_is_kept(leave, facts):
    assert keeping.borrow(facts) is None
    leave()
    assert keeping.borrow((facts, "another ticket")) is None
    assert [keeping.borrow(facts).endpoint for _ in range(2)] == [ENDPOINT] * 2
    assert leave() is None


def test_it_ends_when_idle_but_not_while_it_is_borrowed(leave, facts, monkeypatch):
    monkeypatch.setattr(keeping, "IDLE_SECONDS", 0.5)
    pids = leave()
    loan = keeping.borrow(facts)
    time.sleep(1.2)
    assert all(map(is_alive, pids))
    loan.close()
    assert end(*pids)


@pytest.mark.parametrize("victim", [0, 1], ids=["jvm", "keeper"])
def test_neither_outlives_the_other(leave, facts, victim):
    pids = leave()
    os.kill(pids[victim], signal.SIGKILL)
    assert end(*pids)
    assert keeping.borrow(facts) is None


def test_a_rejected_one_gives_up_its_place_at_once_and_ends_after_its_last_borrower(leave, facts):
    jvm, keeper = leave()
    os.kill(jvm, signal.SIGSTOP)
    other = keeping.borrow(facts)
    keeping.borrow(facts).reject()
    eventually(lambda: keeping.borrow(facts) is None)
    assert leave() is not None
    assert is_alive(jvm)
    other.close()
    assert end(jvm, keeper)


def test_a_frozen_keeper_is_passed_over(leave, facts, monkeypatch):
    monkeypatch.setattr(keeping, "ANSWER_SECONDS", 0.1)
    os.kill(leave()[1], signal.SIGSTOP)
    assert keeping.borrow(facts) is None


def test_a_keeper_of_another_user_is_not_trusted(leave, facts, monkeypatch):
    leave()
    address, stranger = keeping._address(facts), os.getuid() + 1
    monkeypatch.setattr(keeping, "_address", lambda facts: address)
    monkeypatch.setattr(os, "getuid", lambda: stranger)
    assert keeping.borrow(facts) is None


@pytest.mark.parametrize(
    ("name", "value"),
    [("YARNML_KEEP_DRIVER", "0"), ("OOZIE_ACTION_CONF_XML", "a"), ("AIRFLOW_CTX_DAG_ID", "d"), ("CONTAINER_ID", "c")],
)
def test_none_is_kept_under_a_scheduler_or_when_it_is_turned_off(monkeypatch, name, value):
    monkeypatch.setattr(os, "environ", {})
    assert keeping.is_allowed()
    monkeypatch.setenv(name, value)
    assert not keeping.is_allowed()
