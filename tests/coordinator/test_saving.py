"""Checkpoints, and `yarnml stop`."""

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.events import (
    AgentDisconnected,
    CheckpointCommitted,
    CheckpointsOpened,
    ContainerEnded,
    OutputsPublished,
    StopOrdered,
    TookOver,
)
from yarnml.coordinator.instructions import CommitCheckpoint, PublishOutputs, RemoveCheckpoints
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.messages import (
    AskLatest,
    Damaged,
    Drained,
    Evicted,
    Exited,
    Latest,
    PartSaved,
    SaveFailed,
    Start,
    Stop,
    Uploaded,
    Urgency,
)
from yarnml.protocol.plan import CheckpointPlan, OutputPlan, Restarts
from yarnml.protocol.roles import Kind, Restart

MODEL = {"m": OutputPlan("hdfs://nn/m")}
FOLDER = CheckpointPlan("hdfs://nn/c", keep=2)


def saving_job(*found, roles=None, **keys):
    job = Scenario(roles or {"worker": role(instances=2)}, checkpoints=FOLDER, **keys).ready()
    assert job.sent(Start) == {}
    job.handle(CheckpointsOpened, list(found))
    return job


def latest(job):
    return job.say("worker:0", AskLatest) and job.sent(Latest)["worker:0"].checkpoint


def test_a_checkpoint_counts_only_when_every_part_is_there_and_its_manifest_is_written():
    job, parts = saving_job(), [Part("a", 10, index, 2) for index in range(2)]
    assert job.say("worker:0", PartSaved, parts[0]) == job.say("worker:0", PartSaved, parts[0]) == []
    assert job.say("worker:1", PartSaved, parts[1]) == [CommitCheckpoint(parts)]
    assert latest(job) is None
    job.handle(CheckpointCommitted, Checkpoint("a", 10))
    assert (latest(job), job.status.checkpoint) == (Checkpoint("a", 10), 10)


def test_after_a_restart_loading_waits_for_a_commit_and_removes_the_parts_that_will_never_be_whole():
    job = saving_job(restarts=Restarts(1, 0))
    job.say("worker:0", PartSaved, Part("whole", 10))
    job.say("worker:0", PartSaved, Part("half", 20, 0, 2))
    job.exit("worker:1", 1)
    assert (len(job.obey_stops().running), RemoveCheckpoints(["half"]) in job.instructions) == (2, True)
    assert job.say("worker:0", AskLatest) == []
    job.handle(CheckpointCommitted, Checkpoint("whole", 10))
    assert (job.sent(Latest)["worker:0"].checkpoint.step, job.status.warnings) == (10, [])


def test_another_runs_checkpoints_are_never_loaded_and_go_only_when_this_run_has_enough():
    job = saving_job(Checkpoint("theirs", 900, usable=False))
    assert latest(job) is None
    removed = []
    for step in (1, 2, 3):
        job.say("worker:0", PartSaved, Part(f"ours-{step}", step))
        removed.append(job.handle(CheckpointCommitted, Checkpoint(f"ours-{step}", step)))
    assert removed == [[], [RemoveCheckpoints(["theirs"])], [RemoveCheckpoints(["ours-1"])]]


def test_damage_that_one_rank_finds_sends_all_back_to_the_one_before_and_spends_nothing():
    job = saving_job(Checkpoint("old", 1), Checkpoint("new", 2))
    job.say("worker:1", Damaged, "new", "part-1 is missing")
    assert (latest(job.obey_stops()).name, job.running["worker:0"]) == ("old", ("worker:0", 2))
    assert job.status.warnings == ["The checkpoint of step 2 is damaged: part-1 is missing. It is skipped."]


def test_stop_gives_tasks_all_the_time_they_need_keeps_servers_until_then_and_publishes():
    roles = {"worker": role(), "ps": role(kind=Kind.SERVER), "score": role(after=["worker"])}
    job = Scenario(roles, outputs=MODEL).ready("worker:0", "ps:0")
    job.handle(StopOrdered)
    job.wait(86400)
    assert {name: stop.urgency for name, stop in job.sent(Stop).items()} == {"worker:0": Urgency.SAVE}
    job.obey_stops(code=0).obey_stops()
    job.say("worker:0", Uploaded)
    assert job.say("ps:0", Uploaded)[-1].runs == ["worker:0", "ps:0"]
    job.handle(OutputsPublished)
    assert (job.status.state, job.status.stopped, job.outstanding("score")) == ("SUCCEEDED", True, 0)


def test_a_stop_whose_last_checkpoint_was_lost_is_no_success():
    job = saving_job()
    job.handle(StopOrdered)
    job.say("worker:0", SaveFailed, 7, "quota exceeded")
    assert "the checkpoint of step 7 was not saved: quota exceeded" in job.obey_stops(code=0).status.verdict()
    assert job.status.state == "FAILED"


def test_a_task_that_crashes_while_it_stops_has_failed():
    job = Scenario({"worker": role()}, Restarts(5, 5)).ready()
    job.handle(StopOrdered)
    assert job.obey_stops(code=1).status.cause.exit_code == 1


def test_a_job_stopped_before_it_ran_has_not_succeeded():
    job = Scenario({"worker": role(instances=2)}).ready("worker:0")
    job.handle(StopOrdered)
    assert job.status.state == "KILLED"


def test_a_bystanders_death_by_sigterm_does_not_excuse_a_crash_while_saving_but_a_peers_does():
    for first, state in (("evaluator:0", "FAILED"), ("worker:1", "SUCCEEDED")):
        job = Scenario({"worker": role(instances=2), "evaluator": role()}).ready()
        job.handle(StopOrdered)
        job.exit(first, None, signal="SIGTERM", stopped=True)
        job.exit("worker:0", 1, stopped=True)
        assert job.obey_stops(code=0).status.state == state


def test_what_sigterm_cut_short_may_not_replace_an_output_and_then_the_job_has_not_succeeded():
    job = Scenario({"worker": role()}, outputs=MODEL).ready()
    job.handle(StopOrdered)
    assert job.obey_stops().say("worker:0", Uploaded)[-1].may_replace is False
    job.handle(OutputsPublished, "it may be unfinished", [], True)
    assert (job.status.state, job.status.outputs) == ("KILLED", {})


def test_a_stop_takes_the_place_of_a_resize_that_tasks_are_saving_for():
    job = Scenario({"worker": role(instances=2, max_instances=3)}, outputs=MODEL).ready()
    job.ready("worker:2").exit("worker:0", stopped=True)
    job.handle(StopOrdered)
    assert job.sent(Stop)["worker:1"].urgency is Urgency.SAVE
    job.obey_stops(code=0).say("worker:0", Uploaded)
    assert job.say("worker:1", Uploaded)[-1] == PublishOutputs(["worker:0", "worker:1"], set())


def test_a_stop_lets_a_preempted_gang_finish_saving():
    job = saving_job(restarts=Restarts())
    job.say("worker:1", Evicted)
    job.handle(StopOrdered)
    assert job.sent(Stop)["worker:0"].urgency is Urgency.SAVE
    job.say("worker:0", PartSaved, Part("last", 9))
    job.exit("worker:1", stopped=True)
    job.obey_stops(code=0).handle(CheckpointCommitted, Checkpoint("last", 9))
    assert (job.status.state, job.status.checkpoint) == ("KILLED", 9)


@pytest.mark.parametrize("order", [("signal", "word"), ("word", "signal")])
def test_a_preempted_task_may_save_until_its_agent_is_gone_however_soon_yarn_tells(order):
    job = saving_job(restarts=Restarts())
    for news in order:
        if news == "signal":
            job.say("worker:0", Evicted)
        else:
            job.handle(ContainerEnded, "worker:0", "preempted", "YARN says: so")
    assert (job.released, job.sent(Stop)["worker:1"].urgency) == ([], Urgency.SAVE)
    assert job.say("worker:0", PartSaved, Part("last", 9)) == [CommitCheckpoint([Part("last", 9)])]
    job.handle(AgentDisconnected, "worker:0")
    job.obey_stops()
    assert (job.released, [each.cause.kind for each in job.status.restarts]) == (["worker:0"], ["preempted"])


def test_a_later_stage_waits_for_the_last_checkpoint_of_the_one_before():
    job = Scenario({"train": role(), "score": role(after=["train"])}).ready("train:0")
    job.say("train:0", Exited, 0, is_saving=True)
    assert job.outstanding("score") == 0
    job.say("train:0", Drained)
    assert job.outstanding("score") == 1


@pytest.mark.parametrize("mishap", [lambda job: job.lose("worker:0"), lambda job: job.handle(TookOver, 2)])
@pytest.mark.parametrize("keys", [{"is_saving": True}, {}])
def test_work_that_is_lost_on_its_way_after_the_last_exit_is_done_again(mishap, keys):
    roles = {"worker": role(), "ps": role(kind=Kind.SERVER)}
    job = Scenario(roles, Restarts(), outputs={} if keys else MODEL).ready()
    job.say("worker:0", Exited, 0, **keys)
    mishap(job)
    if job.state.master_attempt == 1:
        job.obey_stops()
    else:
        job.ready("ps:new")
    assert [attempt for _, attempt in job.ready("worker:new").running.values()] == [2, 2]


def test_saves_that_keep_failing_are_counted_and_an_earlier_steps_commit_does_not_hide_them():
    job = saving_job()
    job.say("worker:0", PartSaved, Part("early", 1))
    job.handle(StopOrdered)
    for step in (2, 3):
        job.say("worker:0", SaveFailed, step, "quota exceeded")
    job.handle(CheckpointCommitted, Checkpoint("early", 1))
    assert job.status.warnings == ["The checkpoint of step 3 was not saved, the last of 2 in a row: quota exceeded."]
    assert job.obey_stops(code=0).status.state == "FAILED"


def test_parts_from_a_task_that_restarted_alone_restart_its_gang():
    job = saving_job(roles={"worker": role(instances=2, restart=Restart.ALONE)}, restarts=Restarts(1, 0))
    job.exit("worker:1", 1)
    job.say("worker:0", PartSaved, Part("odd", 5, 0, 2))
    assert [attempt for _, attempt in job.obey_stops().running.values()] == [3, 3]
