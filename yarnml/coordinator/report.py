"""The coordinator's state as users see it."""

from collections import Counter
from dataclasses import replace

from yarnml.coordinator import advice, launch, measures, pool, saving
from yarnml.coordinator.service_report import service_status, service_waits_for
from yarnml.coordinator.state import Gang, Phase, Stage, State, Task
from yarnml.protocol import tensorboard
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import JobState, JobStatus, Size, TaskState, TaskStatus, some_of, to_timestamp
from yarnml.protocol.units import counted, format_duration


def bare_status(plan: JobPlan, state: State) -> JobStatus:
    """What a job and a search have in common."""
    done = state.phase is Phase.DONE
    return JobStatus(
        id=state.job_id,
        name=plan.name,
        state=job_state(state),
        cause=state.cause if done else None,
        user=plan.user,
        queue=plan.queue,
        submitted_at=to_timestamp(plan.submitted_at),
        finished_at=to_timestamp(state.now) if done else None,
        gpu_seconds=round(gpu_seconds(plan, state)),
        warnings=list(state.warnings),
        restarts=list(state.restarts),
        restarts_spent={key: state.spent.get(key, 0) for key in ("on_failure", "on_cluster_fault")},
        stopped=state.stop_ordered,
    )


def job_status(plan: JobPlan, state: State) -> JobStatus:
    outcome = job_state(state)
    done = state.phase is Phase.DONE
    checkpoint, spokesman = saving.latest(state), measures.spokesman(plan, state)
    return replace(
        bare_status(plan, state),
        tasks=[task_status(plan, state, task) for task in state.tasks.values() if task.active or task.state.ended],
        metrics=dict(spokesman.metrics) if spokesman else {},
        outputs={name: output.url for name, output in plan.outputs.items() if outcome is JobState.SUCCEEDED},
        links=_links(plan, state),
        waiting=None if done else _waiting(plan, state),
        sizes={
            name: Size(len(state.tasks_of(name)), state.supplies[name].size, role.instances, role.most)
            for name, role in plan.roles.items()
            if role.max_instances
        },
        services={role: service_status(plan, state, role) for role in state.services},
        checkpoint=checkpoint.step if checkpoint else None,
        step=spokesman.step if spokesman else None,
        progress=measures.progress(plan, state),
        advice=advice.advise(plan, state) if done else [],
    )


def is_queued(state: State) -> bool:
    return any(gang.lacking_since is not None and state.now >= gang.paused_until for gang in state.gangs)


def tensorboard_task(plan: JobPlan, state: State) -> Task | None:
    """The sidecar, while it runs or is about to."""
    task = state.tasks.get(f"{tensorboard.ROLE}:0")
    is_alive = task and task.active and state.phase in (Phase.RUNNING, Phase.SAVING)
    return task if is_alive and plan.roles[tensorboard.ROLE].is_tensorboard else None


def granted_against_asked(state: State, gang: Gang) -> str:
    """Just after a gang has given its containers back, these are the figures that made it."""
    lacking = gang.lacked if state.now < gang.paused_until else Counter(t.role for t in pool.lacking(state, gang))
    asked = sum(not task.state.ended for task in state.tasks_of(*gang.roles))
    roles = ", ".join(f"{count} for {role}" for role, count in lacking.items())
    return f"{asked - sum(lacking.values())} of {counted(asked, 'container')}, lacking {roles}"


def _links(plan: JobPlan, state: State) -> dict[str, str]:
    if tensorboard_task(plan, state):
        return {"tensorboard": tensorboard.ROUTE}
    return {"tb_port": url} if (url := launch.second_port_url(plan, state)) else {}


def task_status(plan: JobPlan, state: State, task: Task) -> TaskStatus:
    role = plan.roles[task.role]
    return TaskStatus(
        task.name,
        task.state,
        state.host_of(task),
        attempt=task.run.generation if task.run else 1,
        exit_code=task.exit_code,
        gpus=role.gpus,
        memory_mib=role.memory_mib,
        vcores=role.vcores,
        usage=task.usage,
        step=task.step,
        metrics=dict(task.metrics),
    )


def job_state(state: State) -> JobState:
    if state.phase is not Phase.DONE:
        return JobState.PENDING if state.started_at is None else JobState.RUNNING
    if state.cause is None:
        return JobState.SUCCEEDED
    return JobState.KILLED if state.cause.kind == "killed" else JobState.FAILED


def gpu_seconds(plan: JobPlan, state: State) -> float:
    return sum(
        plan.roles[container.role].gpus * ((container.released_at or state.now) - container.granted_at)
        for container in state.containers.values()
    )


def _waiting(plan: JobPlan, state: State) -> str | None:
    if state.phase is Phase.PUBLISHING:
        return "Publishing the outputs"
    for fault in filter(None, [state.fatal, *state.faults]):
        if fault.explain_by is not None and not fault.forgiven and not any(t.draining for t in state.tasks.values()):
            return f"Waiting to be told why {fault.cause.task} lost its container"
    if state.phase is Phase.RUNNING:
        return next(filter(None, (_gang_waits_for(plan, state, gang) for gang in state.gangs)), None)
    if state.phase is Phase.SAVING and (ends := _waiting_for_ends(list(state.tasks.values()))):
        return f"{ends}. The job was asked to stop, and takes the time that it needs; `yarnml kill` does not"
    if uploading := [name for name, task in state.tasks.items() if task.uploading]:
        return f"Uploading the outputs of {some_of(uploading)}"
    return _waiting_for_ends(list(state.tasks.values())) or "Storing the last checkpoint"


def _waiting_for_ends(tasks: list[Task]) -> str | None:
    asked = [task.name for task in tasks if task.asked and task.state is TaskState.RUNNING]
    if asked:
        return f"Waiting for {some_of(asked)} to end"
    draining = [task.name for task in tasks if task.draining]
    return f"Waiting for the last logs and checkpoints of {some_of(draining)}" if draining else None


def _gang_waits_for(plan: JobPlan, state: State, gang: Gang) -> str | None:
    tasks = state.tasks_of(*gang.roles)
    if gang.stage is Stage.HALTING:
        return _waiting_for_ends(tasks)
    if state.now < gang.paused_until:
        had = granted_against_asked(state, gang)
        return f"Pausing before it asks again: it had {had}, and gave them back so as not to block other jobs"
    if pool.lacking(state, gang):
        shunned = [host for host in state.strikes if pool.is_shunned(state, host)]
        away = f", away from {some_of(shunned)}" if shunned and state.now < gang.picky_until else ""
        lacking = dict.fromkeys(task.role for task in pool.lacking(state, gang))
        away += "".join(_where(name, plan.roles[name]) for name in lacking)
        return f"Waiting for capacity{away}: has {granted_against_asked(state, gang)}"
    if unready := [t.name for t in tasks if t.state is TaskState.PENDING and t.container and not state.is_ready(t)]:
        return f"Waiting for {some_of(unready)} to be ready"
    if gang.stage is Stage.RUNNING and state.is_service(gang):
        return service_waits_for(plan, state, gang.roles[0])
    if gang.stage is Stage.FORMING and plan.checkpoints and not state.saves.is_open:
        return f"Waiting for {plan.checkpoints.url}"
    left = [task.name for task in tasks if task.state is TaskState.RUNNING and plan.roles[task.role].kind is Kind.TASK]
    if gang.chief_ended_at is not None and plan.timeouts.finish is not None and left:
        grace = format_duration(plan.timeouts.finish)
        keys = "timeouts.finish; a role of `kind: sidecar` is not waited for"
        return f"{plan.chief} has succeeded; waiting up to {grace} for {some_of(left)} ({keys})"
    return None


def _where(name: str, role: RolePlan) -> str:
    places = [*role.nodes, *role.racks]
    limits = [f"in {some_of(places)}"] * bool(places) + ["on hosts of their own"] * (role.placement == "spread")
    return f", with {name}'s tasks {' and '.join(limits)}" if limits else ""
