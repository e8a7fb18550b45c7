"""Which of how many readers this process is, from what its launcher has set."""

import json
import os
from contextlib import suppress

from yarnml.errors import UsageError
from yarnml.protocol.roles import readers_with
from yarnml.protocol.variables import CLUSTER, HOMES, whole

_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),  # JAX's too
)


def find_rank(rank: int | None, ranks: int | None) -> tuple[int, int]:
    if rank is None and ranks is None:
        try:
            rank, ranks = _from_environment()
        except (LookupError, TypeError, ValueError) as error:
            raise UsageError(f"The environment's rank makes no sense ({error}). Pass `rank` and `ranks`.") from None
    elif rank is None and ranks == 1:
        rank = 0
    if not isinstance(rank, int) or not isinstance(ranks, int) or not 0 <= rank < ranks:
        raise UsageError(f"There is no rank {rank} of {ranks}. Pass both `rank` and `ranks`, with rank from 0.")
    return rank, ranks


def find_homes(rank: int, ranks: int) -> tuple[str, ...]:
    """By rank. Empty unless these are the very ranks that the job has."""
    tasks = (task.split("*") for task in whole(HOMES).split())
    homes = tuple(f"{home}.{process}" for home, processes in tasks for process in range(int(processes)))
    with suppress(LookupError, TypeError, ValueError, UsageError):
        if len(homes) == ranks and _from_environment() == (rank, ranks):
            return homes
    return ()


def _from_environment() -> tuple[int, int]:
    env = os.environ
    for rank, ranks in _VARIABLES:
        if rank in env and ranks in env:
            return int(env[rank]), int(env[ranks])
    if config := json.loads(whole("TF_CONFIG") or "{}"):
        cluster, role, index = config["cluster"], config["task"]["type"], config["task"]["index"]
        if role == "chief" and "ps" in cluster:  # under ParameterServerStrategy the chief alone runs the script
            return 0, 1
    elif CLUSTER in env:
        if env.get("YARNML_LOCAL_RANK", "0") != "0":
            raise UsageError(
                "This role has several processes a task, which no framework numbers. Pass `rank` and `ranks`."
            )
        cluster, role, index = json.loads(whole(CLUSTER)), env["YARNML_ROLE"], env["YARNML_INDEX"]
    else:
        return 0, 1
    roles = readers_with(role)
    counts = [len(cluster.get(each, ())) for each in roles]
    return sum(counts[: roles.index(role)]) + int(index), max(1, sum(counts))
