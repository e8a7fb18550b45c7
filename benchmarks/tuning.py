"""How busy a search keeps its containers, what pruning saves on the example, and how a large study answers."""

import json
import os
import shlex
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import yarnml
from benchmarks.harness import Table, run, sandbox
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.hadoop import http

SPECS = Path(__file__).parents[1] / "specs"
REPEATS, SEEDS = 3, 5
SLOTS, TRIALS = 4, 24
FIVE_SECONDS = "start=$EPOCHREALTIME; sleep 5; echo loss={x}; echo $CONTAINER_ID ran $start $EPOCHREALTIME"
SHARED_DISK = {"path": "current"}


def search(command: str, **tune: object) -> dict:
    keys = {"minimize": "loss", "space": {"x": {"low": 0.0, "high": 1.0}}, "python": SHARED_DISK, **tune}
    return {"command": command, "python": "none", "roles": {"worker": {"memory": "256m"}}, "tune": keys}


def runs_by_container(job: yarnml.Job) -> list[list[tuple[float, float]]]:
    """By the trials' own clocks."""
    runs = defaultdict(list)
    for _, container, _, start, end in (line.split() for line in job.logs().splitlines() if " ran " in line):
        runs[container].append((float(start), float(end)))
    return [sorted(each) for each in runs.values()]


def measure_slots(table: Table) -> None:
    idle, gaps, ours, separate = [], [], [], []
    spec = search(FIVE_SECONDS, trials=TRIALS, parallel=SLOTS)
    yarnml.submit(spec, params={"x": 0}).wait()  # so that neither pays for the launcher's upload
    for _ in range(REPEATS):
        began = time.monotonic()
        (job := yarnml.tune(spec)).wait()
        ours.append(time.monotonic() - began)
        containers = runs_by_container(job)
        runs = [each for container in containers for each in container]
        first, last = min(runs)[0], max(runs)[0]
        idle.append(100 - 100 * sum(min(end, last) - start for start, end in runs) / (SLOTS * (last - first)))
        gaps += (1000 * (later[0] - earlier[1]) for each in containers for earlier, later in pairwise(each))
    Path("spec.json").write_text(json.dumps(spec))
    with ThreadPoolExecutor(SLOTS) as pool:
        began = time.monotonic()
        list(pool.map(lambda x: run("yarnml", "submit", "spec.json", f"-px={x}"), range(TRIALS)))
        separate.append(time.monotonic() - began)
    table.bound("Slots idle, from the first trial's start to the last one's", idle, 5, "%")
    table.bound("From one trial's end to the next one's start", gaps, 250, "ms")
    table.compare(f"{TRIALS} trials, against one job a trial, {SLOTS} at a time", ours, separate, most=None)


def held_out_error(*command: str) -> float:
    return 100 * float(run(*command, "--local", "-p", "held_out=yes").partition("held_out_error=")[2].split()[0])


def measure_pruning(table: Table) -> None:
    run(sys.executable, SPECS / "prepare_digits.py", "hdfs:///data/digits")
    spec, found = SPECS / "tune/spec.yaml", defaultdict(list)
    for seed in range(SEEDS):
        for pruner in ("hyperband", "none"):
            overrides = {"tune.seed": seed, "tune.pruner": pruner, "python": SHARED_DISK, "tune.python": SHARED_DISK}
            status = yarnml.tune(spec, overrides=overrides).wait()
            found[pruner, "seconds"].append(sum(trial.end - trial.start for trial in status.trials))
            found[pruner, "loss"].append(1000 * status.best.value)
            found[pruner, "error"].append(held_out_error(*shlex.split(status.best.command)))
            print(
                seed,
                pruner,
                {key: values[-1] for (own, key), values in found.items() if own == pruner},
                file=sys.stderr,
            )
    for what, key, most, unit in (
        ("The example's container time, with pruning against without", "seconds", 0.5, "s"),
        ("Its best trial's held-out error, likewise", "error", 1, "%"),
        ("Its best trial's loss, likewise", "loss", None, "thousandths"),
    ):
        table.compare(what, found["hyperband", key], found["none", key], most, unit)
    default = [held_out_error("yarnml", "submit", str(spec))]
    table.compare("That error, against the default settings'", found["hyperband", "error"], default, None, "%")


def measure_answers(table: Table) -> None:
    """A follower's question, which brings the status and what is new, at both ends of a long search."""
    job = yarnml.tune(search("echo loss={x}", trials=2200, parallel=SLOTS), local=True)
    while not (master := LocalScheduler().report(job.id).master_url):
        time.sleep(0.1)
    revision, ended, answers = -1, 0, defaultdict(list)
    while ended < 2150:
        began = time.monotonic()
        reply = http.request(f"{master}/updates?revision={revision}")
        took, update = 1000 * (time.monotonic() - began), json.loads(reply.body)
        if status := update["status"]:
            revision, ended = update["revision"], status["progress"] * 2200
            answers["few" if 0 < ended < 150 else "many" if ended >= 2000 else "between"].append(took)
        time.sleep(0.02)
    job.wait()
    table.compare("An answer after 2,000 trials, against before 150", answers["many"], answers["few"], 1.25, "ms")


def main() -> None:
    measures = {"slots": measure_slots, "pruning": measure_pruning, "answers": measure_answers}
    with sandbox() as scratch:
        os.chdir(scratch)
        table = Table()
        for name in sys.argv[1:] or measures:
            measures[name](table)
    sys.exit(table.missed)


if __name__ == "__main__":
    main()
