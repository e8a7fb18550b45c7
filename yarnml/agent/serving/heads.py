"""The little of HTTP/1 that a front must know: where a message's head ends, and how to make it the connection's last.

Bodies are never looked at. With one request on a connection, that request is over when the connection is.
"""

import re

LONGEST_BYTES = 64 << 10

_RELAYED = b"x-yarnml-relayed"
_REQUEST_LINE = re.compile(rb"[A-Z-]+ [^ \r\n]+ HTTP/1\.[01]\r?\n")
_START_OF_REQUEST_LINE = re.compile(rb"[A-Z-]*( [^\r\n]*\r?)?")
_END = re.compile(rb"\r?\n\r?\n")


def split(data: bytes) -> tuple[bytes, bytes] | None:
    """A head with its empty line, and what follows it. None until all of the head is there."""
    end = _END.search(data)
    return (data[: end.end()], data[end.end() :]) if end else None


def is_request(data: bytes) -> bool:
    return _REQUEST_LINE.match(data) is not None


def may_become_request(data: bytes) -> bool:
    return is_request(data) or _START_OF_REQUEST_LINE.fullmatch(data) is not None


def status_of(response: bytes) -> int | None:
    line = re.match(rb"HTTP/1\.[01] ([0-9]{3})", response)
    return int(line[1]) if line else None


def is_relayed(request: bytes) -> bool:
    return any(_name(line) == _RELAYED for line in request.splitlines()[1:])


def for_server(request: bytes, *, is_sibling: bool) -> bytes:
    first, *lines = request.splitlines()[:-1]
    lines = [line for line in lines if _name(line) != _RELAYED] + [_RELAYED + b": 1"] * is_sibling
    is_upgrade = any(_name(line) == b"upgrade" for line in lines)
    return _joined(first, lines if is_upgrade else _closing(lines))


def for_client(response: bytes) -> bytes:
    first, *lines = response.splitlines()[:-1]
    return _joined(first, _closing(lines))


def answer(status: str, text: str) -> bytes:
    """One of the front's own."""
    body = f"{text}\n".encode()
    lines = [b"Content-Type: text/plain", b"Content-Length: %d" % len(body)]
    return _joined(f"HTTP/1.1 {status}".encode(), _closing(lines)) + body


def _closing(lines: list[bytes]) -> list[bytes]:
    return [*(line for line in lines if _name(line) not in (b"connection", b"keep-alive")), b"Connection: close"]


def _joined(first: bytes, lines: list[bytes]) -> bytes:
    return b"\r\n".join([first, *lines, b"", b""])


def _name(line: bytes) -> bytes:
    return line.partition(b":")[0].lower()
