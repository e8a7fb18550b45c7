"""A folder of a model's versions. Each is a child folder that appeared by one rename, and never changes."""

import re

from yarnml.hadoop.storage import Location, modified_at
from yarnml.protocol.service import Version

_VERSION = re.compile(r"v?[0-9]")


def versions(folder: Location) -> list[Version]:
    """Oldest first; none if the folder does not exist."""
    folders = {name: entry for name, entry in folder.children().items() if entry["type"] == "directory"}
    return [Version(name, modified_at(folders[name])) for name in sorted(filter(_VERSION.match, folders), key=_order)]


def following(version: Version | None) -> str:
    """A number that comes after it."""
    return str(int(re.findall("[0-9]+", version.name)[0]) + 1) if version else "1"


def _order(name: str) -> tuple[list[int | str], str]:
    """So that 10 follows 9, and v1.10 follows v1.9."""
    parts = re.split("([0-9]+)", name.removeprefix("v"))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
