"""One job a key. Submitters take numbered turns at it, and each turn is settled once, by whoever is first.

N.turn   who has taken it
N.job    the id of its job; empty if its submitter was given up on

A job's master settles its own turn before it starts a task. So a submitter that was only slow starts no twin.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.storage import Location

FORMAT = 1
_TAG = "yarnml:key="


@dataclass(frozen=True)
class Turn:
    folder: Location
    number: int

    @classmethod
    def latest(cls, keys: Location, key: str) -> "Turn":
        """Number 0 if nobody has had one."""
        folder = keys / _digest(key)
        numbers = (name.removesuffix(".turn") for name in folder.children() if name.endswith(".turn"))
        return cls(folder, max(map(int, numbers), default=0))

    @property
    def following(self) -> "Turn":
        return Turn(self.folder, self.number + 1)

    @property
    def tag(self) -> str:
        """By which YARN finds the job of a turn that is not settled yet."""
        return f"{_TAG}{self.folder.name}.{self.number}"

    @property
    def outcome(self) -> Location:
        return self.folder / f"{self.number}.job"

    def take(self, holder: dict[str, Any]) -> bool:
        content = json.dumps({"format": FORMAT, **holder}).encode()
        try:
            (self.folder / f"{self.number}.turn").write_atomically([content], replace_existing=False)
        except FileExistsError:
            return False
        return True

    def holder(self) -> dict[str, Any]:
        file = self.folder / f"{self.number}.turn"
        try:
            fields = dict(json.loads(file.read()))
            if fields["format"] > FORMAT:
                raise UsageError(f"{file} is from a later yarnml (format {fields['format']}). Upgrade yarnml.")
        except (ValueError, TypeError, KeyError) as error:
            raise ClusterError(f"{file} is damaged ({error!r}). Remove it.") from None
        return fields

    def job_id(self) -> str | None:
        """None until it is settled."""
        return self.outcome.read().decode() if self.outcome.exists() else None


def settle(outcome: Location, job_id: str) -> str:
    """Returns the id that stands, which is another's if they were first."""
    if not outcome.exists():
        with suppress(FileExistsError):
            outcome.write_atomically([job_id.encode()], replace_existing=False)
    return outcome.read().decode()


def has_key(tags: list[str], key: str) -> bool:
    """Whether a job with these tags was submitted under that key."""
    return any(tag.startswith(f"{_TAG}{_digest(key)}.") for tag in tags)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()[:32]
