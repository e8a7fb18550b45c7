"""Mistakes that no single key shows: between keys, against the site's limits, and against this machine's files."""

import os
import posixpath
import shlex
from collections.abc import Iterator
from pathlib import Path

from yarnml.errors import Key, suggestion
from yarnml.protocol.units import parse_duration
from yarnml.protocol.variables import variable_name
from yarnml.spec.model import ARCHIVE_SUFFIXES, source_name
from yarnml.spec.python_call import as_python_call
from yarnml.spec.python_choice import Python
from yarnml.spec.resolved import ResolvedSpec, is_url

MOST_TASKS = 100_000
SMALLEST_MASTER_MIB = 384
MOST_TAGS = 5  # YARN takes 10, and the rest are kept for yarnml

_ENVIRONMENT_SUFFIXES = (*ARCHIVE_SUFFIXES, ".pex")

Finding = tuple[Key, str]


def check(job: ResolvedSpec) -> Iterator[Finding]:
    for rule in (
        _commands,
        _order,
        _sizes,
        _bounds,
        _independence,
        _preload,
        _limits,
        _names,
        _code,
        _files,
        _python,
        _secrets,
        _topics,
        _outputs,
    ):
        yield from rule(job)


def _commands(job: ResolvedSpec) -> Iterator[Finding]:
    without = [name for name, role in job.roles.items() if not (role.command or job.spec.command)]
    if len(without) == len(job.roles) > 0:
        yield ("command",), "is missing; say what to run, as in `command: python train.py`"
    else:
        yield from ((("roles", name), "has no command; give one to it or to the job") for name in without)
    if job.spec.code is None and not job.spec.framework.startswith("tony-"):  # which must run whatever TonY ran
        for name in job.roles:
            key = job.key_for(name, "command")
            if script := _unshipped_file(job, name, key):
                yield key, f"names {script}, which is beside the spec and would not be shipped; add `code: .`"


def _unshipped_file(job: ResolvedSpec, role: str, key: Key) -> str | None:
    command = job.roles[role].command or job.spec.command or []
    try:
        words = _shell_words(command) if isinstance(command, str) else command
    except ValueError:
        return None  # quoting that only bash can judge
    shipped = {posixpath.normpath(name).partition("/")[0] for name in job.files_of(role)}
    for before, word in zip(["", *words], words, strict=False):
        module = word.replace(".", "/")
        for name in (f"{module}.py", f"{module}/__main__.py") if before == "-m" else (word.rpartition("=")[2],):
            is_read_here = not name.startswith(("/", "~")) and before not in (">", ">>")
            is_shipped = posixpath.normpath(name).partition("/")[0] in shipped or "." in shipped
            path = job.tree.folder / name
            if is_read_here and not is_shipped and os.access(path, os.F_OK) and path.is_file():
                return name
    return None


def _shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def _order(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        for field, others in role.awaited.items():
            for other in (each for each in others if each not in job.declared_roles):
                yield ("roles", name, field), f'there is no role "{other}"; {suggestion(other, job.declared_roles)}'
        if role.outlives and (name in role.outlives.roles or not role.outlives.roles):
            yield ("roles", name, "outlives"), "needs `roles` other than this one; name those that end first"
        key = ("roles", name, "after")
        if name in job.roles_before(name):
            circle = sorted(other for other in job.roles_before(name) if name in job.roles_before(other))
            yield key, f"goes in a circle through {', '.join(circle)}, so none could start; remove one `after`"


def _sizes(job: ResolvedSpec) -> Iterator[Finding]:
    tasks = job.copies * sum(role.most + role.spares for role in job.roles.values())
    if not 0 < tasks <= MOST_TASKS:
        yield ("roles",), f"{tasks} tasks are asked for; a job has from 1 to {MOST_TASKS}, so change `instances`"
    if len(job.spec.tags) > MOST_TAGS:
        yield ("tags",), f"there are {len(job.spec.tags)}, and YARN leaves room for {MOST_TAGS}; remove some"
    if job.spec.master.memory < SMALLEST_MASTER_MIB:
        yield ("master", "memory"), f"the master holds a JVM and a Python; give it at least {SMALLEST_MASTER_MIB}m"
    if job.spec.timeouts.heartbeat and parse_duration(job.spec.timeouts.heartbeat) < 1:
        yield ("timeouts", "heartbeat"), "would take any busy node for a dead one; make it at least 1s"
    if job.spec.timeouts.stall and parse_duration(job.spec.timeouts.stall) < 1:
        yield ("timeouts", "stall"), "would take any start for a stall; make it at least 1s"


def _bounds(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        if role.fewest > role.most:
            key = "min_instances" if role.min_instances else "instances"
            yield ("roles", name, key), f"{role.fewest} is above max_instances, {role.most}; change one"
        elif "instances" in role.model_fields_set and not role.fewest <= role.instances <= role.most:
            yield ("roles", name, "instances"), f"is not from {role.fewest} to {role.most}; remove it"
        if role.autoscale and role.autoscale.is_on and not role.is_elastic:
            yield ("roles", name, "autoscale"), "needs bounds; add min_instances and max_instances"


def _independence(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        for field in ["start"] * (role.start == "alone") + ["may_fail"] * role.may_fail:
            if role.is_elastic:
                yield ("roles", name, field), "does not go with min_instances and max_instances; keep one"
            elif job.spec.inputs or job.spec.checkpoints:
                yield ("roles", name, field), "`inputs` and `checkpoints` count on every task being there; keep one"
        if role.start == "alone" and role.restart == "gang":
            yield ("roles", name, "restart"), "a task that starts alone restarts alone; remove it"


def _preload(job: ResolvedSpec) -> Iterator[Finding]:
    for name, role in job.roles.items():
        command = role.command or job.spec.command
        if job.preload_of(name) and command and not as_python_call(command):
            forms = "`python FILE …` or `python -m MODULE …`, with no shell syntax such as $, |, && or *"
            yield job.key_for(name, "command"), f"under `preload` it must be {forms}; or set roles.{name}.preload=[]"


def _limits(job: ResolvedSpec) -> Iterator[Finding]:
    limits, run = job.site.limits, job.spec.timeouts.run
    for what, asked, most in (
        ("tasks", sum(role.most + role.spares for role in job.roles.values()), limits.tasks),
        ("gpus", sum((role.most + role.spares) * role.gpus for role in job.roles.values()), limits.gpus),
    ):
        if most is not None and (asked := asked * job.copies) > most:
            key = ("tune", "parallel") if job.copies > 1 else ("roles",)
            yield key, f"{asked} {what} is above this site's limit of {most} (limits.{what}); ask for fewer"
    if run and limits.run_time and parse_duration(run) > parse_duration(limits.run_time):
        yield ("timeouts", "run"), f"{run} is above this site's limit of {limits.run_time} (limits.run_time); lower it"
    allowed = limits.queues
    if allowed is not None and job.spec.queue.removeprefix("root.") not in allowed:
        yield ("queue",), f'this site does not allow "{job.spec.queue}" (limits.queues); {suggestion("", allowed)}'


def _names(job: ResolvedSpec) -> Iterator[Finding]:
    for section, prefix in (("inputs", "INPUT"), ("outputs", "OUTPUT")):
        owners: dict[str, str] = {}
        for name in getattr(job.spec, section):
            variable = variable_name(prefix, name)
            if owners.setdefault(variable, name) != name:
                yield (section, name), f'shares {variable} with "{owners[variable]}"; rename one'
    for name in job.spec.secrets:
        if name in job.spec.env or any(name in role.env for role in job.roles.values()):
            yield ("secrets", name), "is also set in env; keep one"


def why_missing(path: Path) -> str | None:
    if os.access(path, os.R_OK):
        return None
    if os.access(path, os.F_OK):
        return f"{path} may not be read; check its permissions"
    siblings = [sibling.name for sibling in path.parent.glob("*")] if os.access(path.parent, os.R_OK) else []
    advice = suggestion(path.name, siblings)
    return f"{path} does not exist; {advice if advice.endswith('?') else 'check the path'}"


def _code(job: ResolvedSpec) -> Iterator[Finding]:
    if job.spec.code is not None:
        folder = job.path(("code",), job.spec.code)
        if is_url(job.spec.code) and not job.spec.code.startswith("file:"):
            yield ("code",), "must be a folder on this machine; name a URL under `files`"
        elif why := why_missing(folder):
            yield ("code",), why
        elif not folder.is_dir():
            yield ("code",), f"{folder} is a file; name its folder, or list it under `files`"


def _files(job: ResolvedSpec) -> Iterator[Finding]:
    for role in job.roles:
        for destination, (key, file) in job.files_of(role).items():
            if posixpath.normpath(destination).partition("/")[0] in ("", ".."):
                yield key, "the destination must lie inside the working directory; give a relative path"
            elif posixpath.normpath(destination) == "." and (file.shared or not file.source):
                yield key, "the working directory is each task's own; give this a name inside it"
            if file.unpack and not source_name(file.source).lower().endswith(ARCHIVE_SUFFIXES):
                yield (
                    key,
                    f"cannot unpack {source_name(file.source)}; the known kinds are {', '.join(ARCHIVE_SUFFIXES)}",
                )
            elif job.url(key, file.source).startswith("file:") and (why := why_missing(job.path(key, file.source))):
                yield key, why


def _python(job: ResolvedSpec) -> Iterator[Finding]:
    optunas = [(("tune", "python"), job.spec.tune.python)] if job.searches and job.spec.tune else []
    for key, choice in (*map(job.python_of, job.roles), *optunas):
        if not isinstance(choice, Python):
            continue
        if choice.path and "/" in choice.path and not choice.path.startswith("/"):
            yield (*key, "path"), "is looked up on the nodes; give an absolute path"
        if choice.archive and not source_name(choice.archive).lower().endswith(_ENVIRONMENT_SUFFIXES):
            yield (*key, "archive"), f"is of no known kind; the accepted ones are {', '.join(_ENVIRONMENT_SUFFIXES)}"
        conda_file = choice.conda if choice.conda and choice.conda.lower().endswith((".yml", ".yaml")) else None
        for name, file in (("requirements", choice.requirements), ("conda", conda_file), ("archive", choice.archive)):
            if file and job.url(key, file).startswith("file:") and (why := why_missing(job.path(key, file))):
                yield (*key, name), why
            elif file and name != "archive" and is_url(file):
                yield (*key, name), "must be a file on this machine; download it first"


def unset_secrets(job: ResolvedSpec) -> Iterator[Finding]:
    for name, secret in job.spec.secrets.items():
        if secret.env is not None and not os.environ.get(secret.env):
            yield ("secrets", name), f"the variable {secret.env} is unset or empty here; export it before you submit"


def _secrets(job: ResolvedSpec) -> Iterator[Finding]:
    for name, secret in job.spec.secrets.items():
        key = ("secrets", name)
        if secret.file is not None and (why := why_missing(job.path(key, secret.file))):
            yield key, why
    key = ("security", "keytab")
    if job.spec.security.keytab and (why := why_missing(job.path(key, job.spec.security.keytab))):
        yield key, why


def _topics(job: ResolvedSpec) -> Iterator[Finding]:
    for name, source in job.spec.inputs.items():
        if source.kafka:
            yield from source.kafka.mistakes(("inputs", name, "kafka"), job.spec.secrets)


def _outputs(job: ResolvedSpec) -> Iterator[Finding]:
    folders: dict[Key, str] = {("outputs", name): output.path for name, output in job.spec.outputs.items()}
    folders |= {("checkpoints",): job.spec.checkpoints.path} if job.spec.checkpoints else {}
    folders |= {("tensorboard",): job.spec.tensorboard} if job.spec.tensorboard else {}
    folders |= {("tune", "study"): job.spec.tune.study} if job.spec.tune and job.spec.tune.study else {}
    for key, path in folders.items():
        if not job.url(key, path).startswith(("hdfs:/", "viewfs:/", "file:/")):
            yield key, f"cannot publish to {path}; use an hdfs://, viewfs:// or file:// URL"
