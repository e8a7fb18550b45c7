"""A plan as it is printed, stored and run."""

import json
from dataclasses import dataclass
from os import PathLike

from yarnml.errors import UsageError
from yarnml.pipeline.profiles import read_text
from yarnml.protocol.codec import decode

FORMAT = 1


@dataclass(frozen=True)
class Stage:
    """Its times are for a minibatch, and its memory is a replica's."""

    layers: list[str]
    ranks: list[int]
    replicas: int = 1
    compute_seconds: float = 0
    sync_seconds: float = 0
    transfer_seconds: float = 0  # from the stage before
    memory_bytes: int = 0


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]
    seconds: float = 0  # of the slowest stage or transfer
    bottleneck: str = ""
    step_seconds: float = 0  # with the time that it takes to fill and drain the pipeline
    micro_batches: int = 8
    data_parallel_seconds: float | None = None  # None if the model does not fit one worker
    gain: float | None = None
    cost_model: str = "yarnml"
    is_exhaustive: bool = True
    format: int = FORMAT


def read_plan(path: str | PathLike[str]) -> Plan:
    try:
        if "stages" not in (document := json.loads(read_text(path))):
            raise ValueError("it has no stages")
        plan = decode(Plan, document)
        _check(plan)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is no plan: {error}. Make one with `yarnml plan PROFILE --json`.") from None
    return plan


def _check(plan: Plan) -> None:
    if plan.format > FORMAT:
        raise UsageError(f"This plan is from a later yarnml (format {plan.format}). Upgrade yarnml.")
    if not isinstance(plan.micro_batches, int) or plan.micro_batches < 1:
        raise ValueError("micro_batches is not a whole number from 1")
    ranks = sorted(rank for stage in plan.stages for rank in stage.ranks)
    if not ranks or ranks != list(range(len(ranks))) or not all(stage.ranks and stage.layers for stage in plan.stages):
        raise ValueError("each stage needs layers and ranks, and each rank from 0 upwards needs one stage")
