"""A container's ports: the one that its task has, and the one that is kept for its next run."""

import socket
from contextlib import suppress

from yarnml.protocol.ports import HeldPort, NoFreePort, PortRange


class Ports:
    def __init__(self, allowed: PortRange, seed: str) -> None:
        """Raises NoFreePort."""
        self._allowed = allowed
        self._offered = HeldPort.first_free(allowed, seed)
        self._seed = seed
        self._in_use: HeldPort | None = None
        self._second: HeldPort | None = None

    def second(self) -> int:
        """One more, for all its runs to bind as they like. Raises NoFreePort."""
        self._second = HeldPort.first_free(self._allowed, f"{self._seed} second")
        self._second.vacate()
        return self._second.number

    def listen_on_second(self, host: str) -> socket.socket:
        assert self._second is not None
        return self._second.listener(host)

    def offer(self) -> int:
        """One that no run has had, if the range has room."""
        if self._offered is self._in_use:
            self._seed += "+"
            with suppress(NoFreePort):
                self._offered = HeldPort.first_free(self._allowed, self._seed)
        return self._offered.number

    def take(self, number: int) -> HeldPort:
        if self._in_use is None or self._in_use.number != number:
            if self._in_use:
                self._in_use.close()
            self._in_use = self._offered
        return self._in_use
