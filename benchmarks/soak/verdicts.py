"""Whether a job's verdict is true, by its tasks' diary, by YARN and by HDFS."""

import json
import subprocess
import time
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import applications, hdfs, run
from benchmarks.soak.job import LONGEST_SECONDS, TASKS, Job

_EXIT_CODES = {"SUCCEEDED": 0, "exit": 1, "signal": 1, "killed": 3, "container_lost": 4, "master": 4}
_IN_FLIGHT_SECONDS = 5  # for which a kept driver may go on submitting for a client that has died


def judge(job: Job) -> tuple[str, list[str]]:
    """Waits for its end. Returns how it ended, and all that is wrong with that."""
    try:
        code = job.client.wait(LONGEST_SECONDS)
    except subprocess.TimeoutExpired:
        job.client.kill()
        return "hung", [f"`submit` had not ended after {LONGEST_SECONDS}s"]
    struck = job.fate.victim if job.was_struck else ""
    found = _applications_of(job, _IN_FLIGHT_SECONDS if struck.startswith("client") else 0)
    lies = ["`submit` printed a traceback"] * ("Traceback" in job.printed("stderr") and not _had_not_begun(job))
    if len(found) != 1:
        is_excused = not found and (struck.startswith("client") or "stopped as it started" in job.printed("stderr"))
        return "never submitted", lies + [f"YARN has {len(found)} applications for it"] * (not is_excused)

    command = ["yarnml", "wait", "--json", f"--timeout={LONGEST_SECONDS}s", found[0]["id"]]
    waited = subprocess.run(command, capture_output=True, text=True)
    status = json.loads(waited.stdout)
    if "error" in status:
        return "unreadable", [*lies, status["error"]]
    ending = _ending(status)
    if ending not in _possible_endings(job, struck):
        lies.append(f"it ended so: {status['cause'] or ending}")
    if waited.returncode != _EXIT_CODES.get(ending):
        lies.append(f"`wait` exited with {waited.returncode}")
    was_told = not struck.startswith("client")
    if was_told and (code, _ending(json.loads(job.printed("stdout")))) != (waited.returncode, ending):
        lies.append(f"`submit` exited with {code}, and said {job.printed('stdout')}")
    return ending, [*lies, *_against_the_diary(job, status, struck), *_against_yarn(job, status, struck)]


def _had_not_begun(job: Job) -> bool:
    """Python itself answers a Ctrl-C that comes before the command is loaded."""
    return job.printed("stderr").rstrip().endswith("KeyboardInterrupt") and "click/core" not in job.printed("stderr")


def _ending(status: dict[str, Any]) -> str:
    return status.get("error") or (status["cause"]["kind"] if status["cause"] else status["state"])


def _applications_of(job: Job, patience: float) -> list[dict[str, Any]]:
    deadline = time.monotonic() + patience
    while not (found := applications(f"applicationTags={job.name}")) and time.monotonic() < deadline:
        time.sleep(0.2)
    return found


def _possible_endings(job: Job, struck: str) -> set[str]:
    fate = job.fate
    endings = {"exit" if fate.code else "SUCCEEDED"}
    if struck == "task" and (fate.code or not fate.on_failure):
        endings.add("signal")
    if struck == "agent" and not fate.on_cluster_fault:
        endings.add("container_lost")
    if struck.endswith("master") and not fate.on_cluster_fault:
        endings.add("master")
    return endings | {"killed"} if struck.endswith("Ctrl-C") else endings


def _against_the_diary(job: Job, status: dict[str, Any], struck: str) -> Iterator[str]:
    last_runs = [[index, task["attempt"]] for index, task in enumerate(status["tasks"])]
    files = {each.path: hdfs().read(each.path).read().decode() for each in _listing(job.output)}
    if status["state"] == "SUCCEEDED":
        if len(last_runs) != TASKS or any(each not in job.diary("ended") for each in last_runs):
            yield f"it succeeded with the runs {last_runs}, and those that ended are {job.diary('ended')}"
        if files != {f"{job.output}/part-{index}": f"{index} {attempt}\n" for index, attempt in last_runs}:
            yield f"its output is {files}"
        logs = "" if struck.endswith(("master", "agent")) else run("yarnml", "logs", status["id"])
        if logs and any(f"last words of {index} {attempt}" not in logs for index, attempt in last_runs):
            yield "its logs lack a task's last line"
    elif files and not struck.endswith("master"):  # which may die between publishing and recording that
        yield f"it did not succeed, yet published {files}"
    cause = status["cause"] or {}
    if cause.get("kind") == "exit":
        blamed = cause["task"], cause["exit_code"], last_runs[1] in job.diary("ended")
        if blamed != ("worker:1", job.fate.code, True):
            yield f"it blames {cause}"


def _listing(folder: str) -> list[Any]:
    try:
        return list(hdfs().list_status(folder))
    except FileNotFoundError:
        return []


def _against_yarn(job: Job, status: dict[str, Any], struck: str) -> Iterator[str]:
    deadline = time.monotonic() + 60
    while (final := _applications_of(job, 0)[0]["finalStatus"]) == "UNDEFINED" and time.monotonic() < deadline:
        time.sleep(0.2)
    # A last master that is killed between its record and its farewell leaves YARN none the wiser.
    if final != status["state"] and not (struck.endswith("master") and final == "FAILED"):
        yield f"YARN says {final}, and yarnml {status['state']}"
