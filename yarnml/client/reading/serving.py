"""Waiting until a job's services answer with the newest model."""

import time
from contextlib import suppress

from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.storage import Location
from yarnml.protocol.service import ServiceStatus, Version
from yarnml.protocol.status import JobStatus
from yarnml.shipping.versions import versions

_LISTING_SECONDS = 2
_HEARSAY_SECONDS = 20  # by then YARN would have told of a master's death, and its successor would have a record


class _Goal:
    """The versions that will do: the newest when the wait began, and whatever takes its place meanwhile."""

    def __init__(self, url: str) -> None:
        self._folder = Location.parse(url)
        self._listed = versions(self._folder)
        self._listed_at = time.monotonic()
        self._older = set(self._listed[:-1])
        self._accepted = set(self._listed[-1:])

    def refresh(self) -> None:
        if time.monotonic() - self._listed_at >= _LISTING_SECONDS:
            with suppress(ClusterError):  # the job may get there all the same
                self._listed = versions(self._folder)
            self._listed_at = time.monotonic()
            newer = [each for each in self._listed if each not in self._older]
            self._accepted.update(newer or self._listed[-1:])

    def is_met_by(self, service: ServiceStatus) -> bool:
        return all(Version(each.version or "", each.stamp or 0) in self._accepted for each in service.replicas)

    def why_missed(self, role: str, service: ServiceStatus) -> str | None:
        """If every version that would do has been refused."""
        refused = {Version(each.version, each.stamp): each for each in service.refused}
        hopes = [each for each in self._listed if each in self._accepted]
        if not hopes or not all(each in refused for each in hopes):
            return None
        refusal = refused[hopes[-1]]
        lines = [f"{role} refused version {refusal.version} of {self._folder}: {refusal.reason}."]
        if refusal.log_tail:
            lines[0] += " Its stderr ends:"
            lines += (f"  | {line}" for line in refusal.log_tail.splitlines())
        return "\n".join([*lines, "The job goes on. Publish a later version, or remove that one."])


class ServingWait:
    def __init__(self) -> None:
        self.failure: str | None = None  # why the job, which goes on, will not get there
        self._goals: dict[str, _Goal] = {}
        self._heard_at: float | None = None

    def is_over(self, status: JobStatus, *, is_from_master: bool) -> bool:
        if (status.tasks or status.search) and not status.services:
            raise UsageError(f"{status.id} has no role of `kind: service`. Wait for its end instead.")
        for role, service in status.services.items():
            if service.model:
                goal = self._goals[role] = self._goals.get(role) or _Goal(service.model)
                goal.refresh()
                self.failure = self.failure or goal.why_missed(role, service)
        if self.failure or status.ended:
            return True
        replicas = [each for service in status.services.values() for each in service.replicas]
        are_current = all(goal.is_met_by(status.services[role]) for role, goal in self._goals.items() if replicas)
        if status.stopped or not (replicas and are_current and all(each.healthy for each in replicas)):
            self._heard_at = None
            return False
        self._heard_at = self._heard_at or time.monotonic()
        return is_from_master or time.monotonic() - self._heard_at >= _HEARSAY_SECONDS
