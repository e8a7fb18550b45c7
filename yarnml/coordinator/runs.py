"""What agents say."""

from dataclasses import replace

from yarnml.coordinator import causes, ending, faults, losses, measures, pool, replicas, saving
from yarnml.coordinator.instructions import ReleaseContainer, Send
from yarnml.coordinator.launch import prepare_message
from yarnml.coordinator.state import Fault, Phase, Stage, Task
from yarnml.coordinator.turn import Turn
from yarnml.frameworks import FRAMEWORKS
from yarnml.protocol import messages
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.status import Cause, TaskState


def greet(turn: Turn, hello: messages.Hello) -> None:
    state = turn.state
    if hello.master_attempt == state.master_attempt:
        pool.admit(turn, hello.container, hello.role, hello.host)
    if hello.container not in state.held:
        turn.instructions.append(ReleaseContainer(hello.container))
    elif state.containers[hello.container].heard_at is None:
        state.containers[hello.container].heard_at = state.now
        turn.instructions.append(Send(hello.container, prepare_message(turn.plan, hello.role)))


def hear(turn: Turn, name: str, message: messages.AgentMessage) -> None:
    state = turn.state
    if name not in state.held:
        return
    container, task = state.containers[name], state.task_in(name)
    container.heard_at = state.now
    match message:
        case messages.Heartbeat(active):
            if active and task and turn.kind_of(task) is Kind.TASK:  # a server's chatter is no progress
                state.gangs[task.gang].active_at = state.now
        case messages.Ready(warning=warning):
            if container.ready is None and not container.doomed:
                container.ready, state.supplies[container.role].duds = message, 0
                _warn(turn, container.role, warning)
        case messages.Unfit(kind, reason):
            was_under_way = kind == "input" and container.ready
            if task and not was_under_way:
                task.draining = False
            what = "could not go on" if was_under_way else "could not start"
            text = f"{causes.who_is_in(container)} {what} on {container.host}: {reason}"
            losses.lose(turn, name, Cause(kind, text, container.task))
        case messages.Evicted():
            losses.evicted(turn, name)
        case messages.ModelFetched():
            if task and (cause := replicas.fetched(turn, task, message)) and state.phase is Phase.RUNNING:
                ending.fail(turn, Fault(cause, state.now))
        case _ if task and message.run == task.run and task.busy:
            _hear_of_run(turn, task, message)


def _hear_of_run(turn: Turn, task: Task, message: messages.RunMessage) -> None:
    match message:
        case messages.Measured():
            measures.take_note(task, message)
        case messages.PartSaved() if task.draining:
            saving.part_saved(turn, task, message.part)
        case messages.SaveFailed():
            saving.save_failed(turn, message.step, message.reason)
        case messages.AskLatest():
            task.awaits_latest = True
        case messages.Damaged():
            saving.found_damaged(turn, task, message)
        case messages.Stacks() if task.owes_stacks:
            task.owes_stacks = False
            for fault in turn.state.faults:
                if fault.cause.kind == "stall" and task.gang in fault.gangs:
                    fault.cause = replace(fault.cause, stacks={**fault.cause.stacks, task.name: message.text})
        case messages.Healthy() if task.state is TaskState.RUNNING:
            replicas.became_healthy(turn.state, task)
        case messages.Unhealthy(_, reason, hint) if task.state is TaskState.RUNNING and task.asked is None:
            cause = Cause("health", f"{task.name} on {turn.state.host_of(task)} {reason}", task.name, hint=hint)
            turn.stop([task], messages.Urgency.END)
            faults.task_failed(turn, task, Fault(cause, turn.state.now, task.container))
        case messages.Exited() if task.state is TaskState.RUNNING:
            _exited(turn, task, message)
        case messages.Exited() if task.state is TaskState.FAILED and task.exit_code is None:  # it had been evicted
            task.exit_code = message.exit_code
            turn.state.gangs[task.gang].is_saving &= message.exit_code == 0
        case messages.Drained() if task.state.ended and task.draining:
            task.draining = task.saving = task.owes_stacks = False
            container = turn.state.containers[task.container or ""]
            if container.ready and message.port:
                container.ready = replace(container.ready, port=message.port)
            faults.quote(turn, task, message.stderr_tail)
            if task.state is TaskState.SUCCEEDED and (handed_on := _handed_on(turn, task)) and message.marked:
                turn.state.handed_on[handed_on[0]] = message.marked
        case messages.Uploaded() if task.uploading:
            task.uploading, task.uploaded = False, message.error is None
            _warn(turn, task.role, message.warning)
            if message.error:
                losses.upload_failed(turn, task, message.error)


def _exited(turn: Turn, task: Task, exited: messages.Exited) -> None:
    plan, state, gang = turn.plan, turn.state, turn.state.gangs[task.gang]
    task.saving = exited.is_saving or _handed_on(turn, task) is not None
    if _was_our_doing(turn, task, exited):
        task.state, task.interrupted = ending.state_when_ended_by_us(state), _was_interrupted(task, exited)
        state.has_stopped_any |= state.work_is_done
        if task.interrupted and not exited.by_sigterm and gang.is_saving and not state.faults:
            turn.warn(f"{task.name} failed while it was saving for a resize. See its log.")
    elif exited.exit_code == 0 and task.role not in state.services:
        task.state, task.exit_code = TaskState.SUCCEEDED, 0
        if task.name == plan.chief and turn.kind_of(task) is Kind.TASK and gang.stage is Stage.RUNNING:
            gang.chief_ended_at = state.now
    else:
        container = state.containers[task.container or ""]
        task.exit_code = exited.exit_code
        container.doomed |= exited.disk_is_full
        cause = causes.of_exit(plan.roles[task.role], task, container.host, exited)
        faults.task_failed(turn, task, Fault(cause, state.now, task.container))
        return
    is_rolled_or_retired = task.role in state.services and (state.phase is Phase.RUNNING or not task.active)
    if gang.stage is Stage.RUNNING and not is_rolled_or_retired:
        ending.collect(turn, task)


def _handed_on(turn: Turn, task: Task) -> tuple[str, str] | None:
    return FRAMEWORKS[turn.plan.framework].handed_on(task.role)


def _was_interrupted(task: Task, exited: messages.Exited) -> bool:
    return task.asked is messages.Urgency.SAVE and exited.exit_code != 0


def _was_our_doing(turn: Turn, task: Task, exited: messages.Exited) -> bool:
    """A task may well fall over when another is stopped, before its own Stop reaches it."""
    state = turn.state
    if task.role in state.services:
        return exited.stopped
    if state.phase is not Phase.SAVING:
        others_were_stopped = state.has_stopped_any or state.gangs[task.gang].is_saving
        return exited.stopped or (exited.exit_code != 0 and others_were_stopped)
    if exited.exit_code == 0 or exited.by_sigterm:
        return exited.stopped
    # One that crashes while it saves has failed, unless SIGTERM has just killed a task that it works with.
    peers = [role for role in state.gangs[task.gang].roles if turn.plan.roles[role].restart is Restart.GANG]
    ranks = FRAMEWORKS[turn.plan.framework].roles
    peers = [role for role in peers if role == task.role or (role in ranks and task.role in ranks)]
    return any(each.interrupted for each in state.tasks_of(*peers))


def _warn(turn: Turn, role: str, text: str | None) -> None:
    if text:
        turn.warn(f"{role}: {text}.")
