"""One job of the soak: what it is to suffer, and the diary in which its tasks write what really happened."""

import json
import random
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.harness import sandbox_processes

TASKS = 2
VICTIMS = ("task", "agent", "master", "skein's master", "client", "client, by Ctrl-C", "driver")
LONGEST_SECONDS = 900

# How long after a victim appears it may be struck. Each is a little more than its life, so that some blows miss.
_WINDOWS = {"task": 1.2, "agent": 2.5, "master": 3.5, "skein's master": 6, "driver": 1}
_CLIENTS_WINDOW = 8

_TASK = """\
me="$YARNML_INDEX $YARNML_ATTEMPT"
echo "began $me $$ $YARNML_PORT" >> "$DIARY"
sleep 600 &
sleep 1
echo "$me" > "$YARNML_OUTPUT_RESULT/part-$YARNML_INDEX"
echo "last words of $me"
echo "ended $me" >> "$DIARY"
exit $((YARNML_INDEX * CODE))
"""


@dataclass(frozen=True)
class Fate:
    code: int = 0  # of worker:1
    on_failure: int = 0
    on_cluster_fault: int = 2
    victim: str | None = None
    moment: float = 0  # the share of the victim's window that passes first

    @classmethod
    def drawn(cls, dice: random.Random, victims: list[str]) -> "Fate":
        code, on_failure, on_cluster_fault = dice.choice((0, 0, 0, 0, 3)), dice.choice((0, 1)), dice.choice((0, 2))
        return cls(code, on_failure, on_cluster_fault, dice.choice(victims), dice.random())


class Job:
    def __init__(self, name: str, fate: Fate, scratch: Path) -> None:
        """Starts its `yarnml submit`."""
        self.name, self.fate, self.was_struck = name, fate, False
        self.output = f"/soak/{name}"
        self._folder = scratch / name
        self._folder.mkdir()
        (self._folder / "diary").touch()
        spec = {
            "name": name,
            "tags": [name],
            "command": _TASK,
            "env": {"DIARY": str(self._folder / "diary"), "CODE": fate.code},
            "roles": {"worker": {"instances": TASKS, "memory": "256m"}},
            "outputs": {"result": f"hdfs://{self.output}"},
            "restarts": {"on_failure": fate.on_failure, "on_cluster_fault": fate.on_cluster_fault},
        }
        (self._folder / "spec.json").write_text(json.dumps(spec))
        with (self._folder / "stdout").open("w") as stdout, (self._folder / "stderr").open("w") as stderr:
            command = ["yarnml", "submit", "--json", self._folder / "spec.json"]
            self.client = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)

    def printed(self, stream: str) -> str:
        return (self._folder / stream).read_text()

    def diary(self, event: str) -> list[list[int]]:
        """Each line's index and attempt, and for `began` also the process and the port."""
        lines = map(str.split, self.printed("diary").splitlines())
        return [list(map(int, numbers)) for word, *numbers in lines if word == event]

    def suffer(self) -> None:
        deadline, victim = time.monotonic() + LONGEST_SECONDS, None
        while self.fate.victim and not victim and self.client.poll() is None and time.monotonic() < deadline:
            victim = self._find_victim()
            time.sleep(0.1)
        if victim:
            time.sleep(self.fate.moment * _WINDOWS.get(self.fate.victim, _CLIENTS_WINDOW))
            with suppress(psutil.NoSuchProcess):  # which psutil also raises for an id that has passed to another
                if victim.status() != psutil.STATUS_ZOMBIE:
                    victim.send_signal(signal.SIGINT if self.fate.victim.endswith("Ctrl-C") else signal.SIGKILL)
                    self.was_struck = True

    def _find_victim(self) -> psutil.Process | None:
        if self.fate.victim.startswith("client"):
            return psutil.Process(self.client.pid)
        if self.fate.victim == "task":
            with suppress(IndexError, psutil.NoSuchProcess):
                return psutil.Process(self.diary("began")[0][2])
            return None
        sign = {
            "agent": "yarnml.agent",
            "master": "yarnml.master",
            "skein's master": "com.anaconda.skein.ApplicationMaster",
            "driver": "com.anaconda.skein.Driver",
        }[self.fate.victim]
        return next(iter(sandbox_processes(sign)), None)
