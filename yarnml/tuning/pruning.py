"""Telling which trials are not worth finishing."""

import math
from collections import defaultdict
from collections.abc import Iterable

import optuna
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner, NopPruner
from optuna.trial import TrialState as OptunaState

from yarnml.protocol.search import Curve, SearchPlan
from yarnml.protocol.status import Trial, TrialState
from yarnml.tuning.terms import state_of

_RUNGS = 3  # below the end. A trial's first steps are noise, however often it reports
_REDUCTION = 3


class Pruner:
    """It has a study of its own, since under Hyperband Optuna shows a sampler only the trials of one bracket."""

    def __init__(self, search: SearchPlan) -> None:
        self._search = search
        self._curves: dict[int, Curve] = defaultdict(Curve)
        self._ended: list[Trial] = []
        self._last_step = 0  # of the trials that have succeeded
        self._begin(NopPruner())

    def is_hopeless(self, number: int, news: Curve) -> bool:
        self._extend(number, news)
        verdicts = [self._report(number, step, value, judges=True) for step, value in news.points]
        return any(verdicts) and news.steps[-1] < self._last_step

    def recall(self, number: int, curve: Curve) -> None:
        """What an earlier job or master was told."""
        self._extend(number, curve)
        self._replay(number, curve.points)

    def learn(self, trial: Trial) -> None:
        self._ended.append(trial)
        self._tell(trial)
        steps = [step for step in self._curves[trial.number].steps if step > 0]
        if trial.state is TrialState.SUCCEEDED and steps:
            is_first, self._last_step = not self._last_step, max(self._last_step, steps[-1])
            if is_first:
                self._begin(self._pruner_for(steps[0], steps[-1]))

    def _extend(self, number: int, news: Curve) -> None:
        before = self._curves[number]
        after = self._curves[number] = before.extended(news)
        if (kept := len(after.steps) - len(news.steps)) < len(before.steps):  # Optuna takes no second value for a step
            self._study.tell(self._under_way.pop(number), state=OptunaState.FAIL)
            self._replay(number, after.points[:kept])

    def _pruner_for(self, first_step: int, last_step: int) -> BasePruner:
        if self._search.pruner == "hyperband":
            least = max(first_step, last_step // _REDUCTION**_RUNGS)
            return HyperbandPruner(min_resource=least, max_resource=last_step, reduction_factor=_REDUCTION)
        return MedianPruner()

    def _begin(self, pruner: BasePruner) -> None:
        """With all that has been reported so far, which Hyperband must rank others against."""
        question, name = self._search.question, f"seed {self._search.seed}"  # the name decides the brackets
        sampler = optuna.samplers.RandomSampler()
        self._study = optuna.create_study(study_name=name, direction=question.direction, sampler=sampler, pruner=pruner)
        self._under_way: dict[int, optuna.Trial] = defaultdict(self._study.ask)
        for number, curve in self._curves.items():
            self._replay(number, curve.points)
        for trial in self._ended:
            self._tell(trial)

    def _replay(self, number: int, points: Iterable[tuple[int, float | None]]) -> None:
        for step, value in points:  # Hyperband fills its rungs as it judges
            self._report(number, step, value, judges=self._search.pruner == "hyperband")

    def _report(self, number: int, step: int, value: float | None, *, judges: bool) -> bool:
        self._under_way[number].report(math.nan if value is None else value, step)
        return judges and self._under_way[number].should_prune()

    def _tell(self, trial: Trial) -> None:
        if handle := self._under_way.pop(trial.number, None):
            value = trial.value if trial.state is TrialState.SUCCEEDED else None
            self._study.tell(handle, value, state_of(trial))
