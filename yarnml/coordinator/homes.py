"""Homes: the names by which readers share out shards, so that a shard stays where it is cached.

A home is named after the node that it was first on. A task that replaces a lost one inherits its home, and so moves
nobody else's shards.
"""

import hashlib
from collections import defaultdict
from itertools import count

from yarnml.coordinator.state import Gang, State, Task
from yarnml.protocol.roles import readers_with


def assign(state: State, gang: Gang, starting: list[Task]) -> None:
    """For a gang that starts whole, while its tasks' addresses are still those of their last runs."""
    groups = defaultdict(list)
    for task in state.tasks.values():
        if task.role in gang.roles:
            groups[readers_with(task.role)].append(task)
    nodes = {task.name: _cache_of(state, task) for task in starting}
    for tasks in groups.values():
        taken, vacant = {task.home for task in tasks}, defaultdict(list)  # by the node that each was last on
        for task in tasks:
            has_left = task.address and task.address.cache != nodes.get(task.name, task.address.cache)
            if task.home and task.address and (has_left or not task.active):
                vacant[task.address.cache].append(task.home)
                task.home = None
        homeless = [(task, nodes[task.name]) for task in tasks if task.name in nodes and task.home is None]
        _settle(homeless, vacant, taken)


def _settle(tasks: list[tuple[Task, str]], vacant: dict[str, list[str]], taken: set[str | None]) -> None:
    for task, node in tasks:
        task.home = vacant[node].pop() if vacant.get(node) else None
    orphans = [home for homes in vacant.values() for home in homes]
    numbers: dict[str, count[int]] = defaultdict(count)
    for task, node in tasks:
        if task.home is None:
            fresh = (hashlib.sha256(f"{node} {number}".encode()).hexdigest()[:8] for number in numbers[node])
            task.home = orphans.pop() if orphans else next(home for home in fresh if home not in taken)


def _cache_of(state: State, task: Task) -> str:
    ready = state.containers[task.container or ""].ready
    return ready.cache if ready else ""
