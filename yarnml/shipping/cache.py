"""Things that are slow to make, kept in the user's cache under a key for what they were made from.

Beside each folder, KEY.whole has the time of its last use, KEY.lock is held by its builder, and KEY.use is shared by
its users and held alone by whoever removes it.
"""

import fcntl
import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from yarnml import folders
from yarnml.errors import UsageError
from yarnml.progress import Progress
from yarnml.shipping.archive import Blob

_UNUSED_SECONDS = 14 * 86400
_BUILD_SECONDS = 3600
_KINDS = ("archives", "environments")

_held: ContextVar[list[IO[bytes]] | None] = ContextVar("held", default=None)


class _Busy(Exception):
    pass


@contextmanager
def keeping() -> Iterator[None]:
    """Until this ends, nobody can remove what `cached` has given inside it."""
    locks: list[IO[bytes]] = []
    token = _held.set(locks)
    try:
        yield
    finally:
        _held.reset(token)
        for lock in locks:
            lock.close()


def kept_descriptors() -> list[int]:
    """A child that inherits these keeps the same folders for as long as it lives."""
    return [lock.fileno() for lock in _held.get() or []]


def cached(
    kind: str, facts: object, description: str, progress: Progress, build: Callable[[Path], object], *, holding: str
) -> Path:
    """The folder that `build` has filled, now or earlier. What an interrupted build left is never trusted.

    Nor is a folder in which the pattern `holding` finds nothing, as when a cleaner of old files has been through it.
    """
    folder = folders.cache() / kind / hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()[:24]
    whole = folder.with_suffix(".whole")

    def is_whole() -> bool:
        return whole.exists() and any(folder.glob(holding))

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _using(folder):
            if not is_whole():
                with progress.step(description), folder.with_suffix(".lock").open("a+b") as lock:
                    _lock(lock, fcntl.LOCK_EX)
                    if not is_whole():
                        _make_room()
                        _fill(folder, whole, build)
            whole.touch()
    except _Busy:
        raise UsageError(f"Another yarnml has been busy with {folder} for an hour. End it, and try again.") from None
    except OSError as error:
        raise UsageError(f"{description} failed: {error}. If {folder.parent} is full, set XDG_CACHE_HOME.") from None
    return folder


def cached_archive(facts: object, what: str, progress: Progress, pack: Callable[[Path], Blob]) -> Blob:
    """`pack` is given a scratch folder."""

    def build(folder: Path) -> None:
        (folder / "scratch").mkdir()
        blob = pack(folder / "scratch")
        blob.path.rename(folder / blob.name)
        shutil.rmtree(folder / "scratch")

    folder = cached("archives", facts, f"Preparing {what} (once)", progress, build, holding="*.tar.gz")
    archive = next(folder.glob("*.tar.gz"))
    return Blob(archive, archive.name.removesuffix(".tar.gz"), what, ".tar.gz")


def unused(seconds: float) -> Iterator[Path]:
    """With what interrupted builds have left. Nobody can begin to use one until the caller asks for the next."""
    for folder in (each for kind in _KINDS for each in sorted((folders.cache() / kind).glob("[0-9a-f]" * 24))):
        whole = folder.with_suffix(".whole")
        with folder.with_suffix(".use").open("a+b") as lock:
            is_free = _try_lock(lock, fcntl.LOCK_EX) and folder.exists()
            if is_free and (not whole.exists() or time.time() - whole.stat().st_mtime >= seconds):
                yield folder


def remove(folder: Path) -> None:
    """One that `unused` has just given."""
    folder.with_suffix(".whole").unlink(missing_ok=True)
    shutil.rmtree(folder)


@contextmanager
def _using(folder: Path) -> Iterator[None]:
    lock, held = folder.with_suffix(".use").open("a+b"), _held.get()
    try:
        _lock(lock, fcntl.LOCK_SH)
        yield
    finally:
        if held is None:
            lock.close()
        else:
            held.append(lock)


def _lock(file: IO[bytes], mode: int) -> None:
    deadline = time.monotonic() + _BUILD_SECONDS
    while not _try_lock(file, mode):
        if time.monotonic() > deadline:
            raise _Busy
        time.sleep(0.1)


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _fill(folder: Path, whole: Path, build: Callable[[Path], object]) -> None:
    whole.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        build(folder)  # in place, since a virtual environment cannot be moved
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    whole.touch()


def _make_room() -> None:
    for folder in unused(_UNUSED_SECONDS):
        with suppress(OSError):  # no reason to fail a submission, and `yarnml clean` will name it
            remove(folder)
