"""Removing what dead jobs have left, and what no job has used for long."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from yarnml.client.schedulers.base import Scheduler
from yarnml.client.schedulers.local import ID_PREFIX, LocalScheduler
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.client.sending import scratch
from yarnml.client.usage import SUBMISSION_SECONDS, Usage
from yarnml.errors import ClusterError, YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.storage import Location, modified_at, target_of_partial
from yarnml.progress import Progress
from yarnml.protocol.plan import PLAN_FILE, OutputPlan
from yarnml.protocol.status import some_of
from yarnml.shipping import cache, outputs
from yarnml.shipping.store import Interrupted, Store

_PASSES = 5  # over the store; each submission that comes meanwhile ends one


@dataclass(frozen=True)
class Removal:
    kind: str  # staging, output, upload, store or cache
    path: str
    bytes: int
    job: str | None = None


@dataclass
class Outcome:
    removed: list[Removal] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # what was left on purpose
    failures: list[str] = field(default_factory=list)


def clean(older_than: float, progress: Progress, *, dry_run: bool, local: bool) -> Outcome:
    """This machine, and unless `local`, the user's folders on the cluster if there is one. Safe at any time."""
    cleaner = _Cleaner(older_than, dry_run=dry_run)
    if not local and HadoopConfig.find():
        with progress.step("Cleaning HDFS"):
            cleaner.clean_cluster(YarnScheduler(HadoopConfig.require()))
    elif not local:
        cleaner.outcome.warnings.append("No cluster is configured, so only this machine was looked at.")
    with progress.step("Cleaning this machine"):
        cleaner.clean_local_jobs(LocalScheduler())
        cleaner.clean_scratch()
        cleaner.clean_cache()
    return cleaner.outcome


class _Cleaner:
    def __init__(self, older_than: float, *, dry_run: bool) -> None:
        self.outcome = Outcome()
        self._older_than = older_than
        self._dry_run = dry_run
        self._user = current_user()
        self._now = time.time()

    def clean_cluster(self, scheduler: YarnScheduler) -> None:
        store = Store.within(scheduler.own_folder(self._user))
        usage = self._clean_store(store, scheduler)
        for job_id, folder in usage.dead_staging():
            self._remove("staging", folder, job_id)
        for stored in usage.claims:
            if (ended_at := usage.ended_at(stored)) is None:
                continue
            is_clean = not stored.job_id or self._clean_job(scheduler, stored.job_id, stored.claim.outputs, ended_at)
            # Until it is old, it is the only sign of when its blobs were last used.
            if is_clean and self._is_old(ended_at) and not self._dry_run:
                for file in stored.files:
                    file.remove()
        self._remove_partials(store.claims.folder, None, before=self._now - SUBMISSION_SECONDS)

    def clean_local_jobs(self, scheduler: LocalScheduler) -> None:
        for run in sorted(Path(scheduler.history.path).glob(f"{ID_PREFIX}*/run")):
            job_id = run.parent.name
            try:
                # Asked twice, since a job that starts in the midst of one question looks dead.
                reports = [scheduler.report(job_id) for _ in range(2)]
                changed_at = run.parent.stat().st_mtime
                is_dead = all(report and report.status.ended for report in reports)
                never_started = not any(reports) and changed_at < self._now - SUBMISSION_SECONDS
                if (is_dead or never_started) and self._clean_job(scheduler, job_id, _outputs_in(run), changed_at):
                    self._remove("staging", Location.parse(str(run)), job_id)
            except (YarnmlError, OSError) as error:
                self.outcome.failures.append(str(error))

    def clean_scratch(self) -> None:
        for folder in scratch.abandoned():
            self._remove("staging", Location.parse(str(folder)))

    def clean_cache(self) -> None:
        for folder in cache.unused(self._older_than):
            self._remove("cache", Location.parse(str(folder)), how=lambda each: cache.remove(Path(each.path)))

    def _clean_store(self, store: Store, scheduler: YarnScheduler) -> Usage:
        if self._dry_run:
            return self._pass_over(store, scheduler, Location.remove)
        for _ in range(_PASSES):
            with suppress(Interrupted), store.removing() as remove:
                return self._pass_over(store, scheduler, remove)
        self.outcome.warnings.append("New submissions kept interrupting the cleaning of the store. Run it again.")
        return Usage(scheduler, store.claims, self._user, self._older_than)

    def _pass_over(self, store: Store, scheduler: YarnScheduler, remove: Callable[[Location], None]) -> Usage:
        files = store.folder.children()  # before the claims, so that those of all these files are among them
        usage = Usage(scheduler, store.claims, self._user, self._older_than)
        if usage.unaccounted:
            self.outcome.warnings.append(
                f"The store was left as it is, since nothing says what {some_of(usage.unaccounted)} uses. "
                "Run this again once that has ended."
            )
            return usage
        last_uses = usage.last_uses()
        for name, entry in sorted(files.items()):
            if target := target_of_partial(name):
                if not usage.may_be_uploading(target):
                    self._remove("upload", store.folder / name, how=remove)
            elif self._is_old(max(modified_at(entry), last_uses.get(name, 0))):
                self._remove("store", store.folder / name, how=remove)
        return usage

    def _clean_job(self, scheduler: Scheduler, job_id: str, urls: Iterable[str], ended_at: float) -> bool:
        """Of a dead job. Returns whether nothing is left for another day."""
        try:
            history = scheduler.folder(job_id, self._user).location
            for folder in (history, history / "logs"):
                self._remove_partials(folder, job_id, before=self._now)
            gone = [self._clean_output(scheduler, job_id, OutputPlan(url), ended_at) for url in urls]
        except YarnmlError as error:
            self.outcome.failures.append(str(error))
            return False
        return all(gone)

    def _clean_output(self, scheduler: Scheduler, job_id: str, output: OutputPlan, ended_at: float) -> bool:
        staging = Location.parse(output.staging(job_id))
        if not staging.exists():
            return True
        if old := outputs.displaced(output, job_id):
            self.outcome.warnings.append(f"{job_id} died as it replaced {output.url}. Move {old} back, or remove it.")
            return False
        if not self._is_old(ended_at):  # the work of tasks that succeeded may still be wanted
            record = scheduler.folder(job_id, self._user).read_record()
            told_of = record and any(str(staging) in warning for warning in record.status.warnings)
            if told_of or outputs.is_gathered(output, job_id):
                return False
        return self._remove("output", staging, job_id)

    def _remove_partials(self, folder: Location, job_id: str | None, before: float) -> None:
        for name, entry in folder.children().items():
            if target_of_partial(name) and modified_at(entry) < before:
                self._remove("upload", folder / name, job_id)

    def _remove(
        self, kind: str, place: Location, job_id: str | None = None, how: Callable[[Location], None] = Location.remove
    ) -> bool:
        try:
            size = sum(_local_sizes(Path(place.path))) if place.is_local else _size(place)
            if not self._dry_run:
                how(place)
        except (ClusterError, OSError) as error:
            self.outcome.failures.append(str(error))
            return False
        self.outcome.removed.append(Removal(kind, str(place).removeprefix("file://"), size, job_id))
        return True

    def _is_old(self, moment: float) -> bool:
        return moment <= self._now - self._older_than


def _outputs_in(run: Path) -> list[str]:
    """Without a whole plan, the job never ran."""
    with suppress(FileNotFoundError, ValueError):
        return [output["url"] for output in json.loads((run / PLAN_FILE).read_text())["outputs"].values()]
    return []


def _size(place: Location) -> int:
    info = place.info() or {"type": "file", "size": 0}
    return sum(place.files().values()) if info["type"] == "directory" else int(info["size"])


def _local_sizes(path: Path) -> Iterator[int]:
    """With no link followed."""
    if path.is_file():
        yield path.lstat().st_size
    for folder, _, names in os.walk(path):
        yield from (Path(folder, name).lstat().st_size for name in names)
