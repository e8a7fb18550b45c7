"""Listing a job's inputs, once: every task of every attempt reads these files and no others."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from yarnml.errors import Problem, UsageError, YarnmlError
from yarnml.hadoop.storage import AccessDenied, Location
from yarnml.progress import Progress
from yarnml.protocol.inputs import InputPlan, KafkaPlan
from yarnml.protocol.plan import JobPlan
from yarnml.spec.resolved import ResolvedSpec

_FOR_THE_NODES = ("PYTHON", "LD_", "PATH", "HOME")  # variables of a spec that would break this machine's Python
_TOPIC_SECONDS = 4
_LIST = """\
import sys
from yarnml.data.listing import list_files
from yarnml.errors import YarnmlError
try:
    sys.stdout.buffer.write(list_files(sys.stdin.read(), label=None).to_bytes())
except YarnmlError as error:
    sys.exit(str(error))
"""


class Snapshot:
    def __init__(self, job: ResolvedSpec, secrets: dict[str, str], progress: Progress) -> None:
        self._job = job
        self._secrets = secrets
        self._progress = progress
        self.listings: dict[str, bytes] = {}

    def take(self, plan: JobPlan) -> Iterator[Problem]:
        for name, source in plan.inputs.items():
            if source.kafka:
                yield from self._look_at_topic(name, source.kafka)
                continue
            with self._progress.step(f"Listing the input {name}"):
                if source.is_built_in:
                    with suppress(AccessDenied):  # a NameNode that does not answer is no mistake in the spec
                        Location.parse(source.url).info()
                try:
                    self.listings[name] = self._list(source)
                except YarnmlError as error:
                    yield self._job.problem(("inputs", name), str(error))

    def _look_at_topic(self, name: str, plan: KafkaPlan) -> Iterator[Problem]:
        """This machine may lack the package, the route or the certificates, none of which says that the nodes do."""
        if not importlib.util.find_spec("confluent_kafka"):
            return
        from yarnml.data.kafka.topic import Refused, Topic

        with self._progress.step(f"Looking at the topic {plan.topic}"):
            try:
                Topic(plan, self._secrets).meet(_TOPIC_SECONDS)
            except Refused as error:
                yield self._job.problem(("inputs", name, "kafka"), str(error))
            except YarnmlError as error:
                self._progress.warn(f"{error} The nodes may fare better, so the job is submitted.")

    def _list(self, source: InputPlan) -> bytes:
        if source.is_built_in:
            from yarnml.data.listing import list_files  # with fsspec, which a job without inputs never needs

            return list_files(source.url, label=None).to_bytes()
        # In a process of its own, so as to have the endpoint and the keys that the tasks will have.
        env = {name: value for name, value in self._job.spec.env.items() if not name.startswith(_FOR_THE_NODES)}
        done = subprocess.run(
            [sys.executable, "-c", _LIST],
            input=source.url.encode(),
            capture_output=True,
            env=os.environ | env | self._secrets,
        )
        if done.returncode:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            for secret in filter(None, self._secrets.values()):
                last_line = last_line.replace(secret, "***")
            raise UsageError(last_line or f"Listing it ended with status {done.returncode}. Try again.")
        return done.stdout
