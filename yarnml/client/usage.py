"""Which of a user's jobs are dead, and what the others use. Whatever is in doubt counts as live."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.errors import ClusterError
from yarnml.hadoop.storage import Location, modified_at
from yarnml.protocol.plan import PLAN_FILE, SECRETS_FILE
from yarnml.protocol.status import JobStatus, from_timestamp
from yarnml.shipping.claims import Claims, StoredClaim

SUBMISSION_SECONDS = 86400  # how long a submission that has not reached YARN is taken to be on its way
_FIRST_BYTE_SECONDS = 60  # a driver begins to fill its staging folder at once


class Usage:
    def __init__(self, scheduler: YarnScheduler, claims: Claims, user: str, older_than: float) -> None:
        self._scheduler = scheduler
        self._user = user
        self._now = time.time()
        self._silence = max(older_than, SUBMISSION_SECONDS)
        # YARN is asked last, so that it knows every job that these name.
        self._staging = scheduler.staging_folder(user).children()
        self.claims = claims.read()
        reports = scheduler.reports(user=user, include_ended=True, since=None)
        self._statuses = {report.status.id: report.status for report in reports}
        self._ends = {each.job_id: self._end_of_claimed(each.job_id, each) for each in self.claims if each.job_id}

    @property
    def unaccounted(self) -> list[str]:
        """Live jobs with no claim, as when the submitter died just as YARN took the job."""
        return [job_id for job_id, status in self._statuses.items() if not status.ended and job_id not in self._ends]

    def ended_at(self, stored: StoredClaim) -> float | None:
        """None while its job lives, or may yet."""
        if stored.job_id:
            return self._ends[stored.job_id]
        return stored.made_at if self._now - stored.made_at > SUBMISSION_SECONDS and not self.unaccounted else None

    def last_uses(self) -> dict[str, float]:
        """By blob. A job uses its blobs until it ends, since YARN fetches them for each new container."""
        uses: dict[str, float] = {}
        for stored in self.claims:
            ended_at = self.ended_at(stored) or math.inf
            uses |= {name: max(ended_at, uses.get(name, 0)) for name in stored.claim.blobs}
        return uses

    def may_be_uploading(self, blob: str) -> bool:
        pending = (stored.claim for stored in self.claims if not stored.job_id and self.ended_at(stored) is None)
        return any(blob in claim.blobs and not claim.submitter.is_known_to_be_gone for claim in pending)

    def dead_staging(self) -> Iterator[tuple[str, Location]]:
        """skein's folders for our jobs. Those of other programs that use skein lie beside them."""
        for job_id, entry in sorted(self._staging.items()):
            folder = self._scheduler.staging_folder(self._user) / job_id
            if job_id in self._ends:
                ended_at = self._ends[job_id]
            elif job_id in self._statuses or _holds_a_plan(folder):
                ended_at = self._end_of(job_id, modified_at(entry), was_taken_here=False)
            elif self._now - modified_at(entry) > _FIRST_BYTE_SECONDS and not any(folder.files().values()):
                ended_at = modified_at(entry)  # a driver died before anything in it could say whose it is
            else:
                continue
            if ended_at is not None:
                yield job_id, folder

    def _end_of_claimed(self, job_id: str, stored: StoredClaim) -> float | None:
        is_here = not set(stored.claim.resource_managers).isdisjoint(self._scheduler.config.resource_manager_urls)
        return self._end_of(job_id, stored.made_at, was_taken_here=is_here)

    def _end_of(self, job_id: str, begun_at: float, *, was_taken_here: bool) -> float | None:
        if status := self._statuses.get(job_id):
            return self._end_in(status)
        folder = self._scheduler.folder(job_id, self._user)
        with suppress(ClusterError):
            if (record := folder.read_record()) and record.status.ended:
                return self._end_in(record.status)
        if report := self._scheduler.report(job_id):  # a cluster may leave jobs out of its list
            return self._end_in(report.status)
        # Either YARN has forgotten it, or it is on its way there, or it belongs to another YARN.
        written_at = max([begun_at, *map(modified_at, folder.location.children().values())])
        return written_at if was_taken_here or self._now - written_at > self._silence else None

    def _end_in(self, status: JobStatus) -> float | None:
        if not status.ended:
            return None
        return from_timestamp(status.finished_at) if status.finished_at else self._now


def _holds_a_plan(folder: Location) -> bool:
    names = folder.files()
    return all(any(name.endswith(ours) for name in names) for ours in (PLAN_FILE, SECRETS_FILE))
