"""Statuses as plain text."""

import re
from collections.abc import Sequence

from yarnml.cli import trials
from yarnml.protocol.status import JobStatus, TaskStatus

TASK_COLUMNS = ("TASK", "STATE", "HOST", "ATTEMPT", "GPUS", "EXIT")
_MOST_METRICS = 6
_LINK_TITLES = {"yarn": "YARN", "page": "Page", "tensorboard": "TensorBoard"}


def task_row(task: TaskStatus) -> tuple[str, ...]:
    exit_code = "" if task.exit_code is None else str(task.exit_code)
    return task.task, str(task.state), task.host or "", str(task.attempt), str(task.gpus), exit_code


def describe(status: JobStatus) -> str:
    sections = [
        status.verdict() if status.ended else f"{status.name} is {status.state}. {status.waiting or ''}".strip()
    ]
    sections += (f"Warning: {warning}" for warning in status.warnings)
    sections += ["\n".join(map(str, status.restarts))] if status.restarts else []
    facts = {
        "Id": status.id,
        "State": str(status.state),
        "User": status.user,
        "Queue": status.queue,
        "Submitted": status.submitted_at,
        "Finished": status.finished_at,
        "Checkpoint": None if status.checkpoint is None else f"step {status.checkpoint}",
        "Progress": progress_line(status),
        "Study": status.search and status.search.study,
        **titled_links(status),
    }
    sections.append(table([(f"{name}:", value) for name, value in facts.items() if value]))
    sections += search_tables(status)
    if status.services and not status.ended:
        sections.append(service_table(status))
    if status.tasks:
        sections.append(table([TASK_COLUMNS, *map(task_row, status.tasks)]))
    sections += map(str, status.advice)
    return "\n\n".join(sections)


def titled_links(status: JobStatus) -> dict[str, str]:
    return {_LINK_TITLES.get(name, name.upper()): url for name, url in status.links.items()}


def service_table(status: JobStatus) -> str:
    replicas = (each for service in status.services.values() for each in service.replicas)
    rows = [(each.task, each.url or "", "yes" if each.healthy else "no", each.version or "") for each in replicas]
    return table([("REPLICA", "URL", "HEALTHY", "VERSION"), *rows])


def search_tables(status: JobStatus) -> list[str]:
    return [table(rows) for rows in (trials.leaderboard(status), trials.sketches(status)) if rows]


def progress_line(status: JobStatus) -> str:
    """As in `40%, step 120, loss 0.31`; empty for a job that reports nothing."""
    if status.search:
        return trials.summary(status)
    parts = [] if status.progress is None or status.state == "SUCCEEDED" else [f"{status.progress:.0%}"]
    parts += [] if status.step is None else [f"step {status.step}"]
    metrics = list(status.metrics.items())[:_MOST_METRICS]
    return ", ".join([*parts, *(f"{name} {'NaN' if value is None else f'{value:.4g}'}" for name, value in metrics)])


def job_table(jobs: list[JobStatus]) -> str:
    rows = [(job.id, str(job.state), job.user, job.queue, job.submitted_at or "", job.name) for job in jobs]
    return table([("ID", "STATE", "USER", "QUEUE", "SUBMITTED", "NAME"), *rows])


def table(rows: Sequence[Sequence[str]]) -> str:
    # Another user's job can have any name, and must not be able to draw on this terminal.
    rows = [[re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
