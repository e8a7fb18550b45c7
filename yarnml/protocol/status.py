"""What a job looks like from outside: the JSON document, the exit code and the verdict."""

import enum
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from yarnml.errors import ClusterError
from yarnml.protocol.codec import encode
from yarnml.protocol.metrics import Usage, Values
from yarnml.protocol.search import Params, in_words
from yarnml.protocol.service import ServiceStatus
from yarnml.protocol.units import counted, format_duration

_MOST_NAMES = 8


class _State(str, enum.Enum):
    def __str__(self) -> str:
        return str(self.value)


class JobState(_State):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    KILLED = "KILLED"


class TaskState(_State):
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    KILLED = "KILLED"
    STOPPED = "STOPPED"  # by yarnml, through no fault of its own

    @property
    def ended(self) -> bool:
        return self not in (TaskState.PENDING, TaskState.RUNNING)


class TrialState(_State):
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    PRUNED = "PRUNED"
    FAILED = "FAILED"
    STOPPED = "STOPPED"  # through no fault of its own. It runs again, if need be when the study is continued

    @property
    def is_final(self) -> bool:
        return self not in (TrialState.RUNNING, TrialState.STOPPED)

    @property
    def has_result(self) -> bool:
        return self in (TrialState.SUCCEEDED, TrialState.PRUNED)


# Each kind of cause, with the command's exit code. Kinds are plain strings, so that a record with a newer one opens.
EXIT_CODES = {
    "exit": 1,
    "signal": 1,
    "memory": 1,
    "virtual_memory": 1,
    "setup": 1,
    "health": 1,
    "input": 1,
    "output": 1,
    "checkpoint": 1,
    "no_value": 1,
    "nan": 1,
    "trials": 1,
    "study": 1,
    "unknown": 1,
    "killed": 3,
    "preempted": 4,
    "node_lost": 4,
    "container_lost": 4,
    "heartbeat": 4,
    "disk": 4,
    "localisation": 4,
    "network": 4,
    "gpu": 4,
    "master": 4,
    "token_expiry": 4,
    "superseded": 3,
    "queue_timeout": 5,
    "start_timeout": 5,
    "finish_timeout": 5,
    "run_timeout": 5,
    "task_timeout": 5,
    "stall": 5,
}


@dataclass(frozen=True)
class Cause:
    kind: str
    message: str
    task: str | None = None
    exit_code: int | None = None
    signal: str | None = None
    log_tail: str = ""
    hint: str | None = None
    stacks: dict[str, str] = field(default_factory=dict)  # after a stall, by task

    @property
    def is_clusters(self) -> bool:
        return EXIT_CODES.get(self.kind) == ClusterError.exit_code

    def stack_lines(self) -> list[str]:
        """Tasks that stand at the same place share an entry."""
        tasks_by_stack: dict[str, list[str]] = {}
        for task in sorted(self.stacks, key=_role_and_index):  # they came in any order
            tasks_by_stack.setdefault(self.stacks[task], []).append(task)
        lines: list[str] = []
        odd_ones_first = sorted(tasks_by_stack.items(), key=lambda entry: len(entry[1]))
        for stack, tasks in odd_ones_first[:_MOST_NAMES]:
            lines += [f"{some_of(tasks)}:", *(f"  | {line}" for line in stack.splitlines())]
        if len(odd_ones_first) > _MOST_NAMES:
            lines.append("The other stacks are in `yarnml status --json`.")
        return lines


@dataclass(frozen=True)
class Restarted:
    at: str
    cause: Cause
    spent: str | None = None  # the key of `restarts` that paid for it

    def __str__(self) -> str:
        cost = f"restarts.{self.spent}" if self.spent else "no restart spent"
        return f"Went on after a fault at {self.at} ({cost}): {self.cause.message.removesuffix('.')}."


@dataclass(frozen=True)
class Size:
    """Of an elastic role."""

    instances: int
    wanted: int
    min_instances: int
    max_instances: int


@dataclass(frozen=True)
class TaskStatus:
    task: str
    state: TaskState
    host: str | None = None
    attempt: int = 1
    exit_code: int | None = None
    gpus: int = 0  # asked for, as are the next two
    memory_mib: int = 0
    vcores: int = 0
    usage: Usage | None = None  # None until its first sample
    step: int | None = None  # the latest that it has reported
    metrics: Values = field(default_factory=dict)  # likewise


@dataclass(frozen=True)
class Advice:
    kind: str  # memory_unused, memory_tight, idle_gpus, straggler or data_wait
    role: str
    message: str  # what was seen, and what to do

    def __str__(self) -> str:
        return f"Advice: {self.message}"


@dataclass(frozen=True)
class Trial:
    number: int
    params: Params
    state: TrialState = TrialState.RUNNING
    value: float | None = None  # the latest that it has reported
    step: int | None = None  # of that value
    cause: Cause | None = None  # why it failed
    job: str = ""  # that ran it last
    attempt: int = 0
    task: str = ""  # whose log tells the most
    start: float = 0  # of its last attempt, in seconds since the epoch
    end: float | None = None  # when that gave its containers back
    checkpoint: str | None = None  # the URL of its last one's files
    outputs: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Best:
    trial: int
    params: Params
    value: float
    checkpoint: str | None = None
    command: str | None = None  # that trains these values again


@dataclass(frozen=True)
class SearchStatus:
    metric: str
    direction: str
    trials: int  # that the study is to have
    study: str | None = None


@dataclass(frozen=True)
class JobStatus:
    id: str
    name: str
    state: JobState
    url: str | None = None
    cause: Cause | None = None
    tasks: list[TaskStatus] = field(default_factory=list)
    user: str = ""
    queue: str = ""
    tags: list[str] = field(default_factory=list)  # as YARN has them
    submitted_at: str | None = None
    finished_at: str | None = None
    gpu_seconds: int = 0
    metrics: Values = field(default_factory=dict)  # the chief's latest
    outputs: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # yarn, page, tensorboard
    waiting: str | None = None  # what the job is waiting for, if not for its tasks' own work
    warnings: list[str] = field(default_factory=list)
    restarts: list[Restarted] = field(default_factory=list)  # the latest
    restarts_spent: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, Size] = field(default_factory=dict)
    services: dict[str, ServiceStatus] = field(default_factory=dict)  # by role
    checkpoint: int | None = None  # the step of the last whole one
    stopped: bool = False  # by `yarnml stop`
    step: int | None = None  # the chief's latest
    progress: float | None = None  # from 0 to 1, as in YARN's progress bar; None if nothing tells
    advice: list[Advice] = field(default_factory=list)  # once it has ended
    search: SearchStatus | None = None  # of a job that `yarnml tune` started, as are the next two
    best: Best | None = None
    trials: list[Trial] = field(default_factory=list)  # by number

    @property
    def ended(self) -> bool:
        return self.state not in (JobState.PENDING, JobState.RUNNING)

    @property
    def exit_code(self) -> int:
        """What `submit` and `wait` exit with once the job has ended."""
        if self.state is JobState.SUCCEEDED:
            return 0
        return EXIT_CODES.get(self.cause.kind, 1) if self.cause else 1

    def to_dict(self) -> dict[str, Any]:
        """The document that --json prints."""
        return dict(encode(self))

    def verdict(self) -> str:
        """How the job ended, cause first: the same text in the terminal, in JobFailed and in YARN's diagnostics."""
        if self.cause is None:
            took = ""
            if self.submitted_at and self.finished_at:
                took = f" in {format_duration(from_timestamp(self.finished_at) - from_timestamp(self.submitted_at))}"
            outputs = (f"Output {name}: {url}" for name, url in self.outputs.items())
            how = ", having been asked to stop" if self.stopped else ""
            return "\n".join([f"{self.name} {self.state.lower()}{took}{how}.", *self._findings(), *outputs])

        outcome = "was killed" if self.state is JobState.KILLED else "failed"
        lines = [f"{self.name} {outcome}: {self.cause.message.removesuffix('.')}."]
        if self.cause.log_tail:
            lines[0] += " Its stderr ends:"
            lines += (f"  | {line}" for line in self.cause.log_tail.splitlines())
        lines += self.cause.stack_lines()
        if self.cause.hint:
            lines.append(self.cause.hint)
        others = [task for task in self.tasks if task.task != self.cause.task]
        for label, state in (("Failed after it", TaskState.FAILED), ("Stopped as a result", TaskState.STOPPED)):
            if names := [task.task for task in others if task.state is state]:
                lines.append(f"{label}: {some_of(names)}.")
        if spent := [f"{count} of restarts.{key}" for key, count in self.restarts_spent.items() if count]:
            lines.append(f"It had already spent {' and '.join(spent)}.")
        if self.checkpoint is not None:
            lines.append(f"Its last whole checkpoint is of step {self.checkpoint}.")
        if self.cause.task:
            lines.append(f"Full log: yarnml logs {self.id} {self.cause.task}")
        return "\n".join([*lines, *self._findings()])

    def _findings(self) -> list[str]:
        if not (self.search and self.best):
            return []
        facts = {
            f"Best {self.search.metric}": f"{self.best.value:.6g}, in trial {self.best.trial}",
            "Values": in_words(self.best.params),
            "Checkpoint": self.best.checkpoint,
            f"Study of {counted(len(self.trials), 'trial')} ({trial_counts(self.trials)})": self.search.study,
            "Train them again": self.best.command,
        }
        return [f"{name}: {fact}" for name, fact in facts.items() if fact]


@dataclass(frozen=True)
class Update:
    """A master's answer to "what is new since this revision?"."""

    revision: int
    status: JobStatus | None  # None if it has not changed. It leaves out the trials that had ended by then
    queued: bool = False  # some containers are still to be granted
    log_seams: list[int] = field(default_factory=list)  # the offsets at which later masters took up the journal


def trial_counts(trials: list[Trial]) -> str:
    """As in `12 succeeded, 3 pruned, 4 running`."""
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{counts[state]} {state.lower()}" for state in TrialState if counts[state])


def some_of(names: list[str]) -> str:
    """A list that stays readable with a thousand tasks."""
    rest = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {rest} more" if rest > 0 else "")


def _role_and_index(task: str) -> tuple[str, int]:
    role, _, index = task.partition(":")
    return role, int(index)


def to_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def from_timestamp(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp()
