"""What each task is prepared with, and started with once its gang is whole."""

from collections.abc import Iterator
from dataclasses import replace

from yarnml.coordinator.state import Gang, Stage, State, Task
from yarnml.frameworks import FRAMEWORKS
from yarnml.frameworks.base import Layout, Member, thread_settings
from yarnml.protocol import tensorboard
from yarnml.protocol.messages import Prepare, Ready, Run, Start
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import TaskState
from yarnml.protocol.variables import CLUSTER, HOMES


def prepare_message(plan: JobPlan, name: str) -> Prepare:
    role, framework = plan.roles[name], FRAMEWORKS[plan.framework]
    is_member = name in framework.roles
    # Libraries read these as they load, which under `preload` is before there is a gang.
    early = thread_settings(role.vcores, role.processes) if is_member and framework.picks_gpu_by_local_rank else {}
    return Prepare(
        payloads=role.payloads,
        python=role.python,
        network=plan.network,
        heartbeat_seconds=plan.timeouts.heartbeat_interval,
        gpus=role.gpus,
        env=early | _role_variables(plan, role),
        probe=tensorboard.PROBE if role.is_tensorboard else framework.probe if is_member else None,
        docker_image=role.docker.image if role.docker else None,
        preload=role.preload,
        checkpoints=plan.checkpoints.url if plan.checkpoints else None,
        will_restore=role.kind is Kind.TASK,
        watch_for_stalls=plan.timeouts.stall is not None or plan.search is not None,
        inputs={} if role.is_tensorboard else plan.inputs,
        cache_mib=plan.cache_mib,
        wants_second_port=name == framework.role_with_second_port(plan) or role.service is not None,
        service=role.service,
    )


def start_messages(plan: JobPlan, state: State, gang: Gang, tasks: list[Task]) -> Iterator[tuple[Task, Start]]:
    framework = FRAMEWORKS[plan.framework]
    restarts = plan.restarts.on_failure + plan.restarts.on_cluster_fault
    present, departed = _members(plan, state)
    layout = Layout(present, state.job_id, gang.generation, restarts, plan.roles, departed)
    first = next((f"{member.role}:{member.index}" for member in framework.ranks(layout)), None)
    variables = {(member.role, member.index): each for member, each in framework.environments(layout)}
    shared = {
        "YARNML_JOB_ID": state.job_id,
        "YARNML_ATTEMPT": str(gang.generation),
        CLUSTER: layout.shared.mark(layout.addresses(*plan.roles)),
    }
    roles = dict.fromkeys(task.role for task in tasks)
    homes = {role: layout.shared.mark(_homes(state, framework.by_rank(layout, role))) for role in roles}
    shared_texts, chief = layout.shared.packed(), plan.chief
    for task in tasks:
        assert task.address is not None
        role, is_chief = plan.roles[task.role], task.name == chief
        env = {
            **_role_variables(plan, role),
            **(state.handed_on if role.after else {}),
            **shared,
            "YARNML_ROLE": task.role,
            "YARNML_INDEX": str(task.index),
            "YARNML_IS_CHIEF": str(int(is_chief)),
            "YARNML_PORT": str(task.address.port),
            HOMES: homes[task.role],
        }
        own = variables.get((task.role, task.index)) or [{}] * role.processes
        start = Start(
            run=Run(task.name, state.master_attempt, task.gang, gang.generation, state.trial),
            argv=framework.argv(task.role, role),
            env=env,
            outputs=list(plan.outputs),
            processes=[{**each, "YARNML_LOCAL_RANK": str(local_rank)} for local_rank, each in enumerate(own)],
            port_use=framework.port_use(task.role, task.name == first),
            split_gpus=not (framework.picks_gpu_by_local_rank and task.role in framework.roles),
            port=task.address.port,
            delay_seconds=0 if task.name == first else framework.head_start_seconds,
            marker=handed_on[1] if (handed_on := framework.handed_on(task.role)) else None,
            metric=plan.search.question.metric if plan.search else None,
            writes_events=plan.tensorboard is not None and not role.is_tensorboard,
            shows_events=plan.tensorboard if role.is_tensorboard else None,
            model=state.services[task.role].replicas[task.name].model if role.service else None,
            shared_texts=shared_texts,
        )
        yield task, start


def second_port_url(plan: JobPlan, state: State) -> str | None:
    task = state.tasks.get(f"{FRAMEWORKS[plan.framework].role_with_second_port(plan)}:0")
    address = task.address if task and task.state is TaskState.RUNNING else None
    return f"http://{address.host}:{address.second_port}" if address else None


def _homes(state: State, members: list[Member]) -> str:
    return " ".join(f"{state.tasks[f'{each.role}:{each.index}'].home}*{each.processes}" for each in members)


def _role_variables(plan: JobPlan, role: RolePlan) -> dict[str, str]:
    env = {"PYTHONUNBUFFERED": "1", **role.env}
    # A job that asks for no GPUs at all and names devices itself is on a cluster whose YARN does not count them.
    hides_all = FRAMEWORKS[plan.framework].hides_gpus and "CUDA_VISIBLE_DEVICES" not in env
    if not role.gpus and (hides_all or any(each.gpus for each in plan.roles.values())):
        env["CUDA_VISIBLE_DEVICES"] = ""
    return env


def _members(plan: JobPlan, state: State) -> tuple[list[Member], list[Member]]:
    """The roles that run now, of whichever gang, and those that have finished."""
    tasks = [task for task in state.tasks.values() if task.active and state.gangs[task.gang].stage is Stage.RUNNING]
    live_roles = {task.role for task in tasks if task.state not in (TaskState.SUCCEEDED, TaskState.STOPPED)}
    present: list[Member] = []
    departed: list[Member] = []
    for task in tasks:
        role, node = plan.roles[task.role], state.host_of(task) or ""
        if address := front_of(state, task) if role.service else task.address:
            place = task.role, task.index, address.host, address.port, node, address.interface
            member = Member(*place, role.processes, role.gpus, role.vcores, address.second_port)
            (present if task.role in live_roles or role.service else departed).append(member)
    return present, departed


def front_of(state: State, task: Task) -> Ready | None:
    """A replica's public address, which lasts as long as its container."""
    ready = state.containers[task.container or ""].ready if state.can_use(task.container) else None
    return ready and replace(ready, port=ready.second_port or 0)
