"""The usual master, in a thread of the driver, with its tasks' output passed on."""

import asyncio
import logging
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from yarnml.client.reading.lines import Lines
from yarnml.hadoop.storage import Location
from yarnml.history.folder import JobFolder
from yarnml.history.journal import Decoder
from yarnml.master.kinds import master_for
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.status import JobStatus
from yarnml.spark.backend import SparkBackend

_NEWS_SECONDS = 0.2

_log = logging.getLogger("yarnml")


class Supervisor:
    def __init__(
        self,
        plan: JobPlan,
        backend: SparkBackend,
        folder: Path,
        on_news: Callable[[JobStatus | None], None],
        on_end: Callable[[JobStatus | BaseException], None],
    ) -> None:
        self._backend, self._folder, self._on_news, self._on_end = backend, folder, on_news, on_end
        self._master = master_for(plan)(plan, {}, backend, folder)
        self._job_folder = JobFolder(Location.parse(plan.history) / backend.job_id)
        self._decoder, self._lines = Decoder(), Lines()
        self._revision = -1
        self._orders: list[str] = []
        self._told: set[str] = set()
        threading.Thread(target=self._run, name=f"{backend.job_id} master", daemon=True).start()

    def order(self, name: str) -> None:
        """`kill` or `stop`."""
        self._orders.append(name)

    def _run(self) -> None:
        try:
            asyncio.run(self._supervise())
            assert self._backend.verdict is not None
            outcome: JobStatus | BaseException = self._backend.verdict
            self._tell(self._backend.verdict)
        except BaseException as error:
            outcome = error
        try:
            self._backend.close()
            shutil.rmtree(self._folder, ignore_errors=True)
        finally:
            self._on_end(outcome)

    async def _supervise(self) -> None:
        running = asyncio.create_task(self._master.run(serves_http=False))
        try:
            while not running.done():
                await asyncio.to_thread(self._relay, _NEWS_SECONDS)
            while self._relay(0):
                pass
            for stream, text in self._lines.flush():
                _print(stream, text)
            running.result()
        finally:
            self._master.close()
            await asyncio.sleep(0.01)  # for its connections to end by themselves: asyncio logs each that it cancels

    def _relay(self, wait: float) -> bool:
        while self._orders:
            self._job_folder.order(self._orders.pop())
            self._master.check_orders()
        update, logs = self._master.news(self._revision, self._decoder.offset, wait)
        self._revision = update.revision
        for stream, text in self._lines.feed(self._decoder.feed(logs)):
            _print(stream, text)
        if update.status:
            self._tell(update.status)
        self._on_news(update.status)
        return bool(logs)

    def _tell(self, status: JobStatus) -> None:
        for text in (*map(str, status.restarts), *(() if status.stopped else status.warnings)):
            if text not in self._told:
                self._told.add(text)
                _log.warning("%s", text)


def _print(stream: str, text: bytes) -> None:
    with suppress(OSError, ValueError):  # a closed terminal is no reason to end the training
        print(text.decode(errors="replace"), end="", file=getattr(sys, stream), flush=True)
