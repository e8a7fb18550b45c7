"""Services as users see them."""

from yarnml.coordinator import replicas
from yarnml.coordinator.replicas import is_healthy, replica_of
from yarnml.coordinator.services import address_of
from yarnml.coordinator.state import State, Task
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.service import ReplicaStatus, ServiceStatus
from yarnml.protocol.status import TaskState, some_of


def service_status(plan: JobPlan, state: State, role: str) -> ServiceStatus:
    service, listed = state.services[role], [_replica_status(state, task) for task in state.tasks_of(role)]
    wanted = replicas.wanted(service)
    version = wanted.name if wanted else next((each.version for each in listed if each.healthy), None)
    return ServiceStatus(version, listed, _folder(plan, role), list(service.refused))


def service_waits_for(plan: JobPlan, state: State, role: str) -> str | None:
    service, tasks = state.services[role], state.tasks_of(role)
    pending = [replica_of(state, task) for task in tasks if task.state is TaskState.PENDING]
    if service.has_model and pending and not any(each.next for each in pending):
        which = "a version that it has not refused" if service.refused else "its model's first version"
        return f"{role} is waiting for {which}, in {_folder(plan, role)}. {service.listing_error or ''}".strip()
    for task in tasks:
        replica = replica_of(state, task)
        if replica.next and replica.next not in replica.fetched:
            return f"Waiting for {task.name} to fetch version {replica.next.name}"
        if task.state is TaskState.RUNNING and task.asked:
            return f"Waiting for {task.name} to finish its requests"
        if task.state is TaskState.PENDING and state.now < replica.start_at:
            return f"Pausing before {task.name} starts again: it has failed {replica.stumbles} times in a row"
    unhealthy = [task.name for task in tasks if not is_healthy(state, task)]
    return f"Waiting for {some_of(unhealthy)} to be healthy" if unhealthy else None


def _replica_status(state: State, task: Task) -> ReplicaStatus:
    front, version = address_of(state, task), replica_of(state, task).model
    name, stamp = (version.name, version.stamp) if version else (None, None)
    return ReplicaStatus(task.name, front and f"http://{front}", is_healthy(state, task), name, stamp)


def _folder(plan: JobPlan, role: str) -> str | None:
    service = plan.roles[role].service
    return service.model if service else None
