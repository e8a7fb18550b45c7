"""The commands that read or end a job. Interrupting one never kills the job."""

import click

from yarnml.cli.completion import job_ids
from yarnml.cli.conventions import duration, json_option, print_json, until_option

_job_argument = click.argument("job_id", metavar="ID", shell_complete=job_ids)
_LISTED_FIELDS = ("id", "name", "state", "url", "user", "queue", "tags", "submitted_at", "finished_at")


@click.command()
@_job_argument
@json_option
def status(job_id: str, as_json: bool) -> None:
    """Show a job's state, tasks and cause. Exits 0 whenever it could read the job.

    \b
    Example:
      yarnml status application_1700000000000_0042 --json
    """
    from yarnml.cli.text import describe
    from yarnml.client.job import attach

    current = attach(job_id).status()
    if as_json:
        print_json(current.to_dict())
    else:
        click.echo(describe(current))


@click.command()
@_job_argument
@click.option("--timeout", metavar="DURATION", callback=duration, help="Give up after this long; the job goes on.")
@until_option
@json_option
def wait(job_id: str, timeout: float | None, until: str, as_json: bool) -> None:
    """Wait for a job, and exit as `submit` would have.

    \b
    Example:
      yarnml wait application_1700000000000_0042 --timeout 2h
    """
    from yarnml.cli.display import new_display
    from yarnml.cli.watch import conclude, see_until_serving, watch
    from yarnml.client.job import attach

    if until == "serving":
        see_until_serving(attach(job_id), new_display(), as_json, with_logs=False, timeout=timeout)
    conclude(watch(attach(job_id), new_display(), with_logs=False, timeout=timeout), as_json)


@click.command()
@_job_argument
@click.argument("task", required=False)
@click.option("-f", "--follow", is_flag=True, help="Go on until the job ends.")
def logs(job_id: str, task: str | None, follow: bool) -> None:
    """Print what the tasks have printed: all of them, a role's, or one task's exactly as it was.

    \b
    Example:
      yarnml logs application_1700000000000_0042 worker:1 -f
    """
    from yarnml.cli.watch import print_logs
    from yarnml.client.job import attach

    print_logs(attach(job_id), task, until_end=follow)


@click.command("list")
@click.option(
    "--all", "include_ended", is_flag=True, help="Add the jobs that have ended, even those that YARN has forgotten."
)
@click.option("--all-users", is_flag=True, help="Add other users' jobs.")
@click.option("--queue", metavar="NAME", help="Only this queue's.")
@click.option("--since", metavar="DURATION", callback=duration, help="Only those submitted this recently, as in 7d.")
@click.option("--local", is_flag=True, help="The jobs that ran under --local, in place of the cluster's.")
@json_option
def list_(
    include_ended: bool, all_users: bool, queue: str | None, since: float | None, local: bool, as_json: bool
) -> None:
    """List your live jobs, newest first.

    \b
    Example:
      yarnml list --all --since 7d
    """
    from yarnml.cli.display import Display
    from yarnml.cli.text import job_table
    from yarnml.client.reading.listing import JobList, find_scheduler
    from yarnml.hadoop.identity import current_user

    listing = JobList(find_scheduler(local=local), None if all_users else current_user())
    jobs = listing.read(include_ended=include_ended, warn=Display().warn, queue=queue, within=since)
    if as_json:
        print_json(
            {"jobs": [{name: fields[name] for name in _LISTED_FIELDS} for fields in (job.to_dict() for job in jobs)]}
        )
    elif jobs:
        click.echo(job_table(jobs))
    else:
        found = "No jobs" if include_ended else "No live jobs (--all adds those that have ended)"
        click.echo(f"{found}." if local else f"{found} on the cluster. --local lists this machine's.", err=True)


@click.command()
@_job_argument
@json_option
def kill(job_id: str, as_json: bool) -> None:
    """End a job now. Its logs are kept, and no output is published. Safe to repeat.

    \b
    Example:
      yarnml kill application_1700000000000_0042
    """
    from yarnml.cli.display import new_display
    from yarnml.client.job import attach
    from yarnml.protocol.status import JobState

    with new_display().step(f"Killing {job_id}"):
        ended = attach(job_id).kill()
    if as_json:
        print_json(ended.to_dict())
    else:
        click.echo(
            ended.verdict() if ended.state is JobState.KILLED else f"{job_id} had already ended as {ended.state}."
        )


@click.command()
@_job_argument
@click.option(
    "--timeout", metavar="DURATION", callback=duration, help="Give up after this long; the job goes on stopping."
)
@json_option
def stop(job_id: str, timeout: float | None, as_json: bool) -> None:
    """Let a job checkpoint, publish its outputs and succeed. Its tasks get all the time that they need.

    \b
    Example:
      yarnml stop application_1700000000000_0042
    """
    from yarnml.cli.display import new_display
    from yarnml.cli.watch import conclude, watch
    from yarnml.client.job import attach, order_stop

    job = attach(job_id)
    order_stop(job)
    conclude(watch(job, new_display(), with_logs=False, timeout=timeout), as_json)


@click.command()
@_job_argument
@click.argument("role")
@click.argument("instances", metavar="N", type=int)
@json_option
def scale(job_id: str, role: str, instances: int, as_json: bool) -> None:
    """Set the size of an elastic role. The job checkpoints, and goes on at that size as YARN allows.

    \b
    Example:
      yarnml scale application_1700000000000_0042 worker 8
    """
    from yarnml.client.job import attach

    current = attach(job_id).scale(role, instances)
    if as_json:
        print_json(current.to_dict())
    else:
        click.echo(f"{role} has {current.sizes[role].instances}, and is to have {instances}.")


@click.command()
@_job_argument
@click.argument("output")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False))
def get(job_id: str, output: str, folder: str | None) -> None:
    """Download an output's files into DIR, by default a folder named after the output.

    It replaces no file, and refuses an output that a later job has replaced.

    \b
    Example:
      yarnml get application_1700000000000_0042 model
    """
    from pathlib import Path

    from yarnml.cli.display import new_display
    from yarnml.client.job import attach, get_output

    click.echo(get_output(attach(job_id), output, Path(output if folder is None else folder), new_display()))


COMMANDS = (status, wait, logs, list_, kill, stop, scale, get)
