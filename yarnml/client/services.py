"""A spec's services: their mistakes, and their plans."""

from collections.abc import Iterator

from yarnml.errors import ClusterError, Problem, UsageError
from yarnml.frameworks import FRAMEWORKS
from yarnml.hadoop.storage import Location
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.service import HealthCheck, ServicePlan
from yarnml.protocol.units import parse_duration
from yarnml.shipping.versions import versions
from yarnml.spec.resolved import ResolvedSpec, is_url
from yarnml.spec.rules import Finding
from yarnml.spec.secret import secrets_of, texts_of, undeclared
from yarnml.spec.service import Health, Requests


def service_mistakes(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        if role.kind == "service":
            yield from _mistakes_of(job, name)
        else:
            for key in (key for key in ("health", "model", "requests") if getattr(role, key)):
                yield ("roles", name, key), "is for a service; add `kind: service`, or remove it"


def _mistakes_of(job: ResolvedSpec, name: str) -> Iterator[Finding]:
    role, key = job.roles[name], ("roles", name)
    if job.searches:
        yield (*key, "kind"), f"a trial with a service would never end; add --set roles.{name}.instances=0"
    if name in FRAMEWORKS[job.spec.framework].roles:
        yield (*key, "kind"), f"{job.spec.framework} counts {name} among its ranks; give the service another name"
    if role.restart == "gang":
        yield (*key, "restart"), "a service's replicas restart alone; remove it"
    if role.outlives:
        yield (*key, "outlives"), "a service runs until `yarnml stop`; remove it, or use `kind: server`"
    if role.model and not job.url((*key, "model"), role.model).startswith(("hdfs:/", "viewfs:/", "file:/")):
        yield (*key, "model"), f"cannot watch {role.model}; use an hdfs://, viewfs:// or file:// URL"
    if role.health and role.health.headers:
        yield from undeclared((*key, "health", "headers"), role.health.headers, job.spec.secrets)
        if role.health.path is None:
            yield (*key, "health", "headers"), "a TCP connect sends none; add a `path`"


def require_service(job: ResolvedSpec, spec: str) -> None:
    if not any(role.kind == "service" for role in job.roles.values()):
        raise UsageError(f"{spec} has no role of `kind: service`. Add one, or remove --until serving.")


def service_plan(job: ResolvedSpec, name: str) -> ServicePlan:
    role = job.roles[name]
    health, requests = role.health or Health(), role.requests or Requests()
    check = HealthCheck(
        health.path,
        parse_duration(str(health.interval)),
        parse_duration(str(health.timeout)),
        health.failures,
        parse_duration(health.start) if health.start else None,
        texts_of(health.headers),
        secrets_of(health.headers),
    )
    model = role.model and str(Location.parse(job.url(("roles", name, "model"), role.model)))
    return ServicePlan(check, model, parse_duration(str(requests.drain)), parse_duration(str(requests.hold)))


def model_problems(job: ResolvedSpec, plan: JobPlan, *, local: bool) -> Iterator[Problem]:
    """Folders in which no version would ever be found."""
    for name, role in plan.roles.items():
        if role.service and role.service.model:
            folder, written = Location.parse(role.service.model), str(job.roles[name].model)
            if folder.is_local and not local and not is_url(written):
                why: str | None = "is a path on this machine; use hdfs://, or file:// for a disk that the nodes share"
            else:
                why = _why_barren(folder, plan)
            if why:
                yield job.problem(("roles", name, "model"), f"{written} {why}")


def _why_barren(folder: Location, plan: JobPlan) -> str | None:
    try:
        if versions(folder):
            return None
        has_files = any(not name.startswith((".", "_")) for name in folder.children())
    except ClusterError as error:
        return f"cannot be watched: {error}"
    if has_files:
        return "holds no versions, which are folders named like 1, 20261229 or v2; name the folder above the model's"
    for name, output in plan.outputs.items():
        if folder.contains(Location.parse(output.url)):
            return f"is empty, and output {name} reaches it only when the job has ended; use yarnml.models.publish"
    return None
