"""Publishing a model's next version, from a task or from anywhere else, for a service to take up."""

import os
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.storage import Location, modified_at
from yarnml.progress import Progress
from yarnml.shipping.upload import upload
from yarnml.shipping.versions import following, versions

__all__ = ["publish"]

_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def publish(url: str | os.PathLike[str], keep: int | None = 5) -> Iterator[Path]:
    """Gives an empty folder to write into. Once the block ends without an error, that is the newest version at `url`.

    Blocks until it is there. Then only the newest `keep` versions stay, or all of them if `keep` is None.
    """
    if keep is not None and keep < 1:
        raise ValueError(f"keep is {keep}, and must be at least 1, or None to keep every version")
    home = _location(os.fspath(url))
    with tempfile.TemporaryDirectory(prefix="yarnml-model-") as scratch:
        yield Path(scratch)
        if not any(path.is_file() for path in Path(scratch).rglob("*")):
            raise UsageError(f"Nothing was published to {home}. Write the model's files into the folder given.")
        _add(Path(scratch), home)
    try:
        _prune(home, keep)
    except ClusterError as error:
        Progress().warn(f"The model was published, but something old was left. {error}")


def _location(url: str) -> Location:
    try:
        return Location.parse(url if ":/" in url else str(Path(url).absolute()))
    except ValueError as error:
        raise UsageError(f"Cannot publish a model there: {error}.") from None


def _add(folder: Path, home: Location) -> None:
    staged = _hidden_in(home)
    try:
        upload(folder, staged)
        while not _take_next_number(staged, home):
            pass  # each round that is lost is another publisher's success
    except BaseException:
        with suppress(ClusterError):
            staged.remove()
        raise


def _take_next_number(staged: Location, home: Location) -> bool:
    number = following(next(reversed(versions(home)), None))
    try:
        staged.rename(home / number)
    except (FileExistsError, ClusterError):
        if any(each.name == number for each in versions(home)):
            return False
        if (home / number).exists():
            raise UsageError(f"{home / number} is a file, and stands where the next version goes. Move it.") from None
        raise
    return True


def _prune(home: Location, keep: int | None) -> None:
    """A version is hidden first, so that no service finds half of one."""
    for version in (home / each.name for each in versions(home)[: -keep if keep else 0]):
        try:
            version.rename(hidden := _hidden_in(home))
            hidden.remove()
        except ClusterError:
            if version.exists():  # or another publisher was quicker
                raise
    for name, entry in home.children().items():
        if re.fullmatch(r"\.[0-9a-f]{32}\.partial", name) and time.time() - modified_at(entry) > _ABANDONED_SECONDS:
            (home / name).remove()  # its publisher was killed


def _hidden_in(home: Location) -> Location:
    return home / f".{uuid.uuid4().hex}.partial"
