"""PyTorch as torchrun starts it, with each container as one of its nodes."""

from collections.abc import Iterator

from yarnml.frameworks.base import Framework, Layout, Member, Variables, as_text, collective_settings, numbered
from yarnml.protocol.ports import PortUse


class PyTorch(Framework):
    roles = ("chief", "worker")
    picks_gpu_by_local_rank = True
    # A rank that reaches rank 0's store before it listens waits from 0.25 to 0.75 s to try again.
    head_start_seconds = 0.1

    def environments(self, layout: Layout) -> Iterator[tuple[Member, list[Variables]]]:
        members = self.ranks(layout)
        world_size = sum(member.processes for member in members)
        for group_rank, (member, ranks) in enumerate(numbered(members)):
            shared = collective_settings(member) | as_text(
                MASTER_ADDR=members[0].host,
                MASTER_PORT=members[0].port,
                WORLD_SIZE=world_size,
                LOCAL_WORLD_SIZE=member.processes,
                GROUP_RANK=group_rank,
                GROUP_WORLD_SIZE=len(members),
                ROLE_NAME="default",
                ROLE_WORLD_SIZE=world_size,
                TORCHELASTIC_RUN_ID=layout.job_id,
                TORCHELASTIC_RESTART_COUNT=layout.attempt - 1,
                TORCHELASTIC_MAX_RESTARTS=layout.most_restarts,
                # Rank 0 then holds the store itself, so the store ends with its attempt and no key outlives it.
                TORCHELASTIC_USE_AGENT_STORE=False,
                TORCH_NCCL_ASYNC_ERROR_HANDLING=1,
                GLOO_SOCKET_IFNAME=member.interface,
                TP_SOCKET_IFNAME=member.interface,
            )
            yield member, [shared | as_text(RANK=rank, ROLE_RANK=rank, LOCAL_RANK=rank - ranks[0]) for rank in ranks]

    def port_use(self, role: str, is_first: bool) -> PortUse:
        return PortUse.SHARED if is_first else PortUse.OWN
