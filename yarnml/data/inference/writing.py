"""Writing each part on this machine's disk, and uploading it, both behind the function's back."""

import tempfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from yarnml.data.background import result_of
from yarnml.data.errors import DataError, reason
from yarnml.data.inference.folder import Folder

UPLOADS = 8  # closing a file on HDFS takes half a second

_ROW_GROUP_BYTES = 16 << 20
_ROW_GROUP_BATCHES = 4096  # each costs memory beyond its rows
_CHUNK_BYTES = 1 << 20


class Writer:
    """One part at a time. `encoder` has a single thread."""

    def __init__(self, folder: Folder, scratch: Path | None, encoder: Executor, uploaders: Executor) -> None:
        self._folder, self._scratch, self._encoder, self._uploaders = folder, scratch, encoder, uploaders
        self._batches: list[pa.RecordBatch] = []
        self._bytes = 0
        self._part: _LocalPart | None = None
        self._encoding: Future[None] | None = None
        self._uploads: deque[tuple[Future[None], str]] = deque()

    def write(self, batch: pa.RecordBatch) -> None:
        if self._bytes >= _ROW_GROUP_BYTES or len(self._batches) >= _ROW_GROUP_BATCHES:
            self._end_row_group(is_last=False)
        self._batches.append(batch)
        self._bytes += batch.nbytes

    def end_part(self, name: str, when_added: Callable[[], None]) -> None:
        part, encoding = self._end_row_group(is_last=True)
        self._part = None

        def upload() -> None:
            encoding.result()
            with part.file as file:
                file.seek(0)
                self._folder.add(name, iter(partial(file.read, _CHUNK_BYTES), b""))
            when_added()

        self._uploads.append((self._uploaders.submit(upload), f"the upload of {self._folder.place / name}"))

    def drain(self, leaving: int = 0) -> None:
        """Waits until at most so many uploads are under way, and raises what any has."""
        while len(self._uploads) > leaving or (self._uploads and self._uploads[0][0].done()):
            result_of(*self._uploads.popleft())

    def _end_row_group(self, is_last: bool) -> tuple["_LocalPart", Future[None]]:
        self.drain(leaving=UPLOADS - 1)
        if self._encoding:
            result_of(self._encoding, "this machine's disk")
        self._part = self._part or _LocalPart(self._scratch)
        self._encoding = self._encoder.submit(self._part.append, pa.Table.from_batches(self._batches), is_last)
        self._batches, self._bytes = [], 0
        return self._part, self._encoding


class _LocalPart:
    file: IO[bytes]

    def __init__(self, scratch: Path | None) -> None:
        self._scratch = scratch
        self._parquet: Any = None

    def append(self, rows: pa.Table, is_last: bool) -> None:
        try:
            if not self._parquet:
                # It has no name, so a kill leaves nothing behind. The upload closes it.
                self.file = tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115
                # Floats seldom repeat, and a dictionary of them costs more than all the rest of the writing.
                coded = [each.name for each in rows.schema if not pa.types.is_floating(each.type)]
                self._parquet = pq.ParquetWriter(self.file, rows.schema, use_dictionary=coded, write_page_checksum=True)
            self._parquet.write_table(rows)
            if is_last:
                self._parquet.close()
                self.file.flush()
        except OSError as error:
            folder = self._scratch or tempfile.gettempdir()
            raise DataError(f"Cannot write a part in {folder}: {reason(error)}. Make room, and run again.") from None
