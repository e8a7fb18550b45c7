"""Checking a spec without asking the cluster: its own rules, and its framework's."""

from collections.abc import Iterator
from dataclasses import replace

from yarnml.client.services import service_mistakes
from yarnml.frameworks import FRAMEWORKS
from yarnml.frameworks.base import RoleOutline
from yarnml.hadoop.config import HadoopConfig
from yarnml.protocol import tensorboard
from yarnml.protocol.roles import Kind, Restart
from yarnml.spec.load import Flags, SpecSource, load
from yarnml.spec.model import Role
from yarnml.spec.resolved import PLAIN_ROLE, ResolvedSpec
from yarnml.spec.rules import Finding
from yarnml.startup import without_pydantic_plugins


def validate(source: SpecSource, flags: Flags, *, local: bool = False) -> ResolvedSpec:
    """Raises SpecError with every mistake."""
    config = None if local else HadoopConfig.find()
    with without_pydantic_plugins():
        return load(source, flags, config.folder if config else None, _Frameworks())


def kinds_of(job: ResolvedSpec) -> dict[str, Kind]:
    framework, outlines = FRAMEWORKS[job.spec.framework], _outlines(job)
    return {name: Kind(role.kind or framework.default_kind(name, outlines)) for name, role in job.roles.items()}


def restart_of(job: ResolvedSpec, role: str) -> Restart:
    if job.roles[role].start == "alone" or job.roles[role].kind == "service":
        return Restart.ALONE
    return Restart(job.roles[role].restart or FRAMEWORKS[job.spec.framework].default_restart(role, _outlines(job)))


def _survives_alone(job: ResolvedSpec, role: str) -> bool:
    return FRAMEWORKS[job.spec.framework].default_restart(role, _outlines(job)) is Restart.ALONE


def _outlines(job: ResolvedSpec) -> dict[str, RoleOutline]:
    return {
        name: RoleOutline(role.most, frozenset(job.roles_before(name)), role.processes)
        for name, role in job.roles.items()
    }


def _tensorboard_role(job: ResolvedSpec) -> dict[str, Role]:
    """The sidecar, with what the spec says of it. A role of that name with a command of its own is left as it is."""
    declared = job.declared_roles.get(tensorboard.ROLE, PLAIN_ROLE)
    if job.spec.tensorboard is None or declared.command:
        return {}
    defaults = Role(command=tensorboard.COMMAND, kind="sidecar", start="alone", memory=1024, preload=[])
    given = {key: getattr(declared, key) for key in declared.model_fields_set}
    only_worker = {"worker": PLAIN_ROLE} if list(job.declared_roles) == [tensorboard.ROLE] else {}
    return only_worker | {tensorboard.ROLE: defaults.model_copy(update=given)}


class _Frameworks:
    def complete(self, job: ResolvedSpec) -> ResolvedSpec:
        implied = FRAMEWORKS[job.spec.framework].implied_roles(list(job.declared_roles))
        added = {}
        for name, command in implied.items():
            like_workers = job.declared_roles["worker"].model_dump(include={"after", "python", "docker"})
            added[name] = Role(command=command, preload=[], **like_workers)
        added |= _tensorboard_role(job)  # last, since YARN serves requests in order
        if not added:
            return job
        kept = {name: role for name, role in job.declared_roles.items() if name not in added}
        return replace(job, spec=job.spec.model_copy(update={"roles": kept | added}))

    def check(self, job: ResolvedSpec) -> Iterator[Finding]:
        framework, kinds = FRAMEWORKS[job.spec.framework], kinds_of(job)
        yield from framework.check(_outlines(job))
        yield from service_mistakes(job)
        if kinds and {Kind.TASK, Kind.SERVICE}.isdisjoint(kinds.values()):
            yield ("roles",), "none is of kind task, so the job would wait for nothing; add one, or set `kind: task`"
        for name, role in job.roles.items():
            for field, others in role.awaited.items():
                for other in (each for each in others if kinds.get(each, Kind.TASK) is not Kind.TASK):
                    yield ("roles", name, field), f"{other} is a {kinds[other].value}, which never ends; name a task"
            if role.start == "alone" and name in framework.roles:
                yield ("roles", name, "start"), f"{job.spec.framework} needs all its tasks' addresses; remove it"
            if role.may_fail and kinds[name] is not Kind.TASK:
                yield ("roles", name, "may_fail"), "is for roles that the job waits for; use `kind: sidecar` alone"
            if role.restart == "alone" and name in framework.roles and not _survives_alone(job, name):
                yield ("roles", name, "restart"), f"{job.spec.framework} cannot take back a task that moves; remove it"
            if job.preload_of(name) and name in framework.roles and not framework.can_preload:
                yield job.key_for(name, "preload"), f"{job.spec.framework} reads its role as it is imported; remove it"
            if kinds[name] is Kind.SIDECAR and (role.is_elastic or role.spares):
                yield (
                    ("roles", name),
                    "a sidecar is never restarted; remove its spares, min_instances and max_instances",
                )
            if role.processes and role.gpus > role.processes and role.gpus % role.processes:
                yield (
                    ("roles", name, "processes"),
                    f"{role.gpus} GPUs cannot be split evenly among {role.processes}; change one",
                )
