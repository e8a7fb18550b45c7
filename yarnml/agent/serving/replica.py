"""A container's part in a service, across its runs: its front, its models and its server's health."""

import asyncio
import shutil
import socket
from pathlib import Path

from yarnml.agent.processes import ProcessTree, helper_argv
from yarnml.agent.serving.front import Front
from yarnml.agent.serving.health import Checker, Unwell
from yarnml.protocol.messages import FetchModel, Healthy, ModelFetched, Siblings, Start, Unhealthy
from yarnml.protocol.service import ServicePlan, Version
from yarnml.protocol.wire import Connection

_LAST_REQUESTS_SECONDS = 8  # with the tasks' own grace, less than a master waits before it kills a released container


class Replica:
    def __init__(
        self, plan: ServicePlan, listener: socket.socket, host: str, container: Path, processes: ProcessTree
    ) -> None:
        self._plan = plan
        self._front = Front(listener, plan)
        self._hosts = list(dict.fromkeys(["127.0.0.1", host]))
        self._models = container / "models"
        self._processes = processes
        self._one_fetch_at_a_time = asyncio.Lock()
        self._watch: asyncio.Task[None] | None = None
        self._is_unwell = False

    def variables(self, start: Start) -> dict[str, str]:
        if start.model is None:
            return {}
        return {"YARNML_MODEL": str(self._folder_of(start.model)), "YARNML_MODEL_VERSION": start.model.name}

    def meet(self, siblings: Siblings) -> None:
        places = (address.rpartition(":") for address in siblings.addresses)
        self._front.siblings = [(host, int(port)) for host, _, port in places]

    async def fetch(self, order: FetchModel, connection: Connection) -> None:
        folder, partial, error = self._folder_of(order.version), self._models / ".partial", None
        async with self._one_fetch_at_a_time:
            for other in set(self._models.glob("*")) - {folder, *map(self._folder_of, order.keep)}:
                await asyncio.to_thread(shutil.rmtree, other, ignore_errors=True)
            if not folder.exists():
                arguments = str(self._plan.model), order.version.name, repr(order.version.stamp), str(partial)
                argv = helper_argv("yarnml.shipping.fetch_model", *arguments)
                code, output = await self._processes.run(argv, timeout=None, lasting=True)  # it bounds its own waits
                if code:
                    error = output[-1000:] or f"its helper ended with status {code}"
                else:
                    partial.rename(folder)
            connection.send(ModelFetched(order.version, error))

    def watch(self, start: Start, connection: Connection) -> None:
        """From when the run's command has started."""
        self._is_unwell = False
        self._watch = asyncio.create_task(self._keep_watch(start, connection))

    def stop_watching(self) -> None:
        self._front.server = None
        if self._watch:
            self._watch.cancel()

    async def withdraw(self) -> None:
        """Before its server is stopped. One that is unwell would finish nothing."""
        self.stop_watching()
        if not self._is_unwell:
            await self._front.drain()

    async def close(self) -> None:
        await self._front.close(_LAST_REQUESTS_SECONDS)

    async def _keep_watch(self, start: Start, connection: Connection) -> None:
        checker = Checker(self._plan.health, start.secrets)
        try:
            self._front.server = server = await checker.until_healthy(self._hosts, start.port)
            connection.send(Healthy(start.run))
            failure = await checker.until_unhealthy(server)
        except Unwell as error:
            failure = error
        self._front.server, self._is_unwell = None, True
        connection.send(Unhealthy(start.run, str(failure), failure.hint))

    def _folder_of(self, version: Version) -> Path:
        return self._models / f"{version.name}-{version.stamp!r}"
