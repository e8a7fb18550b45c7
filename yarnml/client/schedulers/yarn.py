"""Jobs as YARN knows them."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

from yarnml.backends.yarn.request import QUEUE_TIMEOUT_TAG, ROUTE, TAG, skein_staging
from yarnml.client.schedulers.base import Report
from yarnml.errors import ClusterError, Problem, SpecError, UsageError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.resource_manager import GPUS, MEMORY, VCORES, Forbidden, ResourceManager, in_words
from yarnml.hadoop.storage import AccessDenied, Location, modified_at
from yarnml.history.folder import JobFolder
from yarnml.protocol.status import Cause, JobState, JobStatus, to_timestamp

_LIVE_STATES = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING")


class YarnScheduler:
    id_pattern = re.compile(r"application_[0-9]{1,18}_[0-9]{1,9}")
    poll_seconds = 0.1

    def __init__(self, config: HadoopConfig) -> None:
        self.config = config
        self.resource_manager = ResourceManager(config)

    def report(self, job_id: str) -> Report | None:
        application = self.resource_manager.application(job_id)
        if application and TAG not in _tags(application):
            raise UsageError(f"{job_id} is not a yarnml job. Look at it with `yarn application -status {job_id}`.")
        return self._report(application) if application else None

    def reports(self, *, user: str | None, include_ended: bool, since: float | None) -> list[Report]:
        filters = {
            "applicationTags": TAG,
            "user": user or "",
            "states": "" if include_ended else ",".join(_LIVE_STATES),
            "startedTimeBegin": str(max(0, int(since * 1000))) if since else "",
        }
        applications = self.resource_manager.applications(**{key: value for key, value in filters.items() if value})
        return [self._report(application) for application in applications]

    def recorded_jobs(self, user: str | None, since: float, warn: Callable[[str], None]) -> dict[str, str]:
        """Other users' folders are found only in a site's shared history, and read only by HDFS's superuser."""
        owners: dict[str, str] = {}
        try:
            everyone = self._shared_history.children() if user is None and self._shared_history else ()
            for owner in everyone or [user or current_user()]:
                with suppress(AccessDenied):
                    folders = self.history(owner).children()
                    owners |= {name: owner for name, entry in folders.items() if modified_at(entry) >= since}
        except ClusterError as error:
            warn(f"The jobs that YARN has forgotten are left out. {error}")
        return {name: owner for name, owner in owners.items() if self.id_pattern.fullmatch(name)}

    def own_folder(self, user: str) -> Location:
        """For the store, and by default for the history."""
        return Location.parse(self.config.home(user)) / ".yarnml"

    def staging_folder(self, user: str) -> Location:
        """It holds a folder for each job, by its id."""
        return skein_staging(Location.parse(self.config.home(user)), "any").parent

    def history(self, user: str) -> Location:
        return self._shared_history / user if self._shared_history else self.own_folder(user) / "jobs"

    def folder(self, job_id: str, user: str) -> JobFolder:
        return JobFolder(self.history(user) / job_id)

    def keys(self, user: str) -> Location:
        return self.own_folder(user) / "keys"

    def tagged(self, tag: str, user: str) -> str | None:
        return next((each["id"] for each in self.resource_manager.applications(applicationTags=tag, user=user)), None)

    def why_queued(self, job_id: str) -> str | None:
        nodes, reasons = self.resource_manager.nodes(), []
        with suppress(ClusterError):  # only the CapacityScheduler of Hadoop 3.3 and later gives reasons
            reasons = [f"YARN says: {reason}" for reason in self.resource_manager.why_not_allocated(job_id)[:2]]
        defined = [name for name in (MEMORY, VCORES, GPUS) if any(name in node.free for node in nodes)]
        free = ", ".join(in_words(name, sum(node.free.get(name, 0) for node in nodes)) for name in defined)
        return ". ".join([*reasons, f"Free in the cluster: {free or 'no node'}"])

    def kill(self, job_id: str, why: str) -> None:
        try:
            self.resource_manager.kill(job_id, why)
        except Forbidden:  # a cluster with no authentication filter lets nobody kill over REST
            from yarnml.backends.yarn.driver import Driver
            from yarnml.backends.yarn.jvm import Recipe
            from yarnml.client.credentials import new_driver_key
            from yarnml.spec.site import load_site

            site = load_site(self.config.folder, [])[0].driver
            with closing(Driver(Recipe(self.config, site.java_options), new_driver_key, keep=site.keep)) as driver:
                driver.kill(job_id)

    def remove_staging(self, job_id: str, user: str) -> None:
        skein_staging(Location.parse(self.config.home(user)), job_id).remove()

    @cached_property
    def _shared_history(self) -> Location | None:
        from yarnml.spec.layers import read_site_files  # YAML, which reading a live job does without

        nodes = [
            file.entries["history"] for file in read_site_files(self.config.folder, []) if "history" in file.entries
        ]
        if not nodes or nodes[-1].value is None:
            return None
        try:
            return Location.parse(str(nodes[-1].value))
        except ValueError as error:
            raise SpecError([Problem(("history",), f"{error}; give one", nodes[-1].where)]) from None

    def _report(self, application: dict[str, Any]) -> Report:
        state, diagnostics = _state(application), application.get("diagnostics", "").strip()
        tracking = application.get("trackingUrl") or f"{self.resource_manager.url}/proxy/{application['id']}/"
        unstarted = state is JobState.PENDING
        master_url = f"{tracking.rstrip('/')}/pages/{ROUTE}" if state is JobState.RUNNING else None
        links = {"yarn": f"{self.resource_manager.url}/cluster/app/{application['id']}"}
        status = JobStatus(
            id=application["id"],
            name=application["name"],
            state=state,
            url=tracking,
            cause=_cause(state, application["name"], diagnostics),
            user=application["user"],
            queue=application["queue"],
            tags=sorted(_tags(application)),
            submitted_at=_moment(application, "startedTime"),
            finished_at=_moment(application, "finishedTime"),
            links=links | ({"page": f"{master_url}/"} if master_url else {}),
            waiting=f"Waiting for YARN to start the job's master{_yarn_says(diagnostics)}" if unstarted else None,
        )
        timeouts = [
            tag.removeprefix(QUEUE_TIMEOUT_TAG) for tag in _tags(application) if tag.startswith(QUEUE_TIMEOUT_TAG)
        ]
        has_run = bool(application.get("amHostHttpAddress") or application.get("memorySeconds"))
        return Report(
            status,
            master_url=master_url,
            queue_timeout=float(timeouts[0]) if timeouts and not has_run else None,
            has_run=has_run,
            age=application.get("elapsedTime", 0) / 1000,
        )


def _moment(application: dict[str, Any], field: str) -> str | None:
    """It is 0 until it has come, and some versions say the same to a user who may not view the application."""
    return to_timestamp(application[field] / 1000) if application.get(field) else None


def _tags(application: dict[str, Any]) -> list[str]:
    return str(application.get("applicationTags", "")).split(",")


def _state(application: dict[str, Any]) -> JobState:
    if application["state"] in _LIVE_STATES:
        return JobState.RUNNING if application["state"] == "RUNNING" else JobState.PENDING
    final = application["finalStatus"]
    return JobState(final) if final in ("SUCCEEDED", "KILLED") else JobState.FAILED


def _yarn_says(diagnostics: str) -> str:
    without_time = re.sub(r"^\[[^\]]*\]\s*", "", diagnostics)
    return f". YARN says: {' '.join(without_time.split())}" if diagnostics else ""


def _cause(state: JobState, name: str, diagnostics: str) -> Cause | None:
    """For when the record has no verdict, or cannot be read."""
    if state is JobState.KILLED:
        return Cause("killed", diagnostics.removeprefix(f"{name} was killed: ") or "YARN does not say by whom")
    if state is not JobState.FAILED:
        return None
    if diagnostics.startswith(f"{name} failed: "):  # the master's own verdict, but not its kind
        return Cause("unknown", diagnostics.removeprefix(f"{name} failed: "))
    quoted = re.search(r"Last \d+ bytes of stderr :\n(.*?)(?:\n\n\n|\Z)", diagnostics, re.DOTALL)
    if quoted and quoted[1].strip():
        return Cause("master", "its master died", log_tail="\n".join(quoted[1].strip().splitlines()[-20:]))
    summary = re.split(r"Dump of the process-tree|\n\s+at |For more detailed output", diagnostics)[0]
    hint = (
        "Raise master.memory." if "memory used" in summary else "Submit it again, and it resumes from any checkpoint."
    )
    return Cause("master", f"its master was lost{_yarn_says(summary[:1500])}", hint=hint)
