"""How soon trivial tasks start, and how soon the command then ends, beside bare skein."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.harness import Table, interleaved, run, sandbox_processes
from benchmarks.launch import phases

_BARE_SKEIN = Path(__file__).with_name("bare_skein.py")
_SETTLING_SECONDS = 1.5  # for YARN's tidying up, which must not count against the next contender

Contender = Callable[[], dict[str, float]]


def write_spec(path: Path, command: str | list[str], tasks: int = 1, mib: int = 256) -> Path:
    path.write_text(json.dumps({"command": command, "roles": {"worker": {"instances": tasks, "memory": mib}}}))
    return path


def four(table: Table, scratch: Path) -> None:
    contenders = _contenders(scratch, tasks=4, mib=256)
    run("skein", "driver", "start", "--log", scratch / "skein.log")
    try:
        samples = interleaved(contenders, repeats=5)
    finally:
        run("skein", "driver", "stop")
    cold, warm, skein, kept = samples.values()
    table.compare("Four tasks, with a kept driver", warm["launch"], skein["launch"], most=0.7)
    table.compare("The same, against skein with a kept driver", warm["launch"], kept["launch"], most=None)
    table.compare("Four tasks, with no process left from before", cold["launch"], skein["launch"], most=1)
    table.compare("Last task's exit to the command's", warm["exit"], skein["exit"], most=None)
    table.bound("The same", warm["exit"], most=1, unit="s")
    phases.report(samples)
    phases.draw(samples)


def hundred(table: Table, scratch: Path) -> None:
    for warm_up in _contenders(scratch, tasks=2, mib=128, names=("yarnml, kept driver", "skein")).values():
        warm_up()
    contenders = _contenders(scratch, tasks=100, mib=128, names=("yarnml, kept driver", "skein"))
    samples = interleaved(contenders, repeats=3, warms_up=False)
    ours, skein = samples.values()
    table.compare("A hundred tasks", ours["launch"], skein["launch"], most=1)
    phases.report(samples)


def _contenders(scratch: Path, tasks: int, mib: int, names: tuple[str, ...] = ()) -> dict[str, Contender]:
    # skein gets the two options that the sandbox gives our driver too. They keep a JVM from asking DNS.
    hosts = f"-Djdk.net.hosts.file={scratch}/sandbox/etc/hosts -Djava.net.preferIPv4Stack=true"
    os.environ.update(SKEIN_CONFIG=str(scratch / "skein"), SKEIN_DRIVER_JAVA_OPTIONS=hosts)
    stamps = scratch / "stamps"
    task = f"date +%s.%N >> {stamps}"
    ours = ("yarnml", "submit", write_spec(scratch / "trivial.json", task, tasks, mib))
    skein = (sys.executable, _BARE_SKEIN, str(tasks), str(mib), task)

    def cold() -> dict[str, float]:
        for driver in (drivers := sandbox_processes("com.anaconda.skein.Driver")):
            driver.kill()
        psutil.wait_procs(drivers, timeout=5)
        return _time_launch(stamps, tasks, *ours)

    everyone = {
        "yarnml, new driver": cold,
        "yarnml, kept driver": lambda: _time_launch(stamps, tasks, *ours),  # which has served that one job alone
        "skein": lambda: _time_launch(stamps, tasks, *skein),
        "skein, kept driver": lambda: _time_launch(stamps, tasks, *skein, "--kept"),
    }
    return {name: everyone[name] for name in names or everyone}


def _time_launch(stamps: Path, tasks: int, *command: str | Path) -> dict[str, float]:
    """Each task's only line appends the time to `stamps`, so it marks both the task's start and its end."""
    stamps.write_text("")
    began = time.time()
    run(*command)
    ended = time.time()
    times = [float(line) for line in stamps.read_text().split()]
    assert len(times) == tasks, times
    time.sleep(_SETTLING_SECONDS)
    return {"launch": max(times) - began, "exit": ended - max(times), **phases.of_last_job(began, max(times))}
