"""A replica's public address, which outlasts its server's restarts.

A connection goes to the replica's own server if that is healthy, else to a sibling's front, and else it waits. Nothing
is sent twice, since a request may have effects, or be what killed the server.
"""

import asyncio
import resource
import socket
import time
from contextlib import suppress

from yarnml.agent.serving import heads, relay
from yarnml.agent.serving.relay import Address
from yarnml.protocol.service import ServicePlan

_CONNECT_SECONDS = 2
_RETRY_SECONDS = 0.05
_SILENT_HTTP_SECONDS = 120
_SILENT_SECONDS = 1  # then it is taken for a protocol in which the server speaks first
_OWN_DESCRIPTORS = 128
_MOST_CONNECTIONS = 4096


class Front:
    def __init__(self, listener: socket.socket, plan: ServicePlan) -> None:
        self.server: Address | None = None  # while it is healthy
        self.siblings: list[Address] = []
        self._listener = listener
        self._plan = plan
        self._connections: set[asyncio.Task[None]] = set()
        self._under_way: set[asyncio.Future[None]] = set()  # at its own server
        self._turn = 0
        self._is_closing = False
        # Each connection takes two descriptors. Any more wait in the kernel's queue, and the agent keeps its own.
        spare = resource.getrlimit(resource.RLIMIT_NOFILE)[0] - _OWN_DESCRIPTORS
        self._most = max(1, min(spare // 2, _MOST_CONNECTIONS))
        listener.listen(_MOST_CONNECTIONS)
        listener.setblocking(False)
        asyncio.get_running_loop().add_reader(listener, self._accept)

    async def drain(self) -> None:
        """Sends its server nothing more, and waits for what that has in hand."""
        self.server = None
        if self._under_way:
            await asyncio.wait(self._under_way, timeout=self._plan.drain_seconds)

    async def close(self, seconds: float) -> None:
        self._accept()
        self._is_closing = True
        asyncio.get_running_loop().remove_reader(self._listener)
        self._listener.close()
        if self._connections:
            await asyncio.wait(self._connections, timeout=seconds)

    def _accept(self) -> None:
        with suppress(OSError):
            while len(self._connections) < self._most:
                connection = asyncio.create_task(self._converse(self._listener.accept()[0]))
                self._connections.add(connection)
                connection.add_done_callback(self._make_room)
            asyncio.get_running_loop().remove_reader(self._listener)

    def _make_room(self, connection: "asyncio.Task[None]") -> None:
        if len(self._connections) == self._most and not self._is_closing:
            asyncio.get_running_loop().add_reader(self._listener, self._accept)
        self._connections.remove(connection)

    async def _converse(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            relay.tune(client)
            if (opening := await self._opening(client)) is not None:
                await self._serve(client, opening)
                await relay.hang_up(client)

    async def _opening(self, client: socket.socket) -> bytes | None:
        """A request's whole head, or enough to know that this is not HTTP/1. None if there is nothing to pass on."""
        data, expects_http = b"", self._plan.health.path is not None
        while heads.may_become_request(data) and not heads.split(data) and len(data) <= heads.LONGEST_BYTES:
            is_http = expects_http or heads.is_request(data)
            if not await relay.speaks_within(client, _SILENT_HTTP_SECONDS if is_http else _SILENT_SECONDS):
                return None if is_http else data
            if not (more := await relay.receive(client)):
                return None if is_http else data or None
            data += more
        return data

    async def _serve(self, client: socket.socket, opening: bytes) -> None:
        request = heads.split(opening) if heads.is_request(opening) else None
        is_relayed = request is not None and heads.is_relayed(request[0])
        deadline = time.monotonic() + self._plan.hold_seconds
        while True:
            is_last_try = self._is_closing or time.monotonic() >= deadline
            if await self._try_own_server(client, opening, request):
                return
            # Only HTTP can be marked. A front that has closed cannot be handed the request back, so it may pass it on.
            if request and (self._is_closing or not is_relayed) and await self._try_siblings(client, *request):
                return
            if is_last_try:
                break
            await asyncio.sleep(_RETRY_SECONDS)
        if request:
            await relay.send(client, heads.answer("503 Service Unavailable", "No replica is healthy."))

    async def _try_own_server(self, client: socket.socket, opening: bytes, request: tuple[bytes, bytes] | None) -> bool:
        if self.server is None:
            return False
        if request:
            opening = heads.for_server(request[0], is_sibling=False) + request[1]
        self._under_way.add(done := asyncio.get_running_loop().create_future())
        try:
            return await _try(client, self.server, opening, is_http=request is not None)
        finally:
            self._under_way.remove(done)
            done.set_result(None)

    async def _try_siblings(self, client: socket.socket, head: bytes, rest: bytes) -> bool:
        self._turn = first = (self._turn + 1) % (len(self.siblings) or 1)
        for sibling in (*self.siblings[first:], *self.siblings[:first]):
            if await _try(client, sibling, heads.for_server(head, is_sibling=True) + rest, is_http=True):
                return True
        return False


async def _try(client: socket.socket, address: Address, opening: bytes, *, is_http: bool) -> bool:
    """False if nothing was sent, so that another may be tried."""
    try:
        server = await relay.connect(address, _CONNECT_SECONDS)
    except OSError:
        return False
    with server:
        await relay.exchange(client, server, opening, is_http=is_http)
    return True
