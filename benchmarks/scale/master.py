"""`python -m benchmarks.scale.master TASKS`: a real master in this folder, whose containers are all granted at once."""

import asyncio
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.scale.job import JOB_ID, hello_of, plan_of
from yarnml.coordinator.events import ContainerGranted
from yarnml.master.job_master import JobMaster
from yarnml.protocol.codec import encode
from yarnml.protocol.status import JobStatus


class Granting:
    job_id, master_attempt, has_one_node, listen_on = JOB_ID, 1, False, "127.0.0.1"

    def __init__(self, tasks: int) -> None:
        self._ungranted = map(hello_of, range(tasks))

    def announce(self, url: str) -> None:
        print(url, flush=True)

    def poll(self, now: float) -> Iterator[ContainerGranted]:
        return (ContainerGranted(now, each.container, each.role, each.host) for each in self._ungranted)

    def finish(self, status: JobStatus) -> None:
        Path("verdict").write_text(json.dumps(encode(status)))

    def _ignore(self, *arguments: object) -> None:
        """The agents are the crowd's to start and end."""

    request = kill = show_progress = _ignore


tasks = int(sys.argv[1])
master = JobMaster(plan_of(tasks, history=str(Path("history").resolve())), {}, Granting(tasks), Path.cwd())
asyncio.new_event_loop().run_until_complete(master.run())
os._exit(0)
