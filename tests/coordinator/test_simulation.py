"""Random jobs under random faults. The world checks each instruction as it is given, and this checks each ending."""

from collections import Counter

from tests.coordinator.world import World
from yarnml.coordinator import coordinator
from yarnml.protocol.roles import Kind

SCHEDULES = 5000


def check_ending(world, status):
    assert not [name for name in world.state.containers if not world.agents[name].is_released], "a container leaks"
    assert all(task.state.ended for task in status.tasks)
    assert status.restarts_spent["on_failure"] <= min(world.plan.restarts.on_failure, world.own_failures)
    assert status.restarts_spent["on_cluster_fault"] <= world.plan.restarts.on_cluster_fault
    if status.state != "SUCCEEDED":
        assert world.fault_rate, "it failed though nothing went wrong"
        return
    awaited = [task for task in world.state.tasks.values() if world.plan.roles[task.role].kind is Kind.TASK]
    for task in (task for task in awaited if task.state == "FAILED" and not world.plan.roles[task.role].max_instances):
        assert world.plan.roles[task.role].may_fail, "a failure went unpunished"
        assert task.name != world.plan.chief
        assert any(each.startswith(task.name) or f" {task.name} " in each for each in status.warnings)
    assert any(task.active for task in awaited), "it succeeded though every task failed"
    for task in world.state.tasks.values():
        if not task.active or world.plan.roles[task.role].kind is not Kind.TASK or (status.stopped and not task.run):
            continue
        exited = world.exits[task.run]
        assert task.run == [run for run in world.starts if run.task == task.name][-1] or world.state.master_attempt > 1
        was_cut_short = status.stopped or any(f"{task.name}" in each and "outlived" in each for each in status.warnings)
        assert (exited.exit_code == 0 and not exited.stopped) or was_cut_short, "a false success"
        assert not world.plan.outputs or task.run.label in world.published or status.stopped, "an output is missing"


def test_every_job_ends_no_success_is_false_no_rank_has_two_owners_and_no_container_leaks():
    seen = Counter()
    for seed in range(SCHEDULES):
        world = World(seed)
        try:
            status = world.run()
            check_ending(world, status)
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error
        seen[status.cause.kind if status.cause else "stopped" if status.stopped else "success"] += 1
        seen.update(f"survived {restart.cause.kind}" for restart in status.restarts if status.cause is None)
        seen["went on without"] += status.cause is None and any("may_fail" in each for each in status.warnings)
        seen["outlived"] += status.cause is None and any(".outlives" in each for each in status.warnings)
        seen["hung until its run timeout"] += status.cause is not None and status.cause.kind == "run_timeout"
    endings = "success stopped exit setup output killed preempted heartbeat queue_timeout stall memory master"
    endings += " finish_timeout task_timeout outlived"
    assert seen["went on without"]
    survived = "exit preempted node_lost heartbeat localisation memory stall task_timeout master checkpoint gpu"
    assert not [
        name for name in (*endings.split(), *(f"survived {kind}" for kind in survived.split())) if not seen[name]
    ]
    assert not seen["hung until its run timeout"]


def test_the_same_holds_when_events_wait_for_their_pass_as_in_a_large_job(monkeypatch):
    monkeypatch.setattr(coordinator, "TASKS_PER_EVENT", 1)
    for seed in range(SCHEDULES // 5):
        try:
            check_ending(world := World(seed), world.run())
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error
