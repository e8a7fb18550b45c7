"""Passing one connection's bytes both ways."""

import asyncio
import socket
from contextlib import suppress

from yarnml.agent.serving import heads

Address = tuple[str, int]

_CHUNK_BYTES = 256 << 10
_LINGER_SECONDS = 2


async def connect(address: Address, seconds: float) -> socket.socket:
    """Raises OSError, also when the time is up."""
    server = socket.socket()
    try:
        tune(server)
        await asyncio.wait_for(asyncio.get_running_loop().sock_connect(server, address), seconds)
    except BaseException as error:
        server.close()
        if isinstance(error, asyncio.TimeoutError):
            raise TimeoutError(f"no connection in {seconds:g}s") from None
        raise
    return server


def tune(connection: socket.socket) -> None:
    connection.setblocking(False)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


async def receive(source: socket.socket) -> bytes:
    """Empty once it has closed, or broken."""
    try:
        data = await asyncio.get_running_loop().sock_recv(source, _CHUNK_BYTES)
    except OSError:
        return b""
    await asyncio.sleep(0)  # a socket that is always ready would keep the agent from its heartbeats
    return data


async def speaks_within(source: socket.socket, seconds: float) -> bool:
    """Reads nothing, since a read that is cancelled at a deadline can lose what it had just got."""
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source, is_readable.set)
    with suppress(asyncio.TimeoutError):
        try:
            await asyncio.wait_for(is_readable.wait(), seconds)
        finally:
            loop.remove_reader(source)
    return is_readable.is_set()


async def send(target: socket.socket, data: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(target, data)


async def exchange(client: socket.socket, server: socket.socket, opening: bytes, *, is_http: bool) -> None:
    """Until the server has said all that it has to say. Raises OSError if the client has gone."""
    upward = asyncio.create_task(_pass_upward(client, server, opening))
    try:
        data = await _response_head(client, server) if is_http else await receive(server)
        while data:
            await send(client, data)
            data = await receive(server)
    finally:
        upward.cancel()
        await asyncio.wait([upward])


async def hang_up(peer: socket.socket) -> None:
    """Closing with bytes unread would reset the connection, and could destroy the answer on its way."""

    async def discard() -> None:
        while await receive(peer):
            pass

    with suppress(OSError, asyncio.TimeoutError):
        peer.shutdown(socket.SHUT_WR)
        await asyncio.wait_for(discard(), _LINGER_SECONDS)


async def _pass_upward(client: socket.socket, server: socket.socket, opening: bytes) -> None:
    with suppress(OSError):
        await send(server, opening)
        while data := await receive(client):
            await send(server, data)
        server.shutdown(socket.SHUT_WR)


async def _response_head(client: socket.socket, server: socket.socket) -> bytes:
    """The final one, with whatever came after it. Those before it, such as 100 Continue, are passed on."""
    data = b""
    while True:
        if parts := heads.split(data):
            head, data = parts
            status = heads.status_of(head)
            if status is None or status == 101:
                return head + data
            if status >= 200:
                return heads.for_client(head) + data
            await send(client, head)
        elif len(data) <= heads.LONGEST_BYTES and (more := await receive(server)):
            data += more
        else:
            return data or heads.answer("502 Bad Gateway", "The replica's server hung up without an answer.")
