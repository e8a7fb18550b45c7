import json

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import AgentDisconnected, AgentSaid, TookOver
from yarnml.coordinator.instructions import PublishOutputs, Send
from yarnml.protocol.messages import AskStacks, Evicted, Exited, Stacks, Start, Stop, Unfit, Uploaded, Urgency
from yarnml.protocol.plan import OutputPlan, Restarts, Timeouts
from yarnml.protocol.roles import Kind, Restart

PAIR = {"worker": role(instances=2)}
MODEL = {"model": OutputPlan("hdfs://nn/m")}


def spent(job):
    return tuple(job.status.restarts_spent.values())


def test_a_gang_restarts_in_its_own_containers_on_new_ports_until_the_budget_is_spent():
    job = Scenario(PAIR, Restarts(1, 10)).ready()
    job.exit("worker:1", 3, stderr="boom")
    job.obey_stops()
    assert job.running == {"worker:0": ("worker:0", 2), "worker:1": ("worker:1", 2)}
    assert (job.released, job.outstanding("worker"), spent(job)) == ([], 0, (1, 0))
    assert 2222 not in {start.port for start in job.sent(Start).values()}
    assert job.status.restarts[0].cause.log_tail == "boom"

    job.exit("worker:0", 4)
    job.obey_stops()
    assert (job.status.state, job.status.cause.exit_code) == ("FAILED", 4)
    assert "It had already spent 1 of restarts.on_failure." in job.status.verdict()


def test_a_parameter_servers_worker_restarts_alone_on_its_old_port_unless_its_container_is_gone():
    roles = {"chief": role(), "worker": role(kind=Kind.SERVER, restart=Restart.IN_PLACE)}
    job = Scenario(roles, Restarts(1, 1)).ready()
    job.exit("worker:0", None, signal="SIGKILL")
    assert job.running == {"chief:0": ("chief:0", 1), "worker:0": ("worker:0", 2)}
    assert (job.sent(Start)["worker:0"].port, job.sent(Stop)) == (2222, {})

    job.lose("worker:0").obey_stops().ready("worker:new")
    assert job.running == {"chief:0": ("chief:0", 3), "worker:0": ("worker:new", 3)}


def test_an_independent_task_moves_alone_and_those_that_have_finished_do_not_run_again():
    job = Scenario({"worker": role(instances=3, restart=Restart.ALONE)}, Restarts()).ready()
    job.exit("worker:0")
    job.lose("worker:1").ready("worker:new")
    assert job.running == {"worker:1": ("worker:new", 2), "worker:2": ("worker:2", 1)}


def test_a_rank_that_had_finished_runs_again_with_its_gang_and_only_its_last_upload_is_published():
    job = Scenario(PAIR, Restarts(1, 0), outputs=MODEL).ready()
    job.exit("worker:0")
    job.say("worker:0", Uploaded)
    job.exit("worker:1", 1)
    job.ready("worker:new")
    for container in ("worker:new", "worker:1"):
        job.exit(container)
        job.say(container, Uploaded)
    assert job.instructions[-1] == PublishOutputs(["worker:0.1.2", "worker:1.1.2"], set())


@pytest.mark.parametrize("kind", ["preempted", "node_lost", "disk", "localisation", "container_lost"])
def test_the_clusters_faults_never_spend_on_failure_even_when_a_peer_falls_over_first(kind):
    job = Scenario(PAIR, Restarts(0, 1)).ready()
    job.say("worker:0", Exited, 1)
    job.lose("worker:1", kind)
    job.exit("worker:0", 1)
    assert job.outstanding("worker") == 1
    job.ready("worker:new")
    assert job.running == {"worker:0": ("worker:0", 2), "worker:1": ("worker:new", 2)}
    assert (spent(job), job.status.restarts[0].cause.kind) == ((0, 1), kind)


def test_a_frozen_node_is_waited_for_and_blamed_and_nothing_it_says_on_waking_counts():
    job = Scenario(PAIR, Restarts(0, 1)).ready()
    stale = job.sent(Start)["worker:1"].run
    job.wait(3, silent=["worker:1"])
    job.exit("worker:0", 1, stderr="timed out")
    job.wait(27, silent=["worker:1"])
    job.ready("worker:new")
    assert job.handle(AgentSaid, "worker:1", Exited(stale, 0)) == []
    assert (job.states["worker:1"], job.status.restarts[0].cause.kind) == ("RUNNING", "heartbeat")


def test_a_memory_kill_is_the_jobs_own_failure_though_it_looks_like_a_lost_container_at_first():
    job = Scenario(PAIR, Restarts(0, 10)).ready()
    job.handle(AgentDisconnected, "worker:1")
    job.obey_stops().lose("worker:1", "memory")
    assert (job.status.state, job.status.cause.kind, spent(job)) == ("FAILED", "memory", (0, 0))


def test_the_kernels_memory_kill_gives_the_limit_the_peak_and_the_key():
    job = Scenario({"worker": role(memory_mib=512)}).ready()
    job.exit("worker:0", None, signal="SIGKILL", peak_mib=509, out_of_memory=True)
    assert job.status.cause.kind == "memory"
    assert all(words in job.status.verdict() for words in ("512 MiB", "509 MiB", "roles.worker.memory"))


def test_a_program_that_cannot_be_started_is_not_tried_again():
    job = Scenario(PAIR, Restarts(5, 5)).ready()
    job.say("worker:0", Unfit, "setup", "no such program")
    assert job.obey_stops().status.cause.kind == "setup"


def test_on_eviction_the_peers_are_asked_to_save_and_are_ended_only_when_that_is_hopeless():
    job = Scenario({**PAIR, "ps": role(kind=Kind.SERVER)}, Restarts()).ready()
    job.say("worker:1", Evicted)
    assert (job.sent(Stop)["worker:0"].urgency, "ps:0" in job.sent(Stop)) == (Urgency.SAVE, False)
    job.handle(AgentDisconnected, "worker:1")
    assert [job.sent(Stop)[name].urgency for name in ("worker:0", "ps:0")] == [Urgency.END] * 2


def test_a_gang_leaves_a_node_that_keeps_failing_and_holds_on_to_it_until_another_is_granted():
    job = Scenario({"worker": role()}, Restarts(5, 0)).ready("worker:0", host="bad")
    job.exit("worker:0", 1)
    assert job.running == {"worker:0": ("worker:0", 2)}
    job.exit("worker:0", 1)
    assert job.status.waiting.startswith("Waiting for capacity, away from bad")
    job.ready("worker:again", host="bad")
    assert (job.running, job.released, job.outstanding("worker")) == ({}, [], 1)
    job.ready("worker:good", host="good")
    assert (job.running, sorted(job.released)) == ({"worker:0": ("worker:good", 3)}, ["worker:0", "worker:again"])


def test_a_failing_node_is_better_than_none():
    job = Scenario({"worker": role()}, Restarts(5, 0)).ready()
    job.exit("worker:0", 1)
    job.exit("worker:0", 1)
    job.wait(20)
    assert (job.running, job.outstanding("worker")) == ({"worker:0": ("worker:0", 3)}, 0)


def test_a_full_disk_costs_the_container_and_is_the_clusters_fault():
    job = Scenario({"worker": role()}, Restarts()).ready()
    job.exit("worker:0", 1, disk_is_full=True)
    assert (job.released, spent(job), job.status.restarts[0].cause.kind) == (["worker:0"], (0, 1), "disk")


def test_containers_that_one_node_fails_to_start_are_one_fault_and_three_nodes_in_a_row_end_the_job():
    job = Scenario({"worker": role(instances=3)}, Restarts())
    for name in "abc":
        job.grant(f"worker:{name}", "first")
    job.now += 1
    for name in "abc":
        job.lose(f"worker:{name}", "localisation")
    assert (spent(job), job.outstanding("worker")) == ((0, 1), 3)
    for host in ("second", "third"):
        job.grant(f"worker:{host}", host)
        job.lose(f"worker:{host}", "localisation")
    assert "third failed to fetch the job's files" in job.status.verdict()


def test_a_server_that_fails_takes_the_later_gang_with_it_but_not_the_roles_that_it_came_after():
    roles = {"prepare": role(), "db": role(kind=Kind.SERVER), "worker": role(after=["prepare"])}
    job = Scenario(roles, Restarts(1, 0)).ready("prepare:0", "db:0")
    job.exit("prepare:0")
    job.ready("worker:0").exit("db:0", 1)
    job.obey_stops()
    starts = job.sent(Start)
    assert job.running == {"db:0": ("db:0", 2), "worker:0": ("worker:0", 2)}
    assert json.loads(starts["worker:0"].variables()["YARNML_CLUSTER"])["db"] == [f"db0:{starts['db:0'].port}"]


def test_a_stall_is_reported_with_each_tasks_stack_before_anything_is_stopped():
    job = Scenario({"worker": role(instances=3), "ps": role(kind=Kind.SERVER)}, timeouts=Timeouts(stall=60)).ready()
    assert job.wait(60, active=["worker:0"]) == job.wait(64, active=["ps:0"]) == []
    assert {type(each.message) for each in job.wait(1) if isinstance(each, Send)} == {AskStacks}
    for task, stack in {"worker:0": "in barrier", "worker:1": "in sleep", "worker:2": "in barrier"}.items():
        job.say(task, Stacks, stack)
    assert job.sent(Stop) == {}
    job.say("ps:0", Stacks, "in join")
    assert (job.obey_stops().status.cause.kind, job.status.exit_code) == ("stall", 5)
    assert "ps:0:\n  | in join\nworker:1:\n  | in sleep\nworker:0, worker:2:\n  | in barrier" in job.status.verdict()


def test_a_node_that_freezes_for_a_while_is_no_stall():
    job = Scenario(PAIR, timeouts=Timeouts(stall=10)).ready()
    assert job.wait(25, silent=["worker:1"]) == job.wait(1, active=["worker:1"]) == []


def test_a_new_master_keeps_the_counts_and_the_finished_stages_and_asks_only_for_what_is_left():
    job = Scenario({"prepare": role(), "worker": role(after=["prepare"])}, Restarts(1, 1)).ready("prepare:0")
    job.exit("prepare:0")
    job.ready("worker:0").exit("worker:0", 1)
    job.handle(TookOver, 2)
    assert (job.outstanding("prepare"), job.outstanding("worker"), spent(job)) == (0, 1, (1, 1))
    assert job.ready("worker:new").running == {"worker:0": ("worker:new", 3)}
    job.handle(TookOver, 3)
    assert job.status.cause.kind == "master"


def test_containers_that_went_with_a_master_are_not_paid_for_twice():
    job = Scenario(PAIR, Restarts(0, 1)).ready()
    job.handle(AgentDisconnected, "worker:1")
    job.obey_stops().handle(TookOver, 2)
    assert ([each.cause.kind for each in job.status.restarts], job.outstanding("worker")) == (["master"], 2)


def test_a_new_master_runs_nothing_of_a_job_that_was_failing():
    job = Scenario(PAIR, Restarts(0, 10)).ready()
    job.exit("worker:0", 3)
    job.handle(TookOver, 2)
    assert (job.status.state, job.status.cause.exit_code) == ("FAILED", 3)
