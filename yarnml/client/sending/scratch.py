"""A submission's private folder on this machine. Its name says whose it is, so that a dead one's can be removed."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from yarnml.shipping.claims import Submitter


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"{_prefix()}{os.getpid()}-") as folder:
        yield Path(folder)


def abandoned() -> Iterator[Path]:
    """Those of this user's killed submissions. They may hold a job's secrets."""
    machine = Submitter.this_process().machine
    for folder in sorted(Path(tempfile.gettempdir()).glob(f"{_prefix()}*-*")):
        pid = folder.name.split("-")[2]
        if pid.isdecimal() and Submitter(machine, int(pid)).is_known_to_be_gone and _is_own(folder):
            yield folder


def _is_own(folder: Path) -> bool:
    try:
        return folder.lstat().st_uid == os.getuid()
    except FileNotFoundError:  # its submission has just ended
        return False


def _prefix() -> str:
    """Machines and containers may share a folder, and each has process ids of its own."""
    return f"yarnml-{hashlib.sha256(repr(Submitter.this_process().machine).encode()).hexdigest()[:8]}-"
