"""What a framework can decide. As it stands, this is `generic`: yarnml's own variables and no more."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from yarnml.errors import Key, suggestion
from yarnml.protocol.ports import PortUse
from yarnml.protocol.roles import Kind, Restart, readers_with
from yarnml.protocol.shared_texts import SharedTexts

if TYPE_CHECKING:
    from yarnml.protocol.plan import JobPlan, RolePlan

Variables = dict[str, str]


@dataclass(frozen=True)
class RoleOutline:
    instances: int = 1
    after: frozenset[str] = frozenset()
    processes: int | None = None  # as the spec gives it


@dataclass(frozen=True)
class Member:
    """A task that is ready to start."""

    role: str
    index: int
    host: str  # the address that its peers reach it at
    port: int
    node: str = ""  # YARN's name for its host
    interface: str | None = None  # that has its address
    processes: int = 1
    gpus: int = 0
    vcores: int = 1
    second_port: int | None = None

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Layout:
    members: Sequence[Member]
    job_id: str
    attempt: int
    most_restarts: int = 0
    roles: Mapping[str, "RolePlan"] = field(default_factory=dict)  # all the job's, whether they run now or not
    departed: Sequence[Member] = ()  # of the roles that have finished
    shared: SharedTexts = field(default_factory=SharedTexts)  # for whatever grows with the job

    def of(self, *roles: str) -> list[Member]:
        """In the order of these roles."""
        return [member for role in roles for member in self.members if member.role == role]

    def addresses(self, *roles: str) -> dict[str, list[str]]:
        return {role: [member.address for member in members] for role in roles if (members := self.of(role))}


class Framework:
    # The roles that form its cluster. Any other role runs beside them, and gets none of its variables.
    roles: tuple[str, ...] = ()
    # Whether each process of a container sees all its GPUs and picks one by its local rank, or is given its share.
    picks_gpu_by_local_rank = False
    # Python source that the task's interpreter must run without error before the gang may start.
    probe: str | None = None
    # Whether its modules may be imported before its variables are known.
    can_preload = True
    # How much later than the chief the other members start.
    head_start_seconds: float = 0
    # Whether the tasks of a job that asks for no GPUs at all are kept from seeing a node's.
    hides_gpus = True

    def implied_roles(self, declared: Sequence[str]) -> dict[str, list[str]]:
        """The roles to add to a spec that has these, each with its command."""
        return {}

    def default_kind(self, role: str, roles: Mapping[str, RoleOutline]) -> Kind:
        return Kind.SERVER if role in ("ps", "server", "scheduler") else Kind.TASK

    def default_restart(self, role: str, roles: Mapping[str, RoleOutline]) -> Restart:
        """Which of its failures the rest of a running cluster can survive."""
        return Restart.GANG

    def default_processes(self, role: str, gpus: int) -> int:
        return max(gpus, 1) if self.picks_gpu_by_local_rank and role in self.roles else 1

    def check(self, roles: Mapping[str, RoleOutline]) -> Iterator[tuple[Key, str]]:
        """Why these roles cannot work, with the key to change."""
        members = [name for name in self.roles if name in roles]
        near_misses = {f"{name}s": name for name in self.roles} | ({"master": "chief"} if "chief" in self.roles else {})
        misspelt = [name for name in roles if name in near_misses]
        for name in misspelt:
            yield ("roles", name), f"would be no part of the training; {suggestion(near_misses[name], self.roles)}"
        if self.roles and roles and not members and not misspelt:
            yield ("roles",), f"none would be part of the training; name one {' or '.join(self.roles)}"
        together = [name for name in members if name != "evaluator"]  # which only reads what the others have saved
        for name in together[1:]:
            if roles[name].after != roles[together[0]].after:
                yield ("roles", name, "after"), f"must start together with {together[0]}; give both the same"

    def ranks(self, layout: Layout) -> list[Member]:
        """The members of its cluster, from the one that the others meet at."""
        return layout.of(*self.roles)

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        """For each member that gets any, the variables of each of its processes."""
        yield from ()

    def by_rank(self, layout: Layout, role: str) -> list[Member]:
        """Those that share an input's rows with a task of this role."""
        return layout.of(*readers_with(role))

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.OWN

    def role_with_second_port(self, plan: "JobPlan") -> str | None:
        """Its first task serves a page there, to which the job links."""
        return None

    def argv(self, name: str, role: "RolePlan") -> list[str]:
        return role.argv

    def handed_on(self, role: str) -> tuple[str, str] | None:
        """A variable for later roles, and the words that its value follows in this role's stdout."""
        return None


def numbered(members: Sequence[Member]) -> Iterator[tuple[Member, range]]:
    """Each member with the global ranks of its processes."""
    first = 0
    for member in members:
        yield member, range(first, first + member.processes)
        first += member.processes


def as_text(**variables: object) -> Variables:
    """Without those that are None."""
    return {name: str(value) for name, value in variables.items() if value is not None}


def thread_settings(vcores: int, processes: int) -> Variables:
    """Left to itself, OpenMP takes every core of the node."""
    return as_text(OMP_NUM_THREADS=max(1, vcores // processes))


def collective_settings(member: Member) -> Variables:
    """Left to itself, NCCL takes any interface, docker0 included."""
    interface = member.interface and f"={member.interface}"  # without the =, a prefix
    return as_text(NCCL_SOCKET_IFNAME=interface) | thread_settings(member.vcores, member.processes)
