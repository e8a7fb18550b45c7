"""Jobs that run under --local. Each has a folder, and a master that holds a lock in it for as long as it lives."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from yarnml import folders
from yarnml.client.schedulers.base import Report
from yarnml.errors import YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.storage import Location
from yarnml.history.folder import JobFolder, Record
from yarnml.progress import Progress
from yarnml.protocol.plan import ENDPOINT_FILE, JobPlan
from yarnml.protocol.status import Cause, JobState, JobStatus, from_timestamp, to_timestamp

ID_PREFIX = "local_"


class LocalScheduler:
    id_pattern = re.compile(rf"{ID_PREFIX}[0-9]{{1,18}}_[0-9]{{1,9}}")
    poll_seconds = 0.02

    def __init__(self) -> None:
        self._root = folders.local_jobs()

    @property
    def history(self) -> Location:
        return Location.parse(str(self._root))

    def new_job(self) -> tuple[str, Path]:
        """An id, and the folder in which its master will run. That folder is removed when the job ends."""
        job_id = f"{ID_PREFIX}{int(time.time() * 1000)}_{int.from_bytes(os.urandom(4), 'big') % 10_000:04d}"
        self.history.make_folder(private=True)
        (self._root / job_id / "run").mkdir(parents=True)
        return job_id, self._root / job_id / "run"

    def start(self, job_id: str, plan: JobPlan, locks: list[int]) -> None:
        """The master holds these descriptors until it ends."""
        home, environment = self._root / job_id, dict(os.environ)
        if config := HadoopConfig.find():  # so that hdfs:// works in tasks too
            environment["HADOOP_CONF_DIR"] = str(config.folder)
        status = JobStatus(job_id, plan.name, JobState.PENDING, user=plan.user, queue=plan.queue)
        with (home / "alive").open("w") as lock, (home / "master.log").open("wb") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.folder(job_id, plan.user).write_record(
                Record(replace(status, submitted_at=to_timestamp(plan.submitted_at)))
            )
            master = subprocess.Popen(
                [sys.executable, "-m", "yarnml.master", "local", job_id],
                cwd=home / "run",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno(), *locks],
                start_new_session=True,
            )
            lock.write(str(master.pid))
        threading.Thread(target=master.wait, daemon=True).start()  # a long-lived caller collects no zombies

    def report(self, job_id: str) -> Report | None:
        alive = self._master_pid(job_id) is not None  # first: a master writes its verdict before it exits
        record = self.folder(job_id, "").read_record()
        if record is None:
            return None
        if alive:
            endpoint = None
            with suppress(FileNotFoundError):
                endpoint = (self._root / job_id / "run" / ENDPOINT_FILE).read_text()
            return Report(replace(record.status, state=JobState.RUNNING, cause=None, finished_at=None), endpoint)
        if record.status.ended:
            return Report(record.status)
        log = (self._root / job_id / "master.log").read_text(errors="replace").strip()
        cause = Cause("master", "its master died", log_tail="\n".join(log.splitlines()[-20:]))
        return Report(replace(record.status, state=JobState.FAILED, cause=cause))

    def reports(self, *, user: str | None, include_ended: bool, since: float | None) -> list[Report]:
        reports: list[Report] = []
        for path in self._root.glob(f"{ID_PREFIX}*"):
            try:
                reports += filter(None, [self.report(path.name)])
            except YarnmlError as error:
                Progress().warn(f"Left out: {error}")
        return [
            report
            for report in reports
            if (include_ended or not report.status.ended)
            and from_timestamp(report.status.submitted_at or to_timestamp(0)) >= (since or 0)
        ]

    def recorded_jobs(self, user: str | None, since: float, warn: Callable[[str], None]) -> dict[str, str]:
        return {}  # its reports are made of the records

    def folder(self, job_id: str, user: str) -> JobFolder:
        return JobFolder(self.history / job_id)

    def keys(self, user: str) -> Location:
        return self.history / "keys"

    def tagged(self, tag: str, user: str) -> str | None:
        """A master here starts at once, and settles its own turn."""
        return None

    def why_queued(self, job_id: str) -> str | None:
        return None

    def kill(self, job_id: str, why: str) -> None:
        if pid := self._master_pid(job_id):
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)  # the master and its agents; each agent's guard ends its task

    def remove_staging(self, job_id: str, user: str) -> None:
        shutil.rmtree(self._root / job_id / "run", ignore_errors=True)

    def _master_pid(self, job_id: str) -> int | None:
        with suppress(FileNotFoundError), (self._root / job_id / "alive").open() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read() or 0)
        return None
