"""Submitting, in two steps: `prepare` builds the request, and `send` sends that very object."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from yarnml.client.credentials import keytab_of
from yarnml.client.job import Job
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.client.sending.keyed import Key
from yarnml.client.sending.local import LocalSubmission
from yarnml.client.sending.scratch import scratch_folder
from yarnml.client.sending.yarn import YarnSubmission, require_cluster
from yarnml.client.validation import validate
from yarnml.errors import UsageError
from yarnml.hadoop.identity import assume
from yarnml.progress import Progress
from yarnml.shipping import cache
from yarnml.spec.load import Flags, SpecSource
from yarnml.spec.model import Spec
from yarnml.spec.resolved import ResolvedSpec


def checked(source: SpecSource, flags: Flags, *, local: bool, tags: Sequence[str] = ()) -> ResolvedSpec:
    """From here on, this process is who the spec says."""
    job = validate(source, flags, local=local)
    assume(job.spec.user, job.spec.security.principal, keytab_of(job))
    spec = job.spec.model_copy(update={"tags": [*job.spec.tags, *Spec(tags=list(tags)).tags]})
    return replace(job, spec=spec, submit_command=_submit_command(source, flags, local))


def _submit_command(source: SpecSource, flags: Flags, local: bool) -> tuple[str, ...]:
    if not isinstance(source, str | os.PathLike) or source == "-":
        return ()
    words = ["yarnml", "submit", os.fspath(source), *["--local"] * local]
    for flag, pairs in (("--set", flags.overrides), ("-e", flags.env), ("-p", flags.params)):
        for name, value in pairs.items():
            words += [flag, f"{name}={json.dumps(value) if flag == '--set' and not isinstance(value, str) else value}"]
    return tuple(words)


@contextmanager
def prepare(
    job: ResolvedSpec, progress: Progress, *, local: bool, dry_run: bool = False
) -> Iterator[LocalSubmission | YarnSubmission]:
    with ExitStack() as resources:
        resources.enter_context(cache.keeping())
        scratch = resources.enter_context(scratch_folder())
        if local:
            yield LocalSubmission(job, scratch, progress, dry_run=dry_run)
        else:
            yield YarnSubmission(job, scratch, progress, resources, dry_run=dry_run)


@contextmanager
def started(
    job: ResolvedSpec, progress: Progress, *, local: bool, key: str | None = None, rerun: bool = False
) -> Iterator[Job]:
    """Yields before the tidying up, so that a caller who is interrupted in that has the job already."""
    if key is None:
        if rerun:
            raise UsageError("A rerun repeats the job that has a key. Give the key too.")
        with prepare(job, progress, local=local) as submission:
            yield submission.send()
        return
    keyed = Key(key, LocalScheduler() if local else YarnScheduler(require_cluster()), progress, rerun=rerun)
    with ExitStack() as resources:
        if not (holder := keyed.holder()):
            try:
                submission = resources.enter_context(prepare(job, progress, local=local))
            except UsageError:  # a rival may have taken the outputs or the checkpoints meanwhile
                if not (holder := keyed.holder()):
                    raise
        yield holder or submission.send(keyed)


def submit(
    spec: SpecSource,
    *,
    params: Mapping[str, object] | None = None,
    overrides: Mapping[str, object] | None = None,
    env: Mapping[str, object] | None = None,
    local: bool = False,
    key: str | None = None,
    rerun: bool = False,
) -> Job:
    """Stages and submits a spec, or the file that holds one, and returns without waiting for the job.

    `params`, `overrides` and `env` are the command line's -p, --set and -e.
    """
    resolved = checked(spec, Flags(params or {}, overrides or {}, env or {}), local=local)
    with started(resolved, Progress(), local=local, key=key, rerun=rerun) as job:
        return job


def tune(
    spec: SpecSource,
    *,
    params: Mapping[str, object] | None = None,
    overrides: Mapping[str, object] | None = None,
    env: Mapping[str, object] | None = None,
    local: bool = False,
    key: str | None = None,
    rerun: bool = False,
) -> Job:
    """As `submit`, for the search that the spec's `tune` describes. The job's status has `best` and `trials`."""
    resolved = checked(spec, Flags(params or {}, overrides or {}, env or {}, searches=True), local=local)
    with started(resolved, Progress(), local=local, key=key, rerun=rerun) as job:
        return job
