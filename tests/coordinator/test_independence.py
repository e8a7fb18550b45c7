"""Roles whose tasks start alone, may fail, or have their own deadlines."""

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import TookOver
from yarnml.protocol.messages import Drained, Exited, Start
from yarnml.protocol.plan import Outlives, Restarts, Timeouts
from yarnml.protocol.roles import Restart

ALONE = role(instances=3, starts_alone=True, restart=Restart.ALONE)


def test_tasks_that_start_alone_take_turns_in_a_cluster_with_room_for_one():
    job = Scenario({"worker": ALONE}, timeouts=Timeouts(finish=None))
    for name in ("worker:0", "worker:1", "worker:2"):
        job.ready(name).wait(600)
        assert job.running == {name: (name, 1)}
        job.exit(name)
    assert job.status.state == "SUCCEEDED"


def test_a_gang_does_not_wait_for_them_though_they_wait_for_it():
    job = Scenario({"chief": role(), "worker": ALONE}).ready("worker:0")
    assert not job.running
    assert list(job.ready("chief:0").running) == ["chief:0", "worker:0"]


def test_the_job_goes_on_without_a_task_that_may_fail_and_does_not_replace_it():
    job = Scenario({"worker": role(instances=3, may_fail=True)}).ready()
    job.exit("worker:1", 3)
    job.lose("worker:2")
    assert (list(job.running), job.outstanding("worker")) == (["worker:0"], 0)
    job.exit("worker:0")
    assert (job.status.state, list(job.states.values())) == ("SUCCEEDED", ["SUCCEEDED", "FAILED", "FAILED"])
    assert "worker:1 exited with code 3" in job.status.warnings[0]


@pytest.mark.parametrize(("name", "failing"), [("worker", ["worker:0"]), ("head", ["head:0", "head:1"])])
def test_neither_the_chief_nor_the_last_task_may_fail(name, failing):
    job = Scenario({name: role(instances=2, may_fail=True)}).ready()
    for task in failing:
        job.exit(task, 1)
    assert (job.obey_stops().status.state, job.status.cause.task) == ("FAILED", failing[-1])


def test_a_gang_that_starts_again_has_all_its_tasks_back():
    job = Scenario({"worker": role(instances=2, may_fail=True)}, Restarts(on_failure=1)).ready()
    job.exit("worker:1", 1)
    job.exit("worker:0", 1)
    assert job.ready("worker:new").running == {"worker:0": ("worker:0", 2), "worker:1": ("worker:new", 2)}


@pytest.mark.parametrize(("fails", "state"), [(True, "FAILED"), (False, "SUCCEEDED")])
def test_a_role_may_outlive_others_only_by_so_much(fails, state):
    roles = {"a": role(), "b": role(), "judge": role(outlives=Outlives(["a", "b"], 60, fails))}
    job = Scenario(roles).ready()
    for name in ("a:0", "b:0"):
        job.wait(600)
        job.exit(name)
    job.wait(0)
    job.wait(59)
    assert list(job.obey_stops().running) == ["judge:0"]
    job.wait(1)
    assert job.obey_stops().status.state == state
    assert "judge:0 outlived a, b by more than 1m" in job.status.verdict() + str(job.status.warnings)


def test_each_run_of_a_task_has_the_whole_of_timeouts_task():
    job = Scenario({"worker": role()}, Restarts(on_failure=1), timeouts=Timeouts(task=60)).ready()
    job.wait(60)
    job.exit("worker:0", None, signal="SIGTERM", stopped=True)
    job.wait(59)
    assert job.running == {"worker:0": ("worker:0", 2)}
    job.wait(1)
    job.exit("worker:0", None, signal="SIGTERM", stopped=True)
    assert (job.status.cause.kind, job.status.exit_code) == ("task_timeout", 5)


def test_what_a_role_hands_on_reaches_later_roles_even_if_its_master_dies_first():
    job = Scenario({"am": role(), "worker": role(after=["am"])}, Restarts(), framework="tony-standalone").ready("am:0")
    job.say("am:0", Exited, 0, None, False)
    job.handle(TookOver, 2)
    job.ready("am:again").say("am:again", Exited, 0, None, False)
    job.say("am:again", Drained, marked="--lr 0.1")
    assert job.ready("worker:0").sent(Start)["worker:0"].env["MODEL_PARAMS"] == "--lr 0.1"
