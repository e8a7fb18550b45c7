import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import Aborted, AgentDisconnected, ContainerEnded, OutputsPublished
from yarnml.coordinator.instructions import Finish, PublishOutputs
from yarnml.protocol.messages import Evicted, Stop, Upload, Uploaded
from yarnml.protocol.plan import OutputPlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import Cause

MODEL = {"model": OutputPlan("hdfs://nn/models/m")}


def test_the_first_failure_is_the_cause_and_those_it_set_off_are_named_apart():
    job = Scenario({"chief": role(), "worker": role(instances=2)}).ready()
    job.exit("worker:1", 3, stderr="ValueError: bad\nrow 7")
    job.exit("chief:0", 1, stderr="connection reset")
    job.obey_stops()
    assert job.status.verdict() == (
        "job failed: worker:1 exited with code 3 on node-worker1. Its stderr ends:\n"
        "  | ValueError: bad\n"
        "  | row 7\n"
        "Failed after it: chief:0.\n"
        "Stopped as a result: worker:0.\n"
        "Full log: yarnml logs application_1_0001 worker:1"
    )


def test_a_chiefs_success_does_not_hide_a_workers_later_failure():
    job = Scenario({"chief": role(), "worker": role()}).ready()
    job.exit("chief:0")
    job.exit("worker:0", 3)
    assert (job.status.state, job.status.cause.exit_code, job.status.exit_code) == ("FAILED", 3, 1)


def test_servers_and_sidecars_are_stopped_when_the_tasks_are_done():
    job = Scenario({"worker": role(), "ps": role(kind=Kind.SERVER), "board": role(kind=Kind.SIDECAR)}).ready()
    job.exit("worker:0")
    assert not job.status.ended
    job.obey_stops()
    assert (job.status.state, job.states) == (
        "SUCCEEDED",
        {"worker:0": "SUCCEEDED", "ps:0": "STOPPED", "board:0": "STOPPED"},
    )


def test_a_server_that_had_failed_before_its_stop_arrived_still_fails_the_job():
    job = Scenario({"worker": role(), "ps": role(kind=Kind.SERVER)}).ready()
    job.exit("worker:0")
    job.exit("ps:0", 2)
    assert (job.status.state, job.status.cause.task) == ("FAILED", "ps:0")


def test_a_sidecars_failure_only_warns():
    job = Scenario({"worker": role(), "board": role(kind=Kind.SIDECAR)}).ready()
    job.exit("board:0", 1)
    job.exit("worker:0")
    assert job.status.state == "SUCCEEDED"
    assert "board:0 exited with code 1" in job.status.warnings[0]


@pytest.mark.parametrize(
    ("kind", "exit_code", "words"),
    [
        ("memory", 1, ["physical memory than its 512 MiB", "Raise roles.worker.memory"]),
        ("virtual_memory", 1, ["did not run out of RAM", "yarn.nodemanager.vmem-check-enabled"]),
        ("preempted", 4, ["the cluster's doing"]),
        ("node_lost", 4, ["lost with its node node-worker0"]),
    ],
)
def test_a_vanished_task_stays_the_cause_while_the_backend_is_asked_why(kind, exit_code, words):
    job = Scenario({"worker": role(instances=2, memory_mib=512)}).ready()
    job.say("worker:0", Evicted)
    job.exit("worker:1", 1, stderr="my peer is gone")
    job.exit("worker:0", None, signal="SIGTERM", stopped=True)
    job.wait(5)
    assert job.status.waiting == "Waiting to be told why worker:0 lost its container"

    job.handle(ContainerEnded, "worker:0", kind, "YARN says: so")
    assert (job.status.cause.task, job.status.cause.kind, job.status.exit_code) == ("worker:0", kind, exit_code)
    assert all(word in job.status.verdict() for word in words)


def test_the_backend_is_not_waited_for_for_ever_and_the_logs_are_marked_as_partial():
    job = Scenario({"worker": role()}).ready()
    job.handle(AgentDisconnected, "worker:0")
    job.wait(15)
    assert (job.status.cause.kind, job.state.partial_logs) == ("container_lost", {"worker:0"})


def test_success_waits_for_every_upload_and_then_for_the_publication():
    job = Scenario({"worker": role(), "chief": role()}, outputs=MODEL).ready()
    job.exit("worker:0")
    job.exit("chief:0")
    assert job.sent(Upload)["chief:0"].urls == {"model": "hdfs://nn/models/.m.application_1_0001/chief-0"}
    job.say("worker:0", Uploaded)
    assert job.status.waiting == "Uploading the outputs of chief:0"
    assert job.say("chief:0", Uploaded)[-1] == PublishOutputs(["chief:0", "worker:0"], set())
    assert job.status.outputs == {}
    job.handle(OutputsPublished)
    assert (job.status.state, job.status.outputs) == ("SUCCEEDED", {"model": "hdfs://nn/models/m"})


@pytest.mark.parametrize(
    "mishap",
    [
        lambda job: job.say("worker:0", Uploaded, "quota exceeded"),
        lambda job: job.handle(ContainerEnded, "worker:0", "preempted", "so"),
    ],
)
def test_an_upload_that_does_not_finish_is_no_success(mishap):
    job = Scenario({"worker": role()}, outputs=MODEL).ready()
    job.exit("worker:0")
    assert mishap(job)[-1] == Finish(discard_uploads=False)
    assert job.status.state == "FAILED"
    assert "kept in hdfs://nn/models/.m.application_1_0001" in job.status.warnings[0]


def test_a_server_that_fails_once_the_work_is_done_does_not_cost_the_chiefs_upload():
    job = Scenario({"chief": role(), "ps": role(kind=Kind.SERVER)}, outputs=MODEL).ready()
    job.exit("chief:0")
    job.exit("ps:0", 1)
    assert not job.status.ended
    assert job.say("chief:0", Uploaded)[-1] == Finish(discard_uploads=False)


def test_a_server_that_falls_over_because_another_was_stopped_has_not_failed():
    job = Scenario({"chief": role(), "ps": role(kind=Kind.SERVER), "worker": role(kind=Kind.SERVER)}).ready()
    job.exit("chief:0")
    job.exit("ps:0", None, signal="SIGTERM", stopped=True)
    job.exit("worker:0", 1)
    assert (job.status.state, job.states["worker:0"]) == ("SUCCEEDED", "STOPPED")


def test_a_dead_node_is_not_blamed_on_the_peer_that_noticed_it_first():
    job = Scenario({"worker": role(instances=2)}).ready()
    job.wait(20, silent=["worker:1"])
    job.exit("worker:0", 1, stderr="timed out")
    job.handle(ContainerEnded, "worker:1", "node_lost", "YARN says: lost")
    assert (job.status.cause.task, job.status.exit_code) == ("worker:1", 4)


def test_a_kill_stops_running_tasks_and_drops_waiting_ones():
    job = Scenario({"a": role(), "b": role(after=["a"])}).ready("a:0")
    job.handle(Aborted, Cause("killed", "ana asked for it"))
    assert list(job.sent(Stop)) == ["a:0"]
    job.obey_stops()
    assert (job.status.state, job.status.exit_code, job.states) == ("KILLED", 3, {"a:0": "KILLED", "b:0": "KILLED"})


def test_gpu_seconds_run_from_grant_to_release():
    job = Scenario({"worker": role(instances=2, gpus=2)}).ready()
    job.wait(10)
    job.exit("worker:1")
    job.wait(5)
    assert job.status.gpu_seconds == 2 * 10 + 2 * 15
