"""What is learnt of a service's replicas, and what follows for the versions of its model. `services` acts on it."""

from dataclasses import replace

from yarnml.coordinator.events import ModelsListed
from yarnml.coordinator.state import Fault, Replica, Service, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import ModelFetched
from yarnml.protocol.service import Refusal, Version
from yarnml.protocol.status import Cause, TaskState

STEADY_SECONDS = 60  # a replica that stays healthy for this long has its earlier failures forgotten
FREE_STUMBLES = 5
FETCH_TRIES = 3

_LONGEST_PAUSE_SECONDS = 30


def replica_of(state: State, task: Task) -> Replica:
    return state.services[task.role].replicas[task.name]


def is_healthy(state: State, task: Task) -> bool:
    is_at_work = task.state is TaskState.RUNNING and task.asked is None
    return is_at_work and replica_of(state, task).healthy_since is not None


def has_served(state: State, role: str) -> bool:
    return role in state.services and state.services[role].has_served


def is_refused(service: Service, version: Version) -> bool:
    return any((each.version, each.stamp) == (version.name, version.stamp) for each in service.refused)


def wanted(service: Service) -> Version | None:
    return next((each for each in reversed(service.versions) if not is_refused(service, each)), None)


def safest(service: Service, replica: Replica) -> Version | None:
    """For one that is down: a version that is known to work comes before the newest."""
    at_hand = [*service.versions, *replica.fetched]
    proven = {each.proven for each in service.replicas.values()}
    known = [replica.proven, *(each for each in reversed(service.versions) if each in proven)]
    sound = (each for each in known if each and each in at_hand and not is_refused(service, each))
    return next(sound, None) or wanted(service) or (replica.proven if replica.proven in at_hand else None)


def listed(turn: Turn, event: ModelsListed) -> None:
    service = turn.state.services[event.role]
    service.listing_error = event.error
    if event.error:
        turn.warn(f"{event.role} can see no new model for now. {event.error.removesuffix('.')}.")
    else:
        service.versions = event.versions
        service.refused = [each for each in service.refused if Version(each.version, each.stamp) in event.versions]


def became_healthy(state: State, task: Task) -> None:
    replica = replica_of(state, task)
    replica.healthy_since, replica.proven = replica.healthy_since or state.now, replica.model
    state.services[task.role].has_served = True


def fetched(turn: Turn, task: Task, message: ModelFetched) -> Cause | None:
    """Returns why the job cannot go on, if it cannot."""
    service, replica, version = turn.state.services[task.role], replica_of(turn.state, task), message.version
    if replica.fetching != version or replica.container != task.container:
        return None
    replica.fetching = None
    if message.error is None:
        replica.fetched, replica.failed_fetches = [*replica.fetched, version], 0
        return None
    replica.failed_fetches += 1
    replica.fetch_at = turn.state.now + _pause(replica.failed_fetches + 1)
    if replica.failed_fetches < FETCH_TRIES or version not in service.versions:
        return None
    reason = f"{task.name} could not fetch version {version.name} of its model: {message.error.removesuffix('.')}"
    if not service.has_served:
        return Cause("input", reason, task.name)
    if _is_untried(service, replica, version):
        replica.failed_fetches = 0
        _refuse(turn, task.role, version, Cause("input", reason))
    else:
        turn.warn(f"{reason}. It goes on trying.")
    return None


def failed(state: State, task: Task, fault: Fault) -> Fault:
    """The fault as it is to be judged."""
    service, replica = state.services[task.role], replica_of(state, task)
    since, replica.healthy_since, replica.next = replica.healthy_since, None, None
    if since is None and replica.model and _is_untried(service, replica, replica.model):
        return replace(fault, alone=task.name, free=True, untried=replica.model)
    was_steady = since is not None and state.now - since >= STEADY_SECONDS
    replica.stumbles = 1 if was_steady else replica.stumbles + 1
    replica.start_at = state.now + _pause(replica.stumbles)
    return replace(fault, alone=task.name, free=service.has_served and replica.stumbles <= FREE_STUMBLES)


def blame_version(turn: Turn, fault: Fault) -> None:
    """Once the fault's cause is final, since a container that vanished may have run out of memory or been preempted."""
    if fault.untried and fault.alone and not fault.cause.is_clusters:
        _refuse(turn, turn.state.tasks[fault.alone].role, fault.untried, fault.cause)


def _is_untried(service: Service, replica: Replica, version: Version) -> bool:
    """Whether there is another that has worked: in this replica, or for a new replica in any."""
    proven = {replica.proven} if replica.proven else {each.proven for each in service.replicas.values()} - {None}
    return bool(proven) and version not in proven


def _refuse(turn: Turn, role: str, version: Version, cause: Cause) -> None:
    service = turn.state.services[role]
    if not is_refused(service, version):
        service.refused.append(Refusal(version.name, version.stamp, cause.message, cause.log_tail))
        turn.warn(f"{role} refused version {version.name} of its model: {cause.message}. Publish a later one.")


def _pause(in_a_row: int) -> float:
    """None after the first, and then twice as long each time."""
    return 0 if in_a_row < 2 else min(1 << min(in_a_row - 2, 10), _LONGEST_PAUSE_SECONDS)
