"""The few calls that a Location needs, on this machine and on HDFS.

They bypass fsspec, whose import would be a quarter of `yarnml status`, and of every master's and helper's start.
"""

import os
import posixpath
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import prepare_for

if TYPE_CHECKING:
    from hdfs_native import Client, FileStatus

Info = dict[str, Any]  # with fsspec's keys


class Disk:
    def info(self, path: str) -> Info:
        return _local_info(Path(path).stat())

    def children(self, path: str) -> dict[str, Info]:
        """A link is neither a file nor a folder here, so that no walk follows one."""
        if Path(path).is_file():  # as HDFS answers
            return {posixpath.basename(path): self.info(path)}
        found = {}
        for entry in list(os.scandir(path)):
            with suppress(FileNotFoundError):  # it has gone meanwhile
                found[entry.name] = _local_info(entry.stat(follow_symlinks=False))
                with suppress(OSError):  # a link may lead nowhere
                    found[entry.name]["size"] = entry.stat().st_size
        return found

    def make_folder(self, path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)

    def chmod(self, path: str, mode: int) -> None:
        Path(path).chmod(mode)

    def open(self, path: str, mode: str) -> Any:
        if mode == "wb":
            self.make_folder(posixpath.dirname(path))
        return Path(path).open(mode)

    def rename(self, source: str, target: str, replace_existing: bool) -> None:
        if not replace_existing:
            try:
                os.link(source, target)  # of two that race for the name, only one can do this
            except OSError:  # the name is taken, or this is a folder, or the disk has no links
                if Path(target).exists():
                    raise FileExistsError(target) from None
            else:
                Path(source).unlink()
                return
        Path(source).replace(target)

    def remove(self, path: str) -> None:
        if Path(path).is_dir():
            shutil.rmtree(path)
        else:
            Path(path).unlink()


class Hdfs:
    def __init__(self, url: str, config: HadoopConfig | None) -> None:
        self._client = hdfs_client(url, config)

    def info(self, path: str) -> Info:
        return _hdfs_info(self._client.get_file_info(path))

    def children(self, path: str) -> dict[str, Info]:
        return {posixpath.basename(each.path): _hdfs_info(each) for each in self._client.list_status(path, False)}

    def make_folder(self, path: str) -> None:
        self._client.mkdirs(path, 0o755, True)

    def chmod(self, path: str, mode: int) -> None:
        self._client.set_permission(path, mode)

    def open(self, path: str, mode: str) -> Any:
        from hdfs_native import WriteOptions

        if mode == "wb":
            return self._client.create(path, WriteOptions(overwrite=True))
        return self._client.append(path) if mode == "ab" else self._client.read(path)

    def rename(self, source: str, target: str, replace_existing: bool) -> None:
        self._client.rename(source, target, replace_existing)

    def remove(self, path: str) -> None:
        self._client.delete(path, True)


def hdfs_client(url: str, config: HadoopConfig | None) -> "Client":
    """By itself, hdfs-native finds the configuration through the environment alone, which a sandbox is not in."""
    from hdfs_native import Client

    if config is None:
        return Client(url, {})
    prepare_for(config, url)
    return Client(config.with_port(url), config.missing_fallback(url), config_dir=str(config.folder))


def _local_info(facts: os.stat_result) -> Info:
    kind = {stat.S_IFDIR: "directory", stat.S_IFREG: "file"}.get(stat.S_IFMT(facts.st_mode), "other")
    return {"type": kind, "size": facts.st_size, "mtime": facts.st_mtime}


def _hdfs_info(status: "FileStatus") -> Info:
    kind = "directory" if status.isdir else "file"
    return {"type": kind, "size": status.length, "modification_time": status.modification_time}
