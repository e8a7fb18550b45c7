"""Which files an input has: a snapshot that is plain data."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

from yarnml.data.background import concurrently
from yarnml.data.errors import DataError, without_secrets
from yarnml.data.source import Info, Source, absolute, stamp_of

FORMAT = 1

_MAGIC = re.compile(r"[*?\[]|\{.*,.*\}")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")

_Pattern = tuple[str, ...]  # a glob, folder by folder; the empty one matches everything below


@dataclass(frozen=True)
class Listing:
    """Files in the order of their names, which are relative to `root`. A root that is a file has the empty name."""

    root: str
    names: list[str]
    sizes: list[int]
    stamps: list[str]

    def only(self, files: Iterable[int]) -> "Listing":
        files = list(files)
        columns: list[list[Any]] = [self.names, self.sizes, self.stamps]
        names, sizes, stamps = ([column[file] for file in files] for column in columns)
        return Listing(self.root, names, sizes, stamps)

    def base_name(self, file: int) -> str:
        return (self.names[file] or without_secrets(self.root)).rpartition("/")[2]

    def local_name(self, file: int) -> str:
        """Its place in a folder that holds the input."""
        return self.names[file] or self.base_name(file)

    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.names, self.sizes, self.stamps]).encode()).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps({"format": FORMAT, **vars(self)}, separators=(",", ":")).encode(), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Listing":
        try:
            stored = json.loads(zlib.decompress(data))
            if stored["format"] > FORMAT:
                raise DataError(f"This listing is from a later yarnml (format {stored['format']}). Upgrade yarnml.")
            return cls(stored["root"], stored["names"], stored["sizes"], stored["stamps"])
        except (zlib.error, ValueError, KeyError, TypeError):
            raise DataError("A stored listing is damaged. Submit the job again.") from None


def list_files(url: str, label: str | None = "The input", options: dict[str, Any] | None = None) -> Listing:
    """Lists a file, a folder or a glob. `label` is what errors call it."""
    source, patterns = Source(absolute(url), options or {}), [_Pattern()]
    described = f"{label} ({source.shown()})" if label else source.shown()
    top = _info(source)
    if top is None and (magic := _MAGIC.search(source.url)):  # a name that exists is never a pattern
        root, _, start = source.url[: magic.start()].rpartition("/")
        patterns = [tuple(filter(None, glob.split("/"))) for glob in _expanded(start + source.url[magic.start() :])]
        source = Source(root + "/" if root.endswith("/") else root, source.options)
        top = _info(source)
    if top is None:
        raise DataError(f"{described} does not exist. Check the path.")
    if top["type"] == "directory":
        found = sorted(_walk(source, set(patterns)))
    else:
        found = [("", top["size"], stamp_of(top))] if patterns == [()] else []
    if not found and patterns != [()]:
        raise DataError(f"{described} matches no file. Check the pattern.")
    if not any(size for _, size, _ in found):
        raise DataError(
            f"{described} is empty. Check that the job which writes it has finished; names that start with _ or . "
            "do not count."
        )
    return Listing(source.url, *([entry[field] for entry in found] for field in range(3)))  # type: ignore[arg-type]


def _info(source: Source) -> Info | None:
    [info] = concurrently(source.info, [""], source.shown)
    return info


def _expanded(glob: str) -> list[str]:
    """Hadoop's `{a,b}`."""
    if not (braces := _BRACES.search(glob)):
        return [glob]
    before, after = glob[: braces.start()], glob[braces.end() :]
    return [each for choice in braces[1].split(",") for each in _expanded(before + choice + after)]


def _walk(source: Source, patterns: set[_Pattern]) -> Iterator[tuple[str, int, str]]:
    """Level by level, many folders at once, and only where the patterns lead."""
    level = {"": patterns}
    while level:
        below = {}
        for folder, children in zip(level, concurrently(source.children, level, source.shown), strict=True):
            for child, info in children.items():
                if _is_hidden(child):
                    continue
                name = f"{folder}/{child}" if folder else child
                left = set(chain.from_iterable(_after(pattern, child) for pattern in level[folder]))
                if info["type"] == "directory" and left:
                    below[name] = left
                elif info["type"] == "file" and () in left:
                    yield name, info["size"], stamp_of(info)
        level = below


def _after(pattern: _Pattern, name: str) -> list[_Pattern]:
    """What remains to be matched below a name."""
    if not pattern:
        return [()]
    if pattern[0] == "**":
        return [pattern, *_after(pattern[1:], name)]
    return [pattern[1:]] if fnmatchcase(name, pattern[0]) else []


def _is_hidden(name: str) -> bool:
    """As in Spark: markers, checksums and unfinished files, but not a partition such as `_day=3`."""
    return name[:1] == "." or (name[:1] == "_" and "=" not in name) or name.endswith(("._COPYING_", "_$folder$"))
