"""yarnml under strain: more jobs at once than there is room for, and then job after job with a process killed in each.

It fails if a verdict is untrue, or if a process, port, file or application is left.
"""

import argparse
import os
import random
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import applications, hdfs, sandbox, sandbox_processes
from benchmarks.soak import leftovers
from benchmarks.soak.job import LONGEST_SECONDS, VICTIMS, Fate, Job
from benchmarks.soak.verdicts import judge

ROOM = 5  # for jobs of a master with 512 MiB and two tasks with 256, on two nodes
_SETTINGS = {
    "yarn.nodemanager.resource.memory-mb": ROOM * 1024 // 2,
    "yarn.scheduler.maximum-allocation-mb": ROOM * 1024 // 2,
    "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 200,
}


def report(job: Job, ending: str, problems: list[str]) -> list[str]:
    blow = f"{job.fate.victim} {'struck' if job.was_struck else 'missed'}" if job.fate.victim else "left alone"
    print(f"{time.strftime('%X')} {job.name}: {blow}, {ending}", flush=True)
    if problems:
        print(*problems, job.fate, job.printed("diary"), job.printed("stderr"), sep="\n", flush=True)
    return [f"{job.name}: {problem}" for problem in problems]


def crowd(count: int, scratch: Path) -> list[str]:
    jobs = [Job(f"crowd-{number}", Fate(code=3 * (number % 5 == 4)), scratch) for number in range(count)]
    deadline, most_running, most_waiting = time.monotonic() + LONGEST_SECONDS, 0, 0
    while any(job.client.poll() is None for job in jobs) and time.monotonic() < deadline:
        states = Counter(each["state"] for each in applications("states=ACCEPTED,RUNNING"))
        most_running, most_waiting = max(most_running, states["RUNNING"]), max(most_waiting, states["ACCEPTED"])
        time.sleep(1)
    problems = [problem for job in jobs for problem in report(job, *judge(job))]
    print(f"Of {count} jobs at once, up to {most_running} ran and up to {most_waiting} waited.")
    return problems + leftovers.lasting(leftovers.running)


def series(count: int, seed: int, victims: list[str], minutes: float, scratch: Path) -> list[str]:
    deadline, problems = time.monotonic() + minutes * 60, []
    blows, endings = Counter(), Counter()
    for number in range(count):
        if time.monotonic() > deadline:
            break
        job = Job(f"series-{number}", Fate.drawn(random.Random(f"{seed} {number}"), victims), scratch)
        job.suffer()
        ending, lies = judge(job)
        problems += report(job, ending, lies + leftovers.lasting(leftovers.running))
        blows[job.fate.victim if job.was_struck else "nobody"] += 1
        endings[ending] += 1
    print(f"{endings.total()} of {count} jobs in a row, with seed {seed}.")
    print(f"Struck: {dict(blows)}\nEnded: {dict(endings)}")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=200, help="in a row")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="after which the row starts no more")
    parser.add_argument("--victim", action="append", choices=VICTIMS, help="by default, any")
    options = parser.parse_args()
    victims = options.victim or list(VICTIMS)
    with sandbox(*(f"--set={key}={value}" for key, value in _SETTINGS.items())) as scratch:
        (scratch / "tmp").mkdir()
        os.environ.update(TMPDIR=str(scratch / "tmp"), XDG_CACHE_HOME=str(scratch / "cache"))  # which `clean` empties
        hdfs().mkdirs("/soak")
        ports = leftovers.ports()
        problems = crowd(options.at_once, scratch) + series(
            options.jobs, options.seed, victims, options.minutes, scratch
        )
        problems += (f"something listens on {address}" for address in leftovers.ports() - ports)
        problems += leftovers.lasting(leftovers.files)
    problems += (f"process {each.pid} outlived the sandbox" for each in sandbox_processes())
    print("\n".join(problems) or "Every verdict was true, and nothing was left.")
    sys.exit(bool(problems))


main()
