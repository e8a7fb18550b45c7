"""Checking a replica's server."""

import asyncio
import socket
import time

from yarnml.agent.serving import heads, relay
from yarnml.agent.serving.relay import Address
from yarnml.protocol.service import HealthCheck
from yarnml.protocol.units import counted, format_duration

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1  # while it starts


class Unwell(Exception):
    def __init__(self, reason: str, hint: str | None = None) -> None:
        super().__init__(reason)
        self.hint = hint


class _NotListening(Unwell):
    pass


class Checker:
    def __init__(self, check: HealthCheck, secrets: dict[str, str]) -> None:
        self._check = check
        self._headers = check.headers | {name: secrets[secret].strip() for name, secret in check.secret_headers.items()}

    async def until_healthy(self, hosts: list[str], port: int) -> Address:
        """Where the server listens. Raises Unwell once its time to start is up."""
        began, limit = time.monotonic(), self._check.start
        while True:
            failures = []
            for host in hosts:
                try:
                    await self._probe((host, port))
                    return host, port
                except Unwell as failure:
                    failures.append(failure)
            waited = time.monotonic() - began
            if limit is not None and waited >= limit:
                telling = min(failures, key=lambda each: isinstance(each, _NotListening))
                reason = f"was not healthy {format_duration(limit)} after its start (health.start): {telling}"
                raise Unwell(reason, telling.hint)
            await asyncio.sleep(min(_FIRST_PAUSE_SECONDS + waited / 20, _LONGEST_PAUSE_SECONDS))

    async def until_unhealthy(self, server: Address) -> Unwell:
        in_a_row = 0
        while True:
            await asyncio.sleep(self._check.interval)
            try:
                await self._probe(server)
                in_a_row = 0
            except Unwell as failure:
                if (in_a_row := in_a_row + 1) == self._check.failures:
                    return Unwell(f"failed {counted(in_a_row, 'health check')} in a row: {failure}", failure.hint)

    async def _probe(self, server: Address) -> None:
        path, seconds = self._check.path, self._check.timeout
        try:
            with await relay.connect(server, seconds) as connection:
                status = await asyncio.wait_for(self._ask(connection, server), seconds) if path else None
                if path:  # some servers log a traceback when a client leaves early
                    await relay.hang_up(connection)
        except (asyncio.TimeoutError, TimeoutError):
            late = f"{f'GET {path}' if path else 'its port'} gave no answer in {seconds:g}s"
            raise Unwell(late, "If it is only busy, raise health.timeout.") from None
        except OSError:
            hint = "It must listen on $YARNML_PORT. If it is only slow to load, raise health.start."
            raise _NotListening("nothing listens on its port", hint) from None
        if path and status is None:
            raise Unwell(f"GET {path} was not answered in plain HTTP/1", "For another protocol, remove health.path.")
        if status is not None and not 200 <= status < 300:
            locked_out = "Give the check a token with health.headers." if status in (401, 403) else None
            raise Unwell(f"GET {path} gave status {status}", locked_out)

    async def _ask(self, connection: socket.socket, server: Address) -> int | None:
        given = {name.lower(): value for name, value in self._headers.items()}
        headers = {"host": f"{server[0]}:{server[1]}", **given, "connection": "close"}
        lines = [f"GET {self._check.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        await relay.send(connection, "\r\n".join([*lines, "", ""]).encode())
        answer = b""
        while b"\n" not in answer and len(answer) <= heads.LONGEST_BYTES and (more := await relay.receive(connection)):
            answer += more
        return heads.status_of(answer)
