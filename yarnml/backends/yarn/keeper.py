"""Keeps a driver alive between commands, and lends it to its user's own processes.

It holds the pipe at whose closing the JVM exits, and it leaves when the JVM does, so neither outlives the other. A
borrower stays connected while it uses the driver, and sends a byte to say that the driver is no good.

It is run as a file, with no package around it: `keeper.py LISTENER LEASH JVM_PID IDLE_SECONDS`, and the offer on stdin.
"""

import os
import select
import signal
import socket
import struct
import sys
import time
from contextlib import suppress

_LONGEST_LIFE_SECONDS = 4 * 3600  # skein leaks a Hadoop client with each request for a proxy user
_PEER = struct.Struct("3i")


def is_own(connection: socket.socket) -> bool:
    """Whether this very user is at the other end. The socket has no file, and so no mode to see to that."""
    _, uid, _ = _PEER.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER.size))
    return bool(uid == os.getuid())


def _keep(listener: socket.socket, leash: int, jvm: int, offer: bytes, idle_seconds: float) -> None:
    borrowers: dict[int, socket.socket] = {}
    began = used_at = time.monotonic()
    is_lending, watched = True, select.poll()
    watched.register(leash, 0)  # which reports an error once the JVM has gone
    watched.register(listener, select.POLLIN)
    while borrowers or (is_lending and time.monotonic() < used_at + idle_seconds):
        for descriptor, _ in watched.poll(min(idle_seconds, 10) * 1000):
            if descriptor == leash:
                return
            if descriptor in borrowers:
                watched.unregister(descriptor)
                with borrowers.pop(descriptor) as borrower, suppress(OSError):
                    used_at = time.monotonic()
                    is_lending &= not borrower.recv(1)
            elif newcomer := _lend(listener, offer):
                borrowers[newcomer.fileno()] = newcomer
                watched.register(newcomer, select.POLLIN)
        is_lending &= time.monotonic() < began + _LONGEST_LIFE_SECONDS
        if not is_lending and listener.fileno() >= 0:  # another driver may take its place at once
            watched.unregister(listener)
            listener.close()
    with suppress(ProcessLookupError):
        os.kill(jvm, signal.SIGKILL)  # one that is stuck would not notice its pipe


def _lend(listener: socket.socket, offer: bytes) -> socket.socket | None:
    connection = listener.accept()[0]
    with suppress(OSError):
        if is_own(connection):
            connection.sendall(offer)
            return connection
    connection.close()
    return None


if __name__ == "__main__":
    listening, leash_end, jvm_pid, idle = sys.argv[1:]
    _keep(socket.socket(fileno=int(listening)), int(leash_end), int(jvm_pid), sys.stdin.buffer.read(), float(idle))
