"""hdfs-native's fsspec file system, for a given configuration and for names of any spelling."""

from pathlib import Path

from fsspec import AbstractFileSystem
from hdfs_native.fsspec import HdfsFileSystem

from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.volumes import hdfs_client


class LiteralHdfs(HdfsFileSystem):
    cachable = False

    def __init__(self, url: str, config_folder: str | None) -> None:
        AbstractFileSystem.__init__(self)  # the parent's would make a client of its own
        self.client = hdfs_client(url, HadoopConfig(Path(config_folder)) if config_folder else None)

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        # The parent parses every path as a URL, which cuts a name at `#`, `?` or `;`.
        return path
