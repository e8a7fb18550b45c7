"""One view of a job's status and logs, whether its master is starting, running or gone.

While the master answers, it is the source. Otherwise the job's folder is, and the scheduler says whether the job lives.
"""

import json
import time
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlencode, urljoin

from yarnml.client.schedulers.base import Report, Scheduler
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop import http
from yarnml.hadoop.identity import current_user
from yarnml.history.folder import JobFolder, Record
from yarnml.history.journal import Decoder, Entry
from yarnml.protocol.codec import decode
from yarnml.protocol.service import out_of_service
from yarnml.protocol.status import Cause, JobState, JobStatus, TaskState, TrialState, Update, from_timestamp, some_of

_LINGER_SECONDS = 30  # how long a verdict waits for YARN to show it too
_REASON_SECONDS = 3  # how often YARN is asked why containers do not come


class NoSuchJob(UsageError):
    pass


class JobReader:
    def __init__(self, scheduler: Scheduler, job_id: str, *, with_logs: bool, owner: str | None = None) -> None:
        """`owner` says whose folder to look in once the scheduler has forgotten the job. By default, this user's."""
        self._owner = owner or current_user()
        self._scheduler = scheduler
        self._id = job_id
        self._decoder = Decoder() if with_logs else None
        self.report: Report | None = None
        self.live = False  # the master answered the last look
        self.behind = False  # the last look brought logs, and there may be more
        self._told: JobStatus | None = None  # by the master
        self._revision = -1
        self._seams = 0
        self._reason: tuple[float, str | None] = (-_REASON_SECONDS, None)
        self._record: Record | None = None
        self._unreadable: str | None = None
        self._is_refused = False  # by the job's acls
        self._final: JobStatus | None = None

    def look(self, wait: int = 0) -> tuple[JobStatus, list[Entry]]:
        """The status, and the next part of the logs. A live master may take `wait` seconds to have any news."""
        status, data = self._look(wait)
        self.behind = bool(data)
        return status, list(self._decoder.feed(data)) if self._decoder else []

    def call_master(self, route: str, query: dict[str, int]) -> http.Reply | None:
        """At the address of the last look. None if there is none, or nothing answers there."""
        if self.report is None or self.report.master_url is None:
            return None
        url = f"{self.report.master_url}/{route}?{urlencode({**query, 'user.name': current_user()})}"
        try:
            # Under Kerberos, a proxy that runs apart from the ResourceManager first shows a warning for browsers.
            return http.request(url, cookie=f"checked_{self._id}=true", timeout=query.get("wait", 0) + 10)
        except http.Unreachable:
            return None

    def stored_record(self) -> Record | None:
        """None also if it cannot be read."""
        if self._final is None:
            self._read_record()
        return self._record

    def gap_in_logs(self) -> str | None:
        """Once a job has ended and all its logs are read: what may be missing from them."""
        record, elsewhere = self._record, f"The nodes' own copies may have more: yarn logs -applicationId {self._id}"
        if self._final is None or self._decoder is None:
            return None
        if self._unreadable:
            return f"The job's logs cannot be read. {self._unreadable}"
        if record is None or not record.status.ended or self._decoder.offset < record.log_bytes:
            gap = "Every task's last lines may be missing, as the job's master could not store them."
        elif record.partial_logs:
            gap = f"The last lines of {some_of(record.partial_logs)} may be missing."
        else:
            return None
        return f"{gap} {elsewhere}" if self._final.url else gap

    def _look(self, wait: int) -> tuple[JobStatus, bytes]:
        if self._final:
            return self._final, self._stored_logs()
        if self.live and (answer := self._ask_master(wait)):
            return answer
        try:
            report = self.report = self._scheduler.report(self._id)
        except ClusterError:
            self._read_record()  # a finished job does not need YARN
            if not (self._record and self._record.status.ended):
                raise
            report = None
        if report is None or report.status.ended:
            self._read_record()
            self._final = self._conclude(report)
            return self._final, self._stored_logs()
        if report.master_url is None and report.status.state is JobState.PENDING and not report.has_run:
            return report.status, b""
        return self._ask_master(0) or (self._without_master(report), self._stored_logs())

    def _ask_master(self, wait: int) -> tuple[JobStatus, bytes] | None:
        self.live = False
        query = {"revision": self._revision, "wait": wait}
        if self._decoder:
            query["offset"] = self._decoder.offset
        if (reply := self.call_master("updates", query)) is None:
            return None
        self._is_refused = reply.status == 403
        if reply.status != 200 or not reply.content_type.startswith("application/x-yarnml"):
            return None
        line, _, data = reply.body.partition(b"\n")
        try:
            update = decode(Update, json.loads(line))
        except ValueError:  # a proxy whose master died in mid-answer
            return None
        if self._mend_seams(update.log_seams):
            return self._ask_master(0)
        self._told = _with_trials_of(self._told, update.status) if update.status else self._told
        if self._told is None:
            return None
        self.live, self._revision = True, update.revision
        status = self._with_scheduler_facts(self._told)
        if update.queued and status.waiting and (reason := self._why_queued()):
            status = replace(status, waiting=f"{status.waiting}. {reason}")
        return status, data

    def _mend_seams(self, seams: list[int]) -> bool:
        """Whether the reader had come further than what a new master found stored, and so had to go back."""
        new, self._seams = seams[self._seams :], max(len(seams), self._seams)
        if self._decoder and new and self._decoder.offset > min(new):
            self._decoder.rewind(min(new))
            return True
        return False

    def _why_queued(self) -> str | None:
        if time.monotonic() - self._reason[0] > _REASON_SECONDS:
            with suppress(ClusterError):
                self._reason = time.monotonic(), self._scheduler.why_queued(self._id)
        return self._reason[1]

    def _without_master(self, report: Report) -> JobStatus:
        self._read_record()
        recorded = self._record.status if self._record else None
        if recorded and recorded.ended:
            # YARN goes on to try a job that did not succeed again, and that attempt may be long in coming.
            since = time.time() - from_timestamp(recorded.finished_at) if recorded.finished_at else 0
            if recorded.state is JobState.KILLED or since > _LINGER_SECONDS:
                self._final = self._with_scheduler_facts(recorded)
                return self._final
            status = replace(recorded, state=JobState.RUNNING, cause=None, finished_at=None, outputs={})
            return replace(self._with_scheduler_facts(status), waiting="Waiting for the application to end")
        if self._is_refused:
            return self._with_scheduler_facts(recorded) if recorded else self._as_an_outsider_sees_it(report)
        if report.status.state is JobState.PENDING and not (self._told or recorded):
            return report.status
        status = self._told or recorded or replace(report.status, state=JobState.PENDING)
        if recorded and recorded.state is JobState.RUNNING and status.state is JobState.PENDING:
            status = recorded
        if report.status.state is JobState.PENDING:  # between two masters
            status = replace(status, services=out_of_service(status.services))
        waiting = report.status.waiting if report.status.state is JobState.PENDING else None
        return replace(self._with_scheduler_facts(status), waiting=waiting or "Waiting for the job's master to answer")

    def _as_an_outsider_sees_it(self, report: Report) -> JobStatus:
        why = f"{current_user()} may not see the tasks and logs of {self._id}. Its owner can set acls.view_users."
        if self._decoder and report.status.user != current_user():
            raise UsageError(why)
        # A proxy that is told nobody's name turns the owner away too, who will soon have the record to read.
        return replace(report.status, warnings=[why] if report.status.user != current_user() else [])

    def _conclude(self, report: Report | None) -> JobStatus:
        recorded = self._record.status if self._record else None
        if recorded and recorded.ended:
            return self._with_scheduler_facts(recorded)
        known = self._told or recorded
        if report:
            status = _cut_short(known or report.status, report.status)
        elif known:
            status = forgotten(known)
        elif self._unreadable:
            raise ClusterError(self._unreadable)
        else:
            raise NoSuchJob(f"There is no job {self._id} here. Look for it with `yarnml list --all`, or with --local.")
        warnings = [*status.warnings, *filter(None, [self._unreadable])]
        return self._with_scheduler_facts(replace(status, warnings=warnings))

    def _with_scheduler_facts(self, status: JobStatus) -> JobStatus:
        facts = self.report.status if self.report else status
        page = f"{self.report.master_url}/" if self.report and self.report.master_url else ""
        # A master does not know its own address, so its links may be relative to its page.
        links = {
            name: urljoin(page, url) for name, url in {**facts.links, **status.links}.items() if page or ":" in url
        }
        if status.ended:  # its pages have gone with its master
            links = {name: url for name, url in links.items() if name == "yarn"}
        return replace(status, url=facts.url, queue=facts.queue, tags=facts.tags, links=links)

    @property
    def folder(self) -> JobFolder:
        return self._scheduler.folder(self._id, self.report.status.user if self.report else self._owner)

    def _read_record(self) -> None:
        try:
            self._record, self._unreadable = self.folder.read_record(), None
        except ClusterError as error:
            self._unreadable = str(error)
        self._mend_seams(self._record.log_seams if self._record else [])

    def _stored_logs(self) -> bytes:
        if self._decoder is None or self._unreadable:
            return b""
        if (
            self._final
            and self._record
            and self._record.status.ended
            and self._decoder.offset >= self._record.log_bytes
        ):
            return b""
        try:
            return self.folder.read_logs(self._decoder.offset)
        except ClusterError:
            if self._final:
                raise
            return b""  # the master may be replacing that segment just now


def _with_trials_of(earlier: JobStatus | None, status: JobStatus) -> JobStatus:
    """A master tells of each trial's end only once."""
    trials = {trial.number: trial for trial in (*(earlier.trials if earlier else ()), *status.trials)}
    return replace(status, trials=[trials[number] for number in sorted(trials)])


def forgotten(known: JobStatus) -> JobStatus:
    """How a job ended whose record says that it runs, and of which the scheduler knows nothing."""
    cause = Cause("master", "YARN has forgotten it, and its master left no verdict")
    return _cut_short(known, replace(known, state=JobState.FAILED, cause=cause))


def _cut_short(known: JobStatus, ending: JobStatus) -> JobStatus:
    cut_off = TaskState.KILLED if ending.state is JobState.KILLED else TaskState.STOPPED
    return replace(
        known,
        state=ending.state,
        cause=ending.cause,
        finished_at=ending.finished_at,
        tasks=[task if task.state.ended else replace(task, state=cut_off) for task in known.tasks],
        trials=[each if each.state.is_final else replace(each, state=TrialState.STOPPED) for each in known.trials],
        services=out_of_service(known.services),
        waiting=None,
    )
