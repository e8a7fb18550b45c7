"""A space and a trial's end in Optuna's terms."""

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState as OptunaState

from yarnml.protocol.search import Dimension, Question, typed
from yarnml.protocol.status import Trial, TrialState

_STATES = {TrialState.SUCCEEDED: OptunaState.COMPLETE, TrialState.PRUNED: OptunaState.PRUNED}


def state_of(trial: Trial) -> OptunaState:
    return _STATES.get(trial.state, OptunaState.FAIL)


def distributions(question: Question) -> dict[str, BaseDistribution]:
    return {name: _distribution(dimension) for name, dimension in question.space.items()}


def _distribution(dimension: Dimension) -> BaseDistribution:
    if dimension.choices:
        return CategoricalDistribution([typed(text) for text in dimension.choices])
    high = dimension.value_at(dimension.size - 1) if dimension.size else dimension.high
    if dimension.is_whole:
        return IntDistribution(int(dimension.low), int(high), log=dimension.log, step=int(dimension.step or 1))
    return FloatDistribution(dimension.low, high, log=dimension.log, step=dimension.step)
