"""Choosing ports and keeping others off them."""

import enum
import errno
import re
import socket
import zlib
from collections.abc import Iterator
from dataclasses import dataclass


class PortUse(enum.Enum):
    OWN = "own"  # the program may bind it in any way, so the agent lets go of it
    SHARED = "shared"  # the program binds with SO_REUSEADDR, so the agent can go on holding it
    STORE = "store"  # the agent serves a rendezvous on it


@dataclass(frozen=True)
class PortRange:
    first: int
    last: int

    @classmethod
    def parse(cls, text: str) -> "PortRange":
        first, dash, last = (part.strip() for part in text.partition("-"))
        last = last if dash else first
        if not (first.isdecimal() and last.isdecimal() and 1024 <= int(first) <= int(last) <= 65535):
            raise ValueError(f'"{text}" is not a range of ports from 1024 to 65535; write it like 40000-40100')
        return cls(int(first), int(last))

    def __str__(self) -> str:
        return f"{self.first}-{self.last}"

    def in_order_for(self, seed: str) -> Iterator[int]:
        """Every port once, from a start that the seed decides: so a job's agents know where its master tried first."""
        size = self.last - self.first + 1
        start = zlib.crc32(seed.encode())
        return (self.first + (start + step) % size for step in range(size))


# Below Linux's ephemeral range, so that no outgoing connection is ever given one of these.
DEFAULT_PORTS = PortRange(20000, 32767)


def is_loopback_name(host: str) -> bool:
    """On every host alike. A real node's name may resolve to loopback on that node alone."""
    return re.fullmatch(r"127(\.\d+){3}|localhost", host) is not None


class NoFreePort(Exception):
    pass


class HeldPort:
    """A port that nobody else can bind, until it is handed over to the program that it is for."""

    def __init__(self, number: int, *, exclusive: bool) -> None:
        self.number = number
        # The claim is a name that only yarnml looks at. It keeps our other processes off the port after the handover.
        self._claim = socket.socket(socket.AF_UNIX)
        self._socket = socket.socket()
        try:
            self._claim.bind(f"\0yarnml-port-{number}")
            if not exclusive:
                self.share()
            self._socket.bind(("", number))
        except OSError:
            self.close()
            raise

    @classmethod
    def first_free(cls, ports: PortRange, seed: str, *, exclusive: bool = True) -> "HeldPort":
        """For a minute after its last connection closed, a port can only be held shared. That is the last resort."""
        for attempt in (True, False) if exclusive else (False,):
            for number in ports.in_order_for(seed):
                try:
                    return cls(number, exclusive=attempt)
                except OSError as error:
                    if error.errno != errno.EADDRINUSE:
                        raise
        raise NoFreePort(f"every port in {ports} is in use")

    def share(self) -> None:
        """Stays bound, but lets in a server that sets SO_REUSEADDR, as the frameworks' servers do."""
        if self._socket.fileno() >= 0:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)

    def listener(self, host: str) -> socket.socket:
        """For a server of our own."""
        self.vacate()
        return socket.create_server((host, self.number))

    def vacate(self) -> None:
        """Lets in any program, however it binds."""
        self._socket.close()

    def close(self) -> None:
        self._socket.close()
        self._claim.close()
