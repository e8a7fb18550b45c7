"""From the last task's exit, a failure or the owner's order, to the verdict."""

from itertools import chain

from yarnml.coordinator import gangs, pool
from yarnml.coordinator.events import OutputsPublished
from yarnml.coordinator.instructions import Finish, PublishOutputs
from yarnml.coordinator.state import Fault, Phase, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import Upload, Urgency
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import Cause, TaskState


def fail(turn: Turn, fault: Fault, *, at_once: bool = False) -> None:
    """The first failure becomes the cause, and nothing that it sets off can replace it.

    `at_once` gives up on the checkpoints and outputs that are on their way.
    """
    state = turn.state
    if state.phase is Phase.PUBLISHING:
        return  # only its own result can say whether the outputs are there
    state.fatal = state.fatal or fault
    _stop_everything(turn, Urgency.DISCARD if at_once else Urgency.END)
    if at_once or not state.work_is_done:
        for task in state.tasks.values():
            task.uploading = False


def obey_stop(turn: Turn) -> None:
    """`yarnml stop`. It takes the place of a resize, and waits for a gang that is halting for any other reason."""
    state = turn.state
    halting = [gang for gang in state.gangs if gang.stage is Stage.HALTING]
    tasks = [task for task in state.tasks.values() if task.active and state.gangs[task.gang].stage is not Stage.WAITING]
    leaving = {role for gang in halting for role in gang.roles} - state.finished_roles
    leavers = [task for task in tasks if task.role in leaving]
    is_resize = all(gang.is_saving for gang in halting) and all(state.can_use(task.container) for task in leavers)
    if any(not fault.forgiven for fault in state.faults) or not is_resize:
        return
    working = [task for task in tasks if turn.kind_of(task) is Kind.TASK and (task.draining or task.role in leaving)]
    has_served = any(service.has_served or state.finished_roles for service in state.services.values())
    restarting = (gang for gang in state.gangs if gang.generation and gang.stage is Stage.FORMING)
    if not (working or has_served) or not all(map(state.is_service, restarting)):
        why = "it was asked to stop while it was waiting to start or restart, with nothing to publish"
        fail(turn, Fault(Cause("killed", why), state.now))
        return
    state.phase, state.stop_ordered = Phase.SAVING, True
    for gang in halting:
        gang.stage, gang.is_saving = Stage.RUNNING, False
    has_left = [task for task in leavers if task.state.ended]
    _drop_waiting_tasks(state)
    turn.stop(working, Urgency.SAVE)
    if not working:
        notice_success(turn)
    for task in has_left:
        collect(turn, task)


def collect(turn: Turn, task: Task) -> None:
    """From a task that has ended well, and will not run again."""
    plan, state = turn.plan, turn.state
    notice_finished(turn, task.role)
    if task.interrupted and state.stop_ordered:
        turn.warn(
            f"SIGTERM killed {task.role} when the job was asked to stop, so what it wrote may be unfinished. "
            "To save first, handle that signal, or call yarnml.checkpoint.stop_requested() from the start."
        )
    if plan.outputs and state.cause is None and task.run:
        task.uploading = True
        urls = {name: output.staging(state.job_id, task.run.label) for name, output in plan.outputs.items()}
        turn.send(task, Upload(task.run, urls))


def notice_finished(turn: Turn, role: str) -> None:
    if turn.plan.roles[role].kind is Kind.TASK and not _has_laggard(turn, role):
        turn.state.finished_roles.add(role)
        notice_success(turn)


def reopen(turn: Turn) -> bool:
    """The last outputs or checkpoint were lost on their way. Returns whether the work can be done again."""
    state = turn.state
    has_restart = state.spent.get("on_cluster_fault", 0) < turn.plan.restarts.on_cluster_fault
    if state.phase is Phase.STOPPING and state.fatal is None and has_restart and not state.stop_ordered:
        state.phase, state.work_is_done, state.has_stopped_any = Phase.RUNNING, False, False
        for gang in state.gangs:
            if any(turn.plan.roles[role].kind is Kind.SERVER for role in gang.roles):
                gangs.halt(turn, gang, saving=False)
    return state.phase is Phase.RUNNING


def state_when_ended_by_us(state: State) -> TaskState:
    return TaskState.KILLED if state.cause and state.cause.kind == "killed" else TaskState.STOPPED


def notice_success(turn: Turn) -> None:
    state = turn.state
    awaited = [name for name, role in turn.plan.roles.items() if role.kind is Kind.TASK]
    if state.phase is Phase.RUNNING:
        is_done = state.finished_roles.issuperset(awaited) and all(fault.forgiven for fault in state.faults)
        is_done &= not state.services
    else:
        is_done = state.phase is Phase.SAVING and all(task.state.ended for task in state.tasks_of(*awaited))
    if is_done:
        state.work_is_done = True
        _stop_everything(turn, Urgency.END)


def conclude(turn: Turn) -> None:
    plan, state = turn.plan, turn.state
    is_unexplained = state.fatal is not None and state.fatal.explain_by is not None
    if state.phase is not Phase.STOPPING or state.held or state.saves.committing or is_unexplained:
        return
    if state.fatal is None and state.stop_ordered and state.saves.error and not _stopped_only_services(state):
        state.fatal = Fault(Cause("checkpoint", f"it was asked to stop, and {state.saves.error}"), state.now)
    if state.fatal is None and plan.outputs:
        state.phase = Phase.PUBLISHING
        tasks = sorted((task for task in state.tasks.values() if task.uploaded), key=lambda t: t.name != plan.chief)
        labels = {task.run.label: task for task in tasks if task.run}
        cut_off = {label for label, task in labels.items() if task.overdue and task.state is TaskState.STOPPED}
        may_replace = not any(task.interrupted for task in tasks)
        turn.instructions.append(PublishOutputs(list(labels), cut_off, may_replace))
        return
    state.phase = Phase.DONE
    keep = state.work_is_done and bool(plan.outputs)
    if keep:
        folders = ", ".join(output.staging(state.job_id) for output in plan.outputs.values())
        turn.warn(f"Every task had succeeded, so whatever was uploaded is kept in {folders}.")
    turn.instructions.append(Finish(discard_uploads=bool(plan.outputs) and not keep))


def published(turn: Turn, event: OutputsPublished) -> None:
    state = turn.state
    if state.phase is Phase.PUBLISHING:
        state.phase = Phase.DONE
        state.warnings += event.warnings
        pool.balance(turn)  # a container may have been granted this very moment
        if event.is_incomplete and state.stop_ordered:
            state.fatal = Fault(Cause("killed", f"it was asked to stop, and {event.error}"), state.now)
        elif event.error:
            state.fatal = Fault(Cause("output", event.error), state.now)
        turn.instructions.append(Finish(discard_uploads=event.error is None))


def _has_laggard(turn: Turn, role: str) -> bool:
    """The look begins where the last one ended, or each exit would cost as much as the role is large."""
    state, most = turn.state, turn.plan.roles[role].most
    first = state.laggards.get(role, 0)
    for index in chain(range(first, most), range(first)):
        task = state.tasks[f"{role}:{index}"]
        if task.active and task.state not in (TaskState.SUCCEEDED, TaskState.STOPPED):
            state.laggards[role] = index
            return True
    return False


def _stopped_only_services(state: State) -> bool:
    """The tasks had ended in their own time, so a save that they lost is not the stop's doing."""
    return bool(state.services) and not any(task.asked is Urgency.SAVE for task in state.tasks.values())


def _stop_everything(turn: Turn, urgency: Urgency) -> None:
    state = turn.state
    state.phase = Phase.STOPPING
    _drop_waiting_tasks(state)
    is_discarding = urgency is Urgency.DISCARD and turn.plan.checkpoints is not None
    turn.stop((task for task in state.tasks.values() if task.state is TaskState.RUNNING or is_discarding), urgency)


def _drop_waiting_tasks(state: State) -> None:
    for task in state.tasks.values():
        if task.active and task.state is TaskState.PENDING:
            is_blamed = state.cause is not None and state.cause.task == task.name
            task.state = TaskState.FAILED if is_blamed else state_when_ended_by_us(state)
            pool.unseat(state, task)
