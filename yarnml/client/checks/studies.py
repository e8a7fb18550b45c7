"""Whether a new search may have its study."""

import re
from collections.abc import Iterator
from dataclasses import replace

from yarnml.client.checks.resuming import digests, last_holder, recipe_of
from yarnml.errors import SpecError, UsageError
from yarnml.progress import Progress
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.search import Question, SearchPlan
from yarnml.protocol.status import some_of
from yarnml.protocol.units import counted
from yarnml.spec.resolved import ResolvedSpec
from yarnml.tuning.study import Study, doubtful, has_substance

_BRACES = re.compile(r"(?<!\$)\{[A-Za-z_][\w-]*(?::[\w.]+)?\}")


def with_study(job: ResolvedSpec, plan: JobPlan, progress: Progress) -> JobPlan:
    if plan.search is None:
        return plan
    roles = plan.trial_roles.values()
    setup = digests({"command": repr([role.argv for role in roles]), "env": repr([role.env for role in roles])})
    search = replace(plan.search, question=replace(plan.search.question, recipe=recipe_of(job, plan)), setup=setup)
    for warning in _loose_ends(plan, search):
        progress.warn(warning)
    try:
        return replace(plan, search=claimed(search, progress))
    except UsageError as error:
        raise SpecError([job.problem(("tune", "study"), str(error))]) from None


def _loose_ends(plan: JobPlan, search: SearchPlan) -> Iterator[str]:
    """Only warnings, since a script may ask for its values, and braces may be bash's or awk's."""
    text = " ".join(part for role in plan.trial_roles.values() for part in (*role.argv, *role.env.values()))
    unused = [name for name in search.question.space if f"{{{name}}}" not in text]
    strangers = [each for each in _BRACES.findall(text) if each[1:-1] not in search.question.space]
    if unused and strangers:
        yield f"{strangers[0]} stays as it is, and no command has {{{unused[0]}}}. Is that meant?"
    if search.sampler != "grid" and (size := search.question.size) and size < search.trials:
        yield f"The space has {counted(size, 'point')}, so some trials will repeat others. `sampler: grid` would not."


def claimed(search: SearchPlan, progress: Progress) -> SearchPlan:
    """Only reads. The job's master makes the claim, and fails if another job has been quicker."""
    if search.study is None:
        return search
    study = Study(search.study)
    (number, last, status), asked = last_holder(study.claims), study.question()
    if asked is None and not number and study.folder.children():
        raise UsageError(f"{study.folder} holds something other than a study; name a new folder")
    if status and not status.ended:
        raise UsageError(f"{study.folder} is in use by {status.id}; name another, or run `yarnml stop {status.id}`")
    entries = study.entries()
    if asked and has_substance(entries):
        if changed := _differences(asked, search.question):
            raise UsageError(f"{study.folder} is a study with another {some_of(changed)}; name a new folder")
        done = sum(entry.trial.state.is_final for entry in entries) - len(doubtful(entries))
        if done >= search.trials and done == len(entries):
            is_whole = search.sampler == "grid" and done >= (search.question.size or 0)
            way_out = "that is its whole grid" if is_whole else f"to add more, use --set tune.trials={2 * done}"
            full = f"{study.folder} has {counted(done, 'trial')} already"
            results = f". `yarnml status {status.id}` has the results" if status else ""
            raise UsageError(f"{full}; {way_out}, or name a new folder{results}")
        if last and (changed := [name for name in last.recipe if last.recipe[name] != search.setup.get(name)]):
            progress.warn(f"The study's last job had another {' and '.join(changed)}. Its results count all the same.")
        progress.note(f"Continuing {study.folder}, which has {done} of its {counted(search.trials, 'trial')}")
    elif entries:
        progress.note(f"Starting {study.folder} again, as none of its trials has worked")
    return replace(search, claim=number + 1)


def _differences(old: Question, new: Question) -> list[str]:
    def parts(question: Question) -> dict[str, object]:
        dimensions = {f"tune.space.{name}": dimension for name, dimension in question.space.items()}
        return {"metric": question.metric, "direction": question.direction, **dimensions, **question.recipe}

    return [name for name in parts(old) | parts(new) if parts(old).get(name) != parts(new).get(name)]
