"""The mistakes in a spec's services."""

from collections.abc import Iterator

from yarnml.errors import UsageError
from yarnml.frameworks import FRAMEWORKS
from yarnml.spec.resolved import ResolvedSpec
from yarnml.spec.rules import Finding
from yarnml.spec.secret import undeclared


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
