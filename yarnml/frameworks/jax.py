"""JAX, for a bare `jax.distributed.initialize()`."""

from collections.abc import Iterator

from yarnml.frameworks.base import Framework, Layout, Member, Variables, as_text, collective_settings, numbered
from yarnml.protocol.ports import PortUse


class Jax(Framework):
    roles = ("chief", "worker")

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        members = self.ranks(layout)
        world_size = sum(member.processes for member in members)
        for member, ranks in numbered(members):
            share = range(max(1, member.gpus // member.processes))
            # JAX has variables of its own for these two only. It takes the rest from a launcher that it knows.
            shared = collective_settings(member) | as_text(
                JAX_COORDINATOR_ADDRESS=members[0].address,
                JAX_LOCAL_DEVICE_IDS=",".join(map(str, share)) if member.gpus else None,
                OMPI_MCA_orte_hnp_uri=f"0.0;tcp://{members[0].address}",
                OMPI_COMM_WORLD_SIZE=world_size,
            )
            own = (as_text(OMPI_COMM_WORLD_RANK=rank, OMPI_COMM_WORLD_LOCAL_RANK=rank - ranks[0]) for rank in ranks)
            yield member, [shared | variables for variables in own]

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.SHARED if is_first else PortUse.OWN
