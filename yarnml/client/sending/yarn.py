"""A job for YARN."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from yarnml.backends.yarn import skein_jar
from yarnml.backends.yarn.driver import Driver, DriverDied
from yarnml.backends.yarn.jvm import Recipe
from yarnml.backends.yarn.request import build_request
from yarnml.client.checks.capacity import Capacity, refusals, uncounted_vcores
from yarnml.client.checks.inputs import Snapshot
from yarnml.client.checks.kerberos import kerberos_plan, lifetime_warnings, require_tokens
from yarnml.client.checks.placement import misplacements, placed
from yarnml.client.checks.preflight import data_problems, missing_packages, ranks_without_a_gpu
from yarnml.client.checks.resuming import with_claim
from yarnml.client.checks.studies import with_study
from yarnml.client.credentials import Credentials, new_driver_key, read_secrets, write_private_files
from yarnml.client.job import Job
from yarnml.client.packing.cargo import Cargo
from yarnml.client.planning import build_plan
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.client.sending.keyed import Key
from yarnml.errors import ClusterError, SpecError, UsageError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import identity
from yarnml.hadoop.storage import HADOOP_SCHEMES, Location
from yarnml.history.keys import Turn
from yarnml.progress import Progress
from yarnml.protocol.codec import encode
from yarnml.protocol.plan import CERTIFICATE_FILE, KEYTAB_FILE
from yarnml.shipping.archive import Blob
from yarnml.shipping.bundle import launcher_bundle
from yarnml.shipping.claims import Claim
from yarnml.shipping.store import Store
from yarnml.spec.resolved import ResolvedSpec


def require_cluster() -> HadoopConfig:
    return HadoopConfig.require("To run on this machine without Hadoop, use --local.")


class YarnSubmission:
    def __init__(
        self, job: ResolvedSpec, scratch: Path, progress: Progress, resources: ExitStack, *, dry_run: bool
    ) -> None:
        config, spec = require_cluster(), job.spec
        who = identity(config)
        self._progress = progress
        self._scratch = scratch
        self._scheduler = YarnScheduler(config)
        self._secrets = read_secrets(job)
        if not dry_run:  # first, since the JVM takes longer to start than all the rest
            driver = Driver(Recipe(config, job.site.driver.java_options), new_driver_key, keep=job.site.driver.keep)
            self._driver = resources.enter_context(closing(driver))

        with progress.step("Checking the cluster"):
            capacity = Capacity.of(config, self._scheduler.resource_manager, spec.queue)
        plan = build_plan(job, self._scheduler.history(who.user), self._secrets, local=False)
        plan = replace(plan, file_systems=file_systems_of(job, config), kerberos=kerberos_plan(job, config, who))
        require_tokens(plan, config, who)
        if plan.kerberos and plan.kerberos.principal and who.keytab:
            shutil.copyfile(who.keytab, scratch / KEYTAB_FILE)
        problems = [job.problem(*refusal) for refusal in refusals(plan, job.master_memory, spec.node_label, capacity)]
        problems += (job.problem(*refusal) for refusal in misplacements(plan, capacity))
        snapshot = Snapshot(job, self._secrets, progress)
        problems += snapshot.take(plan)
        with progress.step("Checking outputs"):
            problems += data_problems(job, plan, local=False, may_write=not dry_run)
        if problems:
            raise SpecError(problems)
        plan = placed(with_study(job, with_claim(job, plan, progress), progress), capacity, progress)
        cargo = Cargo(job, scratch, progress, config.default_file_system)
        self._plan = plan = cargo.load(plan, snapshot.listings)
        for warning in (
            *uncounted_vcores(plan, capacity),
            *lifetime_warnings(plan, config, who),
            *ranks_without_a_gpu(plan),
            *missing_packages(plan, cargo.interpreters),
        ):
            progress.warn(warning)

        self._own_folder = self._scheduler.own_folder(plan.user)
        self._store = Store.within(self._own_folder)
        launcher, skein = launcher_of(job, progress), Blob.of(skein_jar(), "skein", ".jar")
        self._blobs = [item for item in (launcher, skein, *cargo.blobs) if isinstance(item, Blob)]
        self._request = build_request(
            plan,
            tags=spec.tags,
            as_proxy=who.is_proxy,
            node_label=spec.node_label,
            master_memory_mib=job.master_memory,
            launcher=self._stored(launcher),
            skein=self._stored(skein),
            payloads={source: self._stored(item) for source, item in cargo.items.items()},
            private_folder=scratch,
        )

    def describe(self) -> dict[str, Any]:
        uploads = [
            {"what": blob.description, "bytes": blob.size, "to": str(self._store.location(blob))}
            for blob in self._store.missing(self._blobs)
        ]
        return {
            "request": self._request,
            "uploads": uploads,
            "plan": encode(self._plan),
            "secrets": list(self._secrets),
        }

    def send(self, key: Key | None = None) -> Job:
        with self._progress.step("Staging on HDFS"):
            for folder in (self._own_folder, Location.parse(self._plan.history)):
                folder.make_folder(private=True)
            claim = self._store.claims.make(self._claim())
        self._store.upload(self._blobs, self._progress)
        with self._progress.step("Starting skein's driver"):  # before the turn, for which others wait
            self._driver.wait_until_ready()
        return key.submit(lambda turn: self._hand_over(claim, turn)) if key else self._hand_over(claim, None)

    def _hand_over(self, claim: str, turn: Turn | None) -> Job:
        # timeouts.queue counts from here.
        plan = replace(self._plan, submitted_at=time.time(), key_outcome=str(turn.outcome) if turn else None)
        request = self._request | {"tags": [*self._request["tags"], *([turn.tag] if turn else [])]}
        write_private_files(self._scratch, plan, self._secrets, Credentials.new())
        with self._progress.step("Submitting to YARN"), ThreadPoolExecutor(1) as pool:
            submitted = pool.submit(self._submit, request, claim)
            try:
                return Job(submitted.result(), self._scheduler)
            except KeyboardInterrupt:  # nobody would ever learn this job's id
                Job(submitted.result(), self._scheduler).kill()
                raise

    def _claim(self) -> Claim:
        outputs = [output.url for output in self._plan.outputs.values()]
        return Claim([blob.name for blob in self._blobs], outputs, list(self._scheduler.config.resource_manager_urls))

    def _submit(self, request: dict[str, Any], claim: str) -> str:
        try:
            job_id = self._driver.submit(request)
        except DriverDied:
            job_id = self._taken_already() or self._driver.submit(request)
        with suppress(ClusterError):  # the job is under way, and `yarnml clean` takes no risks with one that has none
            self._store.claims.assign(claim, job_id)
        return job_id

    def _taken_already(self) -> str | None:
        """The job's id, if a driver got it to YARN before dying. The first thing that it stages is the certificate."""
        staging, certificate = self._scheduler.staging_folder(self._plan.user), self._scratch / CERTIFICATE_FILE
        job_id = next((name for name in staging.children() if _has_copy(staging / name, certificate)), None)
        self._driver.wait_until_ready()  # meanwhile, YARN deals with any request that was on its way
        if job_id is None or self._scheduler.report(job_id):
            return job_id
        (staging / job_id).remove()  # without which it could not run, even if that request were yet to arrive
        return None

    def _stored(self, item: Blob | Location) -> Location:
        return self._store.location(item) if isinstance(item, Blob) else item


def _has_copy(folder: Location, file: Path) -> bool:
    try:
        return (folder / file.name).read() == file.read_bytes()
    except ClusterError:
        if (folder / file.name).exists():
            raise
        return False


def file_systems_of(job: ResolvedSpec, config: HadoopConfig) -> list[str]:
    """Those for which the job needs tokens."""
    spec = job.spec
    urls = [each.path for each in (*spec.inputs.values(), *spec.outputs.values(), spec.checkpoints) if each]
    urls += filter(None, [config.default_file_system, job.site.history, spec.tensorboard, *spec.security.file_systems])
    urls += filter(None, (role.model for role in job.roles.values()))
    urls += [each.kafka.bad_records for each in spec.inputs.values() if each.kafka]
    urls += [spec.tune.study] if spec.tune and spec.tune.study else []
    return sorted({Location.parse(url).file_system for url in urls if url.startswith(("hdfs:", "viewfs:"))})


def launcher_of(job: ResolvedSpec, progress: Progress) -> Blob | Location:
    if not (url := job.site.launcher):
        return launcher_bundle(progress)
    if (
        url.endswith(".tar.gz")
        and url.startswith(("/", *HADOOP_SCHEMES))
        and (location := Location.parse(url)).exists()
    ):
        return Blob.of(Path(location.path), "the launcher", ".tar.gz") if location.is_local else location
    raise UsageError(
        f"The site's launcher, {url}, is not an existing .tar.gz at an absolute path or on HDFS. "
        "Make one with `yarnml launcher`, or remove that setting from yarnml.yaml."
    )
