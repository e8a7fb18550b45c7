"""What is still there that should not be: applications, processes, ports and files."""

import getpass
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import applications, hdfs, run, sandbox_processes

_SETTLING_SECONDS = 90
_MAY_STAY = ("-Dsandbox.daemon=", "com.anaconda.skein.Driver", "yarn/keeper.py")


def lasting(look: Callable[[], Iterator[str]]) -> list[str]:
    """YARN tidies up in its own time."""
    deadline = time.monotonic() + _SETTLING_SECONDS
    while (found := list(look())) and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def running() -> Iterator[str]:
    yield from (f"{each['id']} is live" for each in applications("states=NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"))
    for process in sandbox_processes():
        with suppress(psutil.Error):
            if not any(sign in (line := " ".join(process.cmdline())) for sign in _MAY_STAY):
                yield f"process {process.pid} lives: {line[:200]}"


def ports() -> set[tuple[str, int]]:
    """All on which the sandbox's processes listen, but for the kept driver's."""
    pids = {each.pid for each in sandbox_processes()} - {each.pid for each in sandbox_processes(_MAY_STAY[1])}
    return {each.laddr for each in psutil.net_connections("tcp") if each.status == "LISTEN" and each.pid in pids}


def files() -> Iterator[str]:
    """After `yarnml clean`, no staging folder, half-written file or unpublished output may remain."""
    run("yarnml", "clean", "--older-than=0s")
    home = f"/user/{getpass.getuser()}"
    for entry in hdfs().list_status("/", recursive=True):
        is_hidden = entry.path.rpartition("/")[2].startswith(".") and entry.path.rpartition("/")[0] != home
        if is_hidden or entry.path.startswith(f"{home}/.skein/"):
            yield f"HDFS has {entry.path}"
    nodes = Path(os.environ["YARNML_SANDBOX"], "data").glob("node*/local/usercache/*/appcache/*")
    for path in (*nodes, *Path(os.environ["TMPDIR"]).iterdir()):
        yield f"this machine has {path}, with {[str(each.relative_to(path)) for each in path.rglob('*')][:10]}"
