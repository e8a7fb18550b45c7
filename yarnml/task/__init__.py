"""Metrics and parameters, from inside a task and for any framework. It needs nothing but the standard library."""

import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsInt

from yarnml.protocol.board import NO_STEP, PROGRESS, STEP, own_board
from yarnml.protocol.variables import PARAMS

if TYPE_CHECKING:
    from yarnml.task._keras import KerasCallback as KerasCallback

__all__ = ["params", "report"]  # without KerasCallback, which imports Keras

_MOST_COMPLAINTS = 10
_complained_of: set[str] = set()


def report(step: SupportsInt | None = None, *, progress: SupportsFloat | None = None, **metrics: SupportsFloat) -> None:
    """Tells the job how training goes. It never raises or waits for yarnml, and outside a job it does nothing.

    `progress` goes from 0 to 1, and moves YARN's progress bar. A value is a number, or a tensor that holds one.
    """
    try:
        board = own_board()
    except OSError as error:
        _complain("anything", f"the task's agent does not answer ({error})")
        return
    if board is None:
        return
    now, number = time.time(), NO_STEP
    if step is not None:
        try:
            number = metrics[STEP] = _step_number(step)
        except Exception:
            _complain(STEP, f"it is a {type(step).__name__}, and must be a whole number from 0; name each metric")
    if progress is not None:
        metrics[PROGRESS] = progress
    for name, value in metrics.items():
        try:
            board.post(name, now, number, value if type(value) is float else _number(value))
        except Exception as error:  # whatever a framework's tensor may raise
            _complain(name, str(error))


def params() -> dict[str, Any]:
    """The values of the spec's `tune.space`, as this trial or the command line has them. Otherwise it is empty."""
    import json

    return dict(json.loads(os.environ.get(PARAMS, "{}")))


def _step_number(step: SupportsInt) -> int:
    if not 0 <= (number := int(step)) < 2**53:
        raise ValueError(number)
    return number


def _number(value: Any) -> float:
    return float(value.item() if hasattr(value, "item") else value)  # torch warns of float() where there is a gradient


def _complain(name: str, why: str) -> None:
    if name not in _complained_of and len(_complained_of) < _MOST_COMPLAINTS:
        _complained_of.add(name)
        with suppress(OSError, ValueError):
            print(f"yarnml: cannot report {name[:200]!r}: {why[:200]}", file=sys.stderr, flush=True)


def __getattr__(name: str) -> object:
    if name == "KerasCallback":
        from yarnml.task._keras import KerasCallback

        return KerasCallback
    raise AttributeError(f"module 'yarnml.task' has no attribute {name!r}")
