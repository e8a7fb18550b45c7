"""`yarnml oozie`, and the command that its workflows run."""

import sys

import click

from yarnml.cli.conventions import assignments, until_option
from yarnml.cli.submit import Pairs, spec_options


@click.command()
@spec_options
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(file_okay=False), help="The folder to write. By default, workflow."
)
@until_option
def oozie(spec: str, params: Pairs, overrides: Pairs, env: Pairs, output: str | None, until: str) -> None:
    """Write an Oozie workflow that runs a spec. The spec's params become its properties.

    \b
    Example:
      yarnml oozie spec.yaml -p date=2026-12-25 -o ../nightly
    """
    import shlex
    from pathlib import Path

    from yarnml.cli.display import new_display
    from yarnml.client.services import require_service
    from yarnml.client.validation import validate
    from yarnml.oozie.folder import write_folder
    from yarnml.spec.load import Flags

    folder, job = Path(output or "workflow"), validate(spec, Flags(params, overrides, env, needs_secrets=False))
    if until == "serving":
        require_service(job, spec)
    destination = write_folder(job, folder, new_display(), until)
    click.echo(f"Wrote {folder}. To run it:")
    click.echo(f"  hdfs dfs -mkdir -p {destination} && hdfs dfs -put -f {shlex.quote(str(folder))}/* {destination}")
    click.echo(f"  oozie job -run -config {shlex.quote(str(folder / 'job.properties'))}")


@click.command("oozie-action", hidden=True)
@click.argument("run", type=int)
@click.argument("params", metavar="NAME=VALUE", nargs=-1, callback=assignments)
@until_option
def oozie_action(run: int, params: Pairs, until: str) -> None:
    """A signal leaves the job running: Oozie kills it by its tag, and a restarted launcher attaches to it."""
    from yarnml.cli.display import new_display
    from yarnml.cli.watch import watch
    from yarnml.client.job import why_not_serving
    from yarnml.client.reading.serving import ServingWait
    from yarnml.oozie.action import captured_output, start

    display = new_display()
    job = start(run, params, display, is_service=until == "serving")
    display.note(f"The job is {job.id}")
    if until == "serving":
        status = watch(job, display, with_logs=False, serving=(serving := ServingWait()))  # its logs may be long
        if failure := why_not_serving(status, serving):
            raise failure
        click.echo(captured_output(status, display), nl=False)
        return
    status = watch(job, display, with_logs=True, stdout_is_taken=True)
    click.echo(status.verdict(), err=True)
    click.echo(captured_output(status, display), nl=False)
    sys.exit(status.exit_code)


COMMANDS = (oozie, oozie_action)
