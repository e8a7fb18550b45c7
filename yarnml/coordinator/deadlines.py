"""What happens when one of the spec's timeouts runs out."""

from yarnml.coordinator import causes, ending, faults, losses, pool
from yarnml.coordinator.report import granted_against_asked
from yarnml.coordinator.state import Fault, Gang, Phase, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import AskStacks, Urgency
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import Cause, TaskState, some_of
from yarnml.protocol.units import format_duration


def enforce(turn: Turn) -> None:
    state = turn.state
    _drop_silent_containers(turn)
    if limit := spent(state, state.started_at, turn.plan.timeouts.run):
        ending.fail(turn, Fault(causes.of_overrun(limit), state.now), at_once=True)
    for gang in state.gangs:
        if state.phase is Phase.RUNNING and (cause := _too_slow_to_start(turn, gang)):
            _give_up_waiting(turn, gang, cause)
        if state.phase is Phase.RUNNING and gang.stage is Stage.RUNNING:
            _stop_stragglers(turn, gang)
        if state.phase is Phase.RUNNING and gang.stage is Stage.RUNNING:
            _notice_stall(turn, gang)
    for task in state.tasks.values():
        is_at_work = task.state is TaskState.RUNNING and task.asked is None
        if is_at_work and state.phase is Phase.RUNNING and state.gangs[task.gang].stage is Stage.RUNNING:
            _bound_its_time(turn, task)


def spent(state: State, since: float | None, limit: float | None) -> str | None:
    """The limit in words, if that much time has passed."""
    return format_duration(limit) if since is not None and limit is not None and state.now - since >= limit else None


def _drop_silent_containers(turn: Turn) -> None:
    state, timeouts = turn.state, turn.plan.timeouts
    for name, container in state.held_containers():
        if limit := spent(state, container.heard_at, timeouts.heartbeat):
            losses.lose(turn, name, causes.of_silence(container, limit))
        elif not (container.ready or container.task) and (limit := spent(state, container.granted_at, timeouts.start)):
            message = f"{causes.who_is_in(container)} on {container.host} was not ready in {limit} (timeouts.start)"
            losses.lose(turn, name, Cause("start_timeout", message))


def _too_slow_to_start(turn: Turn, gang: Gang) -> Cause | None:
    plan, state = turn.plan, turn.state
    if pool.lacking(state, gang):
        if limit := spent(state, gang.lacking_since, plan.timeouts.queue):
            message = f"after {limit} in queue {plan.queue} it had {granted_against_asked(state, gang)}"
            hint = "Ask for less, try another queue, or wait longer."
            return Cause("queue_timeout", f"{message} (timeouts.queue)", hint=hint)
        return None
    seated = [task for task in state.tasks_of(*gang.roles) if task.state is TaskState.PENDING and task.container]
    last_grant = max((state.containers[task.container or ""].granted_at for task in seated), default=None)
    late = [task for task in seated if not state.is_ready(task)]
    if late and (limit := spent(state, last_grant, plan.timeouts.start)):
        places = some_of([f"{task.name} on {state.host_of(task)}" for task in late])
        hint = "Its node may be slow to fetch the job's files, or unable to reach the master's port."
        if copied := [name for name, source in plan.inputs.items() if source.mode == "copy"]:
            hint = f"It may still be copying {some_of(copied)}. Raise timeouts.start, or use `mode: mount`."
        message = f"{limit} after the last container was granted, still not ready: {places} (timeouts.start)"
        return Cause("start_timeout", message, late[0].name, hint=hint)
    return None


def _give_up_waiting(turn: Turn, gang: Gang, cause: Cause) -> None:
    """Training that is under way is not ended for want of a sidecar."""
    state = turn.state
    unready = (task for task in state.tasks_of(*gang.roles) if task.state is TaskState.PENDING)
    late = pool.lacking(state, gang) or [task for task in unready if not state.is_ready(task)]
    if gang.stage is Stage.RUNNING and all(turn.kind_of(task) is Kind.SIDECAR for task in late):
        for task in late:
            never = Cause(cause.kind, f"{task.name} never started: {cause.message}", task.name)
            faults.task_failed(turn, task, Fault(never, state.now))
    else:
        ending.fail(turn, Fault(cause, state.now))


def _stop_stragglers(turn: Turn, gang: Gang) -> None:
    plan, state = turn.plan, turn.state
    if not spent(state, gang.chief_ended_at, plan.timeouts.finish):
        return
    running = (task for task in state.tasks_of(*gang.roles) if task.state is TaskState.RUNNING)
    tasks = [task for task in running if not task.overdue and turn.kind_of(task) is Kind.TASK]
    if not tasks:
        return
    late = f"{some_of([task.name for task in tasks])} outlived {plan.chief} by more than timeouts.finish"
    awaited = {role for each in state.gangs for role in each.after}
    if blocking := [task for task in tasks if task.role in awaited]:
        hint = "Raise timeouts.finish, or set it to none for tasks that do not end together."
        cause = Cause("finish_timeout", f"{late}, and other roles come after it", blocking[0].name, hint=hint)
        ending.fail(turn, Fault(cause, state.now))
        return
    turn.warn(f"{late}, and had to be stopped. If it is meant to run until the end, give its role `kind: sidecar`.")
    for task in tasks:
        task.overdue = True
    turn.stop(tasks, Urgency.END)


def _bound_its_time(turn: Turn, task: Task) -> None:
    state, rule = turn.state, turn.plan.roles[task.role].outlives
    if rule and task.outliving_since is None and state.finished_roles.issuperset(rule.roles):
        task.outliving_since = state.now
    if rule and (limit := spent(state, task.outliving_since, rule.seconds)):
        late = f"{task.name} outlived {some_of(rule.roles)} by more than {limit} (roles.{task.role}.outlives)"
        if rule.fails:
            hint = "Raise its `by`, or add `then: stop` to let the job go on."
            ending.fail(turn, Fault(Cause("finish_timeout", late, task.name, hint=hint), state.now, task.container))
        else:
            task.overdue = True
            turn.warn(f"{late}, and was stopped.")
            turn.stop([task], Urgency.END)
    elif turn.kind_of(task) is Kind.TASK and (limit := spent(state, task.started_at, turn.plan.timeouts.task)):
        message = f"{task.name} was still running on {state.host_of(task)} after {limit} (timeouts.task)"
        turn.stop([task], Urgency.END)
        cause = Cause("task_timeout", message, task.name, hint="If it is only slow, raise that limit.")
        faults.task_failed(turn, task, Fault(cause, state.now, task.container))


def _notice_stall(turn: Turn, gang: Gang) -> None:
    """A gang moves while any of its tasks does: most ranks of a healthy job print nothing."""
    state, timeouts = turn.state, turn.plan.timeouts
    # Activity is learnt from heartbeats, so the last of it may not have been told yet.
    limit = spent(state, gang.active_at + timeouts.heartbeat_interval, timeouts.stall)
    running = [task for task in state.tasks_of(*gang.roles) if task.state is TaskState.RUNNING]
    if any(faults.was_silent(turn, task.container, state.now) for task in running):
        return  # that is the node's doing, and for timeouts.heartbeat to judge
    if limit and any(turn.kind_of(task) is Kind.TASK and task.asked is None for task in running):
        message = f"no task printed anything or made progress for {limit} (timeouts.stall)"
        hint = "The task that stands apart from the others is usually the one that they wait for."
        faults.gang_failed(turn, state.gangs.index(gang), Fault(Cause("stall", message, hint=hint), state.now))
        for task in running:
            if task.run and turn.kind_of(task) is not Kind.SIDECAR:
                task.owes_stacks = True
                turn.send(task, AskStacks(task.run))
