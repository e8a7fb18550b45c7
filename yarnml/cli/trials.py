"""A search as plain text."""

from typing import Any

from yarnml.protocol.search import in_words
from yarnml.protocol.status import JobStatus, Trial, TrialState, trial_counts
from yarnml.protocol.units import format_duration

_LEADERS = 5
_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 24


def leaderboard(status: JobStatus) -> list[tuple[str, ...]]:
    """A heading and the best trials; nothing until one has succeeded."""
    leaders = sorted(_succeeded(status), key=lambda trial: -_merit(status, trial))[:_LEADERS]
    if not (leaders and status.search):
        return []
    rows = [
        (str(each.number), _figure(each.value), _took(each), *map(_figure, each.params.values())) for each in leaders
    ]
    return [("TRIAL", status.search.metric, "TOOK", *leaders[0].params), *rows]


def summary(status: JobStatus) -> str:
    ended, total = sum(trial.state.is_final for trial in status.trials), status.search.trials if status.search else 0
    return f"{ended} of {total} trials: {trial_counts(status.trials) or 'none has started'}"


def sketches(status: JobStatus) -> list[tuple[str, str, str, str]]:
    """The best so far over time, and the best result along each parameter. Taller is better."""
    trials = sorted(_succeeded(status), key=lambda trial: trial.end or 0)
    if len(trials) < 2:
        return []
    merits = sorted({_merit(status, trial) for trial in trials})
    heights = {merit: round(rank * (len(_BARS) - 1) / max(1, len(merits) - 1)) for rank, merit in enumerate(merits)}

    def best_of(group: list[Trial]) -> str:
        return _BARS[heights[max(_merit(status, trial) for trial in group)]]

    first, last = trials[0].end or 0, trials[-1].end or 0
    moments = [last - (last - first) * left / _WIDTH for left in reversed(range(_WIDTH))]
    over_time = "".join(best_of([each for each in trials if (each.end or 0) <= moment]) for moment in moments)
    rows = [("", "", "taller ranks higher", ""), ("best so far", "start", over_time, "now")]
    for name in trials[0].params:
        values = sorted({trial.params[name] for trial in trials}, key=_numbers_first)
        columns = min(_WIDTH, len(values))
        column_of = {value: place * columns // len(values) for place, value in enumerate(values)}
        bars = [best_of([each for each in trials if column_of[each.params[name]] == n]) for n in range(columns)]
        if any(_numbers_first(value)[0] for value in values) and columns == len(values):
            rows.append((name, "", "  ".join(f"{bar} {value}" for bar, value in zip(bars, values, strict=True)), ""))
        else:
            stretched = "".join(bars[place * columns // _WIDTH] for place in range(_WIDTH))
            rows.append((name, _figure(values[0]), stretched, _figure(values[-1])))
    return rows


def ending(status: JobStatus, trial: Trial) -> str:
    """As in `Trial 7 (lr=0.01) succeeded in 12s: accuracy 0.97, the best so far`."""
    assert status.search is not None
    result = trial.cause.message if trial.cause else f"{status.search.metric} {_figure(trial.value)}"
    if trial.state is TrialState.PRUNED:
        result += f" at step {trial.step}"
    elif status.best and status.best.trial == trial.number:
        result += ", the best so far"
    how = "was pruned after" if trial.state is TrialState.PRUNED else f"{trial.state.lower()} in"
    return f"Trial {trial.number} ({in_words(trial.params)}) {how} {_took(trial)}: {result}"


def _numbers_first(value: object) -> tuple[bool, Any]:
    return (False, value) if type(value) in (int, float) else (True, str(value))


def _succeeded(status: JobStatus) -> list[Trial]:
    return [trial for trial in status.trials if trial.state is TrialState.SUCCEEDED]


def _merit(status: JobStatus, trial: Trial) -> float:
    return (trial.value or 0) * (1 if status.search and status.search.direction == "maximize" else -1)


def _figure(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _took(trial: Trial) -> str:
    return format_duration(round((trial.end or trial.start) - trial.start, 1))
