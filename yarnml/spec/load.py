"""From a file or a Spec, the site's files and the flags, to one checked spec or to the list of all its mistakes."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from yarnml.errors import Key, Problem, SpecError, suggestion
from yarnml.spec import rules, searching
from yarnml.spec.document import Node, read_file
from yarnml.spec.layers import assignment, merge, override, role_names, with_defaults
from yarnml.spec.model import Spec
from yarnml.spec.params import misspelt_placeholders, substitute
from yarnml.spec.resolved import ResolvedSpec
from yarnml.spec.site import load_site

SpecSource = Spec | Node | dict[str, Any] | str | os.PathLike[str]

# Within a role, the keys that make no sense without another.
_NEEDED_BY: dict[Key, tuple[Key, ...]] = {
    ("kind",): (("health",), ("model",), ("requests",)),
    ("health", "path"): (("health", "headers"),),
    ("min_instances",): (("autoscale",),),
    ("max_instances",): (("autoscale",),),
}


class Extension(Protocol):
    """What a layer above this one, such as the frameworks, has to say about a spec."""

    def complete(self, job: ResolvedSpec) -> ResolvedSpec: ...

    def check(self, job: ResolvedSpec) -> Iterable[rules.Finding]: ...


@dataclass(frozen=True)
class Flags:
    params: Mapping[str, object] = field(default_factory=dict)
    overrides: Mapping[str, object] = field(default_factory=dict)
    env: Mapping[str, object] = field(default_factory=dict)
    searches: bool | None = False  # None: if the spec has a `tune`, and no parameter gives one of its values
    needs_secrets: bool = True  # not for a job that another machine is to submit


def load(source: SpecSource, flags: Flags, cluster_folder: Path | None, extension: Extension) -> ResolvedSpec:
    problems: list[Problem] = []
    if isinstance(source, Node):
        tree, default_name = source, "yarnml"
    elif isinstance(source, Spec | dict):
        keys = source.model_dump(exclude_unset=True) if isinstance(source, Spec) else source
        tree, default_name = Node.of(keys, "", Path.cwd()), "yarnml"
    elif source == "-":
        tree, default_name = read_file(Path("/dev/stdin"), problems, Path.cwd()), "yarnml"
    else:
        tree, default_name = read_file(Path(source), problems), Path(source).stem
    site, defaults = load_site(cluster_folder, problems)

    for key, value in flags.overrides.items():
        if misspelt := _misspelt_role(key, role_names(tree)):
            problems.append(misspelt)
        else:
            tree = merge(tree, override(key, value, tree.folder, problems))
    for name, value in flags.env.items():
        tree = merge(tree, assignment(["env", name], Node.of(value, f"-e {name}", tree.folder)))
    tree = with_defaults(defaults, tree)
    space = tree.entries["tune"].nearest(("space",)).entries if _has_space(tree) else {}
    searches = bool(space) and space.keys().isdisjoint(flags.params) if flags.searches is None else flags.searches
    values, unset = _parameter_values(tree, flags.params, space, searches, problems)
    searched = {name: f"{{{name}}}" for name in space if searches}  # they stay, for each trial to fill
    problems += misspelt_placeholders(tree, [*values, *unset, *searched])
    unfilled, tree = tree, substitute(tree, values | searched, problems)

    spec, invalid = _valid_part(tree.plain())
    job = extension.complete(ResolvedSpec(spec, site, tree, default_name, values, unfilled, searches))
    found = [job.problem(problem.key, problem.message) for problem in invalid]
    for rule in (rules.check, searching.check, extension.check, *[rules.unset_secrets] * flags.needs_secrets):
        found += (job.problem(key, message) for key, message in rule(job) if not _follows_from(key, invalid))
    # A value that lacks its parameter is wrong for that reason alone.
    problems += (problem for problem in found if not any(f"{{{name}}}" in problem.message for name in unset))
    if problems:
        raise SpecError(sorted(dict.fromkeys(problems), key=_reading_order))
    return job


def _misspelt_role(dotted_key: str, roles: list[str]) -> Problem | None:
    """--set may add a role, but one that is nearly another's name would add tasks that nobody wanted."""
    section, role, *_ = [*dotted_key.split("."), ""]
    if section == "roles" and role not in roles and (advice := suggestion(role, roles)).endswith("?"):
        return Problem((), f'the spec has no role "{role}"; {advice}', f"--set {dotted_key}")
    return None


def _has_space(tree: Node) -> bool:
    return "tune" in tree.entries and "space" in tree.entries["tune"].entries


def _parameter_values(
    tree: Node, given: Mapping[str, object], space: dict[str, Node], searches: bool, problems: list[Problem]
) -> tuple[dict[str, str], list[str]]:
    """Unless they are searched, the names of `tune.space` are parameters like any other."""
    own = tree.entries["params"].entries if "params" in tree.entries else {}
    if searches:
        declared = {name: node for name, node in own.items() if name not in space}
    else:
        declared = {name: replace(node, value=None) for name, node in space.items()} | own
    values = {name: node.value for name, node in declared.items() if isinstance(node.value, str)}
    for name, value in given.items():
        if name in space and searches:
            advice = f"to fix it, use --set 'tune.space.{name}=[VALUE]'"
            problems.append(Problem((), f"this parameter is searched; {advice}", f"-p {name}"))
        elif name not in declared:
            advice = suggestion(name, declared) if declared else "declare it under `params`"
            problems.append(Problem((), f"the spec has no such parameter; {advice}", f"-p {name}"))
        elif value is not None:
            values[name] = str(value)
    unset = [name for name, node in declared.items() if node.value is None and name not in values]
    for name in unset:
        key, other_way = (
            (("tune", "space"), ", or search it with `yarnml tune`") if name in space else (("params",), "")
        )
        message = f"has no default; give it with -p {name}=VALUE{other_way}"
        problems.append(Problem((*key, name), message, declared[name].where))
    return values, unset


def _valid_part(data: dict[str, Any]) -> tuple[Spec, list[Problem]]:
    """The spec without its invalid keys, so that the rules can find what else is wrong in the same run."""
    invalid: list[Problem] = []
    while True:
        try:
            return Spec(**data), invalid
        except SpecError as error:
            invalid = invalid or error.problems  # later rounds only find the holes that we made
            for problem in error.problems:
                _remove(data, problem.key)


def _remove(data: dict[str, Any], key: Key) -> None:
    """Removes the deepest mapping entry that exists on the way to this key."""
    name = str(key[0])
    inner = data.get(name)
    if len(key) > 1 and isinstance(inner, dict) and key[1] in inner:
        _remove(inner, key[1:])
    else:
        data.pop(name, None)


def _follows_from(key: Key, invalid: list[Problem]) -> bool:
    """Whether a rule may be complaining only because an invalid key was left out."""
    for problem in invalid:
        if key[: len(problem.key)] == problem.key or (key != ("roles",) and problem.key[: len(key)] == key):
            return True
        if key[0] == problem.key[0] == "tune":
            return True
        if problem.key[0] == "roles" and problem.key[:2] == key[:2] and key[2:] in _NEEDED_BY.get(problem.key[2:], ()):
            return True
        lost_a_role = problem.key[0] == "roles" and len(problem.key) <= 2
        if key[-1] in ("command", "after") and lost_a_role:
            return True
        if key[-1] == "command" and any(_concerns(problem, name) for name in ("command", "code", "files")):
            return True
    return False


def _concerns(problem: Problem, name: str) -> bool:
    return name in problem.key or problem.message.endswith(f'"{name}"?')


def _reading_order(problem: Problem) -> tuple[str, int]:
    source, _, line = problem.where.rpartition(":")
    return (source, int(line)) if line.isdecimal() else (problem.where, 0)
