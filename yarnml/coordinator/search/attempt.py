"""One attempt at a trial: what it runs, what it reports, and what became of it."""

import json
from dataclasses import replace

from yarnml.coordinator import saving
from yarnml.coordinator.search.tenant import Tenant
from yarnml.coordinator.state import Container, Phase, State
from yarnml.protocol.messages import Measured
from yarnml.protocol.placeholders import fill, fill_command
from yarnml.protocol.plan import JobPlan, OutputPlan, RolePlan
from yarnml.protocol.search import TRIAL, Curve, SearchPlan, trial_name
from yarnml.protocol.status import Cause, TaskState, Trial, TrialState
from yarnml.protocol.variables import PARAMS

_GROWTH = 1.05  # from one kept step to the next, so that a million steps leave some 250, the same in every trial
_MOST_CHARACTERS = 1500  # of a failure's log and stacks, as a study may hold thousands
_MOST_STACKS = 2


class Attempt(Tenant):
    def __init__(
        self, plan: JobPlan, search: SearchPlan, trial: Trial, landlord: State, containers: dict[str, Container]
    ) -> None:
        roles = {name: _filled(role, name, search, trial) for name, role in plan.trial_roles.items()}
        super().__init__(replace(plan, roles=roles, outputs=outputs_of(search, trial)), landlord, containers)
        self.state.trial, self.state.gangs[0].generation = trial.number, trial.attempt
        task = self.full_name(self.plan.chief or next(iter(self.state.tasks)))
        self.trial = replace(trial, state=TrialState.RUNNING, job=landlord.job_id, attempt=trial.attempt + 1, task=task)
        self.trial = replace(self.trial, start=landlord.now, end=None)
        self.is_pruned = False
        self._search = search
        self._speaker: str | None = None
        self._kept_step = -1
        self._is_latest_kept = True

    @property
    def can_be_pruned(self) -> bool:
        """What has run to its end has nothing more to save us."""
        speaker = self.state.tasks.get(self._speaker or "")
        return self.state.phase is Phase.RUNNING and speaker is not None and speaker.state is TaskState.RUNNING

    def full_name(self, task: str) -> str:
        return f"{trial_name(self.state.trial or 0)}/{task}"

    def hear(self, measured: Measured) -> Curve:
        """Returns the points worth judging. The chief speaks for the trial, and until it does, the first to report."""
        task, readings = measured.run.task, measured.readings.get(self._search.question.metric)
        news = Curve()
        if readings is None or task not in (self._speaker or task, self.plan.chief):
            return news
        self._speaker, step = task, self.trial.step or 0
        for given_step, value in zip(readings.steps, readings.values, strict=True):
            step = step + 1 if given_step is None else given_step
            self._is_latest_kept = step > self._kept_step * _GROWTH
            if self._is_latest_kept:
                self._kept_step = step
                news.steps.append(step)
                news.values.append(value)
        self.trial = replace(self.trial, value=value, step=step, task=self.full_name(task))
        return news

    def last_point(self) -> Curve:
        """So that its curve ends with its result."""
        step = max(self.trial.step or 0, self._kept_step + 1)
        return Curve() if self._is_latest_kept else Curve([step], [self.trial.value])

    def so_far(self) -> Trial:
        checkpoint = saving.latest(self.state)
        files = f"{self._search.study}/{checkpoint.name}/files" if checkpoint else None
        return replace(self.trial, attempt=self.state.gangs[0].generation, checkpoint=files)

    def outcome(self) -> Trial:
        """Once it is done."""
        trial, cause = self.so_far(), self.state.cause
        if self.is_pruned:
            cause = self._lack_of_value()
        elif self.state.stop_ordered or (cause and cause.kind == "killed"):
            return replace(trial, state=TrialState.STOPPED)
        if cause := cause or self._lack_of_value():
            cause = self._in_brief(cause)
            return replace(trial, state=TrialState.FAILED, cause=cause, task=cause.task or trial.task)
        if self.is_pruned:
            return replace(trial, state=TrialState.PRUNED)
        outputs = {name: output.url for name, output in self.plan.outputs.items()}
        return replace(trial, state=TrialState.SUCCEEDED, outputs=outputs)

    def _lack_of_value(self) -> Cause | None:
        metric = self._search.question.metric
        if self.trial.step is None:
            others = sorted({name for task in self.state.tasks.values() for name in task.metrics})
            only = f", only {', '.join(others[:8])}" if others else ""
            hint = f"Print a line with `{metric}=0.5`, by that very name and with =, or use yarnml.task.report."
            return Cause("no_value", f"it ended without reporting {metric}{only}", hint=hint)
        if self.trial.value is None:
            return Cause("nan", f"the last {metric} that it reported is NaN or infinite", self._speaker)
        return None

    def _in_brief(self, cause: Cause) -> Cause:
        stacks = {task: stack[:_MOST_CHARACTERS] for task, stack in list(cause.stacks.items())[:_MOST_STACKS]}
        task = cause.task and self.full_name(cause.task)
        return replace(cause, task=task, log_tail=cause.log_tail[-_MOST_CHARACTERS:], stacks=stacks)


def outputs_of(search: SearchPlan, trial: Trial) -> dict[str, OutputPlan]:
    folder = f"{search.study}/{trial_name(trial.number)}/outputs"
    return {name: OutputPlan(f"{folder}/{name}", overwrite=True) for name in search.outputs}


def _filled(role: RolePlan, name: str, search: SearchPlan, trial: Trial) -> RolePlan:
    texts = {key: search.question.space[key].text_of(value) for key, value in trial.params.items()}
    argv = [(fill_command if name in search.shell_roles else fill)(part, texts) for part in role.argv]
    env = {key: fill(value, texts) for key, value in role.env.items()}
    return replace(role, argv=argv, env=env | {PARAMS: json.dumps(trial.params), TRIAL: str(trial.number)})
