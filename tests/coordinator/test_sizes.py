"""Giving containers back, spares and elastic roles."""

import json

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import AgentDisconnected, ScaleOrdered
from yarnml.protocol.messages import Start, Stop, Urgency
from yarnml.protocol.plan import Restarts, Timeouts
from yarnml.protocol.roles import Kind

ELASTIC = {"worker": role(instances=2, max_instances=4)}


def seconds_until(job, condition):
    began = job.now
    while not condition():
        assert job.now - began < 2000
        job.wait(1)
    return job.now - began


def test_a_part_of_a_gang_is_given_back_and_asked_for_again_after_a_pause_and_then_held_longer():
    job = Scenario({"worker": role(instances=3)}).ready("worker:0", "worker:1")
    assert 60 <= seconds_until(job, lambda: job.released) <= 90
    assert (job.released, job.outstanding("worker"), job.sent(Start)) == (["worker:0", "worker:1"], 0, {})
    assert "it had 2 of 3 containers, lacking 1 for worker, and gave them back" in job.status.waiting
    assert 30 <= seconds_until(job, lambda: job.outstanding("worker") == 3) <= 90
    job.ready("worker:a")
    assert 120 <= seconds_until(job, lambda: "worker:a" in job.released) <= 180


def test_two_jobs_do_not_give_back_in_step():
    def held_for(job_id):
        job = Scenario({"worker": role(instances=2)}).ready("worker:0")
        job.state.job_id = job_id
        return seconds_until(job, lambda: job.released)

    assert held_for("application_1_0001") != held_for("application_1_0002")


def test_the_queue_timeout_runs_through_every_round_and_its_verdict_has_the_last_figures():
    job = Scenario({"worker": role(instances=3)}, timeouts=Timeouts(queue=20, hold=10)).ready("worker:0", "worker:1")
    assert seconds_until(job, lambda: job.status.ended) == 20
    assert "it had 2 of 3 containers, lacking 1 for worker" in job.status.cause.message


def test_a_spare_takes_a_lost_tasks_place_without_waiting_for_yarn_and_is_refilled():
    job = Scenario({"worker": role(instances=2, spares=1)}, Restarts())
    assert job.outstanding("worker") == 3
    assert len(job.ready().running) == 2
    job.ready("worker:spare").handle(AgentDisconnected, "worker:0")
    assert job.obey_stops().running == {"worker:0": ("worker:spare", 2), "worker:1": ("worker:1", 2)}
    assert seconds_until(job, lambda: job.outstanding("worker") == 1) == 5
    assert job.lose("worker:0").status.restarts_spent == {"on_failure": 0, "on_cluster_fault": 1}


def test_a_role_with_spares_does_not_wait_for_a_better_node():
    job = Scenario({"worker": role(spares=1)}, Restarts()).ready("worker:0", host="bad")
    for lost, spare in (("worker:0", "worker:a"), ("worker:a", "worker:b"), ("worker:b", "worker:c")):
        job.wait(5)
        assert job.ready(spare, host="bad").lose(lost, "container_lost").running["worker:0"][0] == spare


def test_losing_a_spare_disturbs_nothing_and_spares_that_cannot_start_are_given_up():
    job = Scenario({"worker": role(spares=1)}).ready("worker:0", "worker:spare").lose("worker:spare")
    for name in "abc":
        assert job.outstanding("worker") == 1
        job.grant(f"worker:{name}")
        job.lose(f"worker:{name}", "localisation")
    assert (job.running, job.outstanding("worker")) == ({"worker:0": ("worker:0", 1)}, 0)
    assert "asks for no more spares" in job.status.warnings[0]


def test_an_elastic_role_starts_at_its_least_and_grows_once_for_containers_that_come_together():
    job = Scenario(ELASTIC).ready("worker:0", "worker:1")
    assert (len(job.running), job.outstanding("worker")) == (2, 2)
    job.ready("worker:2").wait(4)
    assert job.sent(Stop) == {}
    job.ready("worker:3")
    assert {stop.urgency for stop in job.sent(Stop).values()} == {Urgency.SAVE}
    assert job.obey_stops(code=0).running == {f"worker:{n}": (f"worker:{n}", 2) for n in range(4)}
    assert job.status.restarts == []


def test_it_shrinks_under_preemption_with_no_gap_in_its_ranks_and_spends_nothing():
    job = Scenario(ELASTIC)
    for index in range(3):
        job.grant(f"worker:{index}")
    job.ready("worker:0", "worker:1", "worker:2").lose("worker:0").obey_stops()
    assert job.running == {"worker:0": ("worker:2", 2), "worker:1": ("worker:1", 2)}
    assert len(json.loads(job.sent(Start)["worker:1"].variables()["YARNML_CLUSTER"])["worker"]) == 2
    assert (job.states["worker:2"], job.status.restarts[0].spent, job.outstanding("worker")) == ("STOPPED", None, 2)
    assert job.lose("worker:1").obey_stops().status.cause.kind == "preempted"


def test_scaling_down_frees_containers_and_a_task_that_saves_and_exits_with_0_has_not_finished():
    job = Scenario(ELASTIC)
    for index in range(4):
        job.grant(f"worker:{index}")
    job.ready(*(f"worker:{index}" for index in range(4))).handle(ScaleOrdered, "worker", 3)
    assert len(job.obey_stops(code=0).running) == 3
    assert (job.released, job.outstanding("worker"), job.status.sizes["worker"].wanted) == (["worker:3"], 0, 3)


def test_a_task_that_ignores_a_resize_is_ended_after_the_finish_timeout():
    job = Scenario({"worker": role(max_instances=2)}).ready("worker:0", "worker:1")
    assert seconds_until(job, lambda: job.sent(Stop)["worker:0"].urgency is Urgency.END) == 300
    assert "did not save and exit within timeouts.finish" in job.status.warnings[0]


def test_a_gang_does_not_grow_once_a_task_has_finished():
    job = Scenario(ELASTIC).ready("worker:0", "worker:1")
    job.exit("worker:1")
    job.ready("worker:late").wait(10)
    assert (job.sent(Stop), "worker:late" in job.released, job.outstanding("worker")) == ({}, True, 0)


def test_a_role_does_not_ask_to_grow_while_another_lacks_what_it_needs():
    job = Scenario({**ELASTIC, "ps": role(kind=Kind.SERVER)}, Restarts())
    assert (job.outstanding("worker"), job.outstanding("ps")) == (2, 1)
    assert job.ready().outstanding("worker") == 2
    assert (job.lose("ps:0").obey_stops().outstanding("worker"), job.outstanding("ps")) == (0, 1)


def test_a_save_that_crashes_costs_a_resize_nothing_but_is_told():
    job = Scenario({"worker": role(max_instances=2)}).ready("worker:0", "worker:1")
    assert len(job.obey_stops(code=1).running) == 2
    assert job.status.warnings == ["worker:0 failed while it was saving for a resize. See its log."]
