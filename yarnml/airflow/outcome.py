"""What a task makes of a job that has ended, or that serves."""

from yarnml.airflow.command import Document
from yarnml.client.job import JobFailed
from yarnml.protocol.codec import decode
from yarnml.protocol.status import JobState, JobStatus


def has_ended(job: Document) -> bool:
    return decode(JobStatus, job).ended


def is_worth_a_look(job: Document, until: str) -> bool:
    """Whether the long wait is over. Only `yarnml wait` can tell whether a service has the newest model."""
    if has_ended(job) or until != "serving":
        return has_ended(job)
    services = decode(JobStatus, job).services.values()
    is_healthy = any(each.healthy for service in services for each in service.replicas)
    return is_healthy or any(service.refused for service in services) or lacks_a_service(job)


def lacks_a_service(job: Document) -> bool:
    """Which is known only once its master has spoken."""
    status = decode(JobStatus, job)
    return bool(status.tasks) and not status.services


def service_of(job: Document) -> Document:
    return {name: job[name] for name in ("id", "services")}


def result_of(job: Document) -> Document:
    """For XCom, which is no place for a thousand tasks' states. Raises JobFailed."""
    if job["state"] != JobState.SUCCEEDED:
        raise JobFailed(decode(JobStatus, job))
    return {name: job[name] for name in ("id", "outputs", "metrics")}
