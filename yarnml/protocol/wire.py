"""Messages on a socket: length-prefixed JSON, then raw bytes, over TLS that only this job's own processes can speak."""

import asyncio
import asyncio.sslproto
import json
import ssl
import struct
import typing
from pathlib import Path

from yarnml.protocol.codec import decode, encode
from yarnml.protocol.messages import Message
from yarnml.protocol.plan import CERTIFICATE_FILE, KEY_FILE

_LENGTHS = struct.Struct("!II")
_KINDS: dict[str, type[Message]] = {kind.__name__: kind for kind in typing.get_args(Message)}

# From Python 3.11 each connection owns a buffer of this size. The default's 256 KiB make 500 MiB of 2,000 agents.
asyncio.sslproto.SSLProtocol.max_size = 32 << 10


def tls_context(folder: Path, *, server: bool) -> ssl.SSLContext:
    """Each side proves that it holds the job's key, and trusts nothing but the job's certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(folder / CERTIFICATE_FILE, folder / KEY_FILE)
    context.load_verify_locations(folder / CERTIFICATE_FILE)
    if server:
        context.num_tickets = 0  # no agent resumes a session, and making them is a seventh of a handshake
    return context


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @property
    def local_address(self) -> str:
        return str(self._writer.get_extra_info("sockname")[0])

    def send(self, message: Message, data: bytes = b"") -> None:
        """Never blocks or fails: a broken connection shows in `receive`."""
        if not self._writer.is_closing():
            header = json.dumps([type(message).__name__, encode(message)]).encode()
            self._writer.write(_LENGTHS.pack(len(header), len(data)) + header + data)

    async def drain(self) -> None:
        """Waits until the other side has caught up. Raises OSError if it is gone."""
        await self._writer.drain()

    async def receive(self) -> tuple[Message, bytes] | None:
        """The next message, or None once the other side is gone."""
        try:
            header_size, data_size = _LENGTHS.unpack(await self._reader.readexactly(_LENGTHS.size))
            kind, fields = json.loads(await self._reader.readexactly(header_size))
            return decode(_KINDS[kind], fields), await self._reader.readexactly(data_size)
        except (asyncio.IncompleteReadError, OSError):
            return None

    def close(self) -> None:
        self._writer.transport.abort()
