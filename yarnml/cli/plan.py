"""`yarnml plan`."""

import math
from typing import TYPE_CHECKING

import click

from yarnml.cli.conventions import json_option, print_json
from yarnml.errors import UsageError
from yarnml.protocol.units import format_bytes, parse_memory

if TYPE_CHECKING:
    from yarnml.pipeline.plans import Plan, Stage

_MOST_WORKERS = 256


def _positive(text: str) -> float:
    try:
        if 1e-9 <= (number := float(text)) <= 1e18:
            return number
    except ValueError:
        pass
    raise click.BadParameter(f'"{text}" is not a positive number; write one with no unit, like 0.5 or 1.25e9')


def _rate(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    return None if text is None else _positive(text)


def _speeds(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...]:
    return () if text is None else tuple(map(_positive, text.split(",")))


def _bytes(context: click.Context, option: click.Parameter, text: str | None) -> float:
    try:
        return math.inf if text is None else parse_memory(text) << 20
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("profile", type=click.Path(readable=False))
@click.option("--workers", metavar="N", type=click.IntRange(1, _MOST_WORKERS), required=True, help="How many ranks.")
@click.option("--bandwidth", metavar="BYTES_PER_S", required=True, callback=_rate, help="The speed between hosts.")
@click.option("--memory", metavar="SIZE", callback=_bytes, help="What one rank has for tensors, such as 16g.")
@click.option("--speeds", metavar="1,1,0.5", callback=_speeds, help="Each rank's speed, against the profiled device.")
@click.option(
    "--per-host", metavar="N", type=click.IntRange(1), default=1, help="Ranks on each host, with --host-bandwidth."
)
@click.option("--host-bandwidth", metavar="BYTES_PER_S", callback=_rate, help="The speed between one host's ranks.")
@click.option(
    "--micro-batches", metavar="N", type=click.IntRange(1, 1024), help="How many a step has. By default, the profile's."
)
@click.option("--straight", is_flag=True, help="One rank for each stage.")
@click.option(
    "--cost-model",
    type=click.Choice(["yarnml", "pipedream"]),
    default="yarnml",
    show_default=True,
    help="Whose sums give a stage's time.",
)
@click.option("--draw", "schedule", type=click.Choice(["1f1b", "gpipe"]), help="Draw one step of this schedule.")
@json_option
def plan(
    profile: str,
    workers: int,
    bandwidth: float,
    memory: float,
    speeds: tuple[float, ...],
    per_host: int,
    host_bandwidth: float | None,
    micro_batches: int | None,
    straight: bool,
    cost_model: str,
    schedule: str | None,
    as_json: bool,
) -> None:
    """Cut a profiled model into a pipeline's stages, and share the workers among them.

    \b
    Example:
      yarnml plan profile.json --workers 4 --bandwidth 1.25e9 --memory 16g --draw 1f1b
    """
    from yarnml.pipeline.costs import Cluster
    from yarnml.pipeline.planning import make_plan
    from yarnml.pipeline.profiles import read_profile
    from yarnml.pipeline.schedules import draw
    from yarnml.protocol.codec import encode

    if speeds and len(speeds) != workers:
        raise UsageError(f"--speeds has {len(speeds)} figures, and --workers is {workers}. Give one for each.")
    if workers % per_host:
        raise UsageError(f"{workers} workers do not fill hosts of {per_host}. Change --workers or --per-host.")
    if (per_host > 1) != (host_bandwidth is not None):
        raise UsageError("--per-host and --host-bandwidth go together. Give both, or neither.")
    cluster = Cluster(speeds or (1.0,) * workers, bandwidth, per_host, host_bandwidth or math.inf, memory)
    made = make_plan(
        read_profile(profile), cluster, micro_batches=micro_batches, straight=straight, cost_model=cost_model
    )
    if as_json:
        print_json(encode(made))
    else:
        click.echo(_describe(made))
    if schedule:
        click.echo(f"\n{draw(made, schedule)}", err=as_json)


def _describe(made: "Plan") -> str:
    from yarnml.cli.text import table
    from yarnml.pipeline.cuts import MOST_CUTS

    heading = ("STAGE", "LAYERS", "REPLICAS", "COMPUTE", "SYNC AND UPDATE", "TRANSFER IN", "MEMORY")
    lines = [table([heading, *((str(number), *_row(stage)) for number, stage in enumerate(made.stages, 1))]), ""]
    lines.append(f"The bottleneck is {made.bottleneck}, at {_milliseconds(made.seconds)} a minibatch.")
    if not math.isclose(made.step_seconds, made.seconds):
        lines.append(f"A step in {made.micro_batches} micro-batches should take {_milliseconds(made.step_seconds)}.")
    if made.data_parallel_seconds is None:
        lines.append("Plain data parallelism does not fit in memory.")
    elif len(made.stages) == 1:
        lines.append("That is plain data parallelism: no cut is quicker.")
    elif made.gain:
        plain = _milliseconds(made.data_parallel_seconds)
        advice = " Use more micro-batches, or no pipeline." * (made.gain < 1)
        lines.append(f"Plain data parallelism would take {plain}, so the gain is {made.gain:.2f} times.{advice}")
    if not made.is_exhaustive:
        lines.append(f"The model has over {MOST_CUTS} cuts, so only those along its layers' order were tried.")
    return "\n".join(lines)


def _row(stage: "Stage") -> tuple[str, ...]:
    first, *others = stage.layers
    layers = f"{first} to {others[-1]} ({len(stage.layers)})" if others else first
    times = map(_milliseconds, (stage.compute_seconds, stage.sync_seconds, stage.transfer_seconds))
    return layers, str(stage.replicas), *times, format_bytes(stage.memory_bytes)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"
