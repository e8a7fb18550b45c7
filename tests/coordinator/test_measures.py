"""Metrics, progress and advice."""

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator import events
from yarnml.protocol.messages import Measured, Start
from yarnml.protocol.metrics import GpuUsage, Readings, Usage
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Kind


def report(job, task, step=None, **values):
    values |= {} if step is None else {"step": step}
    job.say(task, Measured, {name: Readings([0], [step], [value]) for name, value in values.items()})


def advice_for(*tasks, code=0, **keys):
    """Each task is given by how it differs from one that nothing is wrong with."""
    job = Scenario({"worker": role(**{"instances": len(tasks), "memory_mib": 8192} | keys)}).ready()
    for index, task in enumerate(tasks):
        seen = {"seconds": 600, "peak": 5000, "gpus": [], "waited": 0, "step": None} | task
        gpus = [GpuUsage(0, percent, 0, 0, 1000) for percent in seen["gpus"]]
        job.say(f"worker:{index}", Measured, {}, Usage(seen["seconds"], 1, seen["peak"], 1, 1, gpus, seen["waited"]))
        report(job, f"worker:{index}", seen["step"])
    assert job.status.advice == []
    for index in range(len(tasks)):
        job.exit(f"worker:{index}", code)
    return {advice.kind: advice.message for advice in job.status.advice}


def test_the_jobs_metrics_are_the_chiefs_latest_and_an_old_run_has_no_say():
    job = Scenario({"chief": role(), "worker": role()}, Restarts(1, 0)).ready()
    old = job.sent(Start)["chief:0"].run
    report(job, "chief:0", 1, loss=2.0, accuracy=0.5)
    report(job, "worker:0", 9, loss=9.0)
    job.exit("worker:0", 1)
    report(job.obey_stops(), "chief:0", 2, loss=None)
    job.handle(events.AgentSaid, "chief:0", Measured(old, {"loss": Readings([0], [7], [7.0])}))
    assert (job.status.step, job.status.metrics) == (2, {"loss": None, "accuracy": 0.5})
    assert job.status.tasks[1].metrics == {"loss": 9.0}


def test_progress_is_what_is_reported_or_else_what_has_finished_and_each_stage_counts_the_same():
    roles = {"prepare": role(instances=2), "ps": role(kind=Kind.SERVER), "worker": role(instances=2, after=["prepare"])}
    job = Scenario(roles).ready("prepare:0", "prepare:1", "ps:0")
    assert job.status.progress is None
    job.exit("prepare:0")
    assert job.status.progress == 0.25
    job.exit("prepare:1")
    report(job.ready("worker:0", "worker:1"), "worker:0", progress=0.5)
    assert job.status.progress == 0.75
    report(job, "worker:0", progress=70)
    assert job.status.progress == 1


@pytest.mark.parametrize(
    ("tasks", "kind", "words"),
    [
        ([{}, {"peak": 7800, "seconds": 5}], "memory_tight", "worker:1 peaked at 7800 MiB of its 8 GiB"),
        ([{"peak": 1000}] * 2, "memory_unused", "roles.worker.memory to 2g, which frees 12 GiB"),
        ([{"gpus": [90, 0]}, {"gpus": [90, 90]}], "idle_gpus", "1 of 4 GPUs worked only 0% of the time, in worker:0"),
        (
            [{"step": 900}, {"step": 300}, {"step": 910}],
            "straggler",
            "worker:1, on node-worker1, took 3.0 times as long",
        ),
        ([{}, {}, {}, {"seconds": 1200}], "straggler", "worker:3, on node-worker3, took 2.0 times as long to finish"),
        ([{}, {"waited": 240}], "data_wait", "worker:1 waited for data for 4m, 40% of the run"),
    ],
)
def test_advice_names_what_was_seen(tasks, kind, words):
    advice = advice_for(*tasks)
    assert list(advice) == [kind]
    assert words in advice[kind]


def test_there_is_no_advice_where_it_would_not_be_worth_acting_on():
    assert advice_for({"gpus": [60], "waited": 30, "step": 100}, {"step": 90}) == {}
    assert advice_for({"seconds": 20, "peak": 100, "gpus": [0], "waited": 15}) == {}  # too short to tell
    assert advice_for({"peak": 100}, memory_mib=2048) == {}  # too little to gain
    assert advice_for({"peak": 100}, code=1) == {}  # its peak may have been yet to come
    assert advice_for({"seconds": 1200}, {}, {}) == {}  # the chief also exports the model
