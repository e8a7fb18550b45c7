"""The master's end of its agents' connections."""

import asyncio
import base64
import resource
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from yarnml.coordinator.events import AgentConnected, AgentDisconnected, AgentSaid, Event
from yarnml.protocol.messages import (
    AgentMessage,
    AskDealer,
    Dealt,
    Hello,
    MasterMessage,
    Parcel,
    Prepare,
    Start,
    Tokens,
)
from yarnml.protocol.ports import HeldPort, PortRange
from yarnml.protocol.status import Cause
from yarnml.protocol.units import counted
from yarnml.protocol.wire import Connection, tls_context

_OWN_DESCRIPTORS = 128


def make_room_for(agents: int) -> Cause | None:
    """Lets this process open a connection for each. Otherwise the last of them would be left to blame a firewall."""
    needed, (soft, hard) = agents + _OWN_DESCRIPTORS, resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < needed:
        message = f"its master may have {hard} files open, and needs {needed} for {counted(agents, 'task')}"
        return Cause("network", message, hint="Ask for fewer tasks, or have the NodeManagers' `ulimit -n` raised.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))
    return None


class Agents:
    def __init__(
        self,
        secrets: dict[str, str],
        clock: Callable[[], float],
        on_event: Callable[[Event], None],
        on_parcel: Callable[[Parcel, bytes], None],
        deal: Callable[[AskDealer], dict[str, Any]],
    ) -> None:
        self._secrets = secrets
        self._clock = clock
        self._on_event = on_event
        self._on_parcel = on_parcel
        self._deal = deal
        self._connections: dict[str, Connection] = {}
        self._tokens: Tokens | None = None
        self._server: asyncio.Server | None = None

    async def listen(self, host: str, ports: PortRange, job_id: str, credentials: Path) -> None:
        """Raises NoFreePort."""
        self._port = HeldPort.first_free(ports, job_id, exclusive=False)
        self._port.vacate()
        context = tls_context(credentials, server=True)
        self._server = await asyncio.start_server(
            self._converse, host or None, self._port.number, ssl=context, backlog=4096
        )

    def send(self, container: str, message: MasterMessage) -> None:
        if connection := self._connections.get(container):
            connection.send(
                replace(message, secrets=self._secrets) if isinstance(message, Prepare | Start) else message
            )

    def give_tokens(self, file: bytes) -> None:
        """To those that come later too."""
        self._tokens = Tokens(base64.b64encode(file).decode())
        for connection in self._connections.values():
            connection.send(self._tokens)

    def release(self, container: str) -> None:
        if connection := self._connections.pop(container, None):
            connection.close()

    def close(self) -> None:
        self._on_event, self._on_parcel = (lambda event: None), (lambda parcel, data: None)  # nobody would hear
        if self._server:
            self._server.close()
            self._port.close()
        for container in list(self._connections):
            self.release(container)

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer)
        greeting = await connection.receive()
        hello = greeting[0] if greeting else None
        if not isinstance(hello, Hello) or hello.container in self._connections:
            connection.close()
            return
        self._connections[hello.container] = connection
        try:
            if self._tokens:
                connection.send(self._tokens)
            self._on_event(AgentConnected(self._clock(), hello))
            while received := await connection.receive():
                message, data = received
                if isinstance(message, Parcel):
                    self._on_parcel(message, data)
                elif isinstance(message, AskDealer):
                    connection.send(Dealt(message.run, message.ticket, self._deal(message)))
                else:
                    self._on_event(AgentSaid(self._clock(), hello.container, cast(AgentMessage, message)))
        finally:
            self.release(hello.container)
            self._on_event(AgentDisconnected(self._clock(), hello.container))
