"""MXNet's distributed key-value store, as its launch.py starts it."""

from collections.abc import Iterator, Mapping, Sequence

from yarnml.errors import Key
from yarnml.frameworks.base import Framework, Layout, Member, RoleOutline, Variables, as_text
from yarnml.protocol.ports import PortUse

# A scheduler or a server runs and exits inside this import. Under `python: none`, a node may have only python3.
_SERVE = ["sh", "-c", 'exec "$(command -v python || echo python3)" -c "import mxnet"']


class MXNet(Framework):
    roles = ("scheduler", "server", "worker")
    can_preload = False

    def implied_roles(self, declared: Sequence[str]) -> dict[str, list[str]]:
        return {name: _SERVE for name in ("scheduler", "server") if name not in declared and "worker" in declared}

    def check(self, roles: Mapping[str, RoleOutline]) -> Iterator[tuple[Key, str]]:
        yield from super().check(roles)
        if "chief" in roles:
            yield ("roles", "chief"), "MXNet has no chief, and would leave it out; make it a worker"
        scheduler = roles.get("scheduler")
        if "worker" in roles and (scheduler is None or scheduler.instances * (scheduler.processes or 1) > 1):
            yield ("roles", "scheduler"), "MXNet takes exactly one; remove its `instances` and `processes`"
        if "worker" in roles and "server" not in roles:
            yield ("roles", "server"), "MXNet's store needs at least one; raise `instances`"

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        for scheduler in layout.of("scheduler"):
            shared = as_text(
                DMLC_PS_ROOT_URI=scheduler.host,
                DMLC_PS_ROOT_PORT=scheduler.port,
                DMLC_NUM_SERVER=sum(member.processes for member in layout.of("server")),
                DMLC_NUM_WORKER=sum(member.processes for member in layout.of("worker")),
            )
            for member in layout.of(*self.roles):
                yield member, [shared | as_text(DMLC_ROLE=member.role, DMLC_NODE_HOST=member.host)] * member.processes

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.SHARED if role == "scheduler" else PortUse.OWN
