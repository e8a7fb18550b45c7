"""A job for this machine."""

import os
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from yarnml.client.checks.inputs import Snapshot
from yarnml.client.checks.preflight import data_problems, missing_packages, ranks_without_a_gpu
from yarnml.client.checks.resuming import with_claim
from yarnml.client.checks.studies import with_study
from yarnml.client.credentials import Credentials, read_secrets, write_private_files
from yarnml.client.job import Job
from yarnml.client.packing.cargo import Cargo
from yarnml.client.planning import build_plan
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.client.sending.keyed import Key
from yarnml.errors import SpecError
from yarnml.history.keys import Turn
from yarnml.progress import Progress
from yarnml.protocol.codec import encode
from yarnml.protocol.units import counted
from yarnml.shipping import cache
from yarnml.shipping.archive import Blob
from yarnml.spec.resolved import ResolvedSpec


def visible_gpus() -> list[str]:
    if (named := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [device for device in named.split(",") if device not in ("", "-1")]
    return [str(number) for number, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]


class LocalSubmission:
    def __init__(self, job: ResolvedSpec, scratch: Path, progress: Progress, *, dry_run: bool) -> None:
        self._scheduler = LocalScheduler()
        self._scratch = scratch
        self._secrets = read_secrets(job)
        plan = build_plan(job, self._scheduler.history, self._secrets, local=True)
        snapshot = Snapshot(job, self._secrets, progress)
        problems = [*snapshot.take(plan), *data_problems(job, plan, local=True, may_write=not dry_run)]
        for key in dict.fromkeys(job.key_for(name, "docker") for name, role in plan.roles.items() if role.docker):
            problems.append(
                job.problem(key, f"needs YARN; to run without it, add --set {'.'.join(map(str, key))}=null")
            )
        if problems:
            raise SpecError(problems)
        plan = with_study(job, with_claim(job, plan, progress), progress)
        self._cargo = Cargo(job, scratch, progress, cluster_file_system=None)
        self._plan = self._cargo.load(plan, snapshot.listings)
        for warning in (*ranks_without_a_gpu(plan), *missing_packages(plan, self._cargo.interpreters)):
            progress.warn(warning)
        asked, present = job.copies * sum(role.most * role.gpus for role in job.roles.values()), len(visible_gpus())
        if asked > present:
            outcome = "Tasks will share what there is." if present else "Tasks will see none."
            progress.warn(f"The spec asks for {counted(asked, 'GPU')}, and this machine has {present}. {outcome}")

    def describe(self) -> dict[str, Any]:
        return {"plan": encode(self._plan), "secrets": list(self._secrets)}

    def send(self, key: Key | None = None) -> Job:
        return key.submit(self._start) if key else self._start(None)

    def _start(self, turn: Turn | None) -> Job:
        job_id, folder = self._scheduler.new_job()
        for source, blob in self._cargo.items.items():
            assert isinstance(blob, Blob)
            if blob.path.is_relative_to(self._scratch):
                shutil.move(blob.path, folder / source)
            else:  # a copy, so that no task can write to the user's own file
                shutil.copyfile(blob.path, folder / source)
            (folder / source).chmod(0o500)
        plan = replace(self._plan, submitted_at=time.time(), key_outcome=str(turn.outcome) if turn else None)
        write_private_files(folder, plan, self._secrets, Credentials.new())
        self._scheduler.start(job_id, plan, cache.kept_descriptors())  # its environment is used where it is
        return Job(job_id, self._scheduler)
