"""A search's containers: getting them ready, lending them out, and giving them back to the cluster."""

from collections import Counter
from collections.abc import Mapping

from yarnml.coordinator import causes, deadlines, events, pool
from yarnml.coordinator.instructions import RequestContainers
from yarnml.coordinator.search.tenant import Tenant
from yarnml.coordinator.state import Container, State
from yarnml.coordinator.turn import Turn
from yarnml.protocol import messages
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.status import Cause

Shape = Mapping[str, int]  # by role, the containers that one tenant needs

_SULKING_SECONDS = 600  # before it asks again, once containers have repeatedly not become ready


class Stock:
    def __init__(self, plan: JobPlan, state: State) -> None:
        self._state = state
        self.shape: Shape = {name: role.instances for name, role in plan.trial_roles.items()}
        self.tenants: dict[str, Tenant] = {}  # by container
        self.hopeless: dict[str, Cause] = {}  # the roles whose containers do not become ready, each with why
        self.set_aside: set[str] = set()  # held, so that YARN does not grant them again, and never lent
        self._dud_at: dict[str, float] = {}  # by role
        self._has_a_part = False

    def whole_sets(self, *, ready: bool = False) -> int:
        """How many trials it has containers for, lent or not."""
        containers = (self._state.containers[name] for name in self._state.held - self.set_aside)
        counts = Counter(each.role for each in containers if each.ready or not ready)
        return min(counts[role] // count for role, count in self.shape.items())

    def free_sets(self) -> int:
        return min(len(self._free(role)) // count for role, count in self.shape.items())

    def pick(self, shape: Shape) -> dict[str, Container] | None:
        names = [name for role, count in shape.items() for name in self._free(role)[:count]]
        return {name: self._state.containers[name] for name in names} if len(names) == sum(shape.values()) else None

    def lend(self, tenant: Tenant) -> None:
        self.tenants |= dict.fromkeys(tenant.state.containers, tenant)

    def take_back(self, turn: Turn, tenant: Tenant) -> None:
        """All at once, since a task that has ended may still serve its peers' rendezvous."""
        for name, used in tenant.state.containers.items():
            if self.tenants.get(name) is not tenant or name in tenant.state.held:
                continue
            if used.doomed:
                turn.release(name)
            elif not tenant.state.held:
                self._state.containers[name].ready = used.ready  # with the port for its next run
            if not tenant.state.held and (tenant.is_done or not used.doomed):  # or it may yet be told why
                del self.tenants[name]

    def hear(self, turn: Turn, event: events.AgentSaid | events.AgentDisconnected | events.ContainerEnded) -> None:
        name = event.container
        if name not in self._state.held:
            return
        container, tenant = self._state.containers[name], self.tenants.get(name)
        match event:
            case events.ContainerEnded(kind="preempted") if tenant and name in tenant.state.held:
                pass  # it comes back once the tenant has done with it
            case events.ContainerEnded(_, _, kind, detail, log_tail):
                self._lose(turn, name, causes.of_loss(turn.plan, container, "a task", kind, detail, log_tail))
            case events.AgentSaid(message=messages.Evicted()) if name not in self.tenants:
                turn.release(name)
            case events.AgentDisconnected() if name not in self.tenants:
                self._lose(turn, name, causes.of_loss(turn.plan, container, "a task", "container_lost", "it vanished"))
            case events.AgentDisconnected():
                turn.release(name)
            case events.AgentSaid(message=messages.Unfit(kind, reason)):
                self._lose(turn, name, Cause(kind, f"{container.role} could not start on {container.host}: {reason}"))
            case events.AgentSaid(message=messages.Ready() as ready) if container.ready is None:
                container.ready, container.heard_at = ready, event.at
                self._state.supplies[container.role].duds = 0
                if ready.warning:
                    turn.warn(f"{container.role}: {ready.warning}.")
            case events.AgentSaid():
                container.heard_at = event.at

    def enforce_deadlines(self, turn: Turn) -> None:
        """A tenant watches those that it has."""
        state, timeouts = self._state, turn.plan.timeouts
        for name in sorted(state.held):
            container, tenant = state.containers[name], self.tenants.get(name)
            if tenant and name in tenant.state.held:
                continue
            if limit := deadlines.spent(state, container.heard_at, timeouts.heartbeat):
                self._lose(turn, name, causes.of_silence(container, limit))
            elif not container.ready and (limit := deadlines.spent(state, container.granted_at, timeouts.start)):
                message = f"a container for {container.role} on {container.host} was not ready in {limit}"
                self._lose(turn, name, Cause("start_timeout", f"{message} (timeouts.start)"))

    def balance(self, turn: Turn, sets: int, others: Shape) -> None:
        """Releases and requests, until it has the containers for so many trials, and the others."""
        state, gang, whole = self._state, self._state.gangs[0], self.whole_sets()
        if not (whole and sets):
            for name in sorted(self.set_aside):
                turn.release(name)
        if any(map(self._has_given_up_on, self.shape)):
            sets = min(sets, max(1, whole))
        has_a_part = whole < sets and any(self._count(role) > whole * count for role, count in self.shape.items())
        if has_a_part and not self._has_a_part:
            gang.granted_at = state.now
        self._has_a_part = has_a_part
        if state.now < gang.paused_until or (has_a_part and pool.pauses_now(turn, gang)):
            sets = min(sets, whole)
        wanted = {role: count * sets for role, count in self.shape.items()} | dict(others)
        for role in state.supplies:
            surplus = max(0, self._count(role) - wanted.get(role, 0))
            for name in sorted(self._unlent(role), key=lambda name: state.containers[name].ready is not None)[:surplus]:
                turn.release(name)
        # YARN serves requests in order, so asking a trial at a time leaves no more than one of them incomplete.
        for size in range(whole + 1, sets) if len(self.shape) > 1 else ():
            for role, count in self.shape.items():
                self._request(turn, role, count * size, may_withdraw=False)
        for role in state.supplies:
            self._request(turn, role, wanted.get(role, 0), may_withdraw=True)

    def _request(self, turn: Turn, role: str, wanted: int, *, may_withdraw: bool) -> None:
        supply = self._state.supplies[role]
        total, before = supply.granted + max(0, wanted - self._count(role)), max(supply.requested, supply.granted)
        if total > before or (may_withdraw and total < before):
            supply.requested = total
            turn.instructions.append(RequestContainers(role, total))

    def _count(self, role: str) -> int:
        return sum(self._state.containers[name].role == role for name in self._state.held - self.set_aside)

    def _unlent(self, role: str) -> list[str]:
        names = self._state.held - self.tenants.keys() - self.set_aside
        return sorted(name for name in names if self._state.containers[name].role == role)

    def _free(self, role: str) -> list[str]:
        return [name for name in self._unlent(role) if self._state.containers[name].ready]

    def _has_given_up_on(self, role: str) -> bool:
        state = self._state
        return state.supplies[role].duds >= pool.MOST_DUDS and state.now - self._dud_at[role] < _SULKING_SECONDS

    def _lose(self, turn: Turn, name: str, cause: Cause) -> None:
        state, container = self._state, self._state.containers[name]
        turn.release(name)
        if container.ready or cause.kind == "preempted":
            return
        role, supply = container.role, state.supplies[container.role]
        if container.granted_at >= self._dud_at.get(role, 0):  # those that were granted together count once
            supply.duds, self._dud_at[role] = supply.duds + 1, state.now
        cause = Cause(cause.kind, cause.message, log_tail=cause.log_tail, hint=cause.hint)  # there is no task's log
        has_worked = any(each.ready for each in state.containers.values() if each.role == role)
        is_stranded = self._has_given_up_on(role) and self._count(role) < self.shape.get(role, 1)
        if is_stranded or not (has_worked or cause.is_clusters):
            self.hopeless[role] = cause
        elif supply.duds == pool.MOST_DUDS:
            turn.warn(f"For now, the search goes on with the containers that it has: {cause.message}.")
