"""Finding jobs: those that the scheduler knows, and those of which only a record is left."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from yarnml.client.reading.reader import JobReader, forgotten
from yarnml.client.schedulers.base import Scheduler
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.errors import YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.protocol.status import JobState, JobStatus, from_timestamp

_AT_ONCE = 8


def find_scheduler(*, local: bool) -> Scheduler:
    if local:
        return LocalScheduler()
    return YarnScheduler(HadoopConfig.require("For the jobs of this machine, use --local."))


class JobList:
    """Of one user, or with None of all. A record that has a verdict is read only once."""

    def __init__(self, scheduler: Scheduler, user: str | None) -> None:
        self._scheduler = scheduler
        self._user = user
        self._owners: dict[str, str] = {}  # of the jobs that have a folder
        self._verdicts: dict[str, JobStatus] = {}

    def owner_of(self, job_id: str) -> str | None:
        return self._owners.get(job_id)

    def read(
        self, *, include_ended: bool, warn: Callable[[str], None], queue: str | None = None, within: float | None = None
    ) -> list[JobStatus]:
        """Newest first, and without their tasks. `within` is in seconds."""
        since = time.time() - within if within else 0
        if include_ended:  # first, so that a job that starts meanwhile is not taken for a forgotten one
            self._owners = self._scheduler.recorded_jobs(self._user, since, warn)
        reports = self._scheduler.reports(user=self._user, include_ended=include_ended, since=since)
        known = {report.status.id: report.status for report in reports}

        def status_of(job_id: str) -> JobStatus | None:
            try:
                return self._status(job_id, known.get(job_id))
            except YarnmlError as error:
                if job_id not in known:
                    warn(f"Left out: {error}")
                return known.get(job_id)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            jobs = [
                job
                for job in pool.map(status_of, {*known, *(self._owners if include_ended else ())})
                if job and (queue is None or f".{job.queue}".endswith(f".{queue}"))
                if job.submitted_at is None or from_timestamp(job.submitted_at) >= int(since)
            ]
        return sorted(jobs, key=lambda job: [int(number) for number in job.id.split("_")[1:]], reverse=True)

    def _status(self, job_id: str, known: JobStatus | None) -> JobStatus | None:
        if known and known.state is JobState.RUNNING:  # as soon as its master runs, even while its gang waits
            return replace(JobReader(self._scheduler, job_id, with_logs=False).look()[0], tasks=[])
        if known and (not known.ended or job_id not in self._owners):
            return known
        if job_id not in self._verdicts:
            record = self._scheduler.folder(job_id, self._owners[job_id]).read_record()
            if record is None or not record.status.ended:
                return known or (replace(forgotten(record.status), tasks=[]) if record else None)
            self._verdicts[job_id] = replace(record.status, tasks=[])
        return replace(self._verdicts[job_id], url=known.url, queue=known.queue) if known else self._verdicts[job_id]
