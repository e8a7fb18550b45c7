"""The master of an ordinary job: its coordinator, its checkpoints and its outputs."""

import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from yarnml.backends.base import Backend
from yarnml.coordinator import events, instructions, measures
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.dealer import Dealer
from yarnml.coordinator.report import job_status, tensorboard_task
from yarnml.errors import YarnmlError
from yarnml.master.keeper import FolderTaken, Keeper
from yarnml.master.master import Master
from yarnml.master.models import listings
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.messages import AskDealer, Measured
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.status import Cause, JobState, JobStatus
from yarnml.web.access import EVERYONE, Viewers

T = TypeVar("T")


class JobMaster(Master):
    def __init__(
        self, plan: JobPlan, secrets: dict[str, str], backend: Backend, folder: Path, viewers: Viewers = EVERYONE
    ) -> None:
        super().__init__(plan, secrets, backend, folder, viewers)
        self._dealer = Dealer()
        self._keeper = Keeper(plan.checkpoints, backend.job_id) if plan.checkpoints else None
        self._keeper_thread = ThreadPoolExecutor(1)

    def close(self) -> None:
        super().close()
        self._keeper_thread.shutdown(wait=False)

    def _chores(self) -> list[Coroutine[Any, Any, None]]:
        folders = {name: role.service.model for name, role in self._plan.roles.items() if role.service}
        return [*super()._chores(), *(self._watch_models(name, url) for name, url in folders.items() if url)]

    async def _watch_models(self, role: str, url: str) -> None:
        async for found, error in listings(url):
            self._tell(events.ModelsListed(self._now(), role, found, error))

    def _decide(self, batch: list[events.Event]) -> list[instructions.Instruction]:
        self._chart(batch)
        return Coordinator(self._plan, self._state).handle(*batch)

    def _describe(self, since: int) -> JobStatus:
        return job_status(self._plan, self._state)

    def _progress(self) -> float | None:
        return measures.progress(self._plan, self._state)

    def _deal(self, ask: AskDealer) -> dict[str, Any]:
        return self._dealer.answer(self._state, ask)

    def _tensorboard_container(self) -> str | None:
        task = tensorboard_task(self._plan, self._state)
        return task.container or "" if task else None

    async def _tidy_up(self, status: JobStatus) -> JobStatus:
        try:
            if self._keeper:
                is_finished = status.state is JobState.SUCCEEDED and not status.stopped
                with suppress(FolderTaken):
                    await self._ask_keeper(lambda keeper: keeper.close(run_is_finished=is_finished))
        except YarnmlError as error:
            return replace(status, warnings=[*status.warnings, f"The checkpoint folder was left untidy. {error}"])
        return status

    def _chart(self, batch: list[events.Event]) -> None:
        for event in batch:
            if isinstance(event, events.AgentSaid) and isinstance(event.message, Measured):
                task = self._state.task_in(event.container)
                if task and task.run == event.message.run:
                    self._charts.add(event.at, event.message)
                    self._measurements += 1

    def _execute(self, instruction: instructions.Instruction) -> None:
        match instruction:
            case instructions.OpenCheckpoints():
                self._in_background(self._open_checkpoints())
            case instructions.CommitCheckpoint(parts):
                self._in_background(self._commit(parts))
            case instructions.RemoveCheckpoints(names):
                self._in_background(self._prune(names))
            case instructions.PublishOutputs():
                self._in_background(self._publish(instruction))
            case _:
                super()._execute(instruction)

    async def _open_checkpoints(self) -> None:
        try:
            found, warnings = await self._ask_keeper(Keeper.open)
        except YarnmlError as error:
            self._abort(Cause("checkpoint", str(error)))
        else:
            self._tell(events.CheckpointsOpened(self._now(), found, warnings))

    async def _commit(self, parts: list[Part]) -> None:
        failure = None
        try:
            await self._ask_keeper(lambda keeper: keeper.commit(parts))
        except YarnmlError as error:
            failure = str(error)
            if isinstance(error, FolderTaken):
                self._abort(Cause("checkpoint", str(error)))
        self._tell(events.CheckpointCommitted(self._now(), Checkpoint(parts[0].checkpoint, parts[0].step), failure))

    async def _prune(self, names: list[str]) -> None:
        try:
            await self._ask_keeper(lambda keeper: keeper.remove(names))
        except YarnmlError as error:
            print(f"Old checkpoints are left for the next job to remove: {error}", file=sys.stderr)

    async def _publish(self, order: instructions.PublishOutputs) -> None:
        with suppress(YarnmlError):  # so that a next master finishes the publishing, and does not run the job again
            await self._save(self._record(self._status()))
        self._tell(await self._published(self._plan.outputs, order))

    async def _ask_keeper(self, call: Callable[[Keeper], T]) -> T:
        """Calls are made in order, and even when the job ends meanwhile."""
        keeper = self._keeper
        assert keeper is not None
        return await self._store(lambda: call(keeper), self._keeper_thread)
