import json

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator import events, instructions
from yarnml.coordinator.search.report import search_status
from yarnml.coordinator.search.search import Search
from yarnml.protocol import messages, tensorboard
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.metrics import Readings
from yarnml.protocol.plan import Restarts, RolePlan, Timeouts
from yarnml.protocol.roles import Kind
from yarnml.protocol.search import Dimension, Question, SearchPlan
from yarnml.protocol.status import Cause, Trial, TrialState

QUESTION = Question("loss", "minimize", {"x": Dimension(low=0, high=10_000)})


class Searching(Scenario):
    """Trial N gets x=N."""

    def __init__(self, trials, parallel=1, roles=None, known=(), **keys):
        self.search = None
        search = SearchPlan(QUESTION, trials, parallel, study="hdfs://nn/study")
        super().__init__(roles or {"worker": role()}, search=search, **{"restarts": Restarts(), **keys})
        self.handle(events.StudyOpened, list(known))

    def decide(self, event):
        self.search = self.search or Search(self.plan, self.state)
        given = self.search.handle(event)
        asked = [each.trial for each in given if isinstance(each, instructions.Suggest)]
        return given + [each for n in asked for each in self.decide(events.Suggested(self.now, n, {"x": n}))]

    @property
    def status(self):
        return search_status(self.search)

    @property
    def trials(self):
        return [str(trial.state) for trial in self.status.trials]

    def trial_in(self, container):
        return self.sent(messages.Start)[container].run.trial

    def report(self, container, *values, steps=None, name="loss"):
        readings = Readings([0] * len(values), steps or [None] * len(values), list(values))
        return self.say(container, messages.Measured, {name: readings})

    def finish(self, container, value):
        self.report(container, value)
        return self.exit(container)

    def given(self, kind):
        return [each for each in self.instructions if isinstance(each, kind)]


def test_containers_go_from_trial_to_trial_and_are_given_back_as_the_search_runs_out():
    search = Searching(trials=3, parallel=2).ready("worker:a", "worker:b")
    search.finish("worker:a", 0.5)
    assert (search.trial_in("worker:a"), search.released) == (2, [])
    assert json.loads(search.sent(messages.Start)["worker:a"].env["YARNML_PARAMS"]) == {"x": 2}
    search.finish("worker:b", 0.2)
    assert search.released == ["worker:b"]
    search.finish("worker:a", 0.3)
    status = search.status
    assert (status.state, status.best.params, status.best.value, status.progress) == ("SUCCEEDED", {"x": 1}, 0.2, 1)
    assert (len(search.state.containers), search.outstanding("worker")) == (2, 0)


def test_each_way_for_a_trial_to_fail_is_recorded_and_the_search_goes_on():
    search = Searching(trials=5, timeouts=Timeouts(task=60)).ready("worker:a")
    search.exit("worker:a", 3, "ValueError")
    search.report("worker:a", 0.1, name="val_loss")
    search.exit("worker:a")
    search.finish("worker:a", None)
    search.wait(61)
    search.exit("worker:a", None, signal="SIGTERM", stopped=True)
    search.finish("worker:a", 9)
    crashed, silent, nan, hung, _ = search.status.trials
    assert [each.cause.kind for each in (crashed, silent, nan, hung)] == ["exit", "no_value", "nan", "task_timeout"]
    assert (crashed.cause.log_tail, crashed.task) == ("ValueError", "trial-0/worker:0")
    assert silent.cause.message == "it ended without reporting loss, only val_loss"
    assert (search.status.state, search.status.best.trial) == ("SUCCEEDED", 4)


def test_with_no_limit_in_the_spec_a_silent_trial_gets_ten_times_the_longest_success():
    search = Searching(trials=2).ready("worker:a")
    search.wait(100)
    search.finish("worker:a", 1)
    search.wait(990)
    assert not search.sent(messages.AskStacks)
    search.wait(20)
    search.say("worker:a", messages.Stacks, "in load()")
    search.exit("worker:a", None, signal="SIGTERM", stopped=True)
    assert (search.status.trials[1].cause.kind, search.status.state) == ("stall", "SUCCEEDED")


def test_it_gives_up_when_the_first_five_all_fail_but_not_while_one_of_them_runs():
    search = Searching(trials=50, parallel=2).ready("worker:a", "worker:b")
    for _ in range(8):
        search.exit("worker:b")
    assert search.status.state == "RUNNING"
    search.exit("worker:a", 1, "the first's")
    search.exit("worker:b", None, signal="SIGTERM", stopped=True)
    cause = search.status.cause
    assert (cause.kind, cause.log_tail, cause.task) == ("trials", "the first's", "trial-0/worker:0")
    assert cause.message.startswith("its first 5 trials all failed, so it gave up. In trial 0, worker:0 exited with")


def test_a_short_search_in_which_nothing_worked_has_failed():
    search = Searching(trials=1).ready("worker:a")
    search.exit("worker:a")
    assert (search.status.state, search.status.exit_code) == ("FAILED", 1)
    assert "none of its 1 trial succeeded. In trial 0, it ended without reporting loss" in search.status.verdict()


def test_a_preempted_trial_runs_again_from_its_checkpoint_until_its_restarts_are_spent():
    search = Searching(trials=2, restarts=Restarts(0, 1)).ready("worker:a")
    search.say("worker:a", messages.PartSaved, Part("trial-0/checkpoints/step-4", 4))
    saved = Checkpoint("trial-0/checkpoints/step-4", 4)
    search.handle(events.OfTrial, 0, events.CheckpointCommitted(0, saved))
    search.lose("worker:a").ready("worker:b")
    start = search.sent(messages.Start)["worker:b"]
    assert (start.run.trial, start.env["YARNML_ATTEMPT"]) == (0, "2")
    search.say("worker:b", messages.AskLatest)
    assert search.sent(messages.Latest)["worker:b"].checkpoint == saved
    search.lose("worker:b").ready("worker:c")
    assert (search.status.trials[0].cause.kind, search.trial_in("worker:c")) == ("preempted", 1)


def test_a_preempted_trial_keeps_its_container_until_its_task_has_ended():
    search = Searching(trials=2).ready("worker:a")
    search.handle(events.ContainerEnded, "worker:a", "preempted", "YARN says: so")
    assert (search.released, list(search.sent(messages.Stop))) == ([], ["worker:a"])
    search.exit("worker:a", stopped=True)
    assert search.released == ["worker:a"]


def test_a_trial_that_yarn_kills_for_its_memory_has_failed_and_is_not_repeated():
    search = Searching(trials=2).ready("worker:a")
    search.handle(events.AgentDisconnected, "worker:a")
    search.ready("worker:b")
    assert search.trial_in("worker:b") == 1  # nothing waits for YARN's explanation
    search.lose("worker:a", "memory").finish("worker:b", 1)
    assert (search.status.trials[0].cause.kind, search.status.state) == ("memory", "SUCCEEDED")


def test_a_hopeless_trial_is_stopped_unless_it_has_finished():
    search = Searching(trials=2).ready("worker:a")
    [judge] = search.report("worker:a", 3, 2)
    assert (judge.news.steps, judge.news.values) == ([1, 2], [3, 2])
    search.handle(events.Hopeless, 0)
    search.exit("worker:a", None, signal="SIGTERM", stopped=True)
    search.report("worker:a", 5)
    search.say("worker:a", messages.Exited, 0)
    search.handle(events.Hopeless, 1)
    search.say("worker:a", messages.Drained)
    assert (search.trials, search.status.best.value) == (["PRUNED", "SUCCEEDED"], 5)


def test_a_long_curve_is_thinned_and_keeps_its_last_point():
    search = Searching(trials=1).ready("worker:a")
    search.report("worker:a", *range(100_000), steps=list(range(100_000)))
    search.exit("worker:a")
    steps = [step for each in search.given(instructions.Judge) for step in each.news.steps]
    assert (steps[:5], steps[-1], len(steps) < 250) == ([0, 1, 2, 3, 4], 99_999, True)


GANG = {"chief": role(), "worker": role(instances=2), "ps": role(kind=Kind.SERVER)}


def test_a_trial_that_is_a_gang_starts_whole_and_its_chief_speaks_for_it():
    search = Searching(trials=2, roles=GANG).ready("chief:a", "worker:a", "ps:a")
    assert not search.sent(messages.Start)
    search.ready("worker:b")
    search.finish("worker:a", 7)
    search.finish("chief:a", 1)
    search.finish("worker:b", 8)
    assert search.trial_in("chief:a") == 0  # its server is still being stopped
    search.exit("ps:a", None, signal="SIGTERM", stopped=True)
    assert ({search.trial_in(name) for name in search.state.held}, search.status.best.value) == ({1}, 1)


def test_gangs_are_asked_for_one_after_another_and_a_part_of_one_is_not_held_for_ever():
    search = Searching(trials=9, parallel=3, roles={"chief": role(), "worker": role()})
    asked = [(each.role, each.total) for each in search.given(instructions.RequestContainers)]
    assert asked == [(name, total) for total in (1, 2, 3) for name in ("chief", "worker")]
    search.ready("chief:a", "worker:a", "chief:b")
    assert search.status.waiting == "Waiting for capacity: has the containers for 1 of 3 trials"
    search.wait(91, active=["chief:a"])
    assert (search.released, search.outstanding("worker")) == (["chief:b"], 0)


@pytest.mark.parametrize(("kind", "tries"), [("setup", 1), ("gpu", 3)])
def test_containers_that_never_become_ready_end_the_search(kind, tries):
    search = Searching(trials=5)
    for number in range(tries):
        assert search.status.state == "PENDING"
        search.connect(f"worker:{number}")
        search.handle(events.AgentSaid, f"worker:{number}", messages.Unfit(kind, "no"))
    assert (search.status.state, search.status.cause.kind) == ("FAILED", kind)


def test_the_wait_for_a_first_container_is_bounded():
    search = Searching(trials=5, timeouts=Timeouts(queue=30))
    search.wait(31)
    assert search.status.cause.kind == "queue_timeout"


def test_a_stop_lets_trials_save_and_leaves_them_for_the_next_job():
    search = Searching(trials=9).ready("worker:a")
    search.finish("worker:a", 4)
    search.handle(events.StopOrdered)
    assert search.sent(messages.Stop)["worker:a"].urgency is messages.Urgency.SAVE
    search.exit("worker:a", 0, stopped=True)
    assert (search.status.state, search.trials) == ("SUCCEEDED", ["SUCCEEDED", "STOPPED"])

    again = Searching(trials=3, known=search.status.trials).ready("worker:a")
    assert again.trial_in("worker:a") == 1
    again.finish("worker:a", 5)
    again.finish("worker:a", 6)
    assert (again.trials, again.status.best.trial) == (["SUCCEEDED"] * 3, 0)


def test_a_kill_keeps_the_best_so_far():
    search = Searching(trials=9).ready("worker:a")
    search.finish("worker:a", 4)
    search.handle(events.Aborted, Cause("killed", "ana asked for it"))
    search.exit("worker:a", None, signal="SIGTERM", stopped=True)
    assert (search.status.state, search.trials) == ("KILLED", ["SUCCEEDED", "STOPPED"])
    assert "Best loss: 4, in trial 0" in search.status.verdict()


def test_tensorboard_runs_once_for_the_whole_search_and_its_failure_only_warns():
    roles = {"worker": role(), "tensorboard": RolePlan(tensorboard.COMMAND, kind=Kind.SIDECAR, starts_alone=True)}
    search = Searching(trials=3, roles=roles, tensorboard="hdfs://nn/events").ready("worker:a", "tensorboard:a")
    search.finish("worker:a", 1)
    assert [task.task for task in search.status.tasks] == ["trial-1/worker:0", "tensorboard:0"]
    search.exit("tensorboard:a", 1)
    assert (search.released, search.status.links) == (["tensorboard:a"], {})
    assert "It is a sidecar, so the search goes on" in search.status.warnings[0]


def test_a_status_can_leave_out_the_trials_that_are_known():
    known = [Trial(number, {"x": number}, TrialState.SUCCEEDED, value=number) for number in range(2000)]
    search = Searching(trials=2002, known=known).ready("worker:a")
    search.finish("worker:a", 1)
    assert [trial.number for trial in search_status(search.search, 2000).trials] == [2000, 2001]


@pytest.mark.parametrize("works_elsewhere", [True, False])
def test_a_container_in_which_trial_after_trial_crashes_is_set_aside_unless_the_values_are_to_blame(works_elsewhere):
    search = Searching(trials=9, parallel=2).ready("worker:a", "worker:b")
    for _ in range(3):
        search.exit("worker:b", 1, "CUDA error")
    assert (search.trials, search.outstanding("worker")) == (["RUNNING", "FAILED", "FAILED", "STOPPED"], 1)
    search.finish("worker:a", 1)
    assert search.trial_in("worker:a") == 3
    search.finish("worker:a", 2) if works_elsewhere else search.exit("worker:a", 1)
    assert (search.trial_in("worker:b") == 3, len(search.status.warnings)) == (works_elsewhere, works_elsewhere)


def test_a_gang_that_loses_a_container_keeps_the_others_and_asks_for_one():
    search = Searching(trials=2, roles={"worker": role(instances=2)}).ready("worker:a", "worker:b")
    search.wait(3600)
    search.lose("worker:a").exit("worker:b", None, signal="SIGTERM", stopped=True)
    search.wait(5)
    assert (search.released, search.outstanding("worker")) == (["worker:a"], 1)


def test_a_trial_that_must_run_again_after_one_of_its_tasks_has_ended_names_the_loss():
    search = Searching(trials=2, roles={"worker": role(instances=3)}, restarts=Restarts(0, 1))
    search.ready("worker:a", "worker:b", "worker:c").finish("worker:b", 1)
    search.lose("worker:a").exit("worker:c", None, signal="SIGTERM", stopped=True)
    search.wait(5)
    assert [each.cause.kind for each in search.status.restarts] == ["preempted"]


def test_containers_that_fail_together_count_once_and_a_search_that_has_stopped_asking_asks_again():
    search = Searching(trials=99, parallel=5).ready("worker:good")
    for wave in "abc":
        names = [f"worker:{wave}{number}" for number in range(search.outstanding("worker"))]
        assert len(names) == 4
        for name in names:
            search.connect(name)
        search.wait(1)
        for name in names:
            search.handle(events.AgentSaid, name, messages.Unfit("gpu", "no"))
    assert (search.status.state, search.outstanding("worker")) == ("RUNNING", 0)
    search.wait(601)
    assert search.outstanding("worker") == 4


def test_a_trial_that_resumes_with_nothing_left_to_do_keeps_its_result():
    search = Searching(trials=1).ready("worker:a")
    search.report("worker:a", 0.1)
    search.say("worker:a", messages.PartSaved, Part("last", 9))
    search.handle(events.OfTrial, 0, events.CheckpointCommitted(0, Checkpoint("last", 9)))
    stored = search.given(instructions.Remember)[-1].trial
    assert (stored.value, stored.checkpoint) == (0.1, "hdfs://nn/study/last/files")
    search.lose("worker:a").ready("worker:b").exit("worker:b")
    assert search.status.best.value == 0.1


def test_a_curve_ends_with_the_result_whatever_its_step():
    search = Searching(trials=1).ready("worker:a")
    search.report("worker:a", 3, 2, 1, 0.5, steps=[100, 200, None, 0])
    search.exit("worker:a")
    news = search.given(instructions.Judge)[-1].news
    assert (news.steps, news.values) == ([201], [0.5])


def test_old_results_do_not_make_up_for_a_job_in_which_nothing_worked():
    search = Searching(trials=2, known=[Trial(0, {"x": 0}, TrialState.SUCCEEDED, value=1)]).ready("worker:a")
    search.exit("worker:a", 1)
    assert (search.status.state, search.status.best.trial) == ("FAILED", 0)


def test_a_master_that_takes_over_a_search_that_was_ending_still_reports_its_results():
    search = Searching(trials=9).ready("worker:a")
    search.finish("worker:a", 4)
    search.handle(events.Aborted, Cause("killed", "ana asked for it"))
    stored, search.search = search.status.trials, None
    search.handle(events.TookOver, 2)
    search.handle(events.StudyOpened, stored)
    assert (search.status.state, search.status.best.value) == ("KILLED", 4)
