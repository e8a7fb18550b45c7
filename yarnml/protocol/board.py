"""How reported values get from a task's process to its agent: a board in shared memory, which the agent reads.

Posting takes no lock, thread or system call, and what was posted outlives even a process that is killed. Each name
has a ring of its own, so a value that is reported once is never crowded out by one that is reported all the time.
"""

import itertools
import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from yarnml.protocol.variables import AGENT_SOCKET

SOCKET_NAME = "boards.socket"  # beside the agent's. A process sends its board's descriptor there, with GREETING
GREETING = struct.Struct("=ii")  # its pid and its local rank
STEP, PROGRESS = "step", "progress"  # posted like metrics
NO_STEP = -1

MOST_NAMES = 100
LONGEST_NAME_BYTES = 120
RING = 512

_WAITED = struct.Struct("=d")
_COUNT = struct.Struct("=q")
_HEAD = struct.Struct(f"=q{LONGEST_NAME_BYTES}s")  # how many values were ever posted, and their name
_READING = struct.Struct("=dqd")  # time, step, value
_SLOTS = MOST_NAMES + len((STEP, PROGRESS))
_SLOT_BYTES = _HEAD.size + RING * _READING.size
_BYTES = _WAITED.size + _SLOTS * _SLOT_BYTES
_MARGIN = 32  # the oldest of a ring, which may be overwritten while it is read


class Board:
    """The process's end."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._memory = memory
        self._slots: dict[str, tuple[int, Iterator[int]]] = {}
        self._places = itertools.count()
        self._waited = 0.0
        for name in (STEP, PROGRESS):
            self._add(name)

    def post(self, name: str, time: float, step: int, value: float) -> None:
        """Raises ValueError for a name that cannot be kept."""
        offset, numbers = self._slots.get(name) or self._add(name)
        number = next(numbers)  # atomic, so threads need no lock
        _READING.pack_into(self._memory, offset + _HEAD.size + number % RING * _READING.size, time, step, value)
        self._memory[offset : offset + _COUNT.size] = _COUNT.pack(number + 1)  # pack_into would first write zeros

    def add_waiting(self, seconds: float) -> None:
        self._waited += seconds
        self._memory[: _WAITED.size] = _WAITED.pack(self._waited)

    def _add(self, name: str) -> tuple[int, Iterator[int]]:
        if not name.isprintable() or not 0 < len(name.encode()) <= LONGEST_NAME_BYTES:
            raise ValueError(f"a name is printable text of up to {LONGEST_NAME_BYTES} bytes")
        if (place := next(self._places)) >= _SLOTS:
            raise ValueError(f"a process reports up to {MOST_NAMES} names")
        offset = _WAITED.size + place * _SLOT_BYTES
        _HEAD.pack_into(self._memory, offset, 0, name.encode())
        return self._slots.setdefault(name, (offset, itertools.count()))


class BoardReader:
    """The agent's end. It reads and does not map, so that no board adds to the agent's memory."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._seen = [0] * _SLOTS
        self.waited = 0.0

    def news(self, most: int) -> Iterator[tuple[str, list[tuple[float, int, float]]]]:
        """By name, what was posted since the last call: evenly spaced, and ending with the latest."""
        for place in range(_SLOTS):
            offset = _WAITED.size + place * _SLOT_BYTES
            count, name = _HEAD.unpack(os.pread(self._descriptor, _HEAD.size, offset))
            if not name[0]:
                return
            if (fresh := min(count - self._seen[place], RING - _MARGIN)) > 0:
                ring = os.pread(self._descriptor, RING * _READING.size, offset + _HEAD.size)
                numbers = range(count - 1, count - 1 - fresh, -fresh // most)[::-1]
                self._seen[place] = count
                readings = [_READING.unpack_from(ring, number % RING * _READING.size) for number in numbers]
                yield name.rstrip(b"\0").decode(errors="replace"), readings

    def newly_waited(self) -> float:
        before, self.waited = self.waited, float(*_WAITED.unpack(os.pread(self._descriptor, _WAITED.size, 0)))
        return self.waited - before

    def close(self) -> None:
        os.close(self._descriptor)


_own: list[Board | None] = []
os.register_at_fork(after_in_child=_own.clear)


def own_board() -> Board | None:
    """None outside a job. Raises OSError the first time if it cannot be set up, and is None from then on."""
    if not _own:
        try:
            _own.append(_hand_over(os.environ[AGENT_SOCKET]) if AGENT_SOCKET in os.environ else None)
        except BlockingIOError:  # many processes have greeted the agent at once, and the next call tries again
            return None
        except OSError:
            _own.append(None)
            raise
    return _own[0]


def note_waiting_for_data(seconds: float) -> None:
    with suppress(OSError):
        if board := own_board():
            board.add_waiting(seconds)


def _hand_over(agent_socket: str) -> Board:
    import socket  # here, so that a script which reports nothing starts no later

    run_folder = agent_socket.rpartition("/")[0]
    rank = os.environ.get("LOCAL_RANK") or os.environ.get("YARNML_LOCAL_RANK", "")
    greeting = GREETING.pack(os.getpid(), int(rank[:9]) if rank.isdecimal() else 0)
    try:
        file = _allocate("/dev/shm")
    except OSError:
        file = _allocate(run_folder)
    with file, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as agent:
        folder = os.open(run_folder, os.O_PATH)  # a container's path is longer than a socket's may be
        try:
            agent.connect(f"/proc/self/fd/{folder}/{SOCKET_NAME}")
        finally:
            os.close(folder)
        agent.setblocking(False)
        socket.send_fds(agent, [greeting], [file.fileno()])
        return Board(mmap.mmap(file.fileno(), _BYTES))


def _allocate(folder: str) -> IO[bytes]:
    import tempfile

    file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        os.posix_fallocate(file.fileno(), 0, _BYTES)  # or a full disk would show as SIGBUS
    except OSError:
        file.close()
        raise
    return file
