"""A role's size follows its load: the work that comes, as a share of what its tasks can do.

A resize costs a restart, so it aims below a full load, and the size stays for as long as the load is in between.
"""

import math

from yarnml.coordinator.state import Stage, Supply, Trend
from yarnml.coordinator.turn import Turn
from yarnml.protocol.plan import Autoscale
from yarnml.protocol.status import TaskState

AIM = 0.8

_MOST_REGRETS = 4


def follow_load(turn: Turn) -> None:
    for name, role in turn.plan.roles.items():
        if role.autoscale:
            supply = turn.state.supplies[name]
            if (load := _load_of(turn, name)) is None:
                supply.trend = None
                continue
            size = len(turn.state.tasks_of(name))
            fitting = max(role.instances, min(math.ceil(min(size * load / AIM, role.most) - 1e-9), role.most))
            _follow(supply, role.autoscale, fitting, is_overloaded=load > 1, now=turn.state.now)


def hold(turn: Turn, role: str) -> None:
    """The owner has given it a size, which stands for as long as one that it has grown to."""
    rule, supply = turn.plan.roles[role].autoscale, turn.state.supplies[role]
    supply.trend, supply.held_until = None, turn.state.now + ((rule and rule.shrink_after) or 0)


def _follow(supply: Supply, rule: Autoscale, fitting: int, *, is_overloaded: bool, now: float) -> None:
    grows = fitting > supply.size
    if fitting == supply.size or (grows and not is_overloaded) or now < supply.held_until:
        supply.trend = None
        return
    if supply.trend is None or supply.trend.grows != grows:
        supply.trend = Trend(grows, since=now, size=fitting)
    trend = supply.trend
    trend.size = fitting if grows else max(trend.size, fitting)  # enough for the busiest moment
    # A load that comes in waves makes it regret shrinking, and each time it waits twice as long.
    calm = (rule.shrink_after or math.inf) * 2**supply.regrets
    if now - trend.since < ((rule.grow_after or math.inf) if grows else calm):
        return
    if grows and supply.shrank_at is not None:
        was_hasty = now - supply.shrank_at < 2 * calm
        supply.regrets = min(supply.regrets + 1, _MOST_REGRETS) if was_hasty else 0
    supply.size, supply.trend, supply.shrank_at = trend.size, None, None if grows else now


def _load_of(turn: Turn, role: str) -> float | None:
    """As its own tasks report it, or else those that feed it, such as TensorFlow's chief."""
    gang = turn.gang_of(role)
    if gang.stage is not Stage.RUNNING:
        return None
    for roles in ([role], gang.roles):
        running = (task for task in turn.state.tasks_of(*roles) if task.state is TaskState.RUNNING)
        if loads := [max(task.loads.values()) for task in running if task.loads]:
            return sum(loads) / len(loads)
    return None
