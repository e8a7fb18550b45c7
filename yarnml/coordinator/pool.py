"""The job's containers: how many to ask for, which task gets which, and which to give back.

A container belongs to a role, not to a task. One that no task sits in is a spare, or room to grow.
"""

import hashlib
from collections import Counter

from yarnml.coordinator.instructions import RequestContainers
from yarnml.coordinator.state import Container, Gang, Phase, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.roles import Restart
from yarnml.protocol.status import TaskState

MOST_DUDS = 3
STRIKES_TO_SHUN = 2
CROWDING_SECONDS = 20

_MOST_DECOYS = 3  # skein cannot ask YARN to avoid a node, so containers there are held while others are asked for
_LONGEST_PAUSE_SECONDS = 60


def admit(turn: Turn, name: str, role: str, host: str) -> None:
    state = turn.state
    if name not in state.containers:
        state.containers[name] = Container(role, host, granted_at=state.now)
        state.held.add(name)
        state.supplies[role].granted += 1
        spread_out(turn)
        if not state.containers[name].is_crowding:
            turn.gang_of(role).granted_at = state.now


def spread_out(turn: Turn) -> None:
    """A second container on a host is a decoy. It is given back after a while, as others could use its room."""
    state, taken = turn.state, set[tuple[str, str]]()
    spread = {name for name, role in turn.plan.roles.items() if role.placement == "spread"}
    if state.has_one_node or not spread:
        return
    held = [(name, each) for name, each in state.held_containers() if each.role in spread]
    for name, container in sorted(held, key=lambda each: (each[1].task is None, each[1].granted_at)):
        container.is_crowding = (container.role, container.host) in taken
        if container.is_crowding and state.now - container.granted_at >= CROWDING_SECONDS:
            turn.release(name)
        elif not container.doomed:
            taken.add((container.role, container.host))


def is_shunned(state: State, host: str) -> bool:
    return not state.has_one_node and len(state.strikes.get(host, ())) >= STRIKES_TO_SHUN


def is_decoy(turn: Turn, name: str) -> bool:
    """On a failing node, while there is hope of a better one. A role pays for spares so as never to wait."""
    state, container = turn.state, turn.state.containers[name]
    if container.is_crowding:
        return True
    task = state.task_in(name)
    in_use = task is not None and task.state is not TaskState.PENDING
    if in_use or (container.ready and turn.plan.roles[container.role].spares):
        return False
    return is_shunned(state, container.host) and state.now < turn.gang_of(container.role).picky_until


def idle(turn: Turn, role: str) -> list[str]:
    """The containers in which a task of the role could start, the best first."""
    state = turn.state

    def order(name: str) -> tuple[bool, bool, bool, float, str]:
        each = state.containers[name]
        return each.ready is None, is_shunned(state, each.host), each.task is None, each.granted_at, name

    usable = ((name, each) for name, each in state.held_containers() if each.role == role and not each.doomed)
    return sorted((name for name, each in usable if _is_free(state, each)), key=order)


def _is_free(state: State, container: Container) -> bool:
    return container.task is None or state.tasks[container.task].state is TaskState.PENDING


def seat(turn: Turn, role: str) -> None:
    """Gives the role's waiting tasks the best containers, and moves none without need."""
    state = turn.state
    waiting = [task for task in state.tasks_of(role) if task.state is TaskState.PENDING]
    gang = turn.gang_of(role)
    if gang.stage is Stage.WAITING or state.now < gang.paused_until:
        return
    if gang.stage is Stage.RUNNING and turn.plan.roles[role].restart is not Restart.ALONE:
        return  # its peers know it by its address
    best = dict.fromkeys([name for name in idle(turn, role) if not is_decoy(turn, name)][: len(waiting)])
    for task in waiting:
        if task.container not in best:
            unseat(state, task)
    empty = (name for name in best if state.containers[name].task is None)
    for task, name in zip((task for task in waiting if task.container is None), empty, strict=False):
        task.container, state.containers[name].task = name, task.name


def unseat(state: State, task: Task) -> None:
    if task.container:
        state.containers[task.container].task = None
        task.container = None


def lacking(state: State, gang: Gang) -> list[Task]:
    if gang.stage is Stage.WAITING:
        return []
    return [task for task in state.tasks_of(*gang.roles) if task.state is TaskState.PENDING and not task.container]


def give_back_if_stuck(turn: Turn, gang: Gang) -> None:
    state = turn.state
    held = [name for name, each in state.held_containers() if each.role in gang.roles and _is_free(state, each)]
    if held and state.now >= gang.picky_until and pauses_now(turn, gang):
        gang.lacked = dict(Counter(task.role for task in lacking(state, gang)))
        for name in held:
            if task := state.task_in(name):
                unseat(state, task)
            turn.release(name)


def pauses_now(turn: Turn, gang: Gang) -> bool:
    """Two jobs that each hold a part would wait for ever. Each round holds longer, so a large gang gets its turn."""
    state, hold = turn.state, turn.plan.timeouts.hold
    if hold is None:
        return False
    if state.now - gang.granted_at < hold * 2 ** min(gang.give_backs, 4) * (1 + _chance(state, gang, "hold") / 2):
        return False
    pause = min(hold, _LONGEST_PAUSE_SECONDS) * (0.5 + _chance(state, gang, "pause"))
    gang.paused_until, gang.give_backs = state.now + pause, gang.give_backs + 1
    return True


def balance(turn: Turn) -> None:
    """Releases what is of no more use, and asks for what is missing."""
    state = turn.state
    kept = _release_spent(turn)
    for role, supply in state.supplies.items():
        free = idle(turn, role)
        decoys = {name for name in free if is_decoy(turn, name)}
        have = kept[role]
        wanted = _wanted(turn, role, have)
        for name in reversed(free):
            if have - len(decoys) > wanted and name not in decoys and state.task_in(name) is None:
                turn.release(name)
                have -= 1
            elif have - len(decoys) >= wanted and state.containers[name].is_crowding:
                turn.release(name)
                decoys.remove(name)
                have -= 1
        missing = min(wanted - have + len(decoys), 2 * wanted + _MOST_DECOYS - have)
        total = supply.granted + max(0, missing)
        # Once the job is ending, its requests end with it.
        if total != max(supply.requested, supply.granted) and state.phase in (Phase.RUNNING, Phase.SAVING):
            supply.requested = total
            turn.instructions.append(RequestContainers(role, total))


def may_grow(turn: Turn, gang: Gang) -> bool:
    """Not once a task has finished, since its work would be done again."""
    return gang.stage is not Stage.RUNNING or not any(_is_over(turn, t) for t in turn.state.tasks_of(*gang.roles))


def _wanted(turn: Turn, role: str, have: int) -> int:
    state, gang, supply = turn.state, turn.gang_of(role), turn.state.supplies[role]
    if state.phase is not Phase.RUNNING or gang.stage is Stage.WAITING or state.now < gang.paused_until:
        return 0
    needed = sum(not _is_over(turn, task) for task in state.tasks_of(role))
    if not needed or supply.duds >= MOST_DUDS:
        return needed
    grows = turn.plan.roles[role].max_instances and may_grow(turn, gang)
    ideal = max(needed, supply.size if grows else 0) + turn.plan.roles[role].spares
    if ideal > needed and any(task.role != role for each in state.gangs for task in lacking(state, each)):
        return max(needed, min(have, ideal))  # YARN serves requests in order, and another role's are the urgent ones
    is_recovering = gang.stage is not Stage.RUNNING or state.now < gang.recovering_until
    if gang.generation and is_recovering:  # a spare that warms up would slow the ranks that are starting beside it
        return max(ideal - turn.plan.roles[role].spares, min(have, ideal))
    return ideal


def _is_over(turn: Turn, task: Task) -> bool:
    """It has ended, and is not about to start again."""
    state = turn.state
    if state.phase is not Phase.RUNNING or not task.active:
        return task.state.ended
    if task.role in state.services:
        return False
    is_rerun = state.gangs[task.gang].stage is Stage.HALTING and task.role not in state.finished_roles
    return task.state in (TaskState.SUCCEEDED, TaskState.STOPPED) and not is_rerun


def _release_spent(turn: Turn) -> Counter[str]:
    """Returns how many of each role's containers are still good for a task."""
    state, kept = turn.state, Counter[str]()
    for name, container in state.held_containers():
        task = state.tasks[container.task] if container.task else None
        is_good = not container.doomed and not (task and _is_over(turn, task))
        if (task and task.busy) or (is_good and state.phase is Phase.RUNNING):
            kept[container.role] += is_good
        else:
            turn.release(name)
    return kept


def _chance(state: State, gang: Gang, purpose: str) -> float:
    """From 0 to 1. It differs between jobs, and is the same when a schedule is played again."""
    digest = hashlib.sha256(f"{state.job_id} {gang.give_backs} {purpose}".encode()).digest()
    return int.from_bytes(digest[:4], "big") / 2**32
