"""The file that says which rows an output holds, so that a later run can tell whether it may add to them."""

import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from yarnml.data.errors import DataError

FORMAT = 1

_DIFFERENCES = {
    "source": "another input",
    "files": "other files in the input",
    "reading": "other options to open()",
    "keep": "another `keep`",
    "version": "another `version`",
    "inputs": "other files in the job's other inputs",
    "params": "another trial's values",
}


@dataclass(frozen=True)
class Recipe:
    """All that decides the rows, as far as yarnml can see it. It cannot see into the function."""

    source: str
    files: str
    reading: str
    keep: list[str]
    version: str | None
    inputs: dict[str, str]
    params: dict[str, Any]

    @property
    def tells_the_model(self) -> bool:
        return self.version is not None or bool(self.inputs)

    def difference_from(self, other: "Recipe") -> str | None:
        return next((words for key, words in _DIFFERENCES.items() if getattr(self, key) != getattr(other, key)), None)


@dataclass(frozen=True)
class Manifest:
    id: str  # new each time that the folder is begun afresh
    job: str | None  # that began it, or last finished it
    recipe: Recipe
    empty: list[int] = field(default_factory=list)  # the shards without rows, which have no part

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes) -> "Manifest":
        try:
            stored = json.loads(data)
            if stored["format"] > FORMAT:
                raise DataError(f"was written by a later yarnml (format {stored['format']})")
            recipe = Recipe(**{each.name: stored["recipe"][each.name] for each in fields(Recipe)})
            return cls(stored["id"], stored["job"], recipe, list(stored["empty"]))
        except (ValueError, KeyError, TypeError):
            raise DataError("has a damaged manifest") from None
