"""Requests that the cluster can never grant. YARN would keep most of them waiting for ever."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from yarnml.errors import Key, suggestion
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.resource_manager import GPUS, MEMORY, VCORES, Amounts, Node, Queue, ResourceManager, in_words
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.roles import Kind

_KEYS = {MEMORY: "memory", VCORES: "vcores", GPUS: "gpus"}
_SETTINGS = {
    MEMORY: "yarn.scheduler.maximum-allocation-mb",
    VCORES: "yarn.scheduler.maximum-allocation-vcores",
    GPUS: "yarn.resource-types.yarn.io/gpu.maximum-allocation",
}


@dataclass(frozen=True)
class Capacity:
    nodes: list[Node]
    queue: Queue | None  # None where the scheduler may make it on demand, or will refuse it by itself
    largest_container: Amounts
    counted: tuple[str, ...]  # the resources of which a node has only so much
    other_queues: list[str] = field(default_factory=list)  # those there are, if the job's is surely not among them

    @classmethod
    def of(cls, config: HadoopConfig, resource_manager: ResourceManager, queue_name: str) -> "Capacity":
        queues = resource_manager.capacity_queues()
        leaves = [each for each in queues if each.is_leaf]
        queue = next((each for each in leaves if f".{each.path}".endswith(f".{queue_name}")), None)
        # Placement rules may send "default" anywhere.
        is_closed = queue is None and queue_name != "default" and not any(each.makes_children for each in queues)
        configured = {name: int(value) for name, key in _SETTINGS.items() if (value := config.get(key)).isdecimal()}
        reported = {name: most for name, most in (queue.largest_container if queue else {}).items() if most > 0}
        dominant = config.get("yarn.scheduler.capacity.resource-calculator").endswith("DominantResourceCalculator")
        counted = (MEMORY, VCORES, GPUS) if dominant else (MEMORY, GPUS)
        return cls(
            resource_manager.nodes(),
            queue,
            configured | reported,
            counted,
            [each.path.removeprefix("root.") for each in leaves if is_closed],
        )


def refusals(plan: JobPlan, master_mib: int, master_label: str, capacity: Capacity) -> list[tuple[Key, str]]:
    if capacity.other_queues:
        return [
            (("queue",), f'the cluster has no queue "{plan.queue}"; {suggestion(plan.queue, capacity.other_queues)}')
        ]
    master = as_granted(RolePlan([], memory_mib=master_mib, node_label=master_label), capacity.queue)
    plan = replace(plan, roles={name: as_granted(role, capacity.queue) for name, role in plan.roles.items()})
    found = [each for name, role in plan.roles.items() for each in _check_container(("roles", name), role, capacity)]
    found = found or list(_check_container(("master",), master, capacity))
    for after in dict.fromkeys(tuple(role.after) for role in plan.roles.values()):
        # Servers of earlier gangs are still there when this one starts.
        together = [
            role
            for role in plan.roles.values()
            if tuple(role.after) == after or (role.kind is not Kind.TASK and set(role.after) <= set(after))
        ]
        together = [role for role in together if not role.starts_alone]
        if not found and (why := next(_check_gang(together, master, capacity), None)):
            found = [(("roles",), f"{why}; ask for less")]
    return found


def as_granted(role: RolePlan, queue: Queue | None) -> RolePlan:
    if queue is None:
        return role
    memory_mib = -(-role.memory_mib // queue.memory_step) * queue.memory_step
    return replace(role, memory_mib=memory_mib, node_label=role.node_label or queue.default_label)


def uncounted_vcores(plan: JobPlan, capacity: Capacity) -> Iterator[str]:
    if capacity.queue and VCORES not in capacity.counted and any(role.vcores > 1 for role in plan.roles.values()):
        yield (
            "By its configuration here, this cluster's scheduler counts memory alone, and books one vcore for each "
            "container. Tasks may share their cores with other jobs."
        )


def asked_by(role: RolePlan) -> Amounts:
    amounts = {MEMORY: role.memory_mib, VCORES: role.vcores, GPUS: role.gpus}
    return {name: amount for name, amount in amounts.items() if amount}


def _check_container(key: Key, role: RolePlan, capacity: Capacity) -> Iterator[tuple[Key, str]]:
    nodes = [node for node in capacity.nodes if node.label == role.node_label]
    if not nodes:
        labels = {node.label for node in capacity.nodes} - {""}
        which = f'the label "{role.node_label}"' if role.node_label else "no label"
        yield (*key, "node_label"), f"the cluster has no node with {which}; {suggestion(role.node_label, labels)}"
        return
    fitting = nodes
    for resource, amount in asked_by(role).items():
        limit = capacity.largest_container.get(resource, amount)
        # A scheduler that does not count vcores puts any number of them on any node.
        candidates = fitting if resource in capacity.counted else []
        largest = max((node.total.get(resource, 0) for node in candidates), default=amount)
        if resource == GPUS and not any(GPUS in node.total for node in capacity.nodes):
            why = (
                f"this cluster defines no {GPUS} resource type. If its GPU nodes have a label, ask for that "
                'in place of `gpus`, as in {node_label: gpu, processes: 2, env: {CUDA_VISIBLE_DEVICES: "0,1"}}'
            )
        elif amount > largest and largest <= limit:
            which = "the largest node has" if fitting == nodes else "any node with room for the rest has"
            why = f"{in_words(resource, amount)} is more than {which}, {in_words(resource, largest)}; ask for less"
        elif amount > limit:
            most = f"{in_words(resource, limit)} ({_SETTINGS[resource]})"
            why = f"{in_words(resource, amount)} is above this cluster's limit of {most}; ask for less"
        else:
            fitting = [node for node in candidates if node.total.get(resource, 0) >= amount] or fitting
            continue
        yield (*key, _KEYS[resource]), why


def _check_gang(roles: list[RolePlan], master: RolePlan, capacity: Capacity) -> Iterator[str]:
    for label in dict.fromkeys(role.node_label for role in roles):
        nodes = [node for node in capacity.nodes if node.label == label]
        here = [role for role in (*roles, master) if role.node_label == label]
        queue_most = capacity.queue.most_by_label.get(label, {}) if capacity.queue else {}
        for resource in capacity.counted:
            needed = sum(role.instances * asked_by(role).get(resource, 0) for role in here)
            most, owner = sum(node.total.get(resource, 0) for node in nodes), "the cluster has"
            if capacity.queue and 0 < queue_most.get(resource, 0) < most:
                most, owner = queue_most[resource], f"queue {capacity.queue.path} may use"
            if needed > most:
                need = in_words(resource, needed) + ("" if resource == GPUS else " with the master")
                yield f"all at once they need {need}, and {owner} {in_words(resource, most)}"
        for role in here:
            asked = {name: amount for name, amount in asked_by(role).items() if name in capacity.counted}
            room = sum(min(node.total.get(name, 0) // amount for name, amount in asked.items()) for node in nodes)
            if role.instances > room:
                size = ", ".join(in_words(name, amount) for name, amount in asked.items())
                yield f"{role.instances} containers of {size} are needed at once, and the nodes have room for {room}"
