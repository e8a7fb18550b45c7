"""A task's stdout or stderr: masked, written to a file, and sent on from that file.

The file is the buffer. A slow master never slows the task, and no amount of output grows the agent.
"""

import asyncio
import fcntl
import mmap
import os
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from yarnml.agent.masking import Masker
from yarnml.agent.printed import PrintedMetric
from yarnml.protocol.messages import Printed, Start
from yarnml.protocol.wire import Connection

_CHUNK_BYTES = 256 << 10
_SHORTEST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.001, 0.005
_TAIL_BYTES = 4096
_TAIL_LINES = 20
_LONGEST_MARKED_BYTES = 100_000  # it becomes a variable, which Linux limits to 128 KiB


class _Pipe:
    """From one process. Where several share a stream, each is heard in whole lines."""

    def __init__(self, secrets: Collection[str], whole_lines: bool) -> None:
        self.read_end, self.write_end = os.pipe()
        with suppress(OSError):
            fcntl.fcntl(self.read_end, fcntl.F_SETPIPE_SZ, _CHUNK_BYTES)
        self._capacity: int = fcntl.fcntl(self.read_end, fcntl.F_GETPIPE_SZ)
        self._read_at = time.monotonic()
        self._masker = Masker(secrets)
        self._whole_lines = whole_lines
        self._unfinished = b""

    def rest_after(self, read_bytes: int) -> float:
        """About how long it takes to fill by half, at the rate that this read shows."""
        before, self._read_at = self._read_at, time.monotonic()
        return min((self._read_at - before) * self._capacity / 2 / read_bytes, _LONGEST_REST_SECONDS)

    def feed(self, data: bytes) -> bytes:
        data = self._unfinished + self._masker.feed(data)
        holds_back = self._whole_lines and len(data) <= _CHUNK_BYTES * 4
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 if holds_back else len(data)
        self._unfinished = data[end:]
        return data[:end]

    def flush(self) -> bytes:
        rest = self._unfinished + self._masker.flush()
        return rest + b"\n" if rest and self._whole_lines else rest


class Capture:
    def __init__(
        self, start: Start, stream: str, folder: Path, connection: Connection, metric: PrintedMetric | None = None
    ) -> None:
        self._metric = metric
        self._message = Printed(start.run, stream)
        self._connection = connection
        self._file = os.open(folder / stream, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o640)
        self._start = self._size = os.fstat(self._file).st_size
        self._grew = asyncio.Event()
        self.closed = asyncio.Event()  # every process that could write has gone
        self._pipes = [_Pipe(start.secrets.values(), whole_lines=len(start.processes) > 1) for _ in start.processes]
        self.write_ends = [pipe.write_end for pipe in self._pipes]  # by local rank
        for pipe in self._pipes:
            self._listen(pipe)
        self._sender = asyncio.create_task(self._send_file())

    @property
    def size(self) -> int:
        return self._size

    def text_after(self, marker: str) -> str | None:
        """The rest of the first line that has it."""
        if os.fstat(self._file).st_size <= self._start:
            return None
        with mmap.mmap(self._file, 0, access=mmap.ACCESS_READ) as log:
            found = log.find(marker.encode(), self._start)
            rest = log[found + len(marker.encode()) : found + _LONGEST_MARKED_BYTES]
        return re.split(rb"[\r\n\0]", rest)[0].decode(errors="replace") if found >= 0 else None

    async def drain(self) -> str:
        """Stops listening, waits until everything has been sent, and returns the last lines."""
        while self._pipes:
            self._close(self._pipes[0])
        await self._sender
        start = max(self._start, self._size - _TAIL_BYTES)
        text = os.pread(self._file, self._size - start, start).decode(errors="replace")
        os.close(self._file)
        # Of a line that a progress bar has rewritten, only the last version is kept.
        lines = [line.rstrip().rpartition("\r")[2] for line in text.rstrip().split("\n")]
        first_is_cut = start > self._start and len(lines) > 1
        return "\n".join(lines[first_is_cut:][-_TAIL_LINES:])

    def _listen(self, pipe: _Pipe) -> None:
        if pipe in self._pipes:
            asyncio.get_running_loop().add_reader(pipe.read_end, self._read, pipe)

    def _read(self, pipe: _Pipe) -> None:
        if data := os.read(pipe.read_end, _CHUNK_BYTES):
            if self._metric and pipe.write_end == self.write_ends[0]:
                self._metric.hear(self._message.stream, data)
            self._append(pipe.feed(data))
            # A task that had to wake us with every line would spend more on that than on writing.
            if (rest := pipe.rest_after(len(data))) >= _SHORTEST_REST_SECONDS:
                asyncio.get_running_loop().remove_reader(pipe.read_end)
                asyncio.get_running_loop().call_later(rest, self._listen, pipe)
        else:
            self._close(pipe)

    def _close(self, pipe: _Pipe) -> None:
        asyncio.get_running_loop().remove_reader(pipe.read_end)
        os.close(pipe.read_end)
        self._pipes.remove(pipe)
        self._append(pipe.flush())
        if not self._pipes:
            self.closed.set()

    def _append(self, data: bytes) -> None:
        try:
            while data:
                written = os.write(self._file, data)
                self._size += written
                data = data[written:]
        except OSError as error:
            notice = f"\n[yarnml: {len(data)} bytes of output were lost on this node: {error.strerror}]\n"
            self._connection.send(self._message, notice.encode())
        self._grew.set()

    async def _send_file(self) -> None:
        sent = self._start
        with suppress(OSError):  # the master is gone, which the agent learns by itself
            while sent < self._size or not self.closed.is_set():
                if data := os.pread(self._file, min(_CHUNK_BYTES, self._size - sent), sent):
                    sent += len(data)
                    self._connection.send(self._message, data)
                    await self._connection.drain()
                    await asyncio.sleep(0)  # `drain` yields only when it must, and the pipe needs its turn
                elif sent < self._size:
                    return  # somebody truncated the file
                else:
                    self._grew.clear()
                    await self._grew.wait()
