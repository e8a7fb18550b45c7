"""Outputs that could not be published and packages that are missing, found before the job and not after it."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from yarnml.errors import ClusterError, Problem
from yarnml.frameworks import FRAMEWORKS
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user
from yarnml.hadoop.storage import Location
from yarnml.protocol.plan import JobPlan, OutputPlan
from yarnml.protocol.units import counted
from yarnml.shipping.versions import versions
from yarnml.spec.resolved import ResolvedSpec, is_url

_PACKAGES = {"hdfs": "hdfs-native", "viewfs": "hdfs-native", "webhdfs": "requests", "s3": "s3fs", "s3a": "s3fs"}
_PACKAGES["kafka"] = "confluent-kafka"


def data_problems(job: ResolvedSpec, plan: JobPlan, *, local: bool, may_write: bool) -> Iterator[Problem]:
    inputs = {name: Location.parse(source.url) for name, source in plan.inputs.items() if source.is_built_in}
    precious = {f"input {name}": location for name, location in inputs.items()} | _own_folders(job, plan)
    if plan.checkpoints and job.spec.checkpoints:
        location, written = Location.parse(plan.checkpoints.url), job.spec.checkpoints.path
        if why := _out_of_reach(location, written, local) or _unwritable(location, "checkpoints", may_write):
            yield job.problem(("checkpoints",), f"{written} {why}")
        precious["the checkpoints"] = location
    if plan.tensorboard and job.spec.tensorboard:
        location, written = Location.parse(plan.tensorboard), job.spec.tensorboard
        if why := _out_of_reach(location, written, local) or _unwritable(location, "events", may_write):
            yield job.problem(("tensorboard",), f"{written} {why}")
        precious["TensorBoard's folder"] = location
    if plan.search and plan.search.study and job.spec.tune and job.spec.tune.study:
        location, written = Location.parse(plan.search.study), job.spec.tune.study
        if why := _out_of_reach(location, written, local) or _unwritable(location, "a study", may_write):
            yield job.problem(("tune", "study"), f"{written} {why}")
    for name, role in plan.roles.items():
        if role.service and role.service.model:
            location, written = Location.parse(role.service.model), str(job.roles[name].model)
            if why := _out_of_reach(location, written, local) or _why_barren(location, plan):
                yield job.problem(("roles", name, "model"), f"{written} {why}")
    for name, source in plan.inputs.items():
        folder = source.kafka.bad_records if source.kafka else ""
        if is_url(folder) and (why := _unwritable(Location.parse(folder), "records", may_write)):
            yield job.problem(("inputs", name, "kafka", "bad_records"), f"{folder} {why}")
    for name, output in plan.outputs.items():
        location, written = Location.parse(output.url), job.spec.outputs[name].path
        if why := _out_of_reach(location, written, local) or _output_mistake(location, output, precious, may_write):
            yield job.problem(("outputs", name), f"{written} {why}")
        precious[f"output {name}"] = location


def _out_of_reach(location: Location, written: str, local: bool) -> str | None:
    if location.is_local and not local and not is_url(written):
        return "is a path on this machine, which the nodes may not see; use hdfs://, or file:// for a shared disk"
    return None


def _unwritable(location: Location, what: str, may_write: bool) -> str | None:
    try:
        if may_write:
            _try_writing_beside(location / "claims")
    except (ClusterError, FileExistsError) as error:
        return f"cannot hold {what}: {error}"
    return None


def _why_barren(folder: Location, plan: JobPlan) -> str | None:
    """A folder of models in which no version would ever be found."""
    try:
        if versions(folder):
            return None
        has_files = any(not name.startswith((".", "_")) for name in folder.children())
    except ClusterError as error:
        return f"cannot be watched: {error}"
    if has_files:
        return "holds no versions, which are folders named like 1, 20261229 or v2; name the folder above the model's"
    for name, output in plan.outputs.items():
        if folder.contains(Location.parse(output.url)):
            return f"is empty, and output {name} reaches it only when the job has ended; use yarnml.models.publish"
    return None


def _own_folders(job: ResolvedSpec, plan: JobPlan) -> dict[str, Location]:
    folders = {"the spec's folder": job.tree.folder, "your home folder": Path.home()}
    found = {what: Location.parse(str(folder)) for what, folder in folders.items()}
    if any(not output.url.startswith("file:") for output in plan.outputs.values()):
        found["your HDFS home"] = Location.parse(HadoopConfig.require().home(current_user()))
    return {**found, "the job's history": Location.parse(plan.history)}


def _output_mistake(
    location: Location, output: OutputPlan, precious: dict[str, Location], may_write: bool
) -> str | None:
    for what, other in precious.items():
        if _holds(location, other) or (what.startswith("output") and other.contains(location)):
            return f"overlaps {what}; give the output a folder of its own"
    try:
        if location.exists() and not output.overwrite:
            return "already exists; choose another path, or write {path: …, overwrite: true}"
        if may_write:
            _try_writing_beside(location)
    except (ClusterError, FileExistsError) as error:
        return f"could not be published: {error}"
    return None


def _holds(folder: Location, other: Location) -> bool:
    """Also where the two spell one NameNode differently: then the folder is there under both, changed at one time."""
    if folder.is_local and other.is_local:
        return Path(other.path).resolve().is_relative_to(Path(folder.path).resolve())
    twin = replace(folder, file_system=other.file_system)
    if twin == folder or folder.is_local or other.is_local or not twin.contains(other):
        return folder.contains(other)
    times = {(each.info() or {}).get("modification_time") for each in (folder, twin)}
    return len(times) == 1 and None not in times


def _try_writing_beside(location: Location) -> None:
    probe = location.parent / f".{location.name}.{uuid.uuid4().hex}"
    probe.make_folder()
    probe.remove()


def missing_packages(plan: JobPlan, interpreters: set[Path]) -> Iterator[str]:
    """Warnings for a task's Python that can be seen from here and could not read the job's inputs."""
    schemes = {
        each.url.partition(":")[0] for each in plan.inputs.values() if each.mode == "stream" or not each.is_built_in
    }
    for package in sorted({_PACKAGES[scheme] for scheme in schemes & _PACKAGES.keys()}):
        for interpreter in interpreters:
            folders = list(interpreter.parent.parent.glob("lib/python3*/site-packages"))
            if folders and not any((folder / package.replace("-", "_")).exists() for folder in folders):
                yield f"{interpreter} lacks {package}, which is needed to read the inputs: pip install {package}"


def ranks_without_a_gpu(plan: JobPlan) -> Iterator[str]:
    """Only warnings, since a script may well put several ranks on one device."""
    framework = FRAMEWORKS[plan.framework]
    for name, role in plan.roles.items():
        if framework.picks_gpu_by_local_rank and name in framework.roles and 0 < role.gpus < role.processes:
            yield (
                f"roles.{name} has {role.processes} processes and {counted(role.gpus, 'GPU')}, so a script that picks "
                f"its device by local rank fails from rank {role.gpus} on. Give `gpus` and `processes` the same number."
            )
