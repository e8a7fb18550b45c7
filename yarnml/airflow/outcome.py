"""What a task makes of a job that has ended, or that serves."""

from yarnml.airflow.command import Document
from yarnml.client.job import JobFailed
from yarnml.protocol.codec import decode
from yarnml.protocol.status import JobState, JobStatus


def has_ended(job: Document) -> bool:
    return decode(JobStatus, job).ended


def is_worth_a_look(job: Document, until: str) -> bool:
    """Whether the long wait is over. Only `yarnml wait` can tell whether a service has the newest model."""
    replicas = (each for service in decode(JobStatus, job).services.values() for each in service.replicas)
    return has_ended(job) or (until == "serving" and any(each.healthy for each in replicas))


def service_of(job: Document) -> Document:
    return {name: job[name] for name in ("id", "services")}


def result_of(job: Document) -> Document:
    """For XCom, which is no place for a thousand tasks' states. Raises JobFailed."""
    if job["state"] != JobState.SUCCEEDED:
        raise JobFailed(decode(JobStatus, job))
    return {name: job[name] for name in ("id", "outputs", "metrics")}
