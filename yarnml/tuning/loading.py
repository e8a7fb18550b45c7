"""A study that a Python caller names: finding it, and copying it for analysis with Optuna."""

import math
import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from yarnml.data.errors import needing
from yarnml.errors import UsageError
from yarnml.spec.resolved import is_url
from yarnml.tuning.study import Study

if TYPE_CHECKING:
    import optuna


def study_at(url: str | os.PathLike[str]) -> Study:
    """A path starts from the working directory."""
    try:
        return Study(str(url) if is_url(str(url)) else str(Path(url).absolute()))
    except ValueError as error:
        raise UsageError(f"A study cannot be there: {error}.") from None


def load_study(url: str | os.PathLike[str]) -> "optuna.Study":
    """A copy in memory, of a study that has ended or is under way. It holds the trials that have ended."""
    with needing("yarnml.load_study", "'yarnml[tune]'"):
        import optuna

        from yarnml.tuning.terms import distributions, state_of

    stored = study_at(url)
    if (question := stored.question()) is None:
        raise UsageError(f"There is no study in {stored.folder}. `yarnml status` of a search says where its own is.")
    space = distributions(question)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it says that the study is a new one
    study = optuna.create_study(study_name=stored.folder.name, direction=question.direction)
    optuna.logging.set_verbosity(verbosity)
    for entry in (each for each in stored.entries() if each.trial.state.is_final):
        trial, points = entry.trial, entry.curve.points
        facts = {"trial": trial.number, "job": trial.job, "checkpoint": trial.checkpoint}
        frozen = optuna.create_trial(
            state=state_of(trial),
            value=None if trial.cause else trial.value,
            params=trial.params,
            distributions=space,
            intermediate_values={step: math.nan if value is None else value for step, value in points},
            user_attrs=facts | ({"cause": trial.cause.message} if trial.cause else {}),
        )
        frozen.datetime_start = datetime.fromtimestamp(trial.start)
        frozen.datetime_complete = datetime.fromtimestamp(trial.end or trial.start)
        study.add_trial(frozen)
    return study
