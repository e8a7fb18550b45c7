"""Choosing the next trial's values."""

import math
import random
from collections.abc import Iterator

import optuna
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import TrialState as OptunaState

from yarnml.protocol.search import Params, SearchPlan, tidy
from yarnml.protocol.status import Trial, TrialState
from yarnml.tuning.hazards import Hazards
from yarnml.tuning.terms import distributions

_TRIES = 5  # for values that are new and seem safe, before they are drawn by lot
_DRAWS = 100


class Sampler:
    """Its study is what the sampler is to believe, which for a trial that failed or was pruned is not the truth."""

    def __init__(self, search: SearchPlan, known: list[Trial]) -> None:
        self._search, self._space = search, distributions(search.question)
        seed = (search.seed + len(known)) % 2**32  # or a study that is continued would repeat itself
        self._study = optuna.create_study(direction=search.question.direction, sampler=_sampler(search.sampler, seed))
        self._lots = optuna.create_study(sampler=RandomSampler(seed ^ 1))  # or it would repeat the first trials
        self._under_way: dict[int, optuna.Trial] = {}
        self._hazards, self._random = Hazards(search.question), random.Random(seed)
        self._tried = {self._key(trial.params) for trial in known}
        self._grid = self._whole_grid()

    def suggest(self, number: int) -> Params:
        is_grid = self._search.sampler == "grid"
        params = (
            next(each for each in self._grid if self._key(each) not in self._tried) if is_grid else self._ask(number)
        )
        self._tried.add(self._key(params))
        return params

    def _ask(self, number: int) -> Params:
        daring = self._random.random()

        def appeal(params: Params) -> tuple[bool, bool, bool]:
            chance = self._hazards.chance(params)
            return chance > 0, self._key(params) not in self._tried, chance > daring

        for _ in range(_TRIES):
            asked = self._study.ask(self._space)
            if all(appeal(params := self._tidied(asked.params))):
                self._under_way[number] = asked  # which keeps the next suggestions away from it
                return params
            self._study.tell(asked, state=OptunaState.FAIL)
        for _ in range(_DRAWS):
            if all(appeal(params := max(params, self._tidied(self._lots.ask(self._space).params), key=appeal))):
                break
        return params

    def learn(self, trial: Trial) -> None:
        """Optuna's samplers overlook a trial that failed, and its Gaussian process one that was pruned too."""
        if asked := self._under_way.pop(trial.number, None):
            self._study.tell(asked, state=OptunaState.FAIL)
        if trial.cause and trial.cause.is_clusters:
            return
        self._hazards.note(trial.params, crashed=trial.cause is not None)
        value = None if trial.cause else trial.value
        state, curve = OptunaState.COMPLETE, {}
        if self._search.sampler == "gp" and value is None:  # it takes an infinity for the worst value so far
            value = -math.inf if self._search.question.direction == "maximize" else math.inf
        elif self._search.sampler != "gp" and trial.state is not TrialState.SUCCEEDED:  # with no curve, it ranks last
            state, curve = OptunaState.PRUNED, {} if value is None else {trial.step or 0: value}
        self._study.add_trial(
            optuna.create_trial(
                state=state, value=value, params=trial.params, distributions=self._space, intermediate_values=curve
            )
        )

    def _whole_grid(self) -> Iterator[Params]:
        """Shuffled, so that a part of it is a fair sample. Optuna's own cannot go on from another study's trials."""
        question = self._search.question
        for place in random.Random(self._search.seed).sample(range(question.size or 0), question.size or 0):
            params = {}
            for name, dimension in question.space.items():
                place, at = divmod(place, dimension.size or 1)
                params[name] = dimension.value_at(at)
            yield params

    def _tidied(self, params: Params) -> Params:
        space = self._search.question.space
        return {name: tidy(params[name]) if space[name].step else params[name] for name in space}

    def _key(self, params: Params) -> tuple[object, ...]:
        return tuple(params[name] for name in self._space)


def _sampler(name: str, seed: int) -> BaseSampler:
    if name == "gp":
        return GPSampler(seed=seed)
    return TPESampler(seed=seed, constant_liar=True) if name == "tpe" else RandomSampler(seed)
