"""Horovod over gloo, as horovodrun starts it, with no ssh and no MPI. The chief's agent serves the rendezvous."""

from collections import Counter
from collections.abc import Iterator

from yarnml.frameworks.base import Framework, Layout, Member, Variables, as_text, collective_settings, numbered
from yarnml.protocol.ports import PortUse

# Without gloo, Horovod crashes, or runs every process as rank 0 of 1. Asking hvd.gloo_built() would mean importing a
# whole framework; only a build with gloo has this variable's name in its libraries.
_PROBE = """\
import glob, importlib.util, mmap, sys
horovod = importlib.util.find_spec("horovod")
if horovod is None or horovod.origin is None:
    sys.exit("its Python has no Horovod. Install it there, or choose another with the spec's `python`")
for library in glob.glob(glob.escape(horovod.submodule_search_locations[0]) + "/*/mpi_lib*.so"):
    with open(library, "rb") as file:
        if mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(b"HOROVOD_GLOO_RENDEZVOUS_ADDR") < 0:
            sys.exit("its Horovod was built without gloo, and yarnml uses no MPI. Build it with HOROVOD_WITH_GLOO=1")
"""
_RENDEZVOUS_SECONDS = 600  # the default of 30 is less than the spread of import times on busy nodes


class Horovod(Framework):
    roles = ("chief", "worker")
    picks_gpu_by_local_rank = True
    probe: str | None = _PROBE

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        hosts = _hosts(self.ranks(layout))
        sizes = [sum(member.processes for member in members) for members in hosts.values()]
        cross_sizes = Counter(local_rank for size in sizes for local_rank in range(size))
        cross_ranks: Counter[int] = Counter()
        for number, (name, members) in enumerate(hosts.items()):
            chief, first_rank = next(iter(hosts.values()))[0], cross_ranks.total()
            for member, local_ranks in numbered(members):
                shared = collective_settings(member) | as_text(
                    HOROVOD_CONTROLLER="gloo",
                    HOROVOD_CPU_OPERATIONS="gloo",
                    HOROVOD_GLOO_RENDEZVOUS_ADDR=chief.host,
                    HOROVOD_GLOO_RENDEZVOUS_PORT=chief.port,
                    HOROVOD_GLOO_TIMEOUT_SECONDS=_RENDEZVOUS_SECONDS,
                    HOROVOD_GLOO_IFACE=member.interface,
                    HOROVOD_HOSTNAME=name,
                    HOROVOD_SIZE=cross_sizes.total(),
                    HOROVOD_LOCAL_SIZE=sizes[number],
                )
                own = [
                    as_text(
                        HOROVOD_RANK=first_rank + local_rank,
                        HOROVOD_LOCAL_RANK=local_rank,
                        HOROVOD_CROSS_RANK=cross_ranks[local_rank],
                        HOROVOD_CROSS_SIZE=cross_sizes[local_rank],
                    )
                    for local_rank in local_ranks
                ]
                cross_ranks.update(local_ranks)
                yield member, [shared | variables for variables in own]

    def by_rank(self, layout: Layout, role: str) -> list[Member]:
        members = super().by_rank(layout, role)
        return [member for host in _hosts(members).values() for member in host] if role in self.roles else members

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.STORE if is_first else PortUse.OWN


def _hosts(members: list[Member]) -> dict[str, list[Member]]:
    """Node by node, the chief's first.

    Scripts pin the GPU with their local rank's number, and a container sees only its own. So one with GPUs is a host.
    """
    nodes = {node: place for place, node in enumerate(dict.fromkeys(member.node for member in members))}
    hosts: dict[str, list[Member]] = {}
    for member in sorted(members, key=lambda member: nodes[member.node]):
        hosts.setdefault(f"{member.node}-{member.role}-{member.index}" if member.gpus else member.node, []).append(
            member
        )
    return hosts
