"""Where a launch's seconds go, by the logs of YARN's own daemons."""

import os
import re
import statistics
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.harness import Samples, applications

PLOT = Path(__file__).parents[2] / "docs/launch.svg"

# Each ends with the last line about the job that has this. The last phase ends with the last task's first line.
_ENDINGS = {
    "The command and skein's driver": "State change from NEW to NEW_SAVING",
    "YARN starts the master's container": "_000001 transitioned from SCHEDULED to RUNNING",
    "skein's master starts": "event = ATTEMPT_REGISTERED",
    "It is granted the containers": "Transitioned from ALLOCATED to ACQUIRED",
    "YARN starts them": "transitioned from SCHEDULED to RUNNING",
}
_PHASES = (*_ENDINGS, "Agents start, and form the gang")


def of_last_job(began: float, first_line: float) -> dict[str, float]:
    number = max(applications(f"startedTimeBegin={int(began * 1000)}"), key=lambda each: each["startedTime"])["id"]
    logs = Path(os.environ["YARNML_SANDBOX"], "logs").glob("*manager*.log")
    lines = [line for log in logs for line in log.read_text().splitlines() if number.partition("_")[2] in line]
    marks = [max(_time_of(line) for line in lines if sign in line) for sign in _ENDINGS.values()]
    marks = [began, *(min(mark, first_line) for mark in marks), first_line]
    return {phase: end - start for phase, (start, end) in zip(_PHASES, pairwise(marks), strict=True)}


def _time_of(line: str) -> float:
    return datetime.strptime(re.split(" [A-Z]", line)[0], "%Y-%m-%d %H:%M:%S,%f").timestamp()


def report(samples: dict[str, Samples]) -> None:
    for name, measures in samples.items():
        means = "; ".join(f"{phase} {statistics.mean(measures[phase]):.2f} s" for phase in _PHASES)
        print(f"  {name}: {means}", flush=True)


def draw(samples: dict[str, Samples]) -> None:
    """Means, since medians do not add up."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "launch"})
    figure, axes = plt.subplots(figsize=(8, 3.2), layout="constrained")
    starts = [0.0] * len(samples)
    for phase in _PHASES:
        means = [statistics.mean(measures[phase]) for measures in samples.values()]
        bars = axes.barh(list(samples), means, left=starts, label=phase)
        axes.bar_label(bars, [f"{mean:.1f}" * (mean >= 0.3) for mean in means], label_type="center", color="white")
        starts = [start + mean for start, mean in zip(starts, means, strict=True)]
    axes.invert_yaxis()
    axes.set_xlabel("Seconds from the command's start to the last of four tasks' first line")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(PLOT, metadata={"Date": None, "Creator": None})
