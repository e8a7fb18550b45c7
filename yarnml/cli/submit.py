"""The commands that take a spec."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from yarnml.cli.conventions import Interrupted, assignments, json_option, print_json, until_option

if TYPE_CHECKING:
    from yarnml.client.job import Job

Pairs = dict[str, str]


def spec_options(command: Callable[..., None]) -> Callable[..., None]:
    for names, metavar, text in (
        (("-e", "--env"), "NAME=VALUE", "Set a variable for the tasks."),
        (("--set", "overrides"), "KEY=VALUE", "Set a key of the spec, as in roles.worker.instances=4."),
        (("-p", "--param", "params"), "NAME=VALUE", "Give a parameter its value."),
    ):
        command = click.option(*names, metavar=metavar, multiple=True, callback=assignments, help=text)(command)
    return click.argument("spec", type=click.Path(readable=False))(command)


def _job_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--dry-run", is_flag=True, help="Print the request that would be sent, and send nothing."),
        click.option("--tag", "tags", metavar="TAG", multiple=True, help="Add a YARN tag to the spec's."),
        click.option("--rerun", is_flag=True, help="With --key: repeat a job that has succeeded."),
        click.option(
            "--key", metavar="KEY", help="Attach to your live or succeeded job with this key, if there is one."
        ),
        click.option("--keep", is_flag=True, help="Leave the job running on Ctrl-C or SIGTERM."),
        click.option("-d", "--detach", is_flag=True, help="Print the job's id and return."),
        click.option("--local", is_flag=True, help="Run as processes on this machine, with no Hadoop."),
    ):
        command = option(command)
    return spec_options(command)


@click.command()
@_job_options
@until_option
def submit(**options: Any) -> None:
    """Run a job, stream its logs, and end with its verdict.

    A SPEC of - is read from stdin.

    \b
    Example:
      yarnml submit spec.yaml -p date=2026-12-25 --set roles.worker.instances=4
    """
    _run(**options, searches=False)


@click.command()
@_job_options
def tune(**options: Any) -> None:
    """Search the spec's `tune.space` in one job, and end with the best values.

    \b
    Example:
      yarnml tune spec.yaml --set tune.trials=100 --set tune.parallel=8
    """
    _run(**options, searches=True)


def _run(
    spec: str,
    params: Pairs,
    overrides: Pairs,
    env: Pairs,
    local: bool,
    detach: bool,
    keep: bool,
    key: str | None,
    rerun: bool,
    tags: tuple[str, ...],
    dry_run: bool,
    as_json: bool,
    searches: bool,
    until: str = "end",
) -> None:
    from yarnml.cli.display import new_display
    from yarnml.cli.watch import conclude, see_until_serving, watch
    from yarnml.client.services import require_service
    from yarnml.client.submission import checked, prepare, started
    from yarnml.errors import UsageError
    from yarnml.spec.load import Flags

    display, job = new_display(), None
    try:
        resolved = checked(spec, Flags(params, overrides, env, searches), local=local, tags=tags)
        if until == "serving" and detach:
            raise UsageError("-d returns at once, and --until serving waits. Keep one.")
        if until == "serving":
            require_service(resolved, spec)
        if dry_run:
            with prepare(resolved, display, local=local, dry_run=True) as submission:
                _print_request(submission.describe(), as_json)
            return
        with started(resolved, display, local=local, key=key, rerun=rerun) as started_job:
            job = started_job
        if detach and as_json:
            print_json(job.status().to_dict())
        elif detach:
            click.echo(job.id)
        else:
            display.note(f"Submitted {job.id}")
            if until == "serving":
                see_until_serving(job, display, as_json, with_logs=True)
            conclude(watch(job, display, with_logs=True, stdout_is_taken=as_json), as_json)
    except Interrupted:
        if job:
            _after_interruption(job, keep, as_json)
        raise


def _print_request(description: dict[str, object], as_json: bool) -> None:
    import json

    import yaml

    if as_json:
        print_json(description)
    else:
        click.echo(yaml.safe_dump(json.loads(json.dumps(description)), sort_keys=False, allow_unicode=True), nl=False)


def _after_interruption(job: "Job", keep: bool, as_json: bool) -> None:
    if keep:
        click.echo(f"{job.id} goes on. Follow it with `yarnml logs -f {job.id}`.", err=True)
    else:
        click.echo(f"Killing {job.id}. If you interrupt this too, it may go on: `yarnml kill {job.id}`.", err=True)
        click.echo(job.kill().verdict(), err=True)
    if as_json:
        print_json(job.status().to_dict())


@click.command()
@spec_options
@json_option
def validate(spec: str, params: Pairs, overrides: Pairs, env: Pairs, as_json: bool) -> None:
    """Report every mistake in a spec, without asking the cluster.

    \b
    Example:
      yarnml validate spec.yaml -p date=2026-12-25
    """
    from yarnml.client.validation import validate
    from yarnml.protocol.units import counted, format_memory
    from yarnml.spec.load import Flags
    from yarnml.spec.searching import search_plan

    job = validate(spec, Flags(params, overrides, env, searches=None))
    if as_json:
        roles = {name: role.model_dump() for name, role in job.roles.items()}
        print_json({"spec": {**job.spec.model_dump(), "name": job.name, "roles": roles}, "problems": []})
        return
    click.echo(f"{spec} is valid.")
    for name, role in job.roles.items():
        size = f"{format_memory(role.memory)}, {counted(role.vcores, 'vcore')}, {counted(role.gpus, 'GPU')}"
        click.echo(f"  {name}: {f'{role.fewest} to ' * role.is_elastic}{counted(role.most, 'task')} of {size}")
    if job.searches and job.spec.tune:
        question, trials = (search := search_plan(job.spec.tune)).question, counted(search.trials, "trial")
        aim = f"{question.direction} {question.metric} over {', '.join(question.space)}"
        click.echo(f"`yarnml tune` runs {trials} of that shape, {search.parallel} at once, to {aim}.")


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for an editor.

    \b
    Example:
      yarnml schema > spec.schema.json
    """
    from yarnml.spec.schema import json_schema

    print_json(json_schema())


@click.command()
@click.argument("file", type=click.Path(dir_okay=False))
def launcher(file: str) -> None:
    """Write the launcher bundle, for a site's `launcher` setting.

    Run it on a machine whose glibc is no newer than the nodes'.

    \b
    Example:
      yarnml launcher yarnml-launcher.tar.gz
    """
    import shutil

    from yarnml.cli.display import new_display
    from yarnml.shipping.bundle import launcher_bundle

    shutil.copyfile(launcher_bundle(new_display()).path, file)
    click.echo(file)
