"""Where roles may run: checking `nodes`, `racks` and `spread` against the cluster, and choosing hosts for `pack`."""

from collections.abc import Iterator
from dataclasses import replace

from yarnml.client.checks.capacity import Capacity, as_granted, asked_by
from yarnml.errors import Key, suggestion
from yarnml.hadoop.resource_manager import Amounts, Node
from yarnml.progress import Progress
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.units import counted


def misplacements(plan: JobPlan, capacity: Capacity) -> Iterator[tuple[Key, str]]:
    known = {"nodes": {each.name for each in capacity.nodes}, "racks": {each.rack for each in capacity.nodes}}
    for name, role in plan.roles.items():
        unknown = [(key, each) for key in known for each in getattr(role, key) if each not in known[key]]
        for key, each in unknown:
            yield (
                ("roles", name, key),
                f'the cluster has no {key[:-1]} "{each}"; {suggestion(each, sorted(known[key]))}',
            )
        if unknown or not (role.nodes or role.racks or role.placement == "spread"):
            continue
        rooms = [(node.name, _room(node.total, role, capacity)) for node in _allowed(role, capacity)]
        if role.placement == "spread":
            hosts, needed = len({host for host, room in rooms if room}), role.most + role.spares
            if hosts < needed:
                why = f"needs {counted(needed, 'host')}, and has {hosts} to choose from; ask for fewer tasks"
                yield ("roles", name, "placement"), why
        elif (room := sum(room for _, room in rooms)) < role.instances:
            why = f"have room, under the role's label, for {room} of its {counted(role.instances, 'task')}; name more"
            yield ("roles", name, "nodes" if role.nodes else "racks"), why


def placed(plan: JobPlan, capacity: Capacity, progress: Progress) -> JobPlan:
    limited = {
        name: replace(role, hosts=sorted({node.name for node in _allowed(role, capacity)}))
        for name, role in plan.roles.items()
        if role.nodes or role.racks
    }
    return _packed(replace(plan, roles=plan.roles | limited), capacity, progress)


def _packed(plan: JobPlan, capacity: Capacity, progress: Progress) -> JobPlan:
    """Takes the host with room for the most tasks, then the next, and of equal ones stays in a rack."""
    left = {name: role.most for name, role in plan.roles.items() if role.placement == "pack"}
    allowed = {name: _allowed(plan.roles[name], capacity) for name in left}
    hosts: dict[str, list[str]] = {name: [] for name in left}
    unused, racks = [node for node in capacity.nodes if not node.illness], set[str]()

    def fill(node: Node) -> dict[str, int]:
        free, taken = dict(node.free), {}
        for name in sorted(left, key=lambda name: (-plan.roles[name].gpus, -plan.roles[name].memory_mib)):
            role = as_granted(plan.roles[name], capacity.queue)
            if node in allowed[name] and (count := min(left[name], _room(free, role, capacity))):
                taken[name] = count
                free |= {key: free.get(key, 0) - count * amount for key, amount in asked_by(role).items()}
        return taken

    while any(left.values()):
        best = max(unused, key=lambda node: (sum(fill(node).values()), node.rack in racks), default=None)
        if best is None or not (taken := fill(best)):
            progress.warn(f"The cluster is too full to pack {', '.join(left)} now, so YARN will choose the hosts.")
            return plan
        unused.remove(best)
        racks.add(best.rack)
        for name, count in taken.items():
            left[name] -= count
            hosts[name].append(best.name)
    return replace(plan, roles=plan.roles | {name: replace(plan.roles[name], packed_on=hosts[name]) for name in hosts})


def _allowed(role: RolePlan, capacity: Capacity) -> list[Node]:
    label, anywhere = as_granted(role, capacity.queue).node_label, not (role.nodes or role.racks)
    return [
        node
        for node in capacity.nodes
        if node.label == label and (anywhere or node.name in role.nodes or node.rack in role.racks)
    ]


def _room(amounts: Amounts, role: RolePlan, capacity: Capacity) -> int:
    asked = asked_by(as_granted(role, capacity.queue))
    return max(0, min(amounts.get(key, 0) // amount for key, amount in asked.items() if key in capacity.counted))
