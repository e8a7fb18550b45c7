"""What reading a job needs from whatever runs it: YARN, or this machine."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from yarnml.hadoop.storage import Location
from yarnml.history.folder import JobFolder
from yarnml.protocol.status import JobStatus


@dataclass(frozen=True)
class Report:
    """The scheduler's own view, which needs neither the job's master nor its record."""

    status: JobStatus  # with no tasks; if it has ended badly, the cause is as the scheduler tells it
    master_url: str | None = None  # where the master's HTTP server is or will be, once its container runs
    queue_timeout: float | None = None
    has_run: bool = False  # it has had a container, so it may be waiting for its next master and not its first
    age: float = 0  # seconds since submission, by the scheduler's clock


class Scheduler(Protocol):
    id_pattern: re.Pattern[str]
    poll_seconds: float  # between looks at a job that is on the move

    def report(self, job_id: str) -> Report | None:
        """None if it does not know the job."""

    def reports(self, *, user: str | None, include_ended: bool, since: float | None) -> list[Report]:
        """Of yarnml's jobs, in any order."""

    def recorded_jobs(self, user: str | None, since: float, warn: Callable[[str], None]) -> dict[str, str]:
        """The owner of each job whose folder may tell more than its report, or outlive it."""

    def folder(self, job_id: str, user: str) -> JobFolder: ...

    def keys(self, user: str) -> Location:
        """The folder in which this user's submitters take turns."""

    def tagged(self, tag: str, user: str) -> str | None:
        """The id of a job with that tag."""

    def why_queued(self, job_id: str) -> str | None:
        """Why containers that the master has asked for do not come."""

    def kill(self, job_id: str, why: str) -> None:
        """Without the master's help."""

    def remove_staging(self, job_id: str, user: str) -> None:
        """Of a job that has ended."""
