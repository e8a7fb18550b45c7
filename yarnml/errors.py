"""The errors that users are meant to read. Each names a cause and a way out, and carries the command's exit code."""

from collections.abc import Iterable
from dataclasses import dataclass

Key = tuple[str | int, ...]


class YarnmlError(Exception):
    """The base of every error that yarnml raises on purpose."""

    exit_code = 1


class UsageError(YarnmlError):
    """The request cannot work as it was made. Nothing was submitted."""

    exit_code = 2


class ClusterError(YarnmlError):
    """YARN, HDFS or Java refused, failed or did not answer."""

    exit_code = 4


class WaitTimeout(YarnmlError, TimeoutError):
    """A wait ran out of time. The job itself goes on."""

    exit_code = 5


@dataclass(frozen=True)
class Problem:
    """One mistake in a spec or a site file."""

    key: Key
    message: str
    where: str = ""  # "spec.yaml:7", or the flag that gave the value

    @property
    def dotted_key(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key).removeprefix(".")

    def __str__(self) -> str:
        key = "" if self.where == f"--set {self.dotted_key}" else self.dotted_key
        return ": ".join(part for part in (self.where, key, self.message) if part)


class SpecError(UsageError):
    """Everything that is wrong with a spec, at once."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The way out of a misspelling: the nearest choice, or all of them."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7):
        return f'did you mean "{by_lower_case[near[0]]}"?'
    return f"choose from {', '.join(by_lower_case.values())}" if by_lower_case else "there are none to choose from"
