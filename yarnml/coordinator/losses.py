"""Containers that go before they are released."""

from yarnml.coordinator import causes, ending, faults, pool
from yarnml.coordinator.events import ContainerEnded
from yarnml.coordinator.state import Fault, Stage, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import Urgency
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import Cause, TaskState

# An idle skein master asks YARN every 5 s, and the node must have told YARN first.
EXPLANATION_SECONDS = 15


def evicted(turn: Turn, name: str) -> None:
    """Its task has what time YARN allows, and its peers are asked to save with it."""
    _doom(turn, name, _unexplained(turn, name), saving=True)


def disconnected(turn: Turn, name: str) -> None:
    if name in turn.state.held:
        _give_up_on(turn, name, _unexplained(turn, name))


def ended(turn: Turn, event: ContainerEnded) -> None:
    faults.explain(turn, event.container, event.kind, event.detail, event.log_tail)
    if event.container in turn.state.held:
        container = turn.state.containers[event.container]
        cause = causes.of_loss(turn.plan, container, container.task, event.kind, event.detail, event.log_tail)
        task = turn.state.task_in(event.container)
        if event.kind == "preempted" and task and _may_still_save(turn, task):
            # The ResourceManager says so before the node has sent any signal. The agent's hanging up is the end.
            _doom(turn, event.container, Fault(cause, turn.state.now, event.container), saving=True)
            turn.stop([task], Urgency.SAVE)
        else:
            lose(turn, event.container, cause)


def lose(turn: Turn, name: str, cause: Cause) -> None:
    _give_up_on(turn, name, Fault(cause, turn.state.now, name))


def upload_failed(turn: Turn, task: Task, reason: str) -> None:
    cause = Cause("output", f"the outputs of {task.name} could not be uploaded: {reason}", task.name)
    if turn.kind_of(task) is Kind.SIDECAR:
        faults.task_failed(turn, task, Fault(cause, turn.state.now, task.container))
    else:
        ending.fail(turn, Fault(cause, turn.state.now))


def _may_still_save(turn: Turn, task: Task) -> bool:
    return bool(turn.plan.checkpoints) and task.draining and task.state in (TaskState.RUNNING, TaskState.FAILED)


def _unexplained(turn: Turn, name: str) -> Fault:
    """The agent is gone or going, and only the backend can say why."""
    state, container = turn.state, turn.state.containers[name]
    detail = "its agent vanished, and no reason was given"
    cause = causes.of_loss(turn.plan, container, container.task, "container_lost", detail)
    return Fault(cause, state.now, name, explain_by=state.now + EXPLANATION_SECONDS)


def _doom(turn: Turn, name: str, fault: Fault, *, saving: bool = False) -> None:
    state, container, task = turn.state, turn.state.containers[name], turn.state.task_in(name)
    if container.doomed:
        return
    container.doomed = True
    if container.ready is None:
        faults.never_became_ready(turn, name, fault)
    elif task and task.state is TaskState.RUNNING:
        faults.task_failed(turn, task, fault, saving=saving)
    elif task and task.state is TaskState.PENDING:
        pool.unseat(state, task)  # no work is lost, so no restart is spent


def _give_up_on(turn: Turn, name: str, fault: Fault) -> None:
    """Nothing more will come from it."""
    state = turn.state
    _doom(turn, name, fault)
    if task := state.task_in(name):
        gang = state.gangs[task.gang]
        if task.draining:
            state.partial_logs.add(task.name)
            gang.is_saving &= task.exit_code == 0  # its peers would wait for it in vain
        has_lost_work = task.state is not TaskState.FAILED and (task.uploading or task.saving)
        task.draining = task.uploading = task.saving = False
        if has_lost_work and gang.stage is not Stage.HALTING:
            if turn.kind_of(task) is not Kind.SIDECAR:
                ending.reopen(turn)
            faults.task_failed(turn, task, fault)
    turn.release(name)
