"""Commands that should answer at once: those that need no cluster, and those that read a job."""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.harness import Table, applications, interleaved, run
from benchmarks.launch.jobs import write_spec

_LIBRARIES = ("annotated_types", "click", "pydantic", "pydantic_core", "typing_extensions", "typing_inspection", "yaml")

# pydantic loads its parts as they are used, so the command itself says which modules it needs.
_MODULES_OF = """
import atexit, sys
atexit.register(lambda: print("\\n", *sys.modules))
from yarnml.cli import main
main()
"""

_IN_A_TASK = """
import json, subprocess, sys, time
times = {source: [] for source in sys.argv[1:]}
for _ in range(21):
    for source in times:
        began = time.perf_counter()
        subprocess.run([sys.executable, "-c", source], check=True)
        times[source].append((time.perf_counter() - began) * 1000)
print(json.dumps(times))
"""


def startup(table: Table, scratch: Path) -> None:
    os.environ["XDG_STATE_HOME"] = str(scratch / "state")
    spec = write_spec(scratch / "true.json", "true")
    for arguments in (["--help"], ["validate", spec]):
        loaded = run(sys.executable, "-c", _MODULES_OF, *arguments).splitlines()[-1].split()
        needed = [name for name in loaded if name.partition(".")[0] in _LIBRARIES]
        samples = _race(15, ours=["yarnml", *arguments], libraries=[sys.executable, "-c", f"import {','.join(needed)}"])
        table.compare(f"`{arguments[0]}`, against importing its libraries", *samples.values(), most=1.3, unit="ms")

    sources = ["pass", "import yarnml", "import yarnml.task"]
    timer = write_spec(scratch / "imports.json", ["python", "-c", _IN_A_TASK, *sources])
    times = json.loads(run("yarnml", "submit", timer).splitlines()[0].partition(" ")[2])
    for source in sources[1:]:
        table.compare(f"`{source}` in a task, against `pass`", times[source], times["pass"], most=3, unit="ms")

    local = _race(9, local=["yarnml", "submit", "--local", spec])["local"]
    table.bound("A one-task job under `--local`", local, most=1000, unit="ms")


def reading(table: Table, scratch: Path) -> None:
    ended = json.loads(run("yarnml", "submit", "--json", write_spec(scratch / "ended.json", "seq 1000", 4)))["id"]
    live = run("yarnml", "submit", "--detach", write_spec(scratch / "live.json", "seq 1000; sleep 900", 4)).strip()
    deadline = time.monotonic() + 120
    while run("yarnml", "logs", live).count("] 1000") < 4 or not _is_aggregated(ended):
        if time.monotonic() > deadline:
            sys.exit(f"After two minutes, {live} has not printed, or YARN has not gathered the logs of {ended}.")
        time.sleep(1)
    pairs = {
        "`status`, live job": (["status", live], ["application", "-status", live]),
        "`status`, ended job": (["status", ended], ["application", "-status", ended]),
        "`list`": (["list"], ["application", "-list"]),
        "`logs`, live job": (["logs", live], ["logs", "-applicationId", live]),
        "`logs`, ended job": (["logs", ended], ["logs", "-applicationId", ended]),
    }
    for what, (ours, theirs) in pairs.items():
        samples = _race(5, ours=["env", "JAVA_HOME=/absent", "yarnml", *ours], yarn=["yarn", *theirs])
        table.compare(f"{what}, against `yarn`", *samples.values(), most=0.25, unit="ms")
    run("yarnml", "kill", live)


def _is_aggregated(job_id: str) -> bool:
    return any(each["id"] == job_id and each["logAggregationStatus"] == "SUCCEEDED" for each in applications(""))


def _race(repeats: int, **commands: list[str | Path]) -> dict[str, list[float]]:
    samples = interleaved({name: partial(_time, command) for name, command in commands.items()}, repeats)
    return {name: measures["ms"] for name, measures in samples.items()}


def _time(command: list[str | Path]) -> dict[str, float]:
    began = time.perf_counter()
    run(*command)
    return {"ms": (time.perf_counter() - began) * 1000}
