import json
from dataclasses import replace

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import AgentConnected, AgentSaid, ContainerEnded, ContainerGranted
from yarnml.coordinator.instructions import ReleaseContainer, RequestContainers
from yarnml.protocol.messages import Exited, Hello, Start
from yarnml.protocol.roles import Kind


def test_nothing_starts_until_the_whole_gang_is_ready_however_long_that_takes():
    job = Scenario({"chief": role(), "worker": role(instances=2)}).ready("chief:0", "worker:0")
    job.wait(30)
    assert (job.sent(Start), job.status.state) == ({}, "PENDING")
    assert job.status.waiting == "Waiting for capacity: has 2 of 3 containers, lacking 1 for worker"

    job.ready("worker:1")
    clusters = [json.loads(start.variables()["YARNML_CLUSTER"]) for start in job.sent(Start).values()]
    assert clusters == [{"chief": ["chief0:2222"], "worker": ["worker0:2222", "worker1:2222"]}] * 3


def test_a_role_is_requested_only_when_all_that_it_comes_after_have_succeeded():
    job = Scenario({"prepare": role(instances=2), "db": role(kind=Kind.SERVER), "worker": role(after=["prepare"])})
    assert job.instructions == [RequestContainers("prepare", 2), RequestContainers("db", 1)]
    job.ready("prepare:0", "prepare:1", "db:0")
    assert job.exit("prepare:0") == [ReleaseContainer("prepare:0")]
    assert job.exit("prepare:1") == [ReleaseContainer("prepare:1"), RequestContainers("worker", 1)]
    job.ready("worker:0")
    assert list(json.loads(job.sent(Start)["worker:0"].variables()["YARNML_CLUSTER"])) == ["db", "worker"]


def test_a_role_that_comes_after_a_failure_is_never_requested():
    job = Scenario({"prepare": role(), "worker": role(after=["prepare"])}).ready("prepare:0")
    job.exit("prepare:0", 1)
    assert RequestContainers("worker", 1) not in job.instructions
    assert (job.status.state, job.states) == ("FAILED", {"prepare:0": "FAILED", "worker:0": "STOPPED"})


def test_a_container_that_dies_before_it_registers_fails_the_job_at_once():
    job = Scenario({"worker": role(instances=3)}).ready("worker:0")
    job.grant("worker:1")
    job.handle(ContainerEnded, "worker:1", "container_lost", "YARN says: disk failed")
    assert (
        job.status.cause.message
        == "worker:1 lost its container on node-worker1 before it was ready (YARN says: disk failed)"
    )
    assert (job.status.state, job.sent(Start)) == ("FAILED", {})


def test_a_gang_starts_without_a_sidecar_that_never_came_up():
    job = Scenario({"worker": role(), "board": role(kind=Kind.SIDECAR)}).ready("worker:0")
    job.grant("board:0")
    job.handle(ContainerEnded, "board:0", "container_lost", "gone")
    assert list(job.sent(Start)) == ["worker:0"]


def test_a_surplus_container_and_an_agent_of_an_earlier_master_are_turned_away():
    job = Scenario({"worker": role()})
    assert job.handle(AgentConnected, Hello("old", "worker", "host", master_attempt=0)) == [ReleaseContainer("old")]
    job.ready()
    assert job.handle(ContainerGranted, "extra", "worker", "host") == [ReleaseContainer("extra")]


def test_a_message_of_another_generation_changes_nothing():
    job = Scenario({"worker": role()}).ready()
    stale = replace(job.sent(Start)["worker:0"].run, generation=0)
    assert job.handle(AgentSaid, "worker:0", Exited(stale, 0)) == []
    assert job.states == {"worker:0": "RUNNING"}


def test_a_task_with_no_gpus_sees_none_whatever_env_says():
    env = {"CUDA_VISIBLE_DEVICES": "0"}
    starts = Scenario({"chief": role(gpus=1), "worker": role(env=env)}).ready().sent(Start)
    assert "CUDA_VISIBLE_DEVICES" not in starts["chief:0"].env
    assert starts["worker:0"].env["CUDA_VISIBLE_DEVICES"] == ""


def test_a_job_that_asks_for_no_gpus_may_name_devices_itself():
    starts = Scenario({"worker": role(env={"CUDA_VISIBLE_DEVICES": "0"})}).ready().sent(Start)
    assert starts["worker:0"].env["CUDA_VISIBLE_DEVICES"] == "0"


def test_pytorchs_rank_0_starts_first_so_that_its_store_refuses_nobody():
    starts = Scenario({"worker": role(instances=2)}, framework="pytorch").ready().sent(Start)
    assert starts["worker:0"].delay_seconds == 0 < starts["worker:1"].delay_seconds
