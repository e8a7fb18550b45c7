"""From a checked spec to the plan that its master will follow."""

import json
import time
from dataclasses import replace

import yarnml
from yarnml.client.validation import kinds_of, restart_of
from yarnml.frameworks import FRAMEWORKS
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.storage import Location
from yarnml.protocol.inputs import InputPlan, KafkaPlan
from yarnml.protocol.kafka import parse_start
from yarnml.protocol.plan import (
    Acls,
    Autoscale,
    CheckpointPlan,
    Docker,
    JobPlan,
    Network,
    Outlives,
    OutputPlan,
    Restarts,
    RolePlan,
    Timeouts,
)
from yarnml.protocol.ports import PortRange
from yarnml.protocol.roles import Kind
from yarnml.protocol.search import typed
from yarnml.protocol.service import HealthCheck, ServicePlan
from yarnml.protocol.units import parse_duration
from yarnml.protocol.variables import PARAMS
from yarnml.spec import kafka
from yarnml.spec.python_call import as_python_call
from yarnml.spec.resolved import ResolvedSpec
from yarnml.spec.searching import search_plan
from yarnml.spec.secret import secrets_of, texts_of
from yarnml.spec.service import Health, Requests
from yarnml.spec.shown import shown_command, shown_spec
from yarnml.spec.tune import Tune


def build_plan(job: ResolvedSpec, history: Location, secrets: dict[str, str], *, local: bool) -> JobPlan:
    """Without what takes time to pack, which `Cargo.load` adds."""
    spec, kinds = job.spec, kinds_of(job)
    timeouts = {**spec.timeouts.model_dump(), "run": spec.timeouts.run or job.site.limits.run_time}
    plan = JobPlan(
        name=job.name,
        framework=spec.framework,
        user=current_user(),
        queue="local" if local else spec.queue,
        roles={name: _role_plan(job, name, kinds[name]) for name in job.roles},
        inputs={name: _input_plan(job, name) for name in spec.inputs},
        cache_mib=job.site.limits.cache,
        outputs={
            name: OutputPlan(str(Location.parse(job.url(("outputs", name), output.path))), output.overwrite)
            for name, output in spec.outputs.items()
        },
        checkpoints=_checkpoint_plan(job),
        restarts=Restarts(spec.restarts.on_failure, spec.restarts.on_cluster_fault),
        timeouts=Timeouts(**{name: text and parse_duration(text) for name, text in timeouts.items()}),
        network=Network(
            spec.network.interface, PortRange.parse(spec.network.master_ports), PortRange.parse(spec.network.task_ports)
        ),
        tensorboard=spec.tensorboard and str(Location.parse(job.url(("tensorboard",), spec.tensorboard))),
        acls=Acls(**spec.acls.model_dump()) if spec.acls else None,
        spec=shown_spec(job, secrets.values()),
        history=str(history),
        version=yarnml.__version__,
    )
    return _as_search(job, spec.tune, plan, secrets) if job.searches and spec.tune else plan


def _as_search(job: ResolvedSpec, tune: Tune, plan: JobPlan, secrets: dict[str, str]) -> JobPlan:
    """Each trial keeps its checkpoints and outputs in the study, so the spec's own folders are left for `submit`."""
    is_text = {name: isinstance(role.command or job.spec.command, str) for name, role in job.roles.items()}
    search = replace(
        search_plan(tune),
        study=tune.study and str(Location.parse(job.url(("tune", "study"), tune.study))),
        keep=plan.checkpoints.keep if plan.checkpoints else 1,
        outputs=list(plan.outputs),
        shell_roles=[name for name, role in plan.roles.items() if is_text[name] and not role.preload],
        submit_command=shown_command(job, secrets.values(), list(job.submit_command)),
    )
    return replace(plan, search=search, outputs={}, checkpoints=None)


def _given_values(job: ResolvedSpec) -> dict[str, str]:
    """So that a script finds under `submit` what it found in a trial."""
    if job.spec.tune is None or job.searches:
        return {}
    return {PARAMS: json.dumps({name: typed(job.params[name]) for name in job.spec.tune.space})}


def _input_plan(job: ResolvedSpec, name: str) -> InputPlan:
    source = job.spec.inputs[name]
    if (topic := source.kafka) is None:
        url = job.url(("inputs", name), source.path).removeprefix("file://")
        return InputPlan(url, source.format, source.mode, source.cache)
    plan = KafkaPlan(
        topic.servers,
        topic.topic,
        group=topic.group or f"yarnml.{job.name}.{name}",
        since=parse_start(topic.start, time.time()),  # `latest` too is a time, so that a restart skips nothing
        bad_records=topic.bad_records,
        lost_offsets=topic.lost_offsets,
        settings=texts_of(topic.settings),
        secrets=secrets_of(topic.settings),
    )
    return InputPlan(plan.url, topic.format, kafka=plan)


def _autoscale(job: ResolvedSpec, name: str) -> Autoscale | None:
    role, reads_kafka = job.roles[name], any(source.kafka for source in job.spec.inputs.values())
    by_default = kafka.Autoscale() if reads_kafka and role.is_elastic and role.kind != "service" else None
    if not ((rule := role.autoscale or by_default) and rule.is_on):
        return None
    return Autoscale(*(parse_duration(text) if text else None for text in (rule.grow_after, rule.shrink_after)))


def _checkpoint_plan(job: ResolvedSpec) -> CheckpointPlan | None:
    if (checkpoints := job.spec.checkpoints) is None:
        return None
    return CheckpointPlan(str(Location.parse(job.url(("checkpoints",), checkpoints.path))), checkpoints.keep)


def _outlives(job: ResolvedSpec, name: str) -> Outlives | None:
    rule = job.roles[name].outlives
    others = [role for role in rule.roles if role in job.roles] if rule else []
    return Outlives(others, parse_duration(rule.by), rule.then == "fail") if others and rule and rule.by else None


def _service_plan(job: ResolvedSpec, name: str) -> ServicePlan:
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


def _role_plan(job: ResolvedSpec, name: str, kind: Kind) -> RolePlan:
    role = job.roles[name]
    command = role.command or job.spec.command or []
    if job.preload_of(name):
        command = as_python_call(command) or command
    return RolePlan(
        argv=["bash", "-c", command] if isinstance(command, str) else command,
        instances=role.fewest,
        max_instances=role.most if role.is_elastic else None,
        autoscale=_autoscale(job, name),
        spares=role.spares,
        restart=restart_of(job, name),
        starts_alone=role.start == "alone",
        may_fail=role.may_fail,
        outlives=_outlives(job, name),
        preload=job.preload_of(name),
        memory_mib=role.memory,
        vcores=role.vcores,
        gpus=role.gpus,
        kind=kind,
        service=_service_plan(job, name) if kind is Kind.SERVICE else None,
        after=sorted(job.roles_before(name)),
        node_label=job.spec.node_label if role.node_label is None else role.node_label,
        nodes=role.nodes,
        racks=role.racks,
        placement=role.placement,
        env={**job.spec.env, **role.env, **_given_values(job)},
        processes=role.processes or FRAMEWORKS[job.spec.framework].default_processes(name, role.gpus),
        docker=Docker(docker.image, docker.mounts) if (docker := role.docker or job.spec.docker) else None,
    )
