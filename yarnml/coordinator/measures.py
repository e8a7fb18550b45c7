"""The latest that tasks have reported and used, and how far that says the job has come."""

from yarnml.coordinator import gangs
from yarnml.coordinator.state import Gang, Phase, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.board import MOST_NAMES, PROGRESS, STEP
from yarnml.protocol.inputs import LOAD
from yarnml.protocol.messages import Measured
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import TaskState


def take_note(task: Task, measured: Measured) -> None:
    task.usage = measured.usage or task.usage
    for name, readings in measured.readings.items():
        value = readings.values[-1]
        if name == STEP:
            task.step = readings.steps[-1]
        elif name == PROGRESS:
            task.progress = task.progress if value is None else max(0, min(value, 1))
        elif name in task.metrics or len(task.metrics) < MOST_NAMES:
            task.metrics[name] = value
            if value is not None and name.rpartition(".")[2] == LOAD:
                task.loads[name] = value


def spokesman(plan: JobPlan, state: State) -> Task | None:
    """Whose metrics are the job's: the chief, and in a job without one the first task that has any."""
    if plan.chief:
        return state.tasks[plan.chief]
    return next((task for task in state.tasks.values() if task.metrics or task.step is not None), None)


def progress(plan: JobPlan, state: State) -> float | None:
    """Each gang counts the same."""
    if state.phase is Phase.DONE and state.cause is None and not state.stop_ordered:
        return 1
    shares = [_share_done(plan, state, gang) for gang in state.gangs if _awaited(plan, state, gang)]
    if all(share is None for share in shares):
        return None
    return round(sum(share or 0 for share in shares) / len(shares), 4)


def _share_done(plan: JobPlan, state: State, gang: Gang) -> float | None:
    """The mean over the tasks that report it. If none does, the share of tasks that have succeeded."""
    if gangs.is_done(Turn(plan, state), gang) and not state.stop_ordered:
        return 1
    tasks = _awaited(plan, state, gang)
    if reported := [task.progress for task in tasks if task.progress is not None]:
        return sum(reported) / len(reported)
    return sum(task.state is TaskState.SUCCEEDED for task in tasks) / len(tasks) or None


def _awaited(plan: JobPlan, state: State, gang: Gang) -> list[Task]:
    return state.tasks_of(*(role for role in gang.roles if plan.roles[role].kind is Kind.TASK))
