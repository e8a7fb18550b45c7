"""A gang's round: forming, running, and halting so as to form again."""

from dataclasses import replace

from yarnml.coordinator import homes, pool
from yarnml.coordinator.launch import start_messages
from yarnml.coordinator.state import Gang, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import Start, Urgency
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.status import TaskState, some_of
from yarnml.protocol.variables import HOMES, IN_FILE, LISTS, is_too_long

PICKY_SECONDS = 20
GATHERING_SECONDS = 5

_RECOVERY_SECONDS = 5


def advance(turn: Turn) -> None:
    state = turn.state
    pool.spread_out(turn)
    for gang in sorted(state.gangs, key=lambda gang: len(gang.after)):  # servers before the gangs that use them
        if gang.stage is Stage.WAITING and _is_due(turn, gang):
            gang.stage, gang.granted_at = Stage.FORMING, state.now
            gang.lacking_since = state.now if gang.after else min(turn.plan.submitted_at, state.now)
        if gang.stage is Stage.RUNNING and not state.is_service(gang):
            _keep_running(turn, gang)
        if gang.stage is Stage.HALTING:
            _keep_halting(turn, gang)
        if gang.stage is Stage.FORMING and not state.is_service(gang):
            _keep_forming(turn, gang)
        if not pool.lacking(state, gang):
            gang.lacking_since = None
        elif gang.lacking_since is None:
            gang.lacking_since = state.now


def halt(turn: Turn, gang: Gang, *, saving: bool) -> None:
    """With the gangs that use its servers, whose addresses are about to change."""
    for each in (gang, *users_of(turn, gang)):
        if each.stage is Stage.RUNNING:
            each.stage, each.halted_at, each.is_saving = Stage.HALTING, turn.state.now, saving
            each.chief_ended_at = None
            turn.state.finished_roles -= set(each.roles) - settled_roles(turn)
        each.is_saving &= saving


def users_of(turn: Turn, gang: Gang) -> list[Gang]:
    return [each for each in turn.state.gangs if _serves(turn, gang, each) and not is_done(turn, each)]


def is_done(turn: Turn, gang: Gang) -> bool:
    roles = [role for role in gang.roles if turn.plan.roles[role].kind is not Kind.SIDECAR]
    return bool(roles) and turn.state.finished_roles.issuperset(roles)


def settled_roles(turn: Turn) -> set[str]:
    """Those that a later gang has built on. They never run again."""
    return {role for gang in turn.state.gangs if gang.stage is not Stage.WAITING for role in gang.after}


def make_pending(turn: Turn, task: Task) -> None:
    task.state, task.exit_code, task.asked = TaskState.PENDING, None, None
    task.outliving_since = None
    task.uploaded = task.overdue = task.interrupted = task.saving = task.owes_stacks = False
    if not turn.state.can_use(task.container):
        pool.unseat(turn.state, task)


def _serves(turn: Turn, gang: Gang, other: Gang) -> bool:
    has_server = any(turn.plan.roles[role].kind is Kind.SERVER for role in gang.roles)
    return has_server and set(gang.after) < set(other.after) and not turn.state.is_service(other)


def _is_due(turn: Turn, gang: Gang) -> bool:
    state = turn.state
    return state.finished_roles.issuperset(gang.after) and not any(task.busy for task in state.tasks_of(*gang.after))


def _keep_forming(turn: Turn, gang: Gang) -> None:
    state = turn.state
    for role in gang.roles:
        if turn.plan.roles[role].max_instances and role not in state.finished_roles:
            _resize(turn, role)
        pool.seat(turn, role)
    waiting = [task for task in state.tasks_of(*gang.roles) if task.state is TaskState.PENDING]
    needed = [task for task in waiting if not turn.plan.roles[task.role].starts_alone]
    ready = list(filter(state.is_ready, waiting))
    if any(task.container is None for task in needed):
        pool.give_back_if_stuck(turn, gang)
    elif all(map(state.is_ready, needed)) and (ready or not waiting) and _may_start(turn, gang):
        set_running(state, gang)
        gang.generation += 1
        homes.assign(state, gang, ready)
        start(turn, gang, ready, new_ports=True)


def set_running(state: State, gang: Gang) -> None:
    gang.stage, gang.gathering_until, gang.picky_until, gang.give_backs = Stage.RUNNING, None, 0, 0
    gang.started_at = state.now if gang.started_at is None else gang.started_at
    gang.formation += 1


def _may_start(turn: Turn, gang: Gang) -> bool:
    state = turn.state
    if state.stop_is_due:
        return False
    if turn.plan.checkpoints and not state.saves.is_open:
        return False
    if any(_serves(turn, other, gang) and other.stage is not Stage.RUNNING for other in state.gangs):
        return False
    services = (other for other in state.gangs if state.is_service(other) and set(other.after) <= set(gang.after))
    if any(other.stage is not Stage.RUNNING for other in services):  # whose addresses its tasks are to be told
        return False
    if any(not fault.forgiven and fault.alone is None for fault in state.faults):
        return False
    on_their_way = (
        len(state.tasks_of(role)) < min(state.supplies[role].size, len(pool.idle(turn, role)))
        for role in gang.roles
        if turn.plan.roles[role].max_instances
    )
    return gang.started_at is not None or not any(on_their_way) or _has_gathered(turn, gang)


def _has_gathered(turn: Turn, gang: Gang) -> bool:
    if gang.gathering_until is None:
        gang.gathering_until = turn.state.now + GATHERING_SECONDS
    return turn.state.now >= gang.gathering_until


def _resize(turn: Turn, role: str) -> None:
    """As many tasks as there are ready containers, within the role's bounds."""
    state, bounds = turn.state, turn.plan.roles[role]
    ready = sum(bool(state.containers[name].ready) and not pool.is_decoy(turn, name) for name in pool.idle(turn, role))
    size = max(bounds.instances, min(ready, state.supplies[role].size))
    for index in range(bounds.most):
        task = state.tasks[f"{role}:{index}"]
        if index < size and not task.active:
            task.active = True
            make_pending(turn, task)
        elif index >= size and task.active:
            task.active, task.state = False, TaskState.STOPPED if task.run else TaskState.PENDING
            pool.unseat(state, task)


def _keep_running(turn: Turn, gang: Gang) -> None:
    """Starts again the tasks that may do so alone, and halts the gang if it should have another size."""
    state = turn.state
    waiting = [task for task in state.tasks_of(*gang.roles) if task.state is TaskState.PENDING]
    for role in dict.fromkeys(task.role for task in waiting):
        pool.seat(turn, role)
    for task in waiting:
        moves = turn.plan.roles[task.role].restart is Restart.ALONE
        if not (moves or task.container):
            halt(turn, gang, saving=True)
            return
        if state.is_ready(task) and not state.stop_is_due:
            gang.generation += not _is_latecomer(gang, task, waiting)
            start(turn, gang, [task], new_ports=moves)
    if _should_resize(turn, gang):
        halt(turn, gang, saving=True)


def _is_latecomer(gang: Gang, task: Task, waiting: list[Task]) -> bool:
    """It joins the present generation, unless it might have the container in which another has just run."""
    return task.run is None and not any(each.run and each.run.generation == gang.generation for each in waiting)


def _should_resize(turn: Turn, gang: Gang) -> bool:
    state = turn.state
    elastic = [role for role in gang.roles if turn.plan.roles[role].max_instances]
    if not elastic or not pool.may_grow(turn, gang) or any(not fault.forgiven for fault in state.faults):
        return False
    could_grow = False
    for role in elastic:
        size, wanted = len(state.tasks_of(role)), state.supplies[role].size
        containers = (each for name in pool.idle(turn, role) if not (each := state.containers[name]).is_crowding)
        room = sum(bool(each.ready) and not each.task and not pool.is_shunned(state, each.host) for each in containers)
        if size > wanted or size < wanted <= size + room:
            return True
        could_grow |= size < wanted and room > 0
    if not could_grow:
        gang.gathering_until = None
    return could_grow and _has_gathered(turn, gang)


def _keep_halting(turn: Turn, gang: Gang) -> None:
    state, tasks = turn.state, turn.state.tasks_of(*gang.roles)
    running = [task for task in tasks if task.state is TaskState.RUNNING]
    if any(task.owes_stacks for task in running):
        return
    limit = turn.plan.timeouts.finish
    savers = [task for task in tasks if task.draining and turn.kind_of(task) is Kind.TASK]
    if gang.is_saving and savers and (limit is None or state.now - gang.halted_at < limit):
        turn.stop(savers, Urgency.SAVE)  # servers stay, since a checkpoint may need them
    else:
        if gang.is_saving and (late := [task.name for task in savers if task.state is TaskState.RUNNING]):
            turn.warn(f"{some_of(late)} did not save and exit within timeouts.finish, and had to be ended.")
        gang.is_saving = False
        turn.stop(running, Urgency.END)
    number = state.gangs.index(gang)
    undecided = any(
        not fault.forgiven and (number in fault.gangs or fault.alone in {task.name for task in tasks})
        for fault in state.faults
    )
    returning = [task for task in state.tasks.values() if task.gang == number and _returns(turn, task)]
    if undecided or any(task.draining for task in (*tasks, *returning)):
        return
    gang.stage, gang.is_saving = Stage.FORMING, False
    gang.granted_at, gang.picky_until = state.now, state.now + PICKY_SECONDS
    for task in returning:
        task.active = True
    for task in (*tasks, *returning):
        if task.role not in state.finished_roles:
            if task.uploading and task.container:  # it is to run again, which would not wait for the upload
                task.uploading, state.containers[task.container].doomed = False, True
            make_pending(turn, task)


def _returns(turn: Turn, task: Task) -> bool:
    """A gang that starts again starts whole, with the tasks that it had gone on without."""
    return not task.active and turn.plan.roles[task.role].may_fail and task.role not in turn.state.finished_roles


def start(turn: Turn, gang: Gang, tasks: list[Task], *, new_ports: bool) -> None:
    state = turn.state
    gang.active_at, gang.inherited = state.now, set(state.saves.committing)
    gang.recovering_until = state.now + _RECOVERY_SECONDS if gang.generation > 1 else 0
    for task in tasks:
        offered = state.containers[task.container or ""].ready
        assert offered is not None
        task.address = offered if new_ports or task.address is None else replace(offered, port=task.address.port)
        task.state, task.draining, task.awaits_latest = TaskState.RUNNING, True, False
        task.started_at, task.loads = state.now, {}
        role = turn.plan.roles[task.role]
        if role.packed_on and state.host_of(task) not in role.packed_on:
            turn.warn(f"{task.role} is not packed, as YARN had no room left on {some_of(role.packed_on)}.")
    for task, message in start_messages(turn.plan, state, gang, tasks):
        task.run = message.run
        turn.send(task, message)
        if task is tasks[-1]:
            _warn_of_long_lists(turn, message)


def _warn_of_long_lists(turn: Turn, start: Start) -> None:
    for name, value in start.variables().items():
        if name in LISTS and name != HOMES and is_too_long(name, value):
            turn.warn(
                f"{name} is longer than the 128 KiB that Linux allows a variable, so it holds {IN_FILE} and a file's "
                "path. A script that needs it must read that file."
            )
