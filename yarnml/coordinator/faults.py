"""Failures: which one came first, who pays for it, and how much must start again."""

from dataclasses import replace

from yarnml.coordinator import causes, ending, gangs, pool, replicas, timeline
from yarnml.coordinator.state import Fault, Phase, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.frameworks import FRAMEWORKS
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.status import Cause, Restarted, TaskState, to_timestamp

_RACE_SECONDS = 1  # a peer's exit can overtake the news of the lost container that caused it
_MOST_RESTARTS_KEPT = 20

_OWN_TO_RETRY = ("exit", "signal", "memory", "virtual_memory", "stall", "task_timeout", "health")
_BY_THE_SCHEDULER = ("preempted", "node_lost")
_NOT_THE_NODES = ("preempted", "memory", "virtual_memory", "stall", "task_timeout", "master", "checkpoint")


def task_failed(turn: Turn, task: Task, fault: Fault, *, saving: bool = False) -> None:
    state, role, gang = turn.state, turn.plan.roles[task.role], turn.state.gangs[task.gang]
    task.state = TaskState.FAILED
    state.finished_roles.discard(task.role)
    if role.kind is Kind.SIDECAR:
        task.active = False
        if state.cause is None:
            turn.warn(f"{fault.cause.message}. It is a sidecar, so the job goes on.")
        return
    if role.service and (state.phase is not Phase.RUNNING or not task.active):
        if state.cause is None:
            turn.warn(f"{fault.cause.message}. It was about to be stopped.")
        return
    if role.service and gang.stage is Stage.RUNNING:
        state.faults.append(replicas.failed(state, task, fault))
        return
    if _can_do_without(turn, task):
        task.active = False
        turn.warn(f"{fault.cause.message}. Its role has `may_fail`, so the job goes on without it.")
        ending.notice_finished(turn, task.role)
        return
    undecided = (each for each in state.faults if task.gang in each.gangs and not each.forgiven)
    is_lost = not state.can_use(task.container)
    fault.dispensable = is_lost and role.most > role.instances and len(state.tasks_of(task.role)) > role.instances
    if first := state.fatal or next(undecided, None):
        if is_lost and _was_the_true_start(turn, first, fault):
            first.cause, first.container, first.explain_by = fault.cause, fault.container, fault.explain_by
            first.dispensable = fault.dispensable
    elif state.phase is not Phase.RUNNING:
        ending.fail(turn, fault)
    elif gang.stage is Stage.RUNNING and not fault.dispensable and _may_restart_alone(turn, task, fault):
        state.faults.append(replace(fault, alone=task.name))
    else:
        gang_failed(turn, task.gang, fault, saving=saving)


def gang_failed(turn: Turn, number: int, fault: Fault, *, saving: bool = False) -> None:
    state, gang = turn.state, turn.state.gangs[number]
    halted = [number, *map(state.gangs.index, gangs.users_of(turn, gang))]
    state.faults.append(replace(fault, gangs=halted))
    gangs.halt(turn, gang, saving=saving)


def never_became_ready(turn: Turn, name: str, fault: Fault) -> None:
    state, container, task = turn.state, turn.state.containers[name], turn.state.task_in(name)
    gang, strikes = turn.gang_of(container.role), state.strikes.setdefault(container.host, [])
    if task and turn.kind_of(task) is Kind.SIDECAR:
        task_failed(turn, task, fault)
        return
    is_same_fault = pool.is_decoy(turn, name) or (strikes and container.granted_at < strikes[-1])
    if task:
        pool.unseat(state, task)
    if is_same_fault or fault.cause.kind == "preempted" or state.phase is not Phase.RUNNING:
        return
    supply = state.supplies[container.role]
    supply.duds += 1
    strikes[:] = [state.now] * pool.STRIKES_TO_SHUN
    if task:
        gang.picky_until = gang.picky_until or state.now + gangs.PICKY_SECONDS
        state.faults.append(replace(fault, dispensable=True, free=replicas.has_served(state, container.role)))
    elif supply.duds == pool.MOST_DUDS:
        turn.warn(f"{container.role} asks for no more spares, and grows no further: {fault.cause.message}.")


def explain(turn: Turn, container: str, kind: str, detail: str, log_tail: str) -> None:
    """The backend's word on a container whose agent had already vanished."""
    state = turn.state
    for fault in filter(None, [*state.faults, state.fatal]):
        if fault.container == container and fault.explain_by is not None:
            tail = fault.cause.log_tail or log_tail
            fault.cause = causes.of_loss(turn.plan, state.containers[container], fault.cause.task, kind, detail, tail)
            fault.explain_by = None


def quote(turn: Turn, task: Task, stderr_tail: str) -> None:
    for fault in filter(None, [*turn.state.faults, turn.state.fatal]):
        if stderr_tail and (fault.container, fault.cause.task) == (task.container, task.name):
            hint = causes.hint_for(stderr_tail) or fault.cause.hint
            fault.cause = replace(fault.cause, log_tail=stderr_tail, hint=hint)


def judge(turn: Turn) -> None:
    """Forgives each fault or ends the job with it, as soon as nothing can change who is to blame.

    A container that has vanished is forgiven on trust, so that a spare need not wait for YARN's explanation.
    """
    state = turn.state
    for fault in filter(None, [*state.faults, state.fatal]):
        if fault.explain_by is not None and state.now >= fault.explain_by:
            fault.explain_by = None
    for fault in list(state.faults):
        if state.phase is not Phase.RUNNING or not (fault.forgiven or _is_ripe(turn, fault)):
            continue
        if not _can_forgive(turn, fault):
            if fault.explain_by is None or max(_left(turn, "on_failure"), _left(turn, "on_cluster_fault")) <= 0:
                state.faults.remove(fault)
                ending.fail(turn, fault)
            continue
        if not fault.forgiven and fault.alone and state.gangs[state.tasks[fault.alone].gang].stage is Stage.RUNNING:
            task = state.tasks[fault.alone]
            gangs.make_pending(turn, task)
            timeline.mark_restart(turn, task.name, fault.cause)
            state.gangs[task.gang].picky_until = state.now + gangs.PICKY_SECONDS
        fault.forgiven = True
        if fault.explain_by is None:
            _pay_for(turn, fault)


def close_the_books(turn: Turn) -> None:
    """A job that is ending does not wait to learn whether it was right to forgive."""
    for fault in [fault for fault in turn.state.faults if fault.forgiven]:
        fault.free |= not _can_forgive(turn, fault)
        _pay_for(turn, fault)


def _pay_for(turn: Turn, fault: Fault) -> None:
    state = turn.state
    state.faults.remove(fault)
    note_restart(state, fault, _who_pays(fault))
    replicas.blame_version(turn, fault)
    if fault.container and (fault.gangs or fault.alone) and not fault.free and points_at_its_node(fault.cause):
        strikes = state.strikes.setdefault(state.containers[fault.container].host, [])
        strikes += [state.now] * (pool.STRIKES_TO_SHUN if fault.cause.kind == "disk" else 1)
        del strikes[: -pool.STRIKES_TO_SHUN]


def note_restart(state: State, fault: Fault, key: str | None) -> None:
    if key:
        state.spent[key] = state.spent.get(key, 0) + 1
    restart = Restarted(to_timestamp(fault.at), fault.cause, key)
    state.restarts = [*state.restarts, restart][-_MOST_RESTARTS_KEPT:]


def is_worth_retrying(cause: Cause) -> bool:
    return cause.is_clusters or cause.kind in _OWN_TO_RETRY


def was_silent(turn: Turn, container: str | None, at: float) -> bool:
    """Whether it had missed two heartbeats by then."""
    heard_at = turn.state.containers[container].heard_at if container else None
    return heard_at is not None and at - heard_at > 2 * turn.plan.timeouts.heartbeat_interval


def points_at_its_node(cause: Cause) -> bool:
    return cause.kind not in _NOT_THE_NODES and cause.signal not in ("SIGKILL", "SIGTERM")  # somebody sent those


def _can_do_without(turn: Turn, task: Task) -> bool:
    plan, state = turn.plan, turn.state
    if not plan.roles[task.role].may_fail or task.name == plan.chief or state.phase is not Phase.RUNNING:
        return False
    gang = state.gangs[task.gang]
    others = (each for each in state.tasks_of(*gang.roles) if turn.kind_of(each) is Kind.TASK and not each.overdue)
    return gang.stage is Stage.RUNNING and any(each.state is not TaskState.FAILED for each in others)


def _may_restart_alone(turn: Turn, task: Task, fault: Fault) -> bool:
    restart, state = turn.plan.roles[task.role].restart, turn.state
    strikes = len(state.strikes.get(state.host_of(task) or "", ())) + points_at_its_node(fault.cause)
    may_stay = state.can_use(task.container) and (state.has_one_node or strikes < pool.STRIKES_TO_SHUN)
    return restart is Restart.ALONE or (restart is Restart.IN_PLACE and may_stay)


def _was_the_true_start(turn: Turn, first: Fault, loss: Fault) -> bool:
    """Whether the task that failed first was only the first to notice that this container had gone."""
    heard_at = turn.state.containers[loss.container].heard_at if loss.container else None
    if first.cause.kind not in ("exit", "signal", "stall") or heard_at is None:
        return False
    never_spoke_again = loss.cause.kind in ("heartbeat", "node_lost") and heard_at <= first.at
    return was_silent(turn, loss.container, first.at) or never_spoke_again or loss.at - first.at < _RACE_SECONDS


def _is_ripe(turn: Turn, fault: Fault) -> bool:
    state = turn.state
    roles = [role for number in fault.gangs for role in state.gangs[number].roles]
    return not any(task.draining for task in ([state.tasks[fault.alone]] if fault.alone else state.tasks_of(*roles)))


def _who_pays(fault: Fault) -> str | None:
    if fault.free or (fault.dispensable and (fault.cause.kind in _BY_THE_SCHEDULER or fault.explain_by is not None)):
        return None
    return "on_cluster_fault" if fault.cause.is_clusters else "on_failure"


def _left(turn: Turn, key: str, besides: Fault | None = None) -> int:
    on_trust = sum(each.forgiven and each is not besides and _who_pays(each) == key for each in turn.state.faults)
    return int(getattr(turn.plan.restarts, key)) - turn.state.spent.get(key, 0) - on_trust


def _can_forgive(turn: Turn, fault: Fault) -> bool:
    state, key = turn.state, _who_pays(fault)
    if not (fault.free or is_worth_retrying(fault.cause)):
        return False
    container = state.containers.get(fault.container or "")
    if container and container.ready is None and state.supplies[container.role].duds >= pool.MOST_DUDS:
        return False  # the trouble is not one node's
    # A rank that later roles have built on cannot run again, and its peers cannot without it.
    ranks = {
        role for n in fault.gangs for role in state.gangs[n].roles if role in FRAMEWORKS[turn.plan.framework].roles
    }
    if ranks & gangs.settled_roles(turn) and ranks - state.finished_roles:
        return False
    return key is None or _left(turn, key, besides=fault) > 0
