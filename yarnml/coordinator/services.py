"""Keeping each service at its size and on its newest model, one replica at a time.

A service's gang starts whole, and from then on its replicas come and go alone.
"""

from yarnml.coordinator import gangs, homes, launch, pool, replicas
from yarnml.coordinator.replicas import is_healthy, replica_of
from yarnml.coordinator.state import Gang, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import FetchModel, Siblings, Urgency
from yarnml.protocol.service import Version
from yarnml.protocol.status import TaskState

_MOST_SIBLINGS = 3


def advance(turn: Turn) -> None:
    state = turn.state
    for role in state.services:
        gang = turn.gang_of(role)
        if gang.stage not in (Stage.FORMING, Stage.RUNNING) or state.stop_is_due:
            continue
        for task in state.tasks_of(role):
            if task.state is TaskState.STOPPED and not task.draining:  # for a change of model
                gangs.make_pending(turn, task)
        if gang.stage is Stage.RUNNING:  # before the seating, which might give one of them another address
            _start_those_down(turn, gang, role)
        pool.seat(turn, role)
        if turn.plan.roles[role].max_instances:
            _resize(turn, role)
        if gang.stage is Stage.FORMING:
            _keep_forming(turn, gang, role)
        if gang.stage is Stage.RUNNING:
            _start_those_down(turn, gang, role)
            _introduce_siblings(turn, role)
            _change_model(turn, role)


def address_of(state: State, task: Task) -> str | None:
    front = launch.front_of(state, task)
    return f"{front.host}:{front.port}" if front else None


def _keep_forming(turn: Turn, gang: Gang, role: str) -> None:
    state, tasks = turn.state, turn.state.tasks_of(role)
    if (any if turn.plan.roles[role].starts_alone else all)(map(state.is_ready, tasks)):
        gangs.set_running(state, gang)
    elif any(task.container is None for task in tasks):
        pool.give_back_if_stuck(turn, gang)


def _resize(turn: Turn, role: str) -> None:
    """Beyond its fewest, it has a replica for each container that is ready."""
    state, fewest = turn.state, turn.plan.roles[role].instances
    tasks, size = state.tasks_of(role), state.supplies[role].size
    homeless = [task for task in reversed(tasks) if task.state is TaskState.PENDING and not task.container]
    for task in homeless[: len(tasks) - fewest]:
        _retire(turn, task)
    tasks = state.tasks_of(role)
    # One that has failed is its fault's until that is judged. Those that serve nobody go first.
    if len(tasks) > size and not any(task.state is TaskState.FAILED for task in tasks):
        for task in sorted(tasks, key=lambda task: (not is_healthy(state, task), task.index))[size:]:
            _retire(turn, task)
    unseated = (name for name in pool.idle(turn, role) if not state.task_in(name) and not pool.is_decoy(turn, name))
    room = sum(state.containers[name].ready is not None for name in unseated)
    resting = [task for task in state.tasks.values() if task.role == role and not task.active and not task.draining]
    if joiners := resting[: max(0, min(room, size - len(tasks)))]:
        for task in joiners:
            task.active = True
            gangs.make_pending(turn, task)
        pool.seat(turn, role)


def _retire(turn: Turn, task: Task) -> None:
    task.active = False
    replica = replica_of(turn.state, task)
    replica.proven = replica.next = replica.container = None
    replica.stumbles, replica.start_at = 0, 0
    if task.state is TaskState.PENDING:
        task.state = TaskState.STOPPED if task.run else TaskState.PENDING
        pool.unseat(turn.state, task)
    turn.stop([task], Urgency.END)


def _start_those_down(turn: Turn, gang: Gang, role: str) -> None:
    state, starting = turn.state, []
    for task in (task for task in state.tasks_of(role) if task.state is TaskState.PENDING):
        replica = replica_of(state, task)
        if not state.is_ready(task):
            replica.container = None  # another may use the same one before it comes back
            continue
        if replica.container != task.container:
            replica.container, replica.fetched, replica.siblings = task.container, [], []
            replica.next = replica.fetching = None
        if _has_its_model(turn, task) and state.now >= replica.start_at:
            replica.model, replica.next, replica.healthy_since = replica.next, None, None
            starting.append(task)
    if starting:
        gang.generation += 1
        homes.assign(state, gang, starting)
        gangs.start(turn, gang, starting, new_ports=True)


def _has_its_model(turn: Turn, task: Task) -> bool:
    service, replica = turn.state.services[task.role], replica_of(turn.state, task)
    if not service.has_model:
        return True
    _drop_hopeless_version(turn, task)
    replica.next = replica.next or replicas.safest(service, replica)
    return replica.next is not None and _fetch(turn, task, replica.next)


def _drop_hopeless_version(turn: Turn, task: Task) -> None:
    """Otherwise it keeps to its choice, or versions that come faster than they are fetched would never be served."""
    service, replica = turn.state.services[task.role], replica_of(turn.state, task)
    version = replica.next
    if version and (replicas.is_refused(service, version) or version not in (*service.versions, *replica.fetched)):
        replica.next, replica.failed_fetches = None, 0


def _fetch(turn: Turn, task: Task, version: Version) -> bool:
    """Whether its container has the version. If not, it is on its way."""
    replica = replica_of(turn.state, task)
    if version not in replica.fetched and replica.fetching is None and turn.state.now >= replica.fetch_at:
        replica.fetched = [each for each in replica.fetched if each in (replica.model, replica.proven)]
        replica.fetching = version
        turn.send(task, FetchModel(version, keep=list(replica.fetched)))
    return version in replica.fetched


def _introduce_siblings(turn: Turn, role: str) -> None:
    """Each is told of the healthy ones that follow it, so that no one replica stands in for all."""
    state, tasks = turn.state, turn.state.tasks_of(role)
    fronts = [front for task in tasks if is_healthy(state, task) and (front := address_of(state, task))]
    passed = 0
    for task in tasks:
        replica, own = replica_of(state, task), address_of(state, task)
        passed += is_healthy(state, task)
        following = (fronts[(passed + step) % len(fronts)] for step in range(min(len(fronts), _MOST_SIBLINGS)))
        siblings = [front for front in following if front != own]
        if own and siblings != replica.siblings:
            replica.siblings = siblings
            turn.send(task, Siblings(siblings))


def _change_model(turn: Turn, role: str) -> None:
    """The replica goes on serving while the version is fetched."""
    state, service, tasks = turn.state, turn.state.services[role], turn.state.tasks_of(role)
    is_unsettled = any(fault.alone in service.replicas for fault in state.faults)
    if is_unsettled or not all(is_healthy(state, task) for task in tasks):
        return
    for task in tasks:
        _drop_hopeless_version(turn, task)
    changing = next((task for task in tasks if replica_of(state, task).next), None)
    if changing is None and (wanted := replicas.wanted(service)):
        stale = (task for task in tasks if replica_of(state, task).model != wanted)
        if changing := min(stale, key=lambda task: task.run.generation if task.run else 0, default=None):
            replica_of(state, changing).next = wanted
    if changing and (version := replica_of(state, changing).next) and _fetch(turn, changing, version):
        turn.stop([changing], Urgency.END)
