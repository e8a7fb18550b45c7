"""A search as its master receives it, and the values that its trials get."""

import math
import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, Literal

TRIAL = "YARNML_TRIAL"

Params = dict[str, Any]  # numbers, booleans, None and text

_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,14})")
_FRACTION = re.compile(r"[-+]?((0|[1-9][0-9]*)?\.[0-9]+|(0|[1-9][0-9]*)\.|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Dimension:
    """Some choices, or else a range."""

    choices: list[str] = field(default_factory=list)  # as they were written, which is how a command gets them
    low: float = 0
    high: float = 0
    step: float | None = None
    log: bool = False
    is_whole: bool = False

    @property
    def size(self) -> int | None:
        """None if there is no end to its values."""
        if self.choices:
            return len(self.choices)
        step = self.step or (1 if self.is_whole else None)
        return math.floor((self.high - self.low) / step + 1e-9) + 1 if step else None

    def value_at(self, place: int) -> Any:
        return typed(self.choices[place]) if self.choices else tidy(self.low + place * (self.step or 1))

    def text_of(self, value: Any) -> str:
        return next((text for text in self.choices if typed(text) == value), str(value))


@dataclass(frozen=True)
class Question:
    """What a study is about. Its trials can be compared only while all of this stays the same."""

    metric: str
    direction: Literal["maximize", "minimize"]
    space: dict[str, Dimension]
    recipe: dict[str, str] = field(default_factory=dict)  # a digest of each other parameter and of each input

    @property
    def size(self) -> int | None:
        sizes = [dimension.size or 0 for dimension in self.space.values()]
        return math.prod(sizes) or None

    def prefers(self, value: float, other: float) -> bool:
        return value > other if self.direction == "maximize" else value < other


@dataclass(frozen=True)
class SearchPlan:
    question: Question
    trials: int  # with those that the study has already
    parallel: int = 1
    sampler: str = "tpe"
    pruner: str = "none"
    seed: int = 0
    study: str | None = None  # its URL. By default it is in the job's folder
    claim: int = 1  # the number under which this job takes it
    keep: int | None = 1  # of each trial's checkpoints; None if tasks could not reach the study
    outputs: list[str] = field(default_factory=list)  # each trial publishes its own, in the study
    shell_roles: list[str] = field(default_factory=list)  # those whose command is text for bash
    python: str = ""  # Optuna's, in the master's container
    environment: str | None = None  # the folder there into which YARN unpacks it
    setup: dict[str, str] = field(default_factory=dict)  # digests of what may change, with a warning
    submit_command: list[str] = field(default_factory=list)  # all but a trial's values, with secrets masked


@dataclass
class Curve:
    """What a trial reported on its way. None stands for NaN and the infinities."""

    steps: list[int] = field(default_factory=list)
    values: list[float | None] = field(default_factory=list)

    @property
    def points(self) -> list[tuple[int, float | None]]:
        return list(zip(self.steps, self.values, strict=True))

    def extended(self, more: "Curve") -> "Curve":
        """A trial that runs again goes back some steps, and what it reports then replaces what it had."""
        kept = bisect_left(self.steps, more.steps[0]) if more.steps else len(self.steps)
        return Curve(self.steps[:kept] + more.steps, self.values[:kept] + more.values)


def typed(text: str) -> Any:
    """A number, a boolean or None if it is written as one. `007` stays text."""
    if _WHOLE.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return {"true": True, "false": False, "null": None}.get(text.lower(), text)


def tidy(number: float) -> float:
    """0.3 for 0.1 + 0.2, and 0.0 for -0.3 + 3 * 0.1."""
    return number if isinstance(number, int) else float(f"{number:.12g}") * (abs(number) > 1e-15) + 0.0


def trial_name(number: int) -> str:
    """In logs, and for its folder in the study."""
    return f"trial-{number}"


def checkpoints_of(number: int) -> str:
    return f"{trial_name(number)}/checkpoints"


def in_words(params: Params) -> str:
    return " ".join(f"{name}={f'{value:.4g}' if type(value) is float else value}" for name, value in params.items())
