"""A search as users see it."""

import shlex
from dataclasses import replace

from yarnml.coordinator import report
from yarnml.coordinator.search.search import Search
from yarnml.coordinator.state import Phase
from yarnml.protocol import tensorboard
from yarnml.protocol.search import SearchPlan
from yarnml.protocol.status import Best, JobState, JobStatus, SearchStatus, Trial, some_of
from yarnml.protocol.units import counted


def search_status(search: Search, known: int = 0) -> JobStatus:
    """Without the first so many trials to have ended, so that its cost need not grow with the study."""
    plan, state, results, question = search.plan, search.state, search.results, search.search.question
    outcome, done, best = report.job_state(state), state.phase is Phase.DONE, results.best
    tasks = [
        replace(report.task_status(attempt.plan, attempt.state, task), task=attempt.full_name(task.name))
        for attempt in search.attempts.values()
        for task in attempt.state.tasks.values()
    ]
    if board := search.board:
        tasks += (report.task_status(board.plan, board.state, task) for task in board.state.tasks.values())
    return replace(
        report.bare_status(plan, state),
        tasks=tasks,
        metrics={question.metric: best.value} if best else {},
        outputs=dict(best.outputs) if best and outcome is JobState.SUCCEEDED else {},
        links={"tensorboard": tensorboard.ROUTE} if search.wants_board else {},
        waiting=None if done else _waiting(search),
        progress=progress(search),
        search=SearchStatus(question.metric, question.direction, search.search.trials, search.search.study),
        best=_best(search.search, best, state.job_id) if best else None,
        trials=sorted([*results.ended[known:], *results.unfinished.values()], key=lambda trial: trial.number),
    )


def progress(search: Search) -> float:
    return round(min(1, len(search.results.ended) / search.search.trials), 4)


def _best(search: SearchPlan, trial: Trial, job_id: str) -> Best:
    assert trial.value is not None
    words = list(search.submit_command)
    for name, value in trial.params.items():
        words += ["-p", f"{name}={search.question.space[name].text_of(value)}"]
    if trial.checkpoint:  # its script saves, and so needs a folder that no other run has used
        words += ["--set", f"checkpoints={search.study}/again/{job_id}"]
    command = shlex.join(words) if search.submit_command else None
    return Best(trial.number, trial.params, trial.value, trial.checkpoint, command)


def _waiting(search: Search) -> str | None:
    state, stock = search.state, search.stock
    running = some_of([str(number) for number in search.attempts])
    if state.phase is Phase.SAVING and running:
        return f"Waiting for these trials to save and end: {running}. `yarnml kill` does not wait"
    if state.phase is not Phase.RUNNING or not (search.busy or search.unstarted):
        return f"Waiting for the last of these trials: {running}" if running else "Storing the study"
    wanted = min(search.search.parallel, search.busy + search.unstarted)
    if state.now < state.gangs[0].paused_until and stock.whole_sets() < wanted:
        return "Pausing before it asks again: it had part of a trial's containers, and gave them back for other jobs"
    if stock.whole_sets() < wanted:
        return f"Waiting for capacity: has the containers for {stock.whole_sets()} of {counted(wanted, 'trial')}"
    if stock.whole_sets(ready=True) < wanted:
        return "Waiting for containers to be ready"
    if not search.is_open:
        return f"Waiting for {search.search.study}"
    return "Waiting for Optuna to choose the next trial" if search.busy < wanted else None
