"""Following a job on behalf of `submit`, `wait` and `logs`."""

import sys
from collections.abc import Iterable
from typing import NoReturn

import click

from yarnml.cli.conventions import print_json
from yarnml.cli.display import Display
from yarnml.cli.text import service_table, titled_links
from yarnml.client.job import Job, follow, why_not_serving
from yarnml.client.reading.lines import Lines
from yarnml.client.reading.serving import ServingWait
from yarnml.protocol.status import JobState, JobStatus


def watch(
    job: Job,
    display: Display,
    *,
    with_logs: bool,
    stdout_is_taken: bool = False,
    timeout: float | None = None,
    serving: ServingWait | None = None,
) -> JobStatus:
    lines, told = Lines(), set()

    def stream(texts: Iterable[tuple[str, bytes]]) -> None:
        for name, text in texts:
            display.write(sys.stdout if name == "stdout" and not stdout_is_taken else sys.stderr, text)

    with display.watching():
        for news in follow(job, with_logs=with_logs, timeout=timeout):
            notes = [f"{title}: {url}" for title, url in titled_links(news.status).items()]
            replicas = (each for service in news.status.services.values() for each in service.replicas)
            notes += (
                f"SERVING: {each.task}{f', version {each.version},' if each.version else ''} at {each.url}"
                for each in replicas
                if each.healthy
            )
            notes += (f"Warning: {each}" for each in (*news.status.warnings, news.gap_in_logs) if each)
            notes += ("\n".join([str(each), *each.cause.stack_lines()]) for each in news.status.restarts)
            for note in notes:
                if note not in told:
                    told.add(note)
                    display.note(note)
            stream(lines.feed(news.entries))
            if not news.status.ended:
                display.show(news.status)
            if serving and not news.status.ended and serving.is_over(news.status, is_from_master=news.is_from_master):
                break
        stream(lines.flush())
        display.show(news.status)
    return news.status


def conclude(status: JobStatus, as_json: bool) -> NoReturn:
    """A failure goes to stderr, so that it is seen even when stdout goes to a file."""
    click.echo(status.verdict(), err=as_json or status.state is not JobState.SUCCEEDED)
    for advice in status.advice:
        click.echo(str(advice), err=True)
    if as_json:
        print_json(status.to_dict())
    sys.exit(status.exit_code)


def see_until_serving(
    job: Job, display: Display, as_json: bool, *, with_logs: bool, timeout: float | None = None
) -> NoReturn:
    serving = ServingWait()
    status = watch(job, display, with_logs=with_logs, stdout_is_taken=as_json, timeout=timeout, serving=serving)
    if failure := why_not_serving(status, serving):
        click.echo(str(failure), err=True)
    else:
        click.echo(f"{status.name} is serving, until `yarnml stop {job.id}`.\n{service_table(status)}", err=as_json)
    if as_json:
        print_json(status.to_dict())
    sys.exit(failure.exit_code if failure else 0)


def print_logs(job: Job, selection: str | None, *, until_end: bool) -> None:
    lines, display = Lines(selection), Display()

    def write(texts: Iterable[tuple[str, bytes]]) -> None:
        sys.stdout.buffer.writelines(text for _, text in texts)
        sys.stdout.flush()

    for news in follow(job, with_logs=True, until_end=until_end):
        lines.check_selection(news.status)
        write(lines.feed(news.entries))
        display.tell_of_waiting(news.status.waiting)
    write(lines.flush())
    if news.gap_in_logs:
        display.warn(news.gap_in_logs)
    elif news.status.state is JobState.PENDING:
        display.note(f"No task has started yet. {news.status.waiting or ''}".strip())
