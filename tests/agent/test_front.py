"""A front between real sockets, with the test as client and as server."""

import asyncio
import functools
import socket

import pytest

from yarnml.agent.serving.front import Front
from yarnml.agent.serving.health import Checker, Unwell
from yarnml.protocol.service import HealthCheck, ServicePlan

GET = b"GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
LAST_OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"


def in_a_loop(test):
    return functools.wraps(test)(lambda *arguments, **keys: asyncio.run(test(*arguments, **keys)))


def new_front(path="/health", **keys):
    listener = socket.create_server(("127.0.0.1", 0))
    return Front(listener, ServicePlan(HealthCheck(path), **keys)), listener.getsockname()


async def new_server():
    """Its address, and a queue of its connections."""
    connections = asyncio.Queue()
    server = await asyncio.start_server(lambda *ends: connections.put_nowait(ends), "127.0.0.1", 0)
    return server.sockets[0].getsockname(), connections


async def call(address, data):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(data)
    return reader, writer


@in_a_loop
async def test_a_request_is_its_connections_last_and_its_body_and_interim_answers_pass_unchanged():
    (front, address), body = new_front(), bytes(range(256)) * 20_000
    front.server, connections = await new_server()
    head = b"POST / HTTP/1.1\r\nExpect: 100-continue\r\n%b\r\n"
    answer, request = await call(address, head % b"Keep-Alive: 5\r\n")
    reader, writer = await connections.get()
    assert await reader.readuntil(b"\r\n\r\n") == head % b"Connection: close\r\n"
    writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert await answer.readuntil(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    request.write(body)
    assert await reader.readexactly(len(body)) == body
    draining = asyncio.create_task(front.drain())
    writer.write(OK)
    assert (await answer.readexactly(len(LAST_OK)), draining.done()) == (LAST_OK, False)
    writer.close()
    await draining


@pytest.mark.parametrize(
    ("opening", "reply"),
    [
        (b"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", b"HTTP/1.1 101 Yes\r\n\r\n\x81"),
        (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\0\0\0\x04"),
        (b"\x16\x03\x01", b"\x16"),
        (b"", b"the server speaks first"),
    ],
)
@in_a_loop
async def test_upgrades_and_other_protocols_pass_raw(opening, reply):
    front, address = new_front(path=None)
    front.server, connections = await new_server()
    answer, request = await call(address, opening)
    reader, writer = await connections.get()
    writer.write(reply)
    assert await answer.readexactly(len(reply)) == reply
    request.write(GET)
    request.write_eof()
    assert await reader.read() == opening + GET


@in_a_loop
async def test_a_request_goes_to_a_sibling_that_listens_and_no_further():
    (first, first_address), (second, second_address) = new_front(), new_front(hold_seconds=0)
    with socket.socket() as gone:
        gone.bind(("127.0.0.1", 0))
        first.server = gone.getsockname()
        first.siblings, second.siblings = [gone.getsockname(), second_address], [first_address]
        answer, _request = await call(first_address, GET)
        assert (await answer.read()).startswith(b"HTTP/1.1 503 ")

        second.server, connections = await new_server()
        answer, _request = await call(first_address, GET)
        reader, writer = await connections.get()
        assert await reader.readuntil(b"\r\n\r\n") == GET.replace(b"keep-alive", b"close")
        writer.write(OK)
        writer.close()
        assert await answer.read() == LAST_OK


@in_a_loop
async def test_a_request_that_its_server_drops_is_not_sent_again():
    front, address = new_front()
    (front.server, connections), (sibling, siblings_connections) = await new_server(), await new_server()
    front.siblings = [sibling]
    answer, _request = await call(address, GET)
    (await connections.get())[1].close()
    assert ((await answer.read())[:13], siblings_connections.empty()) == (b"HTTP/1.1 502 ", True)


@in_a_loop
async def test_a_check_that_is_locked_out_says_how_to_get_in_and_keeps_its_secret():
    (host, port), connections = await new_server()
    checker = Checker(HealthCheck("/health", start=0, secret_headers={"X-Key": "KEY"}), {"KEY": "sesame"})
    checking = asyncio.create_task(checker.until_healthy([host], port))
    reader, writer = await connections.get()
    assert b"x-key: sesame\r\n" in await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 401 Not sesame\r\n\r\n")
    writer.close()
    with pytest.raises(Unwell, match=r"GET /health gave status 401$") as failure:
        await checking
    assert "health.headers" in failure.value.hint
