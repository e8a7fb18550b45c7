"""Whether a new job may have its checkpoint folder, and whether it continues the run that is there."""

import hashlib
import uuid
from contextlib import suppress
from dataclasses import replace

from yarnml.client.job import attach
from yarnml.errors import SpecError, UsageError
from yarnml.hadoop.storage import Location
from yarnml.progress import Progress
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.status import JobState, JobStatus, some_of
from yarnml.shipping.checkpoints import Damage
from yarnml.shipping.checkpoints.claims import Claim, Claims
from yarnml.shipping.checkpoints.manifests import survey
from yarnml.spec.resolved import ResolvedSpec

_CHOICES = (
    "name another folder, or add --set checkpoints.resume=always to continue from there, "
    "or --set checkpoints.resume=never to start over and replace them"
)


def with_claim(job: ResolvedSpec, plan: JobPlan, progress: Progress) -> JobPlan:
    """Only reads. The job's master makes the claim, and fails if another job has been quicker."""
    if plan.checkpoints is None or job.spec.checkpoints is None:
        if elastic := [name for name, role in plan.roles.items() if role.max_instances]:
            progress.warn(f"Resizing {some_of(elastic)} starts its tasks again, and the spec has no `checkpoints`.")
        return plan

    def refuse(why: str) -> SpecError:
        return SpecError([job.problem(("checkpoints",), f"{folder} {why}")])

    folder, mode, recipe = Location.parse(plan.checkpoints.url), job.spec.checkpoints.resume, recipe_of(job, plan)
    claims, contents = Claims(folder), survey(folder)
    number, last, status = last_holder(claims)
    if status and not status.ended:
        raise refuse(f"is in use by {status.id}; name another folder, or first run `yarnml stop {status.id}`")

    lineage = uuid.uuid4().hex
    if mode == "always" and contents.whole:
        lineage = list(contents.whole.values())[-1].lineage
    elif mode == "auto" and (contents.whole or contents.damaged):
        has_succeeded = status is not None and status.state is JobState.SUCCEEDED and not status.stopped
        if objection := _objection(last, recipe, has_succeeded or claims.is_finished(number)):
            raise refuse(f"holds the checkpoints of {objection}; {_CHOICES}")
        lineage = last.lineage if last else lineage
    if ours := [manifest for manifest in contents.whole.values() if manifest.lineage == lineage]:
        progress.note(f"Resuming from step {ours[-1].step}, which {ours[-1].job} saved in {folder}")
    return replace(plan, checkpoints=replace(plan.checkpoints, claim=number + 1, lineage=lineage, recipe=recipe))


def _objection(last: Claim | None, recipe: dict[str, str], is_finished: bool) -> str | None:
    if last is None:
        return "an unknown run"
    if is_finished:
        return f"{last.job}, which has finished"
    changed = [name for name in sorted({*recipe, *last.recipe}) if recipe.get(name) != last.recipe.get(name)]
    return f"{last.job}, which ran with another {some_of(changed)}" if changed else None


def recipe_of(job: ResolvedSpec, plan: JobPlan) -> dict[str, str]:
    """Digests, since the folder may have more readers than the job."""
    values = {f"params.{name}": value for name, value in job.params.items()}
    values |= {
        f"inputs.{name}": source.kafka.topic if source.kafka else source.url for name, source in plan.inputs.items()
    }
    return digests(values)


def digests(values: dict[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(value.encode(errors="replace")).hexdigest()[:16] for name, value in values.items()}


def last_holder(claims: Claims) -> tuple[int, Claim | None, JobStatus | None]:
    """The last claim's number, and as far as they are known here, the claim and its job's status.

    Should an unknown job live after all, it fails at its next write.
    """
    number, claim = claims.last_number(), None
    with suppress(Damage):
        claim = claims.read(number) if number else None
    with suppress(UsageError):
        return number, claim, attach(claim.job).status() if claim else None
    return number, claim, None
