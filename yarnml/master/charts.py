"""The job's series, thinned so that a week of a thousand tasks takes no more room than an hour of eight."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from yarnml.coordinator.state import Task
from yarnml.protocol.board import MOST_NAMES, PROGRESS, STEP
from yarnml.protocol.messages import Measured
from yarnml.protocol.metrics import CHARTED_TASKS, MOST_POINTS, MOST_SERIES, SAMPLED, Series, Usage, is_charted
from yarnml.protocol.status import TaskState

_MOST_OF_OTHERS = MOST_SERIES - MOST_NAMES - len(SAMPLED)  # the rest is kept for the chief


class Charts:
    def __init__(self, chief: str | None, restored: Iterable[Series] = ()) -> None:
        self._chief = chief
        self._series = {(each.owner, each.name, each.sampled): each for each in restored}
        self._widths = {key: each.counts[0] for key, each in self._series.items()}  # values to a point
        self._others = sum(each.owner != chief for each in self._series.values())

    def add(self, now: float, measured: Measured) -> None:
        """Readings keep their distance from each other, but end now, since a node's clock may be off."""
        task = measured.run.task
        if not is_charted(task):
            return
        latest = max((readings.times[-1] for readings in measured.readings.values()), default=0)
        for name, readings in measured.readings.items():
            if name not in (STEP, PROGRESS):
                for time, step, value in zip(readings.times, readings.steps, readings.values, strict=True):
                    self._append((task, name, False), now - (latest - time), step, value)
        for name, value in _sampled(measured.usage).items():
            self._append((task, name, True), now, None, value)

    def add_means(self, now: float, tasks: Iterable[Task]) -> None:
        """Over the running tasks of each role that has more than are charted."""
        by_role = defaultdict(list)
        for task in tasks:
            by_role[task.role].append(task)
        for role in (role for role in by_role if len(by_role[role]) > CHARTED_TASKS):
            running = [task for task in by_role[role] if task.state is TaskState.RUNNING]
            step = max((task.step for task in running if task.step is not None), default=None)
            columns = defaultdict(list)
            for task in running:
                for sampled, values in ((True, _sampled(task.usage)), (False, task.metrics)):
                    for name, value in values.items():
                        if value is not None:
                            columns[name, sampled].append(value)
            for (name, sampled), column in columns.items():
                mean = sum(value / len(column) for value in column)
                self._append((role, name, sampled), now, None if sampled else step, mean)

    def add_size(self, now: float, role: str, size: int) -> None:
        self._append((role, f"{role}.size", False), now, None, size)

    def copy(self) -> list[Series]:
        return [replace(each, **{name: getattr(each, name)[:] for name in _COLUMNS}) for each in self._series.values()]

    def _append(self, key: tuple[str, str, bool], time: float, step: int | None, value: float | None) -> None:
        owner, name, sampled = key
        if key not in self._series:
            is_chiefs = owner == self._chief
            if len(self._series) >= MOST_SERIES or (not is_chiefs and self._others >= _MOST_OF_OTHERS):
                return
            self._series[key], self._widths[key] = Series(name, owner, sampled), 1
            self._others += not is_chiefs
        series = self._series[key]
        time = max([time, *series.times[-1:]])
        for column, item in zip(_COLUMNS, (time, step, value, value, value, 1), strict=True):
            getattr(series, column).append(item)
        last = len(series.times) - 1
        if last and series.counts[last - 1] < self._widths[key]:
            _merge(series, last - 1)
        elif last >= MOST_POINTS:
            for place in range(MOST_POINTS // 2):
                _merge(series, place)
            self._widths[key] *= 2


_COLUMNS = ("times", "steps", "values", "lows", "highs", "counts")


def rounded(series: list[Series]) -> list[Series]:
    """To the digits that a chart can show, which halves the JSON."""

    def short(values: list[float | None]) -> list[float | None]:
        return [value and float(f"{value:.6g}") for value in values]

    return [
        replace(
            each,
            times=[round(time, 3) for time in each.times],
            values=short(each.values),
            lows=short(each.lows),
            highs=short(each.highs),
        )
        for each in series
    ]


def _merge(series: Series, place: int) -> None:
    """This point and the next become one, at the later time and step."""
    pair = slice(place, place + 2)
    finite = [(v, n) for v, n in zip(series.values[pair], series.counts[pair], strict=True) if v is not None]
    weight = sum(count for _, count in finite)
    series.values[pair] = [sum(value * (count / weight) for value, count in finite) if finite else None]
    series.lows[pair] = [min((low for low in series.lows[pair] if low is not None), default=None)]
    series.highs[pair] = [max((high for high in series.highs[pair] if high is not None), default=None)]
    series.counts[pair] = [sum(series.counts[pair])]
    del series.times[place], series.steps[place]


def _sampled(usage: Usage | None) -> dict[str, float | None]:
    if usage is None:
        return {}
    values: dict[str, float | None] = {"memory": usage.memory_mib, "cpu": usage.cpus}
    if usage.gpus:
        values["gpu"] = sum(gpu.percent for gpu in usage.gpus) / len(usage.gpus)
        values["gpu_memory"] = sum(gpu.memory_mib for gpu in usage.gpus)
    return values
