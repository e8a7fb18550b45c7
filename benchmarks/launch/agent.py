"""What the agent costs its task: memory, idle time, and speed of output. A task's parent is its agent."""

import hashlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import Table, interleaved, run, sandbox_processes
from benchmarks.launch.jobs import write_spec

_IDLE_SECONDS = 20
_LINES, _LINE_BYTES = 10_000_000, 100

_IDLE = f"""
import os, psutil, time
agent = psutil.Process(os.getppid())
time.sleep(3)
before = sum(agent.cpu_times()[:2])
time.sleep({_IDLE_SECONDS})
print(agent.memory_info().rss / 2**20, (sum(agent.cpu_times()[:2]) - before) / {_IDLE_SECONDS} * 100)
"""

_PRINTER = f"""
import json, os, sys, time
speed = sys.argv[1]
open(speed + ".began", "w").close()
time.sleep(1)
began = time.perf_counter()
for number in range({_LINES}):
    sys.stdout.write(f"{{number:>{_LINE_BYTES - 1}}}\\n")
with open(speed + ".partial", "w") as file:
    json.dump({_LINES * _LINE_BYTES} / 1e6 / (time.perf_counter() - began), file)
os.rename(speed + ".partial", speed)
"""


def cost(table: Table, scratch: Path) -> None:
    printed = run("yarnml", "submit", write_spec(scratch / "idle.json", ["python", "-c", _IDLE], 4))
    mib, percent = zip(*(map(float, line.split()[1:]) for line in printed.splitlines()[:4]), strict=True)
    table.bound("An idle agent's resident memory", list(mib), most=30, unit="MiB")
    table.bound("Its share of a core", list(percent), most=0.5, unit="%")


def output(table: Table, scratch: Path) -> None:
    speed, file, digests = scratch / "speed", scratch / "printed", []
    spec = write_spec(scratch / "printer.json", ["python", "-c", _PRINTER, str(speed)])

    def into_a_file() -> dict[str, float]:
        with file.open("wb") as stdout:  # unbuffered, as every task's Python is
            subprocess.run([sys.executable, "-u", "-c", _PRINTER, speed], stdout=stdout, check=True, timeout=900)
        digests.append(_digest_of("cat", file))
        file.unlink()
        return {"speed": json.loads(speed.read_text())}

    def as_a_task() -> dict[str, float]:
        speed.with_suffix(".began").unlink()
        job_id = run("yarnml", "submit", "--detach", spec).strip()
        growth = _watch_memory(job_id, speed.with_suffix(".began"))
        if _digest_of("yarnml", "logs", job_id, "worker:0") != digests[-1]:
            sys.exit(f"The logs of {job_id} are not what its task printed.")
        return {"speed": json.loads(speed.read_text()), **growth}

    samples = interleaved({"file": into_a_file, "task": as_a_task}, repeats=2, warms_up=False)
    task = samples["task"]
    table.compare("Printing 1 GB, against into a file", task["speed"], samples["file"]["speed"], None, "MB/s", 0.9)
    for name in ("agent", "master"):
        what = f"The {name}'s peak memory by then, against its peak over the first quarter"
        table.compare(what, task[f"{name} last"], task[f"{name} early"], most=1.1, unit="MiB")


def _watch_memory(job_id: str, began: Path) -> dict[str, float]:
    """The kernel keeps each process's peak, so looking seldom misses nothing but the very end."""
    peaks: dict[str, list[float]] = {"agent": [], "master": []}
    with subprocess.Popen(["yarnml", "wait", "--timeout=15m", job_id], stdout=subprocess.DEVNULL) as waiting:
        while not began.exists() and waiting.poll() is None:
            time.sleep(0.2)
        pids = {name: sandbox_processes(f"yarnml.{name}")[0].pid for name in peaks}
        while waiting.poll() is None:
            time.sleep(0.5)
            for name, pid in pids.items():
                peaks[name] += _peak_mib(pid)
    if waiting.returncode:
        sys.exit(f"{job_id} did not succeed.")
    return {
        f"{name} {when}": seen[place]
        for name, seen in peaks.items()
        for when, place in (("early", len(seen) // 4), ("last", -1))
    }


def _peak_mib(pid: int) -> list[float]:
    try:
        return [int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024]
    except (OSError, IndexError):  # it has ended
        return []


def _digest_of(*command: str | os.PathLike[str]) -> str:
    digest = hashlib.sha256()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while chunk := process.stdout.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
