"""Submitting under a key: finding the job that has it, or else taking the next turn."""

import time
from collections.abc import Callable
from contextlib import suppress

from yarnml.client.job import Job
from yarnml.client.reading.reader import NoSuchJob
from yarnml.client.schedulers.base import Scheduler
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.identity import current_user
from yarnml.history.keys import Turn, settle
from yarnml.progress import Progress
from yarnml.protocol.codec import decode, encode
from yarnml.protocol.status import JobState
from yarnml.shipping.claims import Submitter

PATIENCE_SECONDS = 60  # with a submitter on another machine, whose turn takes a few


class Key:
    def __init__(self, text: str, scheduler: Scheduler, progress: Progress, *, rerun: bool) -> None:
        if not text.strip():
            raise UsageError("The key is empty, as it would be from a variable that is unset. Give one, or none.")
        self._text, self._scheduler, self._progress = text, scheduler, progress
        self._turn = self._latest()
        # Only what had succeeded before this call is repeated, so that two who ask for a rerun get one.
        self._repeated = self._turn.number if rerun else None

    def holder(self) -> Job | None:
        """Its live or succeeded job."""
        self._turn = turn = self._latest()
        if not turn.number or not (job_id := self._job_of(turn)):
            return None
        job = Job(job_id, self._scheduler)
        try:
            status = job.status()
        except NoSuchJob:  # YARN has forgotten it, and its record is gone
            return None
        stands = status.state is JobState.SUCCEEDED and turn.number != self._repeated
        if status.ended and not stands:
            return None
        self._repeated = None
        self._progress.note(f"{job_id} has this key, and is {status.state}. No other job is started.")
        return job

    def submit(self, send: Callable[[Turn], Job]) -> Job:
        while not (turn := self._turn.following).take({"submitter": encode(Submitter.this_process())}):
            if job := self.holder():
                return job
        try:
            job = send(turn)
        except UsageError:  # after any other failure the job may exist, and the next submitter will look
            settle(turn.outcome, "")
            raise
        try:
            with suppress(ClusterError):  # the master will do it
                if settle(turn.outcome, job.id) != job.id:
                    raise UsageError(
                        f"Submitting took so long that another command has taken the key. {job.id} will end without "
                        "starting a task. Run this command again, to attach to the other's job."
                    )
        except KeyboardInterrupt:  # nobody would ever learn this job's id
            job.kill()
            raise
        return job

    def _latest(self) -> Turn:
        return Turn.latest(self._scheduler.keys(current_user()), self._text)

    def _job_of(self, turn: Turn) -> str:
        if (job_id := turn.job_id()) is not None:
            return job_id
        submitter, deadline = decode(Submitter, turn.holder()["submitter"]), time.monotonic() + PATIENCE_SECONDS
        with self._progress.step("Waiting for another command that is submitting with this key"):
            while (job_id := turn.job_id()) is None:
                is_given_up = submitter.is_known_to_be_gone or time.monotonic() > deadline
                if (found := self._scheduler.tagged(turn.tag, current_user())) or is_given_up:
                    return settle(turn.outcome, found or "")
                time.sleep(0.5)
        return job_id
