"""From a function and its roles to a running cluster."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from pyspark import SparkContext

import yarnml
from yarnml.errors import UsageError, suggestion
from yarnml.frameworks import FRAMEWORKS
from yarnml.frameworks.base import RoleOutline
from yarnml.hadoop.identity import current_user
from yarnml.protocol.plan import JobPlan, Restarts, RolePlan, Timeouts
from yarnml.protocol.roles import Kind
from yarnml.spark import partitions
from yarnml.spark.capacity import Capacity
from yarnml.spark.cluster import FEED_TIMEOUT, Cluster

Roles = int | Mapping[str, int]

START_TIMEOUT = 600
NO_RESTARTS = Restarts(0, 0)  # for a fed cluster: the rows that a lost task had taken are gone

# Not `-m`, under which the function's `import yarnml.spark.node` would load a second copy.
_ARGV = ["python", "-c", "from yarnml.spark.node import main; main()"]


def run(
    function: Callable[..., Any],
    *args: Any,
    roles: Roles = 1,
    framework: str = "generic",
    gpus: int | None = None,
    env: Mapping[str, str] | None = None,
    data: partitions.Data | None = None,
    epochs: int = 1,
    even: bool = False,
    feed_timeout: float | None = FEED_TIMEOUT,
    start_timeout: float | None = START_TIMEOUT,
    timeout: float | None = None,
) -> list[Any]:
    """Calls `function(*args)` in every task, feeds it `data` if there is any, and returns what each returned."""
    if data is not None:
        partitions.check(data)
    with _start(function, args, roles, framework, gpus, env, start_timeout, is_fed=data is not None) as cluster:
        if data is not None:
            cluster.feed(data, epochs=epochs, even=even, timeout=feed_timeout)
        return cluster.wait(timeout)


def start(
    function: Callable[..., Any],
    *args: Any,
    roles: Roles = 1,
    framework: str = "generic",
    gpus: int | None = None,
    env: Mapping[str, str] | None = None,
    start_timeout: float | None = START_TIMEOUT,
) -> Cluster:
    """Returns once every task has started, and leaves Spark's slots free to feed them."""
    return _start(function, args, roles, framework, gpus, env, start_timeout, is_fed=True)


def role_plan(sc: SparkContext, name: str, instances: int, kind: Kind, gpus: int, **rest: Any) -> RolePlan:
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name):
        raise UsageError(f"{name!r} cannot name a role. Use letters, digits, _ and -.")
    if not isinstance(gpus, int) or gpus < 0:
        raise UsageError(f"A task cannot have {gpus!r} GPUs. Give a whole number from 0.")
    vcores = Capacity(sc).task_cpus
    return RolePlan(_ARGV, instances, vcores=vcores, gpus=gpus, kind=kind, **rest)


def job_plan(
    function: object, roles: dict[str, RolePlan], framework: str, start_timeout: float | None, *, is_fed: bool
) -> JobPlan:
    if not callable(function):
        raise UsageError(f"Give a function to run. This is a {type(function).__name__}.")
    return JobPlan(
        name=getattr(function, "__name__", "The function"),
        roles=roles,
        framework=framework,
        user=current_user(),
        restarts=NO_RESTARTS if is_fed else Restarts(),
        # A task that outlives the chief still owes its result, and Spark's slots are not ours to give back.
        timeouts=Timeouts(queue=start_timeout, finish=None, hold=None),
        version=yarnml.__version__,
    )


def _start(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    roles: Roles,
    framework_name: str,
    gpus: int | None,
    env: Mapping[str, str] | None,
    start_timeout: float | None,
    *,
    is_fed: bool,
) -> Cluster:
    sc, plans = role_plans(roles, framework_name, gpus, env)
    plan = job_plan(function, plans, framework_name, start_timeout, is_fed=is_fed)
    fed_roles = [name for name, role in plans.items() if is_fed and role.kind is Kind.TASK and name != "evaluator"]
    return Cluster(sc, plan, functools.partial(function, *args), fed_roles=fed_roles)


def role_plans(
    roles: Roles, framework_name: str, gpus: int | None, env: Mapping[str, str] | None
) -> tuple[SparkContext, dict[str, RolePlan]]:
    if framework_name not in FRAMEWORKS:
        raise UsageError(f'There is no framework "{framework_name}"; {suggestion(framework_name, FRAMEWORKS)}')
    framework, outlines = FRAMEWORKS[framework_name], _outlines(roles)
    for _, problem in framework.check(outlines):
        raise UsageError(f"{framework_name} cannot run with the roles {', '.join(outlines)}: {problem}")
    if missing := framework.implied_roles(list(outlines)):
        raise UsageError(f"{framework_name} also needs {' and '.join(missing)}. Add it to the roles.")
    kinds = {name: framework.default_kind(name, outlines) for name in outlines}
    if Kind.TASK not in kinds.values():
        raise UsageError(f"Of {', '.join(kinds)}, each is a server, so nothing would be waited for. Add a worker.")
    if (sc := SparkContext._active_spark_context) is None:
        raise UsageError("There is no SparkContext. Make a classic SparkSession first; Spark Connect has no executors.")
    assigned = Capacity(sc).task_gpus
    if assigned and isinstance(gpus, int) and gpus > assigned:
        raise UsageError(f"gpus is {gpus}, and Spark gives a task {assigned}. Raise spark.task.resource.gpu.amount.")
    plans, variables = {}, {name: str(value) for name, value in (env or {}).items()}
    for name, outline in outlines.items():
        own = 0 if name in ("ps", "server", "scheduler") else assigned if gpus is None else gpus
        processes = framework.default_processes(name, own) if isinstance(own, int) else 1
        plans[name] = role_plan(sc, name, outline.instances, kinds[name], own, processes=processes, env=variables)
    return sc, plans


def _outlines(roles: Roles) -> dict[str, RoleOutline]:
    counts = dict(roles) if isinstance(roles, Mapping) else {"worker": roles}
    if not all(isinstance(count, int) and count >= 0 for count in counts.values()) or not any(counts.values()):
        raise UsageError(
            f'roles is {roles!r}. Give a number of workers, or one for each role: {{"worker": 2, "ps": 1}}.'
        )
    chief_first = sorted(counts, key=lambda name: name != "chief")  # so that results come in the order of ranks
    return {name: RoleOutline(counts[name]) for name in chief_first if counts[name]}
