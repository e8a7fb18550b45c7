"""What the next run of a job should do otherwise. Each rule keeps quiet unless the gain is clear."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from yarnml.coordinator.state import State, Task
from yarnml.protocol.metrics import Usage
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.status import Advice, TaskState, some_of
from yarnml.protocol.units import counted, format_duration, format_memory

_TELLING_SECONDS = 120  # a shorter run is mostly its start
_TIGHT = 0.9  # of the memory asked for
_HEADROOM = 1.5  # over the peak
_WORTH_FREEING_MIB = 2048  # over the whole role
_IDLE_PERCENT = 15
_STRAGGLING = 1.5  # times as slow as its peers
_STARVING = 0.2  # of its time


@dataclass(frozen=True)
class _Role:
    name: str
    plan: RolePlan
    tasks: list[Task]
    usages: dict[str, Usage]  # by task


def advise(plan: JobPlan, state: State) -> list[Advice]:
    found: list[Advice] = []
    for name, role_plan in plan.roles.items():
        tasks = [task for task in state.tasks.values() if task.role == name and task.usage]
        role = _Role(name, role_plan, tasks, {task.name: task.usage for task in tasks if task.usage})
        if not tasks:
            continue
        if state.cause is None or state.cause.kind != "memory":  # then the verdict says it
            found += _memory_tight(role)
        if max(usage.seconds for usage in role.usages.values()) < _TELLING_SECONDS:
            continue
        if state.cause is None and not state.stop_ordered:  # otherwise its peak may have been yet to come
            found += _memory_unused(role)
        if role_plan.kind is Kind.TASK:
            found += (*_idle_gpus(role), *_stragglers(role, plan.chief, state), *_data_wait(role))
    return found


def _memory_tight(role: _Role) -> Iterator[Advice]:
    task, peak = _peak(role)
    if peak >= _TIGHT * role.plan.memory_mib:
        yield Advice(
            "memory_tight",
            role.name,
            f"{task} peaked at {format_memory(peak)} of its {format_memory(role.plan.memory_mib)}, and YARN kills a "
            f"task that goes over. Set roles.{role.name}.memory to {_enough_for(peak)}.",
        )


def _memory_unused(role: _Role) -> Iterator[Advice]:
    peak, asked = _peak(role)[1], role.plan.memory_mib
    enough = _enough_mib(peak)
    if enough <= asked / 2 and (freed := (asked - enough) * len(role.tasks)) >= _WORTH_FREEING_MIB:
        yield Advice(
            "memory_unused",
            role.name,
            f"{role.name} asked for {format_memory(asked)} and peaked at {format_memory(peak)}. "
            f"Set roles.{role.name}.memory to {_enough_for(peak)}, which frees {format_memory(freed)}.",
        )


def _idle_gpus(role: _Role) -> Iterator[Advice]:
    means = [(task, gpu.mean_percent) for task, usage in role.usages.items() for gpu in usage.gpus]
    if idle := [(task, mean) for task, mean in means if mean < _IDLE_PERCENT]:
        busy = sum(mean for _, mean in idle) / len(idle)
        way_out = "Check that the script uses them" if busy < 1 else "Feed them larger batches or faster data"
        yield Advice(
            "idle_gpus",
            role.name,
            f"{len(idle)} of {counted(len(means), 'GPU')} worked only {busy:.0f}% of the time, in "
            f"{some_of(list(dict(idle)))}. {way_out}, or lower roles.{role.name}.gpus.",
        )


def _stragglers(role: _Role, chief: str | None, state: State) -> Iterator[Advice]:
    """By the time for a step, or else for the whole run, in which a chief may well have more to do."""
    runs = {task.run.generation for task in role.tasks if task.run}
    if len(role.tasks) < 2 or len(runs) > 1:
        return
    if all(task.step for task in role.tasks):
        what, times = (
            "for a step",
            {task.name: role.usages[task.name].seconds / (task.step or 1) for task in role.tasks},
        )
    elif all(task.state is TaskState.SUCCEEDED for task in role.tasks):
        what, times = "to finish", {name: usage.seconds for name, usage in role.usages.items() if name != chief}
    else:
        return
    usual, slowest = sorted(times.values())[(len(times) - 1) // 2], max(times, key=times.__getitem__)
    if usual and times[slowest] >= _STRAGGLING * usual and role.usages[slowest].seconds >= _TELLING_SECONDS:
        host = state.host_of(state.tasks[slowest])
        yield Advice(
            "straggler",
            role.name,
            f"{slowest}, on {host}, took {times[slowest] / usual:.1f} times as long {what} as its peers. "
            "Check that its share of the data is no larger, and that its node is sound.",
        )


def _data_wait(role: _Role) -> Iterator[Advice]:
    shares = {task: min(1, usage.data_wait_seconds / max(usage.seconds, 1)) for task, usage in role.usages.items()}
    starved = [task for task in shares if shares[task] >= _STARVING and role.usages[task].seconds >= _TELLING_SECONDS]
    if starved:
        worst = max(starved, key=shares.__getitem__)
        lost = f"{format_duration(role.usages[worst].data_wait_seconds)}, {shares[worst]:.0%} of the run"
        yield Advice(
            "data_wait",
            role.name,
            f"{some_of(starved)} waited for data for {'up to ' if starved[1:] else ''}{lost}. Read fewer columns, "
            f"use Parquet or `cache: node`, or raise roles.{role.name}.vcores for decoding.",
        )


def _peak(role: _Role) -> tuple[str, int]:
    return max(((task, usage.peak_memory_mib) for task, usage in role.usages.items()), key=lambda pair: pair[1])


def _enough_mib(peak: int) -> int:
    unit = 1024 if peak * _HEADROOM > 512 else 512
    return math.ceil(peak * _HEADROOM / unit) * unit


def _enough_for(peak: int) -> str:
    """As a spec would have it."""
    mib = _enough_mib(peak)
    return f"{mib // 1024}g" if mib >= 1024 else f"{mib}m"
