"""What `yarnml ui` serves: the list of jobs, a comparison of two, and each job's own page from its folder.

GET          the list
GET jobs     what it shows
GET compare?a=ID&b=ID
GET ID/…     as in `web.job_site`
"""

import time
from dataclasses import replace
from functools import lru_cache, partial
from http import HTTPStatus
from urllib.parse import urlsplit

from yarnml.client.reading.listing import JobList
from yarnml.client.reading.reader import JobReader
from yarnml.client.schedulers.base import Scheduler
from yarnml.history.folder import JobFolder, Record
from yarnml.history.index import LogIndex
from yarnml.history.stored_logs import StoredLogs
from yarnml.protocol.metrics import Series
from yarnml.protocol.ports import is_loopback_name
from yarnml.protocol.status import JobStatus
from yarnml.web import job_site
from yarnml.web.assets import asset
from yarnml.web.log_pages import as_text
from yarnml.web.server import Request, Response, Site

_OPEN_JOBS = 8
_PAGES = {"": "static/jobs.html", "compare": "static/compare.html"}


class HistorySite:
    def __init__(self, scheduler: Scheduler, user: str | None) -> None:
        """With no user, it lists everyone's jobs."""
        self._scheduler = scheduler
        self._list = JobList(scheduler, user)
        self._job = lru_cache(_OPEN_JOBS)(lambda job_id: _StoredJob(scheduler, job_id, self._list.owner_of(job_id)))

    def __call__(self, request: Request) -> Response:
        job_id, slash, route = request.route.partition("/")
        if self._scheduler.id_pattern.fullmatch(job_id):
            if not slash:
                return Response.to_folder(job_id)
            return job_site.answer(self._job(job_id), replace(request, route=route))
        if request.route == "jobs":
            warnings: list[str] = []
            jobs = self._list.read(include_ended=True, warn=warnings.append)
            return Response.of_json({"jobs": list(map(_summary, jobs)), "warnings": warnings, "now": time.time()})
        return asset(_PAGES.get(request.route, request.route))


def only_by_loopback_names(site: Site) -> Site:
    """With no token, any web page could otherwise read the site, by pointing a name of its own at loopback."""

    def guarded(request: Request) -> Response:
        host = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
        if host == "::1" or is_loopback_name(host):
            return site(request)
        return Response.refusal(HTTPStatus.FORBIDDEN, "With no token, this answers only to the name localhost.")

    return guarded


class _StoredJob:
    def __init__(self, scheduler: Scheduler, job_id: str, owner: str | None) -> None:
        self._new_reader = partial(JobReader, scheduler, job_id, with_logs=False, owner=owner)
        self._folder, self._record = self._look()
        self._logs = StoredLogs(self._folder)

    def read_record(self) -> Record:
        if not self._record.status.ended:
            record = self._look()[1]
            if record.status.ended or record.log_seams != self._record.log_seams:
                self._logs = StoredLogs(self._folder)
            self._record = record
        return self._record

    def read_series(self) -> list[Series]:
        return self._folder.read_series()

    def read_logs(self, offset: int, most: int) -> bytes:
        return self._logs.read(offset, most)

    def log_index(self) -> LogIndex:
        return self._logs.index(may_grow=not self._record.status.ended)

    def _look(self) -> tuple[JobFolder, Record]:
        reader = self._new_reader()
        status = reader.look()[0]
        return reader.folder, replace(reader.stored_record() or Record(status), status=status, snapshot=None)


def _summary(job: JobStatus) -> dict[str, object]:
    fields = ("id", "name", "state", "user", "tags", "submitted_at", "finished_at", "gpu_seconds", "metrics")
    return {name: getattr(job, name) for name in fields} | {
        "queue": job.queue.removeprefix("root."),  # YARN gives its whole path, and a record its name
        "cause": job.cause and as_text(job.cause.message),
        "last_words": job.cause and as_text(job.cause.log_tail.rpartition("\n")[2]),
    }
