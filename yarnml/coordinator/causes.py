"""The words for each way that a task can fail."""

import signal
from dataclasses import replace

from yarnml.coordinator.state import Container, Task
from yarnml.protocol.messages import Exited
from yarnml.protocol.plan import JobPlan, RolePlan
from yarnml.protocol.status import Cause
from yarnml.protocol.units import format_memory

# What a task's stderr ends with when the trouble is with its surroundings, and the way out.
_HINTS = {
    ("libhdfs", "libjvm"): (
        "That is pyarrow's Java route to HDFS. With hdfs-native installed, pass pyarrow "
        'filesystem=fsspec.filesystem("hdfs"), which needs no Java.'
    ),
    ("File system scheme 'hdfs' not implemented",): (
        "TensorFlow cannot open hdfs:// itself. Read with fsspec, and write into $YARNML_OUTPUT_<NAME>."
    ),
    (
        "GLIBC_",
    ): "A package was built for a newer glibc than this node's. Build it on a system no newer, or with conda.",
    ("python: command not found", "python3: command not found"): "Give the task a Python with the spec's `python` key.",
}
_FULL_DISK = "Write less into the working directory, or ask the cluster's operators to look at that node's disks."


def who_is_in(container: Container) -> str:
    return container.task or f"a spare {container.role}"


def of_exit(role: RolePlan, task: Task, host: str, exited: Exited) -> Cause:
    who = task.name if exited.local_rank is None else f"{task.name} (local rank {exited.local_rank})"
    how = f"was killed by {exited.signal}" if exited.signal else f"exited with code {exited.exit_code}"
    cause = Cause("signal" if exited.signal else "exit", f"{who} {how} on {host}", task.name, exited.exit_code)
    cause = replace(cause, signal=exited.signal)
    memory = f"{format_memory(role.memory_mib)}, and its largest process peaked at {format_memory(exited.peak_mib)}"
    if exited.out_of_memory:
        message = f"{who} was killed on {host} for using more physical memory than its {memory}"
        return replace(cause, kind="memory", message=message, hint=f"Raise roles.{task.role}.memory.")
    if exited.disk_is_full:
        return replace(cause, kind="disk", message=f"{cause.message}, whose disk is full", hint=_FULL_DISK)
    if exited.exit_code == 0:
        return replace(cause, hint="A service must run until it is stopped. Keep its server in the foreground.")
    if exited.signal == "SIGKILL":
        hint = f"If nobody killed it, the kernel ran out of memory for it: raise roles.{task.role}.memory."
        return replace(cause, hint=f"{hint} It had {memory}." if exited.peak_mib else hint)
    if name := next((each.name for each in signal.Signals if 128 + each == exited.exit_code), None):
        return replace(cause, hint=f"A shell exits with {exited.exit_code} when {name} has killed its command.")
    return cause


def hint_for(stderr_tail: str) -> str | None:
    return next((hint for signs, hint in _HINTS.items() if any(sign in stderr_tail for sign in signs)), None)


def of_overrun(limit: str) -> Cause:
    hint = "Raise that limit, or submit it again to go on from its checkpoints or study, if it keeps any."
    return Cause("run_timeout", f"it was still running after {limit} (timeouts.run)", hint=hint)


def of_silence(container: Container, limit: str) -> Cause:
    message = f"{who_is_in(container)} on {container.host} was silent for {limit} (timeouts.heartbeat)"
    return Cause("heartbeat", message, container.task, hint="Its node may be frozen or cut off.")


def of_loss(plan: JobPlan, container: Container, task: str | None, kind: str, detail: str, log_tail: str = "") -> Cause:
    host, limit = container.host, format_memory(plan.roles[container.role].memory_mib)
    memory_key, hint = f"roles.{container.role}.memory", None
    if kind == "memory":
        what = f"was killed on {host} for using more physical memory than its {limit}"
        hint = f"Raise {memory_key}."
    elif kind == "virtual_memory":
        what = f"was killed on {host} by YARN's virtual-memory check"
        hint = (
            "It did not run out of RAM: frameworks map far more than they use. Ask the cluster's operators to set "
            "yarn.nodemanager.vmem-check-enabled=false or a higher yarn.nodemanager.vmem-pmem-ratio, "
            f"or raise {memory_key}."
        )
    elif kind in ("preempted", "node_lost"):
        what = f"was preempted on {host}" if kind == "preempted" else f"was lost with its node {host}"
        hint = "This is the cluster's doing, not the job's. Submit it again, or raise restarts.on_cluster_fault."
    elif kind == "disk":
        what, hint = f"lost its container to a full or failed disk on {host}", _FULL_DISK
    elif kind == "localisation":
        what = f"could not start, as {host} failed to fetch the job's files"
        hint = "If one was removed or changed after the job was submitted, submit it again."
    else:
        what = f"lost its container on {host}" + ("" if container.ready else " before it was ready")
        hint = "That node's NodeManager log has the reason. Submit it again, or raise restarts.on_cluster_fault."
    who = task or who_is_in(container)
    return Cause(kind, f"{who} {what} ({detail.removesuffix('.')})", task, log_tail=log_tail, hint=hint)
