"""Where an output may be."""

import os
from collections.abc import Mapping
from pathlib import Path

from yarnml.data.errors import needing, without_secrets
from yarnml.data.listing import Listing
from yarnml.data.source import absolute
from yarnml.errors import UsageError
from yarnml.hadoop.storage import Location
from yarnml.protocol.asking import has_agent
from yarnml.protocol.variables import variable_name

_SCHEMES = ("hdfs:", "viewfs:", "file:")


def locate(destination: str | os.PathLike[str], inputs: Mapping[str, Listing]) -> Location:
    """`inputs` are by their URLs as they were given."""
    if not isinstance(destination, str | os.PathLike) or not (given := os.fspath(destination)):
        raise UsageError("Give infer() the output folder's URL or path, after the function.")
    if not (url := absolute(given)).startswith(_SCHEMES):
        raise UsageError(
            f"infer() cannot write to {without_secrets(given)}: it needs renames that are atomic. "
            "Write to HDFS or a local folder, and copy from there."
        )
    place = _real(url)
    if not place.is_local:
        with needing("Writing to HDFS", "hdfs-native"):
            import yarnml.hadoop.hdfs  # noqa: F401
    elif has_agent() and _is_the_tasks_own(given, place):
        raise UsageError(
            f"{given} is this task's own folder, and all tasks write one output that outlasts them. "
            "Give infer() the final URL, such as hdfs:///scores, and leave it out of the spec's `outputs`."
        )
    for source, listing in inputs.items():
        if listing.root.startswith(_SCHEMES) and _overlaps(place, listing, is_glob=absolute(source) != listing.root):
            raise UsageError(f"{place} overlaps the input {source}. Choose a destination apart from it.")
    return place


def _real(url: str) -> Location:
    place = Location.parse(url)
    return Location.parse(str(Path(place.path).resolve())) if place.is_local else place


def _is_the_tasks_own(given: str, place: Location) -> bool:
    outputs = (path for name, path in os.environ.items() if name.startswith(variable_name("OUTPUT", "")))
    return not given.startswith(("/", "file:")) or any(_real(absolute(path)).contains(place) for path in outputs)


def _overlaps(place: Location, listing: Listing, is_glob: bool) -> bool:
    if (root := _real(listing.root)).is_local != place.is_local:
        return False
    root = Location(place.file_system, root.path)  # one NameNode has many names
    if place.contains(root):
        return True
    return root.contains(place) and (not is_glob or any(place.contains(root / name) for name in listing.names))
