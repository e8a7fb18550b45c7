"""What the benchmarks share: a sandbox of their own, interleaved repeats, and a table with verdicts."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import hdfs_native
import psutil

from yarnml.hadoop import http
from yarnml.hadoop.config import SANDBOX_MARKER, HadoopConfig

Samples = dict[str, list[float]]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def sandbox(*flags: str) -> Iterator[Path]:
    """Points this process at a new sandbox, and yields a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="yarnml-bench-") as scratch:
        root = Path(scratch, "sandbox")
        os.environ.update(
            YARNML_SANDBOX=str(root),
            HADOOP_CONF_DIR=str(root / "etc/hadoop"),
            PATH=f"{root}/bin:{os.environ['PATH']}",
        )
        try:
            run("yarnml", "sandbox", "up", *flags)
            yield Path(scratch)
        finally:
            run("yarnml", "sandbox", "down")


def sandbox_processes(argument: str | None = None) -> list[psutil.Process]:
    """Its daemons, containers and kept drivers; or those of them that have this argument."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_wanted = argument is None or argument in process.cmdline()
            if is_wanted and process.environ().get(SANDBOX_MARKER) == os.environ["YARNML_SANDBOX"]:
                found.append(process)
    return found


def applications(query: str) -> list[dict[str, Any]]:
    """As YARN itself tells of them."""
    reply = http.request(f"{HadoopConfig.require().resource_manager_urls[0]}/ws/v1/cluster/apps?{query}", timeout=60)
    return (json.loads(reply.body)["apps"] or {}).get("app", [])


@cache
def hdfs() -> hdfs_native.Client:
    return hdfs_native.Client(HadoopConfig.require().default_file_system)


def interleaved(
    contenders: dict[str, Callable[[], dict[str, float]]], repeats: int, *, warms_up: bool = True
) -> dict[str, Samples]:
    """By contender, then by measure. A round that warms up is not counted."""
    samples: dict[str, Samples] = {name: defaultdict(list) for name in contenders}
    for round_number in range(0 if warms_up else 1, repeats + 1):
        print(f"Round {round_number} of {repeats}" if round_number else "Warming up", file=sys.stderr)
        for name, measure in contenders.items():
            for key, value in measure().items():
                if round_number:
                    samples[name][key].append(value)
    return samples


class Table:
    def __init__(self) -> None:
        self.missed = False
        print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}. Median (range).\n")
        print("| Measure | yarnml | Baseline | Ratio | Target |\n|---|---|---|---|---|")

    def compare(
        self, what: str, ours: list[float], baseline: list[float], most: float | None, unit: str = "s", least: float = 0
    ) -> None:
        ratio = statistics.median(ours) / statistics.median(baseline)
        bounds = [f"at least {least}"] * bool(least) + [f"at most {most}"] * (most is not None)
        target = self._verdict(", ".join(bounds), least <= ratio <= (most or ratio)) if bounds else ""
        print(f"| {what} | {_spread(ours, unit)} | {_spread(baseline, unit)} | {ratio:.2f} | {target} |", flush=True)

    def bound(self, what: str, ours: list[float], most: float, unit: str) -> None:
        print(f"| {what} | {_spread(ours, unit)} | | | {self._verdict(f'under {most} {unit}', max(ours) < most)} |")

    def _verdict(self, target: str, met: bool) -> str:
        self.missed |= not met
        return f"{target}: {'met' if met else 'MISSED'}"


def _spread(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.2f} {unit} ({min(values):.2f} to {max(values):.2f})"
