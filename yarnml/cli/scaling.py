"""`yarnml scaling`."""

import os
import sys

import click

from yarnml.cli.conventions import assignments, duration, json_option, print_json
from yarnml.cli.submit import Pairs, spec_options
from yarnml.errors import UsageError

_WINDOW_SECONDS, _GOAL_SECONDS = 60, 3600


@click.command()
@spec_options
@click.option(
    "--vary",
    metavar="KEY=A,B,C",
    multiple=True,
    required=True,
    callback=assignments,
    help="A key of the spec, and its values. Several keys vary together.",
)
@click.option("--until", metavar="METRIC=VALUE", help="Time each run to this result, as in accuracy=0.95.")
@click.option(
    "--for", "seconds", metavar="DURATION", callback=duration, help="Each run's time: 1m, or 1h with --until."
)
@click.option("--counter", metavar="METRIC", help="The running total to time. By default examples, or else step.")
@click.option("--plot", "picture", metavar="FILE", type=click.Path(dir_okay=False), help="Draw an .svg, .png or .pdf.")
@click.option("--local", is_flag=True, help="Run as processes on this machine, with no Hadoop.")
@json_option
def scaling(
    spec: str,
    params: Pairs,
    overrides: Pairs,
    env: Pairs,
    vary: Pairs,
    until: str | None,
    seconds: float | None,
    counter: str | None,
    picture: str | None,
    local: bool,
    as_json: bool,
) -> None:
    """Run a job briefly at several sizes, and say past which one more stops paying.

    \b
    Example:
      yarnml scaling spec.yaml --vary roles.worker.instances=1,2,4,8
    """
    from pathlib import Path

    from yarnml.cli.display import new_display
    from yarnml.cli.text import table
    from yarnml.protocol.codec import encode
    from yarnml.scaling import showing
    from yarnml.scaling.measuring import Goal
    from yarnml.scaling.running import Method, run_study
    from yarnml.spec.load import Flags

    if picture:
        _check_can_draw(picture)
    if spec == "-" or seconds == 0:
        raise UsageError("A scaling study runs its spec several times. Give SPEC as a file, and --for a time above 0s.")
    varied = {key: [value.strip() for value in values.split(",")] for key, values in vary.items()}
    if empty := [key for key, values in varied.items() if not all(values)]:
        raise UsageError(f"--vary {empty[0]} has an empty value. Write it like {empty[0]}=1,2,4.")
    goal = None if until is None else Goal.parse(until)
    method = Method(seconds or (_GOAL_SECONDS if goal else _WINDOW_SECONDS), goal, counter, local)
    study = run_study(spec, Flags(params, overrides, env), varied, method, new_display())
    if as_json:
        print_json(encode(study))
    else:
        click.echo(
            "\n\n".join(filter(None, [table(showing.rows(study)), "\n".join(showing.bars(study)), study.advice]))
        )
    failed = [run for run in study.runs if run.problem]
    for run in failed:
        click.echo(f"{run.label} was not measured. {run.problem}", err=True)
    if picture and study.best:
        showing.plot(study, Path(picture))
    sys.exit(1 if failed else 0)


def _check_can_draw(name: str) -> None:
    """Before the runs, which may take hours."""
    from importlib.util import find_spec
    from pathlib import Path

    picture = Path(name)
    if picture.suffix.lower() not in (".svg", ".png", ".pdf") or not os.access(picture.absolute().parent, os.W_OK):
        raise UsageError(f"Cannot draw {picture}. Name an .svg, .png or .pdf in a folder that you can write to.")
    if not find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib. Install it: pip install matplotlib")
