"""Running the `yarnml` command for Airflow.

A process has one Hadoop identity, and Airflow's serve many connections. So each call is a process of its own.
"""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

from yarnml.backends.yarn.keeping import SWITCH
from yarnml.errors import ClusterError, YarnmlError

Document = dict[str, Any]

_QUESTION_SECONDS = 90
_TIDYING_SECONDS = 60


class Command:
    def __init__(self, variables: Mapping[str, str], say: Callable[[str], None]) -> None:
        self._variables, self._say = variables, say
        self._running: set[subprocess.Popen[str]] = set()

    def ask(self, *arguments: str) -> Document:
        """For what ends soon. If this process is killed meanwhile, the command still finishes."""
        with self._started([*arguments, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                printed, complaints = process.communicate(timeout=_QUESTION_SECONDS)
            except subprocess.TimeoutExpired:
                silence = f"`yarnml {arguments[0]}` had no answer in {_QUESTION_SECONDS}s."
                raise ClusterError(f"{silence} Run `yarnml doctor` on this worker.") from None
        return _document(printed, complaints)

    def tell(self, *arguments: str, stdin: str = "", folder: str | None = None, must_succeed: bool = False) -> Document:
        """For what may take long, and says what it is waiting for."""
        with TemporaryFile("w+") as given, TemporaryFile("w+") as printed:
            given.write(stdin)
            given.seek(0)
            streams = {"stdin": given, "stdout": printed, "stderr": subprocess.PIPE}
            with self._started([*arguments, "--json"], cwd=folder, **streams) as process:
                last_lines = self._relay(process.stderr)
                process.wait()
            printed.seek(0)
            document = _document(printed.read(), last_lines)
        if must_succeed and process.returncode:
            raise YarnmlError(last_lines.strip())
        return document

    def show(self, *arguments: str) -> None:
        with self._started(list(arguments), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            self._relay(process.stdout)
            process.wait()

    def interrupt(self) -> None:
        """`submit` then kills the job whose id nobody would learn."""
        for process in list(self._running):
            process.terminate()
            try:
                process.wait(_TIDYING_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()

    def _relay(self, lines: Any) -> str:
        last: deque[str] = deque(maxlen=10)
        for line in lines:
            self._say(line.rstrip("\n"))
            last.append(line)
        return "".join(last)

    @contextmanager
    def _started(self, arguments: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
        process = subprocess.Popen(
            [sys.executable, "-m", "yarnml", *arguments],
            env={**os.environ, **self._variables, SWITCH: "0"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            **{"stdin": subprocess.DEVNULL, **options},
        )
        self._running.add(process)
        try:
            yield process
        except BaseException:
            self.interrupt()
            raise
        finally:
            self._running.discard(process)


def _document(printed: str, complaints: str) -> Document:
    try:
        document = dict(json.loads(printed))
    except ValueError:
        raise ClusterError(f"yarnml ended with no answer. {complaints.strip()}") from None
    if "error" in document:
        raise ClusterError(document["error"])
    return document
