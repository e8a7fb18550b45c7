"""Publishing what tasks have uploaded: every output or none, each with one rename."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack

from yarnml.errors import YarnmlError
from yarnml.hadoop.storage import Location
from yarnml.protocol.plan import OutputPlan
from yarnml.protocol.status import some_of
from yarnml.protocol.variables import variable_name

# The underscore hides these from Spark, Hive and pyarrow.
CONFLICTS = "_conflicts"
STOPPED = "_stopped"
_REPLACED = "replaced"
_CHECKED = "checked"


class PublishFailed(Exception):
    pass


class Incomplete(PublishFailed):
    """There was nothing fit to publish."""


def publish(
    outputs: Mapping[str, OutputPlan],
    job_id: str,
    runs: list[str],
    cut_off: Collection[str],
    *,
    may_replace: bool = True,
) -> list[str]:
    """Returns warnings. On failure the destinations are as they were, and the uploads are kept.

    Until `discard`, a later master may call it again, however far this one came.
    """
    warnings = []
    try:
        for name, output in outputs.items():
            if not (checked := Location.parse(output.staging(job_id)) / _CHECKED).exists():
                warnings += _gather(name, output, job_id, runs, cut_off)
                if _gathered(output, job_id).files():
                    checked.make_folder()
        for name, output in outputs.items():
            if not (Location.parse(output.staging(job_id)) / _CHECKED).exists():
                raise Incomplete(f"no task wrote a file into ${variable_name('OUTPUT', name)}")
        with ExitStack() as undo:
            for output in outputs.values():
                if _gathered(output, job_id).exists():
                    _swap_in(output, job_id, may_replace, undo)
            undo.pop_all()
    except (PublishFailed, YarnmlError, FileExistsError) as error:
        kept = [str(folder) for output in outputs.values() if (folder := _gathered(output, job_id)).exists()]
        where = f". Nothing was published; what the tasks wrote is in {', '.join(kept)}" if kept else ""
        kind = Incomplete if isinstance(error, Incomplete) else PublishFailed
        raise kind(f"{str(error).removesuffix('.')}{where}") from None
    return warnings


def stamp(url: str) -> float | None:
    """When the oldest thing in an output was written. Adding to the output leaves it, and replacing it does not."""
    entries = Location.parse(url).children().values()
    return min((entry.get("modification_time") or entry["mtime"] for entry in entries), default=None)


def discard(outputs: Mapping[str, OutputPlan], job_id: str) -> list[str]:
    """Returns warnings."""
    warnings = []
    for output in outputs.values():
        try:
            Location.parse(output.staging(job_id)).remove()
        except YarnmlError as error:
            warnings.append(f"A temporary folder was left behind. {error}")
    return warnings


def is_gathered(output: OutputPlan, job_id: str) -> bool:
    """Whether its tasks had succeeded, and only publishing it was left."""
    return _gathered(output, job_id).exists()


def displaced(output: OutputPlan, job_id: str) -> Location | None:
    """The destination's earlier content, if the master died after moving it aside and nothing has taken its place."""
    old = Location.parse(output.staging(job_id)) / _REPLACED
    return old if old.exists() and not Location.parse(output.url).exists() else None


def _gathered(output: OutputPlan, job_id: str) -> Location:
    return Location.parse(output.staging(job_id)) / "all"


def _gather(name: str, output: OutputPlan, job_id: str, runs: list[str], cut_off: Collection[str]) -> list[str]:
    whole, warnings = _gathered(output, job_id), []
    clashes: list[Location] = []
    uploaded = whole.parent.children()
    for run in runs:
        part, task = Location.parse(output.staging(job_id, run)), run.partition(".")[0]
        own_name = task.replace(":", "-")
        if part.name in uploaded and run in cut_off:
            (whole / STOPPED).make_folder()
            part.rename(whole / STOPPED / own_name)
            warnings.append(f"What {task} had written into output {name} may be unfinished, and is under {STOPPED}/.")
        elif part.name in uploaded:
            whole.make_folder()
            clashes += _merge(part, whole, whole / CONFLICTS / own_name)
    if files := some_of(sorted({clash.path.removeprefix(f"{whole.path}/") for clash in clashes})):
        warnings.append(f"Several tasks wrote {files} in output {name}. All but the first's are under {CONFLICTS}/.")
    return warnings


def _merge(source: Location, target: Location, set_aside: Location) -> list[Location]:
    clashes = []
    present = target.children()
    for name, entry in source.children().items():
        if name not in present:
            (source / name).rename(target / name)
        elif entry["type"] == present[name]["type"] == "directory":
            clashes += _merge(source / name, target / name, set_aside / name)
        else:
            set_aside.make_folder()
            (source / name).rename(set_aside / name)
            clashes.append(target / name)
    return clashes


def _swap_in(output: OutputPlan, job_id: str, may_replace: bool, undo: ExitStack) -> None:
    new, destination = _gathered(output, job_id), Location.parse(output.url)
    if destination.exists():
        if not output.overwrite:
            raise PublishFailed(f"{destination} appeared while the job ran")
        if not may_replace:
            raise Incomplete(f"what it had written may be unfinished, so it does not replace {destination}")
        old = new.parent / _REPLACED
        destination.rename(old)
        undo.callback(old.rename, destination)
    new.rename(destination)
    undo.callback(destination.rename, new)
