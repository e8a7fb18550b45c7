"""Shell completion, which click does for commands, options and files. Jobs' ids are ours to offer."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from yarnml.errors import YarnmlError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from yarnml.protocol.status import JobStatus

_PATIENCE_SECONDS = 2  # of somebody who has pressed Tab
_RECENT_SECONDS = 7 * 86400
_MOST_JOBS = 20


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]), metavar="SHELL")
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script with which bash, zsh or fish completes commands, options and jobs' ids.

    \b
    Example:
      eval "$(yarnml completion bash)"
      eval "$(yarnml completion zsh)"
      yarnml completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    kind = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    click.echo(kind(context.find_root().command, {}, "yarnml", "_YARNML_COMPLETE").source())


def job_ids(context: click.Context, argument: click.Parameter, typed: str) -> list["CompletionItem"]:
    """The user's latest. A cluster that is slow or fails offers none, since a prompt is no place for an error."""
    from click.shell_completion import CompletionItem

    jobs = [job for job in _recent_jobs() if job.id.startswith(typed)]
    jobs.sort(key=lambda job: job.submitted_at or "", reverse=True)
    # A line break in a name would end the answer that the shell reads.
    return [CompletionItem(job.id, help=" ".join([*job.name.split(), job.state])) for job in jobs[:_MOST_JOBS]]


def _recent_jobs() -> list["JobStatus"]:
    import threading
    import time

    from yarnml.client.reading.listing import find_scheduler
    from yarnml.hadoop.identity import current_user

    jobs: list[JobStatus] = []

    def look() -> None:
        for local in (True, False):
            with suppress(YarnmlError, OSError):
                scheduler, since = find_scheduler(local=local), time.time() - _RECENT_SECONDS
                reports = scheduler.reports(user=current_user(), include_ended=True, since=since)
                jobs.extend(report.status for report in reports)

    looking = threading.Thread(target=look, daemon=True)
    looking.start()
    looking.join(_PATIENCE_SECONDS)
    return jobs.copy()
