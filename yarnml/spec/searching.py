"""What `tune` asks of the rest of a spec, and the search that it describes."""

import secrets
from collections.abc import Iterator

from yarnml.protocol.placeholders import PLACEHOLDER, fill_command
from yarnml.protocol.search import Question, SearchPlan
from yarnml.spec import space
from yarnml.spec.params import texts
from yarnml.spec.resolved import ResolvedSpec
from yarnml.spec.rules import Finding
from yarnml.spec.tune import Tune

MOST_TRIALS = 10_000  # the job's record has them all

_DEFAULT_TRIALS = 20
_LARGEST_GRID = 1_000_000


def search_plan(tune: Tune) -> SearchPlan:
    dimensions = {name: space.dimension(**each.model_dump()) for name, each in tune.space.items()}
    question = Question(tune.maximize or tune.minimize or "", "maximize" if tune.maximize else "minimize", dimensions)
    whole_grid = question.size if tune.sampler == "grid" else None
    trials = tune.trials or whole_grid or _DEFAULT_TRIALS
    trials = min(trials, whole_grid or trials)
    seed = secrets.randbits(31) if tune.seed is None else tune.seed
    return SearchPlan(question, trials, min(tune.parallel, trials), tune.sampler, tune.pruner, seed)


def check_tune(tune: Tune) -> Iterator[Finding]:
    search = search_plan(tune)
    if tune.sampler == "grid":
        for name in (name for name, dimension in search.question.space.items() if dimension.size is None):
            yield ("tune", "space", name), "a grid needs its values counted; give it a `step`, or list them"
        if (search.question.size or 0) > _LARGEST_GRID:
            yield ("tune", "sampler"), f"the grid has more than {_LARGEST_GRID:,} points; use tpe or random"
            return
    if search.trials > MOST_TRIALS:
        yield ("tune", "trials"), f"a study has up to {MOST_TRIALS:,}; ask for fewer"


def check(job: ResolvedSpec) -> Iterator[Finding]:
    if not job.searches:
        return
    if (tune := job.spec.tune) is None:
        yield ("tune",), "is missing; say what to search, as in tune: {minimize: loss, space: {lr: [0.1, 0.01]}}"
        return
    yield from check_tune(tune)
    yield from _shape(job)
    yield from _placeholders(job, tune)


def _shape(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        keys = {"after": role.after, "spares": role.spares, "placement": role.placement != "any"}
        keys |= {"min_instances": role.min_instances, "max_instances": role.max_instances}
        for key in (key for key, value in keys.items() if value):
            yield ("roles", name, key), "a trial is one gang of a fixed size, on containers that it reuses; remove it"


def _placeholders(job: ResolvedSpec, tune: Tune) -> Iterator[Finding]:
    for name, value in job.params.items():
        for used in set(PLACEHOLDER.findall(value)) & tune.space.keys():
            yield ("params", name), f"holds {{{used}}}, which each trial would replace; write that in the command"
    for key, node in texts(job.unfilled, ()):
        own_key = key[2:] if key[0] == "roles" else key
        for used in (name for name in dict.fromkeys(PLACEHOLDER.findall(str(node.value))) if name in tune.space):
            if own_key[:1] not in (("command",), ("env",), ("params",)) and key[:2] != ("tune", "space"):
                yield key, f"{{{used}}} differs between trials, so it may stand only in a command or in `env`"
            elif own_key == ("command",):
                try:
                    for choice in tune.space[used].choices:
                        fill_command(str(node.value), {used: choice})
                except ValueError as error:
                    yield key, str(error)
