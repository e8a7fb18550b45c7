"""A handle on a job. It is little more than an id, so any process can pick the job up."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from yarnml.client.reading.lines import Lines
from yarnml.client.reading.reader import JobReader
from yarnml.client.reading.serving import ServingWait
from yarnml.client.schedulers.base import Scheduler
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.errors import ClusterError, UsageError, WaitTimeout, YarnmlError, suggestion
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.storage import Location
from yarnml.history.folder import Record
from yarnml.history.journal import Entry
from yarnml.progress import Progress
from yarnml.protocol.status import Cause, JobState, JobStatus, to_timestamp
from yarnml.protocol.units import format_duration
from yarnml.shipping.download import download
from yarnml.shipping.outputs import stamp

_OUTAGE_SECONDS = 300  # how long a wait outlasts a cluster that has stopped answering
_ORDER_SECONDS = 30
_KILL_SECONDS = 60


class JobFailed(YarnmlError):
    """The job ended as FAILED or KILLED. The text is its verdict."""

    def __init__(self, status: JobStatus) -> None:
        super().__init__(status)
        self.status = status
        self.exit_code = status.exit_code

    def __str__(self) -> str:
        return self.status.verdict()


class NotServing(JobFailed):
    """A wait for its services was in vain, though the job has not failed."""

    def __init__(self, status: JobStatus, reason: str) -> None:
        super().__init__(status)
        self.args = (status, reason)
        self.exit_code = 1

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True)
class News:
    status: JobStatus
    entries: list[Entry]
    gap_in_logs: str | None = None
    is_from_master: bool = False


class Job:
    def __init__(self, job_id: str, scheduler: Scheduler) -> None:
        self.id = job_id
        self._scheduler = scheduler

    def __repr__(self) -> str:
        return f"<yarnml.Job {self.id}>"

    def status(self) -> JobStatus:
        return JobReader(self._scheduler, self.id, with_logs=False).look()[0]

    def wait(
        self, timeout: float | None = None, *, check: bool = True, until: Literal["end", "serving"] = "end"
    ) -> JobStatus:
        """Blocks until the job ends, or until all its services' replicas are healthy on the newest model.

        Raises WaitTimeout after `timeout` seconds, and then the job goes on.
        """
        if until not in ("end", "serving"):
            raise UsageError(f'A wait is until "end" or "serving", and not "{until}".')
        if until == "serving":
            serving = ServingWait()
            for news in follow(self, with_logs=False, timeout=timeout):
                if serving.is_over(news.status, is_from_master=news.is_from_master):
                    break
            if check and (failure := why_not_serving(news.status, serving)):
                raise failure
            return news.status
        for news in follow(self, with_logs=False, timeout=timeout):
            status = news.status
        if check and status.state is not JobState.SUCCEEDED:
            raise JobFailed(status)
        return status

    def logs(self, task: str | None = None) -> str:
        """All that has been printed so far: by one task as it is, or by a role or the job with each line's task."""
        lines = Lines(task)
        parts: list[bytes] = []
        for news in follow(self, with_logs=True, until_end=False):
            lines.check_selection(news.status)
            parts += (text for _, text in lines.feed(news.entries))
        if news.gap_in_logs:
            Progress().warn(news.gap_in_logs)
        return b"".join([*parts, *(text for _, text in lines.flush())]).decode(errors="replace")

    def kill(self) -> JobStatus:
        """Blocks until the job has ended, which it may have done already in some other way. Safe to repeat."""
        reader = JobReader(self._scheduler, self.id, with_logs=False)
        status = reader.look()[0]
        if reader.live and self._order(reader, "kill"):  # the master then stores the last logs
            with suppress(WaitTimeout):
                status = self.wait(_ORDER_SECONDS, check=False)
        if not status.ended:
            return self._kill_through_scheduler(Cause("killed", f"{current_user()} asked for it"))
        with suppress(ClusterError):  # another user's is not ours to remove
            report = self._scheduler.report(self.id)
            if report and not report.status.ended and status.state is JobState.KILLED:
                self._end_application(status.verdict())  # or YARN would start another master, to repeat the verdict
            self._scheduler.remove_staging(self.id, status.user)
        return status

    def stop(self, timeout: float | None = None, *, check: bool = True) -> JobStatus:
        """Lets the job checkpoint, publish its outputs and succeed, and waits for that as `wait` does."""
        order_stop(self)
        return self.wait(timeout, check=check)

    def scale(self, role: str, instances: int) -> JobStatus:
        """Sets an elastic role's size, and returns once the job has heard. It grows as YARN allows."""
        reader = JobReader(self._scheduler, self.id, with_logs=False)
        _check_size(reader.look()[0], role, instances)
        self._order(reader, f"scale.{len(reader.folder.orders()):06d}.{role}.{instances}", must=True)
        for news in follow(self, with_logs=False, timeout=_ORDER_SECONDS):
            if news.status.ended or news.status.sizes[role].wanted == instances:
                break
        _check_size(news.status, role, instances)
        return news.status

    def get(self, output: str, folder: str | os.PathLike[str] | None = None) -> Path:
        """Downloads an output's files into the folder, by default one named after it. Replaces no file."""
        return get_output(self, output, Path(output if folder is None else folder), Progress())

    @staticmethod
    def _order(reader: JobReader, name: str, *, must: bool = False) -> bool:
        """The proxy proves nobody's identity, so a file of the owner's does. True if the master has looked at it."""
        try:
            reader.folder.order(name)
        except ClusterError:
            if must:
                raise
            return False
        reply = reader.call_master("orders", {})  # it also looks by itself, now and then
        return reply is not None and reply.status == 200

    def _end_application(self, why: str) -> None:
        self._scheduler.kill(self.id, why)
        deadline = time.monotonic() + _KILL_SECONDS
        while (report := self._scheduler.report(self.id)) and not report.status.ended:
            if time.monotonic() > deadline:
                late = f"{self.id} was told to end {_KILL_SECONDS}s ago, and may still be running."
                raise ClusterError(f"{late} Look with `yarnml status {self.id}`, and kill it again.")
            time.sleep(0.1)

    def _kill_through_scheduler(self, cause: Cause) -> JobStatus:
        self._end_application(cause.message)
        reader = JobReader(self._scheduler, self.id, with_logs=False)
        status = reader.look()[0]
        with suppress(ClusterError):
            record = reader.folder.read_record()
            if status.cause and status.cause.kind in ("killed", "master") and not (record and record.status.ended):
                state = JobState.KILLED if cause.kind == "killed" else JobState.FAILED
                status = replace(status, state=state, cause=cause, finished_at=to_timestamp(time.time()))
                started = [task.task for task in status.tasks if task.host]
                ending = replace(record or Record(status), status=status, partial_logs=started, snapshot=None)
                reader.folder.write_record(replace(ending, log_bytes=_stored_log_bytes(reader)))
            self._scheduler.remove_staging(self.id, status.user)
        return status


def why_not_serving(status: JobStatus, serving: ServingWait) -> JobFailed | None:
    """Once that wait is over."""
    if status.state is JobState.SUCCEEDED:
        return NotServing(
            status, f"{status.name} has ended, and serves nothing. Submit it again; with --key, add --rerun."
        )
    if status.ended:
        return JobFailed(status)
    return NotServing(status, serving.failure) if serving.failure else None


def order_stop(job: Job) -> None:
    reader = JobReader(job._scheduler, job.id, with_logs=False)
    status = reader.look()[0]
    if status.state is JobState.PENDING and not reader.live:
        job._kill_through_scheduler(Cause("killed", "it was asked to stop before it had started"))
    elif not status.ended:
        job._order(reader, "stop", must=True)


def _check_size(status: JobStatus, role: str, instances: int) -> None:
    roles = dict.fromkeys(task.task.partition(":")[0] for task in status.tasks)
    if status.ended:
        raise UsageError(f"{status.id} has ended as {status.state}, so it cannot be resized. Submit it again.")
    if status.search:
        raise UsageError(f"{status.id} is a search. Stop it, and continue its study with another tune.parallel.")
    if not roles:
        raise UsageError(f"{status.id} has no master yet. Try again when `yarnml status` lists its tasks.")
    if role not in roles:
        raise UsageError(f'{status.id} has no role "{role}"; {suggestion(role, roles)}')
    if role not in status.sizes:
        raise UsageError(f"{role} is not elastic. Submit the job with min_instances and max_instances for that role.")
    size = status.sizes[role]
    if not size.min_instances <= instances <= size.max_instances:
        bounds = f"from {size.min_instances} to {size.max_instances} tasks (min_instances and max_instances)"
        raise UsageError(f"{role} may have {bounds}, and {instances} is not among them. Choose a size within those.")


def _stored_log_bytes(reader: JobReader) -> int:
    return sum(size for name, size in (reader.folder.location / "logs").files().items() if name.isdecimal())


def attach(job_id: str) -> Job:
    """Picks up a job by its id, whether it still runs or has ended. Nothing is asked of the cluster yet."""
    if LocalScheduler.id_pattern.fullmatch(job_id):
        return Job(job_id, LocalScheduler())
    if YarnScheduler.id_pattern.fullmatch(job_id):
        return Job(job_id, YarnScheduler(HadoopConfig.require()))
    raise UsageError(f'"{job_id}" is not a job\'s id, such as application_1700000000000_0042. See `yarnml list --all`.')


def follow(job: Job, *, with_logs: bool, timeout: float | None = None, until_end: bool = True) -> Iterator[News]:
    """News of the job until it has ended and its logs are read, or only until the reader has caught up."""
    reader, began = JobReader(job._scheduler, job.id, with_logs=with_logs), time.monotonic()
    status, reached_at, changed_at = None, began, began
    while True:
        looked_at = time.monotonic()
        left = None if timeout is None else timeout - (looked_at - began)
        try:
            latest, entries = reader.look(wait=2 if until_end and (left is None or left > 2) else 0)
        except ClusterError as error:
            if status is None or not until_end:
                raise
            if looked_at - reached_at > _OUTAGE_SECONDS:
                raise ClusterError(
                    f"{error}\n{job.id} may still be running: `yarnml wait {job.id}` picks it up."
                ) from None
            latest, entries = replace(status, waiting=f"Waiting for the cluster to answer. {error}"), []
        else:
            reached_at = looked_at
        status, changed_at = latest, changed_at if latest == status else looked_at
        done = not reader.behind and (status.ended or not until_end)
        yield News(status, entries, reader.gap_in_logs() if done else None, reader.live)
        if done:
            return
        if left is not None and left <= 0 and not status.ended:
            late = f"{job.id} is still {status.state} after {format_duration(timeout or 0)}."
            raise WaitTimeout(f"{late} It goes on: wait again, or end it with `yarnml kill {job.id}`.")
        if until_end:
            _enforce_queue_timeout(job, reader)
        if sum(len(entry.data) for entry in entries) < 1 << 20 and until_end and not status.ended:
            # Quick while things move, and easy on the ResourceManager once a job has settled.
            settled_for = looked_at - (began if reader.live else changed_at)
            pause = min(job._scheduler.poll_seconds + settled_for / 100, 1)
            time.sleep(max(0, pause - (time.monotonic() - looked_at)))


def _enforce_queue_timeout(job: Job, reader: JobReader) -> None:
    """Until YARN starts the job's master, there is nobody else to do it."""
    report = reader.report
    if report is None or report.queue_timeout is None or report.status.ended:
        return
    if report.age >= report.queue_timeout and report.status.user == current_user():
        limit, reason = format_duration(report.queue_timeout), (report.status.waiting or "").partition(". ")[2]
        message = f"after {limit} in queue {report.status.queue} it had no container (timeouts.queue). {reason}"
        job._kill_through_scheduler(Cause("queue_timeout", message.strip()))


def get_output(job: Job, output: str, folder: Path, progress: Progress) -> Path:
    status = job.status()
    if status.state is not JobState.SUCCEEDED:
        way_out = f"`yarnml status {job.id}` says why" if status.ended else f"Run `yarnml wait {job.id}` first"
        raise UsageError(f"{job.id} is {status.state}, and only a job that has succeeded has outputs. {way_out}.")
    if output not in status.outputs:
        raise UsageError(f'{job.id} has no output "{output}"; {suggestion(output, status.outputs)}')
    record = job._scheduler.folder(job.id, status.user).read_record()
    published, present = record and record.output_stamps.get(output), stamp(status.outputs[output])
    if published and present and present > published:
        raise UsageError(f"{status.outputs[output]} has been replaced since {job.id} published it. Name the later job.")
    download(Location.parse(status.outputs[output]), folder, progress)
    return folder
