"""Checking this machine and the cluster, in the order in which one thing needs another."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

from yarnml.backends.yarn.jvm import Jvm, Recipe
from yarnml.client.checks.capacity import Capacity, refusals
from yarnml.client.credentials import new_driver_key
from yarnml.client.planning import build_plan
from yarnml.client.schedulers.yarn import YarnScheduler
from yarnml.client.submission import checked, started
from yarnml.errors import YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user, identity
from yarnml.hadoop.resource_manager import GPUS, MEMORY, in_words
from yarnml.progress import Progress
from yarnml.protocol.status import JobState, some_of
from yarnml.protocol.units import counted
from yarnml.spec.load import Flags
from yarnml.spec.resolved import ResolvedSpec

_MOST_TRIAL_TASKS = 4
_SAFE_VIRTUAL_RATIO = 20  # CUDA alone maps tens of GiB


@dataclass(frozen=True)
class Finding:
    check: str
    level: str  # ok, warning, problem, or skipped
    message: str  # unless all is well, with the fix


class _Warning(Exception):
    """Jobs run, but some will suffer."""


class Doctor:
    def __init__(self, queue: str | None, progress: Progress) -> None:
        self._progress = progress
        self._flags = Flags(overrides={"queue": queue} if queue else {})

    def findings(self, *, run: bool) -> Iterator[Finding]:
        checks: dict[str, tuple[Callable[[], str], tuple[str, ...]]] = {
            "configuration": (self._configuration, ()),
            "credentials": (lambda: f"You are {identity(self._config)}.", ("configuration",)),
            "java": (self._java, ("credentials",)),
            "hdfs": (self._hdfs, ("credentials",)),
            "yarn": (self._yarn, ("credentials",)),
            "queue": (self._queue, ("yarn",)),
            "gpus": (self._gpus, ("yarn",)),
            "logs": (self._logs, ("configuration",)),
            "memory": (self._memory, ("configuration",)),
            **({"job": (self._job, ("java", "hdfs", "queue"))} if run else {}),
        }
        blamed: dict[str, str] = {}
        for name, (check, needs) in checks.items():
            if culprit := next((blamed[each] for each in needs if each in blamed), None):
                blamed[name] = culprit
                yield Finding(name, "skipped", f"It depends on {culprit}.")
                continue
            try:
                yield Finding(name, "ok", check())
            except _Warning as warning:
                yield Finding(name, "warning", str(warning))
            except YarnmlError as error:
                blamed[name] = name
                yield Finding(name, "problem", str(error))
            except ValueError as error:
                yield Finding(
                    name, "warning", f"A setting cannot be read: {error}. Correct it in {self._config.folder}."
                )

    @cached_property
    def _config(self) -> HadoopConfig:
        return HadoopConfig.require()

    @cached_property
    def _scheduler(self) -> YarnScheduler:
        return YarnScheduler(self._config)

    @cached_property
    def _smallest_job(self) -> ResolvedSpec:
        return checked(_trial(1), self._flags, local=False)

    @cached_property
    def _capacity(self) -> Capacity:
        return Capacity.of(self._config, self._scheduler.resource_manager, self._smallest_job.spec.queue)

    def _configuration(self) -> str:
        file_system, queue = self._config.default_file_system, self._smallest_job.spec.queue
        return f"{self._config.folder} names {file_system}, and jobs go to the queue {queue}."

    def _java(self) -> str:
        recipe = Recipe(self._config, self._smallest_job.site.driver.java_options)
        with closing(Jvm(recipe, *new_driver_key())) as driver:
            with self._progress.step("Starting skein's driver"):
                driver.endpoint()
            return f"skein's driver starts on {driver.java}."

    def _hdfs(self) -> str:
        user = current_user()
        folders = [self._scheduler.own_folder(user), self._scheduler.history(user)]
        for folder in folders:
            with self._progress.step(f"Trying {folder}"):
                folder.make_folder(private=True)
            trial, content = folder / f".doctor-{uuid.uuid4().hex}", b"yarnml"
            try:
                trial.write([content])
                if trial.read() != content:
                    raise YarnmlError(f"{trial} did not read back as it was written. Run `hdfs fsck {folder.path}`.")
            finally:
                trial.remove()
        return f"You can write and read in {folders[0]}."

    def _yarn(self) -> str:
        manager, nodes = self._scheduler.resource_manager, self._capacity.nodes
        if not nodes:
            raise YarnmlError(f"{manager.url} has no NodeManager. Start one, or read its log for why it left.")
        memory = in_words(MEMORY, sum(node.total.get(MEMORY, 0) for node in nodes))
        summary = f"Hadoop {manager.version()} at {manager.url} has {counted(len(nodes), 'node')}, with {memory}."
        if ill := [node for node in nodes if node.illness]:
            names = some_of([node.name for node in ill])
            raise _Warning(f"{summary} Unhealthy: {names}. See to what the first reports: {ill[0].illness}")
        return summary

    def _queue(self) -> str:
        job = self._smallest_job
        plan = build_plan(job, self._scheduler.history(current_user()), {}, local=False)
        if refused := refusals(plan, job.spec.master.memory, job.spec.node_label, self._capacity):
            raise YarnmlError(f"Not even a small job can run: {refused[0][1]}")
        if (queue := self._capacity.queue) and queue.state != "RUNNING":
            raise YarnmlError(f"{queue.path} is {queue.state}. Name another with --queue, or have its state changed.")
        largest = ", ".join(
            in_words(name, min(most, max(node.total.get(name, 0) for node in self._capacity.nodes)))
            for name, most in self._capacity.largest_container.items()
        )
        return f"{queue.path if queue else job.spec.queue} takes containers of up to {largest or 'an unknown size'}."

    def _gpus(self) -> str:
        nodes = self._capacity.nodes
        if not any(GPUS in node.total for node in nodes):
            raise _Warning(f"YARN defines no GPUs. Add {GPUS} to yarn.resource-types, or ask by node_label.")
        if not (counts := [count for node in nodes if (count := node.total.get(GPUS))]):
            raise _Warning(f"No node offers a GPU. Add {GPUS} to yarn.nodemanager.resource-plugins where they are.")
        return f"{counted(sum(counts), 'GPU')} on {counted(len(counts), 'node')}."

    def _logs(self) -> str:
        if self._config.get("yarn.log-aggregation-enable").lower() != "true":
            raise _Warning(
                "Log aggregation is off. `yarnml logs` does without it, but what a master or an agent says as it dies "
                "is soon lost. Set yarn.log-aggregation-enable to true."
            )
        return "Log aggregation is on."

    def _memory(self) -> str:
        def is_on(kind: str) -> bool:
            return self._config.get(f"yarn.nodemanager.{kind}-check-enabled", "true").lower() == "true"

        ratio = self._config.get("yarn.nodemanager.vmem-pmem-ratio", "2.1")
        if is_on("vmem") and float(ratio.rstrip("fFdD")) < _SAFE_VIRTUAL_RATIO:
            raise _Warning(
                f"By the configuration here, YARN kills a container that maps {ratio} times its memory, as CUDA and "
                "TensorFlow do at once. Set yarn.nodemanager.vmem-check-enabled to false on the nodes."
            )
        if not is_on("pmem"):
            raise _Warning("A task may take more memory than it asked for. Set yarn.nodemanager.pmem-check-enabled.")
        return "YARN checks physical memory, and leaves room for what frameworks map."

    def _job(self) -> str:
        trial = checked(_trial(min(len(self._capacity.nodes), _MOST_TRIAL_TASKS)), self._flags, local=False)
        with started(trial, self._progress, local=False) as job, self._progress.step(f"Running {job.id}"):
            try:
                status = job.wait(check=False)
            except KeyboardInterrupt:
                job.kill()
                raise
        if status.state is not JobState.SUCCEEDED:
            raise YarnmlError(status.verdict())
        if "the node runs tasks" not in job.logs():
            raise YarnmlError(f"{job.id} ran, but its logs did not reach HDFS. See `yarnml status {job.id}`.")
        return f"{job.id} ran on {some_of(sorted({task.host for task in status.tasks if task.host}))}."


def _trial(tasks: int) -> dict[str, object]:
    return {
        "name": "yarnml doctor",
        "command": ["echo", "the node runs tasks"],
        "python": "none",
        "roles": {"worker": {"instances": tasks, "memory": "256m"}},
        "timeouts": {"queue": "2m", "start": "2m", "run": "1m"},
    }
