"""The variables that a task's own process reads. They stand apart so that importing `yarnml.task` loads little."""

import os

AGENT_SOCKET = "YARNML_AGENT"  # the path at which the task's agent listens
PARAMS = "YARNML_PARAMS"
CLUSTER = "YARNML_CLUSTER"
HOMES = "YARNML_HOMES"  # `home*processes` for each task that reads an input with this one, by rank
LISTS = (CLUSTER, HOMES, "TF_CONFIG", "CLUSTER_SPEC")  # these grow with the job
IN_FILE = "@"  # then a path, in place of a list too long for a variable. It is no JSON, so nothing can overlook it

_LONGEST_BYTES = 128 << 10  # Linux's MAX_ARG_STRLEN, with the name, the = and the closing NUL


def variable_name(prefix: str, name: str) -> str:
    """The variable that carries an input or an output, such as YARNML_OUTPUT_MODEL."""
    return f"YARNML_{prefix}_{name.upper().replace('-', '_')}"


def is_too_long(name: str, value: str) -> bool:
    return len(f"{name}={value}".encode()) >= _LONGEST_BYTES


def whole(name: str) -> str:
    """A variable that may be too long to be one. Empty if it is not set."""
    value = os.environ.get(name, "")
    if not value.startswith(IN_FILE):
        return value
    with open(value.removeprefix(IN_FILE)) as file:  # noqa: PTH123 (pathlib would slow the import)
        return file.read()
