"""Site files, the spec and the flags, laid over each other. Nothing here needs pydantic, so `status` starts quickly."""

import os
from dataclasses import replace
from pathlib import Path

from yarnml import folders
from yarnml.errors import Key, Problem, UsageError
from yarnml.spec.document import Node, parse, read_file

SITE_FILE = "yarnml.yaml"

# Their keys are the user's own, and may hold dots.
_OPEN_MAPPINGS = ("env", "files", "params")


def read_site_files(cluster_folder: Path | None, problems: list[Problem]) -> list[Node]:
    """Lowest precedence first."""
    named = os.environ.get("YARNML_CONF_DIR")
    if named and not Path(named).is_dir():
        raise UsageError(f"YARNML_CONF_DIR is {named}, which is no folder. Name the one that holds {SITE_FILE}.")
    places = [Path("/etc/yarnml"), cluster_folder, folders.config(), Path(named) if named else None]
    return [read_file(place / SITE_FILE, problems) for place in places if place and os.access(place / SITE_FILE, 0)]


def merge(lower: Node, upper: Node, key: Key = (), *, null_is_unset: bool = False) -> Node:
    """Mappings merge key by key. Anything else is replaced, as is a mapping that stands for one choice."""
    if upper.value is None and null_is_unset and not (len(key) == 2 and key[0] in ("timeouts", "params")):
        return lower
    is_one_choice = key[-1:] == ("python",) or (len(key) == 2 and key[0] == "secrets")
    if is_one_choice or not (isinstance(lower.value, dict) and isinstance(upper.value, dict)):
        return upper
    entries = dict(lower.value)
    for name, node in upper.value.items():
        entries[name] = (
            merge(entries[name], node, (*key, name), null_is_unset=null_is_unset) if name in entries else node
        )
    return replace(lower, value=entries)


def role_names(spec: Node) -> list[str]:
    return list(spec.entries["roles"].entries if "roles" in spec.entries else ()) or ["worker"]


def with_defaults(defaults: Node, spec: Node) -> Node:
    """A site's settings for a role apply to specs that have that role, and add it to none."""
    entries = dict(defaults.entries)
    if "roles" in entries:
        fitting = {name: node for name, node in entries["roles"].entries.items() if name in role_names(spec)}
        entries["roles"] = replace(entries["roles"], value=fitting)
    return merge(replace(spec, value=entries), spec, null_is_unset=True)


def assignment(key: list[str], value: Node) -> Node:
    """The layer that sets one key."""
    for part in reversed(key):
        value = replace(value, value={part: value})
    return value


def override(dotted_key: str, value: object, folder: Path, problems: list[Problem]) -> Node:
    """The layer for `--set KEY=VALUE`. Text stays as typed unless it is `null` or starts with [ or {."""
    where = f"--set {dotted_key}"
    key = dotted_key.split(".")
    start = 2 if key[0] == "roles" else 0
    if key[0] == "inputs" and key[2:4] == ["kafka", "settings"] and len(key) > 4:
        key = [*key[:4], ".".join(key[4:])]  # as in security.protocol, whose value may be {secret: NAME}
    if len(key) > start + 1 and key[start] in _OPEN_MAPPINGS:
        key = [*key[: start + 1], ".".join(key[start + 1 :])]
    elif isinstance(value, str) and (value == "null" or value.startswith(("[", "{"))):
        return assignment(key, parse(value, where, folder, problems, with_lines=False))
    return assignment(key, Node.of(value, where, folder))
