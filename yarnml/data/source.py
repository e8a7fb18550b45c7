"""The file system behind a URL, with a client of its own in each process."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import fsspec

from yarnml.data.errors import DataError, needing, reason, without_secrets
from yarnml.errors import UsageError, YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import refusal
from yarnml.hadoop.storage import HADOOP_SCHEMES, Location

# What file systems call the thing that changes when a file does, the most telling first.
_STAMPS = ("ETag", "etag", "generation", "modification_time", "modificationTime", "mtime", "LastModified")
_STAMPS_OF_OTHERS = ("last_modified", "last_modification_time_ms", "Last-Modified", "modify", "created")

# By process, since a client hangs after a fork. The parent's stay here, because freeing one can hang too.
_clients: dict[tuple[int, str, str], Any] = {}

Info = dict[str, Any]


class _DataNodePool:
    """hdfs-native keeps idle connections for 3 s, for the whole process. One that a fork inherits hangs for 60 s."""

    _IDLE_SECONDS = 3.2

    def __init__(self) -> None:
        self._empty_at = self._usable_at = 0.0
        os.register_at_fork(after_in_child=self._inherit)

    @contextmanager
    def used(self) -> Iterator[None]:
        if (wait := self._usable_at - time.monotonic()) > 0:
            time.sleep(wait)
        try:
            yield
        finally:
            self._empty_at = time.monotonic() + self._IDLE_SECONDS

    def _inherit(self) -> None:
        self._usable_at = self._empty_at


_POOL = _DataNodePool()


def stamp_of(info: Info) -> str:
    """Empty where the file system cannot tell one version of a file from the next."""
    stamp = next((info[key] for key in (*_STAMPS, *_STAMPS_OF_OTHERS) if info.get(key)), "")
    return str(stamp.timestamp() if isinstance(stamp, datetime) else stamp)


def absolute(url: str) -> str:
    """The URL in a form that means the same in every process."""
    if re.match(r"(hdfs|viewfs|file):/", url):
        return str(Location.parse(url))
    if "://" in url:
        return re.sub(r"^s3[an]://", "s3://", url)  # Hadoop's names for S3
    return f"file://{Path(url).expanduser().absolute()}"


@dataclass(frozen=True)
class Source:
    """All that is at or below `url`. Names are relative to it, and the empty name is the URL itself."""

    url: str
    options: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file://")

    def shown(self, name: str = "") -> str:
        return without_secrets(_joined(self.url, name)).removeprefix("file://")

    def info(self, name: str) -> Info | None:
        with self._access("look at", name) as (fs, path):
            try:
                return dict(fs.info(path))
            except (FileNotFoundError, NotADirectoryError):
                return None

    def children(self, name: str) -> dict[str, Info]:
        """By their names within the folder."""
        with self._access("list", name) as (fs, path):
            # Object stores list a folder's own marker among its contents.
            entries = [entry for entry in fs.ls(path, detail=True) if entry["name"].strip("/") != path.strip("/")]
            return {
                entry["name"].rstrip("/").rpartition("/")[2]: fs.info(entry["name"])
                if entry.get("islink") or (entry["type"] == "file" and entry.get("size") is None)
                else entry
                for entry in entries
            }

    def reader(self, name: str, size: int, stamp: str) -> Callable[[int, int], bytes]:
        """Reads from a start to a stop, and fails if the file is no longer the one that was listed."""
        opened: list[Any] = []

        def check() -> None:
            info = self.info(name)
            if info is None or (info["size"], stamp_of(info)) != (size, stamp):
                raise DataError(
                    f"{self.shown(name)} has {'changed' if info else 'gone'} since the input was listed. "
                    "Start again once nothing writes to it."
                )

        def read(start: int, stop: int) -> bytes:
            settled = bool(opened)
            with self._access("read", name) as (fs, path):
                try:
                    if self.is_local:  # fsspec takes longer over a path than the disk does over a page
                        with Path(path).open("rb") as file:
                            file.seek(start)
                            data = file.read(stop - start)
                    elif not self.url.startswith(HADOOP_SCHEMES):
                        data = fs.cat_file(path, start=start, end=stop)
                    else:  # an open file keeps to its blocks, so the NameNode is asked only once
                        opened[:] = opened or [fs.client.read(path)]
                        with _POOL.used():
                            data = opened[0].read_range(start, stop - start) if len(opened[0]) >= stop else b""
                except FileNotFoundError:
                    data = b""
            if not settled or len(data) != stop - start:
                check()
            if len(data) != stop - start:
                raise DataError(f"Cannot read {self.shown(name)}: got {len(data)} bytes of {stop - start}. Try again.")
            return bytes(data)

        return read

    @contextmanager
    def _access(self, verb: str, name: str) -> Iterator[tuple[Any, str]]:
        try:
            key = os.getpid(), self.url, repr(self.options)
            fs, root = _clients.get(key) or _clients.setdefault(key, self._connect())
            yield fs, _joined(root, name)
        except YarnmlError:
            raise
        except Exception as error:  # each file system has errors of its own
            file_system = Location.parse(self.url).file_system if self.url.startswith(HADOOP_SCHEMES) else None
            if file_system and (why := refusal(HadoopConfig.find(), file_system, reason(error))):
                raise DataError(f"Cannot {verb} {self.shown(name)}: {why}") from None
            refused = isinstance(error, PermissionError) or "AccessControlException" in str(error)
            way_out = "Ask its owner for access" if refused else "Check the URL, and that its server is up"
            raise DataError(f"Cannot {verb} {self.shown(name)}: {reason(error)}. {way_out}.") from None

    def _connect(self) -> tuple[Any, str]:
        if self.is_local:
            return fsspec.filesystem("file"), self.url.removeprefix("file://")
        if self.url.startswith(HADOOP_SCHEMES):
            with needing("Reading HDFS", "hdfs-native"):
                from yarnml.hadoop.hdfs import LiteralHdfs
            location, config = Location.parse(self.url), HadoopConfig.find()
            key = os.getpid(), location.file_system, repr(config)
            if key not in _clients:
                _clients.setdefault(key, LiteralHdfs(location.file_system, str(config.folder) if config else None))
            return _clients[key], location.path
        try:
            fresh = {"skip_instance_cache": True, "use_listings_cache": False}
            fs, root = fsspec.url_to_fs(self.url, **(fresh | self.options))
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"fsspec cannot open {self.shown()}: {reason(error)}. Check the URL, and that this Python has the "
                "package for its scheme."
            ) from None
        return fs, root


def _joined(root: str, name: str) -> str:
    return f"{root.removesuffix('/')}/{name}" if root and name else root or name
