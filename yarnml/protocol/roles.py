"""What a role is to its job. It stands apart from the plan, which validating a spec has no need to load."""

import enum


class Kind(str, enum.Enum):
    TASK = "task"  # the job waits for it
    SERVER = "server"  # stopped at the end; its failure fails the job
    SIDECAR = "sidecar"  # stopped at the end; its failure only warns
    SERVICE = "service"  # kept healthy until `yarnml stop`


class Restart(str, enum.Enum):
    """What must start again when a task of a role fails."""

    GANG = "gang"
    IN_PLACE = "in_place"  # the task alone, for as long as it can keep its address
    ALONE = "alone"


def readers_with(role: str) -> tuple[str, ...]:
    """The roles whose tasks share an input's rows with this one's."""
    return ("chief", "worker") if role in ("chief", "worker") else (role,)
