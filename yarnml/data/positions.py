"""A position in a checkpoint's folder, and whether it fits the input that is open now."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yarnml.checkpoint import Checkpoint
from yarnml.data.ledger import FORMAT
from yarnml.errors import UsageError

Position = Mapping[str, Any] | Checkpoint | str | os.PathLike[str]

_CHANGES = {
    "files": "the input's files have changed",
    "reading": "`format`, `columns`, `filters`, `types`, `csv` or `skip_damaged` has changed",
    "shuffling": "`shuffle`, `seed` or `shuffle_buffer` has changed",
}


def save(position: Mapping[str, Any], folder: str | os.PathLike[str], name: str) -> None:
    path = Path(folder, file_name(name))
    if path.exists() and any(json.loads(path.read_bytes()).get(key) != position[key] for key in _CHANGES):
        raise UsageError(
            f"{path} is another data set's. Give each a name under the spec's `inputs`, or a subfolder of its own."
        )
    path.write_text(json.dumps(position))


def load(position: Position, name: str) -> object:
    if not isinstance(position, Checkpoint | str | os.PathLike):
        return position
    folder = position.folder if isinstance(position, Checkpoint) else Path(position)
    found = (
        [folder]
        if folder.is_file()
        else [*folder.glob(file_name(name)), *sorted(folder.glob(f"part-*/{file_name(name)}"))]
    )
    if not found:
        raise UsageError(
            f"{folder} has no {file_name(name)}. Call save_position() as you save, or leave `position` out."
        )
    try:
        return json.loads(found[0].read_bytes())
    except ValueError:
        raise UsageError(f"{found[0]} is damaged. Use an earlier checkpoint, or leave `position` out.") from None


def checked(position: object, identity: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(position, Mapping) or not all(isinstance(position.get(key), int) for key in ("format", "epoch")):
        raise UsageError("`position` is not what Dataset.position() returned. Pass that, a checkpoint, or None.")
    if position["format"] > FORMAT:
        raise UsageError(f"This position is from a later yarnml (format {position['format']}). Upgrade yarnml.")
    for key, change in _CHANGES.items():
        if position.get(key) != identity[key]:
            raise UsageError(f"Cannot resume from `position`: {change} since. Undo that, or leave the position out.")
    return dict(position)


def file_name(name: str) -> str:
    return f"{name}.position.json"
