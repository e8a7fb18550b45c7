"""A search whose trials are calls of a function, in Spark's executors."""

import functools
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from yarnml.client.checks.studies import claimed
from yarnml.client.packing.optuna_python import require_optuna
from yarnml.errors import Problem, SpecError
from yarnml.progress import Progress
from yarnml.protocol.search import SearchPlan, in_words
from yarnml.protocol.status import JobStatus
from yarnml.spark.cluster import Cluster
from yarnml.spark.node import call_as_trial
from yarnml.spark.starting import START_TIMEOUT, Roles, job_plan, role_plans
from yarnml.spec.model import Spec
from yarnml.spec.searching import check_tune, search_plan
from yarnml.spec.tune import Tune
from yarnml.tuning.loading import study_at

_log = logging.getLogger("yarnml")


def tune(
    function: Callable[[dict[str, Any]], Any],
    *,
    space: Mapping[str, object],
    maximize: str | None = None,
    minimize: str | None = None,
    trials: int | None = None,
    parallel: int = 1,
    sampler: str = "tpe",
    pruner: str = "none",
    seed: int | None = None,
    study: str | None = None,
    roles: Roles = 1,
    framework: str = "generic",
    gpus: int | None = None,
    env: Mapping[str, str] | None = None,
    start_timeout: float | None = START_TIMEOUT,
    trial_timeout: float | None = None,
    timeout: float | None = None,
) -> JobStatus:
    """Calls `function(params)` in every task of each trial. It reports its metric, prints it or returns it.

    The keywords up to `study` are the keys of a spec's `tune`. Returns the status, with `best` and `trials`.
    """
    keys = {"maximize": maximize, "minimize": minimize, "trials": trials, "parallel": parallel, "seed": seed}
    search = _search({**keys, "space": dict(space), "sampler": sampler, "pruner": pruner, "study": study})
    sc, plans = role_plans(roles, framework, gpus, env)
    plan = job_plan(function, plans, framework, start_timeout, is_fed=False)
    plan = replace(plan, search=search, timeouts=replace(plan.timeouts, task=trial_timeout))
    status = _Search(sc, plan, functools.partial(call_as_trial, function, search.question.metric)).verdict(timeout)
    return replace(status, search=status.search and replace(status.search, study=search.study))


def _search(keys: dict[str, Any]) -> SearchPlan:
    tune = Spec(tune=cast(Tune, keys)).tune
    assert tune is not None
    if findings := list(check_tune(tune)):
        raise SpecError([Problem(key, message) for key, message in findings])
    search = replace(search_plan(tune), python=str(require_optuna([Path(sys.executable)], tune.sampler)))
    if tune.study is None:  # it is then on the driver's disk, out of the executors' reach, and goes with the search
        return replace(search, keep=None)
    return claimed(replace(search, study=str(study_at(tune.study).folder)), Progress())


class _Search(Cluster):
    def verdict(self, timeout: float | None) -> JobStatus:
        try:
            self._wait_until(self._ended.is_set, lambda: "its trials", timeout)
        finally:
            self.kill()
        assert self._status is not None
        return self._status

    def _hear(self, status: JobStatus | None) -> None:
        for trial in (each for each in (status.trials if status else ()) if each.state.is_final):
            level, result = (logging.WARNING, trial.cause.message) if trial.cause else (logging.INFO, trial.value)
            _log.log(level, "Trial %s (%s) %s: %s", trial.number, in_words(trial.params), trial.state.lower(), result)
        super()._hear(status)
