"""Files on HDFS or on this machine, with errors that say which file and what to do."""

import os
import posixpath
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from yarnml.errors import ClusterError, YarnmlError
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import NoCredentials, current_user, refusal
from yarnml.hadoop.volumes import Disk, Hdfs

HADOOP_SCHEMES = ("hdfs", "viewfs")
CHUNK_BYTES = 4 << 20

_URL = re.compile(r"(hdfs|viewfs|file):(?://([^/]*))?(/.*)?", re.DOTALL)
_FIRST_ANSWER_SECONDS = 60
_READABLE_SECONDS = 0.02  # between looks at a file that is being closed


class AccessDenied(ClusterError):
    pass


@dataclass(frozen=True)
class Location:
    """A file or a folder. Names are literal: `#`, `?`, `*` and `%` mean nothing."""

    file_system: str  # "hdfs://namenode:8020", or "file://"
    path: str

    @classmethod
    def parse(cls, url: str) -> "Location":
        """Reads a URL or an absolute path. `hdfs:///…` is on the cluster's default file system."""
        match = _URL.fullmatch(f"file://{url}" if url.startswith("/") else url)
        if not match:
            raise ValueError(f"{url} is not an hdfs://, viewfs:// or file:// URL")
        scheme, authority, path = match.groups(default="")
        path = posixpath.normpath("/" + path.lstrip("/"))
        if scheme == "file":
            return cls("file://", path)
        if authority:
            return cls(f"{scheme}://{authority}", path)
        return cls(HadoopConfig.require(f"It is needed for {url}.").default_file_system, path)

    def __str__(self) -> str:
        return self.file_system + self.path

    def __truediv__(self, name: str) -> "Location":
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Location":
        return replace(self, path=posixpath.dirname(self.path))

    @property
    def is_local(self) -> bool:
        return self.file_system == "file://"

    def contains(self, other: "Location") -> bool:
        return self.file_system == other.file_system and f"{other.path}/".startswith(f"{self.path.rstrip('/')}/")

    def info(self) -> dict[str, Any] | None:
        with self._access("look at") as fs, suppress(FileNotFoundError, NotADirectoryError):
            return fs.info(self.path)
        return None

    def exists(self) -> bool:
        return self.info() is not None

    def children(self) -> dict[str, dict[str, Any]]:
        """By name; none if the folder does not exist."""
        with self._access("list") as fs, suppress(FileNotFoundError):
            return fs.children(self.path)
        return {}

    def files(self) -> dict[str, int]:
        """The size of every file below this folder, by its relative path."""
        sizes = {}
        for name, entry in self.children().items():
            if entry["type"] == "directory":
                sizes.update({f"{name}/{below}": size for below, size in (self / name).files().items()})
            else:
                sizes[name] = entry["size"]
        return sizes

    def make_folder(self, *, private: bool = False) -> None:
        with self._access("create") as fs:
            fs.make_folder(self.path)
            if private:
                fs.chmod(self.path, 0o700)

    def read(self, offset: int = 0) -> bytes:
        return b"".join(self.chunks(offset))

    def chunks(self, offset: int = 0) -> Iterator[bytes]:
        with self._access("read") as fs, fs.open(self.path, "rb") as file:
            file.seek(offset)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def write(self, chunks: Iterable[bytes]) -> None:
        with self._access("write") as fs, fs.open(self.path, "wb") as file:
            for chunk in chunks:
                file.write(chunk)

    def append(self, chunks: Iterable[bytes]) -> None:
        with self._access("append to") as fs, fs.open(self.path, "ab") as file:
            for chunk in chunks:
                file.write(chunk)

    def write_atomically(self, chunks: Iterable[bytes], *, replace_existing: bool = True) -> None:
        """A reader sees the whole file or none of it, whenever the writer dies."""
        with self._replacing(replace_existing) as partial:
            partial.write(chunks)

    def write_promptly(self, data: bytes, *, replace_existing: bool = True) -> None:
        """As `write_atomically`, but done once the file can be read."""
        with self._replacing(replace_existing) as partial:
            partial.write_until_readable(data)

    def write_until_readable(self, data: bytes) -> None:
        """Does not wait for HDFS to close the file.

        Closing sleeps for half a second unless the block has been reported already, which takes milliseconds. So it
        goes on in a thread, for which the process waits at its exit, and the file's time changes once more.
        """
        with self._access("write") as fs:
            file = fs.open(self.path, "wb")
            file.write(data)
            pool = ThreadPoolExecutor(1)
            closed = pool.submit(file.close)
            pool.shutdown(wait=False)
            while not wait([closed], _READABLE_SECONDS).done and not self._holds(data):
                pass
            if closed.done():
                closed.result()

    def rename(self, target: "Location", *, replace_existing: bool = False) -> None:
        """Raises FileExistsError if the target is in the way."""
        with self._access(f"create {target} from") as fs:
            fs.rename(self.path, target.path, replace_existing)

    def remove(self) -> None:
        """With all that is below it. What is already gone is no error."""
        with self._access("remove") as fs, suppress(FileNotFoundError):
            fs.remove(self.path)

    @contextmanager
    def _replacing(self, replace_existing: bool) -> Iterator["Location"]:
        partial = self._partial()
        try:
            yield partial
            partial.rename(self, replace_existing=replace_existing)
        except BaseException:
            with suppress(ClusterError):
                partial.remove()
            raise

    def _holds(self, data: bytes) -> bool:
        with suppress(ClusterError):
            return self.read() == data
        return False

    def _partial(self) -> "Location":
        return self.parent / f".{self.name}.{os.urandom(16).hex()}.partial"

    @contextmanager
    def _access(self, verb: str) -> Iterator[Disk | Hdfs]:
        config = None if self.is_local else HadoopConfig.find()
        fs = Disk() if self.is_local else _connect(self.file_system, config, current_user())
        try:
            yield fs
        except FileExistsError:
            raise
        except (OSError, RuntimeError) as error:  # hdfs-native reports the NameNode's refusals as RuntimeError
            reason = _first_line(error)
            if why := refusal(config, self.file_system, reason):
                raise NoCredentials(f"Cannot {verb} {self}: {why}") from None
            if isinstance(error, PermissionError) or "AccessControlException" in str(error):
                raise AccessDenied(
                    f"Cannot {verb} {self}: {reason}. Ask its owner or the cluster's operators."
                ) from None
            way_out = "Check the path, and that disk" if self.is_local else "Check the URL, or run `yarnml doctor`"
            raise ClusterError(f"Cannot {verb} {self}: {reason.removesuffix('.')}. {way_out}.") from None


def target_of_partial(name: str) -> str | None:
    """What an unfinished `write_atomically` was writing, if this is the name of its file."""
    match = re.fullmatch(r"\.(.+)\.[0-9a-f]{32}\.partial", name)
    return match[1] if match else None


def modified_at(entry: dict[str, Any]) -> float:
    """In seconds, from what `info` or `children` gives."""
    return float(entry["modification_time"] / 1000 if "modification_time" in entry else entry["mtime"])


def local_chunks(path: Path) -> Iterator[bytes]:
    return Location("file://", str(path.absolute())).chunks()


def _first_line(error: BaseException) -> str:
    """Without the server's Java stack, and without the Rust notation that hdfs-native wraps a refusal in."""
    line = re.split(r"\n|\\n", str(error))[0]
    return re.sub(r'^RPCError\("[\w.]+", "', "", line).replace('\\"', '"') or type(error).__name__


@cache
def _connect(url: str, config: HadoopConfig | None, user: str) -> Hdfs:
    """A connection stays its first user's."""
    outcome: list[Hdfs | Exception] = []

    def first_contact() -> None:
        try:
            fs = Hdfs(url, config)
            with suppress(FileNotFoundError):
                fs.info("/user")
            outcome.append(fs)
        except Exception as error:
            outcome.append(error)

    # hdfs-native has no timeout of its own, and holds off Ctrl-C while it waits.
    thread = threading.Thread(target=first_contact, daemon=True)
    thread.start()
    thread.join(_FIRST_ANSWER_SECONDS)
    result = outcome[0] if outcome else TimeoutError(f"no answer in {_FIRST_ANSWER_SECONDS}s")
    if isinstance(result, YarnmlError):
        raise result
    if isinstance(result, Exception):
        if why := refusal(config, url, _first_line(result)):
            raise NoCredentials(f"Cannot use {url}: {why}")
        raise ClusterError(f"Cannot reach {url}: {_first_line(result)}. Check its name, and that its NameNode is up.")
    return result
