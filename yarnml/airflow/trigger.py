"""Waiting for a job without holding a worker's slot."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from yarnml.airflow.command import Document
from yarnml.airflow.hook import YarnmlHook
from yarnml.airflow.outcome import is_worth_a_look
from yarnml.errors import ClusterError

_OUTAGE_SECONDS = 300


class YarnmlTrigger(BaseTrigger):
    def __init__(
        self, job_id: str, yarnml_conn_id: str | None, poll_interval: float, owns_job: bool, until: str = "end"
    ) -> None:
        super().__init__()
        self.job_id, self.poll_interval, self.owns_job, self.until = job_id, poll_interval, owns_job, until
        self._hook = YarnmlHook(yarnml_conn_id)

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {name: getattr(self, name) for name in ("job_id", "poll_interval", "owns_job", "until")}
        return f"{__name__}.{type(self).__name__}", {**arguments, "yarnml_conn_id": self._hook.yarnml_conn_id}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Fires when the job has ended or serves, or has long been out of reach. The task then finds out which."""
        self.log.info("Waiting for %s to %s", self.job_id, "serve" if self.until == "serving" else "end")
        reached_at = time.monotonic()
        while time.monotonic() - reached_at < _OUTAGE_SECONDS + self.poll_interval:
            try:
                if is_worth_a_look(await _in_a_thread(self._hook.status, self.job_id), self.until):
                    break
                reached_at = time.monotonic()
            except ClusterError as error:
                self.log.warning("Waiting for the cluster to answer. %s", error)
            await asyncio.sleep(self.poll_interval)
        yield TriggerEvent(self.job_id)

    async def on_kill(self) -> None:
        """Airflow calls this when a user stops the task, and not when a triggerer restarts."""
        if self.owns_job:
            await _in_a_thread(self._hook.kill, self.job_id)


async def _in_a_thread(call: Callable[[str], Document], job_id: str) -> Document:
    """Shielded, as asgiref drops a cancellation's message, by which Airflow knows to call `on_kill`."""
    document: Document = await asyncio.shield(sync_to_async(call, thread_sensitive=False)(job_id))
    return document
