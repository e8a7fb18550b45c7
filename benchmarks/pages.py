"""How quick a job's page is in Chromium with 1,000 tasks, 200 full series and a 1 GB log.

The job is made up, and its log is the hardest kind: every task's lines lie one by one among all the others'.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.harness import Table, interleaved
from tests.support.browser import chromium
from tests.support.made_up_jobs import curve, store_job, workers
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.history.journal import Entry

JOB = "local_1700000000000_0001"
TASKS, LINES = 1000, 5000
MOST_SECONDS = {"Open the page": 2, "Filter the tasks": 0.5, "Open a log's end": 2, "Search a log to its start": 15}


def entries() -> Iterator[Entry]:
    for line in range(LINES):
        text = f"line {line} of the run: ".encode().ljust(179, b".") + b"\n"
        yield from (Entry(f"worker:{index}", 1, "stdout", text) for index in range(TASKS))


def measure(browser, url: str) -> dict[str, float]:
    page = browser.new_page()
    steps = [
        (lambda: page.goto(url), "#reported canvas"),
        (lambda: page.fill("#task-filter", "worker:777"), "#tasks a:text-is('worker:777')"),
        (lambda: page.click("#tasks >> text=stdout"), f".line:has-text('line {LINES - 1} of')"),
        (lambda: page.fill("#log-find", "line 0 of"), ".line mark"),
    ]
    seconds = {}
    for name, (act, awaited) in zip(MOST_SECONDS, steps, strict=True):
        began = time.perf_counter()
        act()
        page.wait_for_selector(awaited, timeout=120_000)
        seconds[name] = time.perf_counter() - began
    page.close()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="yarnml-bench-") as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        series = [curve(f"metric{number}", f"worker:{index}") for number in range(25) for index in range(8)]
        store_job(LocalScheduler().history, JOB, tasks=workers(TASKS), entries=entries(), series=series)
        with subprocess.Popen(["yarnml", "ui", JOB], stdout=subprocess.PIPE, text=True) as ui, chromium() as browser:
            try:
                url = ui.stdout.readline().strip()
                samples = interleaved({"page": lambda: measure(browser, url)}, repeats=3)["page"]
            finally:
                ui.terminate()
    table = Table()
    for name, most in MOST_SECONDS.items():
        table.bound(name, samples[name], most, unit="s")
    sys.exit(table.missed)


if __name__ == "__main__":
    main()
