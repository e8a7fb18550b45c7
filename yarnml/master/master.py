"""The event loop around a coordinator. It decides nothing."""

import asyncio
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from yarnml.backends.base import Backend
from yarnml.coordinator import events, instructions
from yarnml.coordinator.coordinator import is_routine
from yarnml.coordinator.report import is_queued
from yarnml.coordinator.state import Phase, State
from yarnml.errors import YarnmlError
from yarnml.hadoop.storage import Location
from yarnml.history import keys
from yarnml.history.folder import JobFolder, Record
from yarnml.history.index import LogIndex
from yarnml.history.journal import Entry, Journal
from yarnml.master.agents import Agents, make_room_for
from yarnml.master.charts import Charts, rounded
from yarnml.master.delegation import Delegation
from yarnml.master.event_files import EventFiles
from yarnml.master.orders import Orders
from yarnml.master.recorder import Recorder
from yarnml.master.tensorboard import TensorBoardRelay
from yarnml.protocol.codec import decode, encode
from yarnml.protocol.messages import AskDealer, EventBytes, Parcel, Printed, TensorBoardSaid
from yarnml.protocol.metrics import Series
from yarnml.protocol.plan import JobPlan, OutputPlan
from yarnml.protocol.ports import NoFreePort
from yarnml.protocol.status import Cause, JobStatus, Update
from yarnml.shipping import outputs
from yarnml.web.access import EVERYONE, Viewers
from yarnml.web.live import LiveSite
from yarnml.web.server import serve

T = TypeVar("T")

_TICK_SECONDS = 0.25
_PAUSE_SECONDS_A_TASK = 0.0005
_RECORD_SECONDS = 5
_MEASURES_SECONDS = 2  # how often new measurements alone are news
_MOST_UNRECORDED_SECONDS = 30  # and how long they alone may go unrecorded
_LEAVING_SECONDS = 15
_STORAGE_SECONDS = 600
_MOST_LOG_BYTES = 4 << 20  # in one answer


class Master(ABC):
    def __init__(
        self, plan: JobPlan, secrets: dict[str, str], backend: Backend, folder: Path, viewers: Viewers = EVERYONE
    ) -> None:
        self._plan = plan
        self._backend = backend
        self._folder = folder
        self._epoch = time.time() - time.monotonic()
        self._adopt(State.initial(plan, backend.job_id, master_attempt=1, has_one_node=backend.has_one_node))
        self._agents = Agents(secrets, self._now, self._tell, self._sort, self._deal)
        self._delegation = Delegation(plan, folder)
        self._journal = Journal(folder / "journal")
        self._log_seams: list[int] = []
        self._charts = Charts(plan.chief)
        self._changes = self._measurements = 0
        self._job_folder = JobFolder(Location.parse(plan.history) / backend.job_id)
        self._recorder = Recorder(self._job_folder, self._journal)
        self._orders = Orders(self._job_folder, plan.user)
        self._event_files = EventFiles(plan.tensorboard, folder / "events") if plan.tensorboard else None
        self._site = LiveSite(self, viewers)
        self._backend_thread = ThreadPoolExecutor(1)
        self._background: set[asyncio.Task[None]] = set()
        self._inbox: list[events.Event] = []
        self._lost_output: set[str] = set()
        # Guards the coordinator's state against the web server's threads, and wakes them when there is news.
        self._news = threading.Condition()
        self._revision = backend.master_attempt << 32  # never one that a client has had from an earlier master

    async def run(self, *, serves_http: bool = True) -> None:
        self._loop, backend = asyncio.get_running_loop(), self._backend
        self._finish: asyncio.Future[instructions.Finish] = self._loop.create_future()
        self._tensorboard = TensorBoardRelay(self._loop, self._agents.send)
        if backend.master_attempt == 1:
            self._handle([events.Began(self._now())])
        elif verdict := await self._take_over():
            await self._ask_backend(lambda: backend.finish(verdict))
            return
        self._in_background(self._delegation.supply(self._agents.give_tokens))
        await self._claim_key()
        try:
            await self._agents.listen(backend.listen_on, self._plan.network.master_ports, backend.job_id, self._folder)
        except NoFreePort as error:
            hint = "Widen network.master_ports, or wait for another job to end."
            self._abort(Cause("network", f"its master found no port: {error}", hint=hint))
        if cause := make_room_for(len(self._state.tasks)):
            self._abort(cause)
        if serves_http:
            self._in_background(self._announce())
        if self._event_files:
            self._in_background(self._event_files.keep_storing())
        for work in self._chores():
            self._in_background(work)
        finish = await self._finish
        for task in list(self._background):
            task.cancel()
        await self._conclude(finish)

    def close(self) -> None:
        """For a master that shares its process: hangs up on its agents, and frees its port, threads and journal."""
        self._agents.close()
        self._backend_thread.shutdown(wait=False)
        self._journal.close()

    async def _claim_key(self) -> None:
        outcome, job_id = self._plan.key_outcome, self._backend.job_id
        if outcome and await self._store(lambda: keys.settle(Location.parse(outcome), job_id)) != job_id:
            self._abort(Cause("superseded", "its submitter was given up on, and its key went to another job"))

    async def _take_over(self) -> JobStatus | None:
        """Returns the verdict if there is one already: YARN repeats an application that failed, whyever it did."""
        record = await self._store(self._job_folder.read_record)
        if record and record.status.ended:
            return record.status
        if record and record.snapshot:
            self._adopt(decode(State, record.snapshot))
        await self._store(self._recorder.restore)
        with suppress(YarnmlError):  # the job matters more than its charts
            self._charts = Charts(self._plan.chief, await self._store(self._job_folder.read_series))
        self._log_seams = [*(record.log_seams if record else ()), self._journal.size]
        # A master that could not store its verdict would have the next one run the job again.
        await self._save(self._record(self._status()))
        orders = await self._store(lambda: self._orders.new(self._now()))
        self._handle([events.TookOver(self._now(), self._backend.master_attempt), *orders])
        return None

    # What differs between a job and a search

    def _chores(self) -> list[Coroutine[Any, Any, None]]:
        return [self._tick(), self._watch_containers(), self._keep_record(), self._tell_of_measurements()]

    def _adopt(self, state: State) -> None:
        self._state = state

    @abstractmethod
    def _decide(self, batch: list[events.Event]) -> list[instructions.Instruction]: ...

    @abstractmethod
    def _describe(self, since: int) -> JobStatus:
        """For somebody who has seen that revision."""

    @abstractmethod
    def _progress(self) -> float | None: ...

    @abstractmethod
    def _deal(self, ask: AskDealer) -> dict[str, Any]: ...

    @abstractmethod
    def _tensorboard_container(self) -> str | None:
        """Empty while it is yet to start."""

    @abstractmethod
    async def _tidy_up(self, status: JobStatus) -> JobStatus:
        """Before the verdict is recorded."""

    # For the web server's threads

    def news(self, revision: int, offset: int | None, wait: float) -> tuple[Update, bytes]:
        if wait and revision != -1:  # a large job has news all the time, and describing it takes long
            time.sleep(min(wait, self._pause_for_size()))
        with self._news:
            self._news.wait_for(
                lambda: self._revision != revision or (offset is not None and self._journal.size > offset), wait
            )
            status = self._status(revision) if self._revision != revision else None
            # The verdict is withheld until it is on record, where clients look once the application has ended.
            if status and status.ended:
                status = None
            update = Update(self._revision, status, is_queued(self._state), self._log_seams)
        return update, b"" if offset is None else self.read_logs(offset)

    def read_record(self) -> Record:
        return self.read_record_since(-1)[0]

    def read_record_since(self, revision: int) -> tuple[Record, int]:
        with self._news:
            return self._public_record(self._status(revision)), self._revision

    def read_series(self) -> list[Series]:
        with self._news:
            series = self._charts.copy()
        return rounded(series)

    def read_logs(self, offset: int, most: int = _MOST_LOG_BYTES) -> bytes:
        return self._journal.read(offset, most)

    def log_index(self) -> LogIndex:
        return self._journal.index

    def ask_tensorboard(self, target: str, body: str) -> bytes | None:
        with self._news:
            container = self._tensorboard_container()
        if not container:
            return None if container is None else b""
        return self._tensorboard.ask(container, target, body)

    def check_orders(self) -> None:
        for order in self._orders.new(self._now()):
            self._loop.call_soon_threadsafe(self._tell, order)

    # Events in, instructions out

    def _tell(self, event: events.Event) -> None:
        """All that happens in one round of the loop is handled at once."""
        if not self._inbox:
            self._loop.call_soon(self._empty_inbox)
        self._inbox.append(replace(event, at=self._now()))

    def _abort(self, cause: Cause) -> None:
        self._tell(events.Aborted(self._now(), cause))

    def _empty_inbox(self) -> None:
        batch, self._inbox = self._inbox, []
        self._handle(batch)

    def _handle(self, batch: list[events.Event]) -> None:
        try:
            with self._news:
                is_news = self._state.unanswered or not all(map(_is_idle, batch))
                if (given := self._decide(batch)) or is_news:
                    self._changes += 1
                    self._revise()
            for instruction in given:
                self._execute(instruction)
        except Exception as error:  # a coordinator that has failed cannot be asked for a verdict
            if not self._finish.done():
                self._finish.set_exception(error)

    def _revise(self) -> None:
        self._revision += 1
        self._news.notify_all()

    def _execute(self, instruction: instructions.Instruction) -> None:
        match instruction:
            case instructions.RequestContainers(role, total):
                self._in_background(self._ask_backend(lambda: self._backend.request(role, total)))
            case instructions.ReleaseContainer(container):
                self._agents.release(container)
                self._in_background(self._see_off(container))
            case instructions.Send(container, message):
                self._agents.send(container, message)
            case instructions.Finish():
                self._finish.set_result(instruction)

    def _sort(self, parcel: Parcel, data: bytes) -> None:
        match parcel:
            case Printed(run, stream):
                self._log(Entry(run.name, run.generation, stream, data))
            case EventBytes() if self._event_files:
                self._event_files.receive(parcel, data)
            case TensorBoardSaid():
                self._tensorboard.hear(parcel, data)

    def _log(self, entry: Entry) -> None:
        with self._news:
            try:
                self._journal.append(entry)
            except OSError:  # a full disk here is no reason to end the training
                self._lost_output.add(entry.task)
            self._news.notify_all()

    async def _announce(self) -> None:
        await self._ask_backend(lambda: self._backend.announce(serve(self._site)))

    async def _tick(self) -> None:
        while True:
            slept_from = self._now()
            await asyncio.sleep(_TICK_SECONDS)
            # After a pause of our own, heartbeats are waiting to be read, and nobody must be called silent yet.
            if self._now() - slept_from < 1 + _TICK_SECONDS:
                self._tell(events.Tick(self._now()))

    async def _tell_of_measurements(self) -> None:
        told, shown = 0, 0.0
        await self._ask_backend(lambda: self._backend.show_progress(shown))  # skein begins at a tenth
        while True:
            await asyncio.sleep(_MEASURES_SECONDS)
            if told != self._measurements:
                told = self._measurements
                with self._news:
                    self._charts.add_means(self._now(), self._state.tasks.values())
                    for name in (name for name, role in self._plan.roles.items() if role.autoscale):
                        self._charts.add_size(self._now(), name, len(self._state.tasks_of(name)))
                    self._revise()
            if (share := self._progress() or 0) != shown:
                await self._ask_backend(partial(self._backend.show_progress, shown := share))

    async def _watch_containers(self) -> None:
        while True:
            for event in await self._ask_backend(lambda: list(self._backend.poll(self._now()))):
                self._tell(event)
            await asyncio.sleep(_TICK_SECONDS + self._pause_for_size())  # skein lists them all each time

    async def _see_off(self, container: str) -> None:
        """An agent exits when its connection closes, unless it is frozen or never had one."""
        await asyncio.sleep(_LEAVING_SECONDS)
        await self._ask_backend(lambda: self._backend.kill(container))

    async def _keep_record(self) -> None:
        recorded, charted, began = None, 0, self._now()
        chart_at = began
        while True:
            changes, measurements, milestones = self._changes, self._measurements, self._milestones()
            try:
                series = self._charts.copy() if measurements != charted and self._now() >= chart_at else None
                record = self._record(self._status()) if changes != recorded or series else None
                await asyncio.to_thread(self._recorder.save, record, self._journal.size, series)
                recorded = changes
                if series:  # a young job's more often, so that one that dies early leaves some
                    charted, chart_at = measurements, self._now() + min(self._now() - began, _MOST_UNRECORDED_SECONDS)
                await asyncio.to_thread(self.check_orders)  # for an owner whom the web proxy does not let through
            except YarnmlError as error:
                print(f"Will try again: {error}", file=sys.stderr)
            due = self._now() + _RECORD_SECONDS
            while self._now() < due and self._milestones() == milestones:
                await asyncio.sleep(_TICK_SECONDS)

    def _milestones(self) -> object:
        """What the next master must not miss."""
        state = self._state
        return (
            dict(state.spent),
            state.fatal is not None,
            [gang.generation for gang in state.gangs if gang.after or gang.generation > 1],
        )

    async def _published(
        self, destinations: dict[str, OutputPlan], order: instructions.PublishOutputs
    ) -> events.OutputsPublished:
        job_id = self._backend.job_id
        try:
            warnings = await self._store(
                lambda: outputs.publish(destinations, job_id, order.runs, order.cut_off, may_replace=order.may_replace)
            )
        except Exception as error:  # whatever it was, the coordinator waits for this answer
            is_incomplete = isinstance(error, outputs.Incomplete)
            return events.OutputsPublished(self._now(), str(error) or repr(error), is_incomplete=is_incomplete)
        return events.OutputsPublished(self._now(), warnings=warnings)

    async def _conclude(self, finish: instructions.Finish) -> None:
        status = await self._tidy_up(self._status())
        if self._event_files:
            try:
                warning = await self._store(self._event_files.store)
            except YarnmlError as error:
                warning = f"Some of TensorBoard's events are missing: {error}."
            status = replace(status, warnings=[*status.warnings, *filter(None, [warning])])
        try:
            stamps = await self._store(lambda: {name: outputs.stamp(url) for name, url in status.outputs.items()})
            await self._save(replace(self._record(status), output_stamps=stamps))
            if finish.discard_uploads:
                left = await self._store(lambda: outputs.discard(self._plan.outputs, status.id))
                status = replace(status, warnings=[*status.warnings, *left])
        except YarnmlError as error:
            status = replace(status, warnings=[*status.warnings, f"The job's record is incomplete. {error}"])
        await asyncio.sleep(self._site.conclude(status))
        await self._ask_backend(lambda: self._backend.finish(status))

    def _pause_for_size(self) -> float:
        """Between two of anything that goes through all tasks, so that it takes no larger share of a larger job."""
        return len(self._state.tasks) * _PAUSE_SECONDS_A_TASK

    def _now(self) -> float:
        return self._epoch + time.monotonic()  # the time of day, but immune to the clock being set

    def _status(self, since: int = -1) -> JobStatus:
        return self._delegation.explain(self._describe(since))

    def _record(self, status: JobStatus) -> Record:
        snapshot = None if self._state.phase is Phase.DONE else encode(self._state)
        return replace(self._public_record(status), snapshot=snapshot)

    def _public_record(self, status: JobStatus) -> Record:
        return Record(
            status,
            self._journal.size,
            partial_logs=sorted(self._state.partial_logs | self._lost_output),
            log_seams=self._log_seams,
            timeline=list(self._state.timeline),
            spec=self._plan.spec,
            acls=self._plan.acls,
        )

    async def _save(self, record: Record) -> None:
        series = self._charts.copy()
        await self._store(lambda: self._recorder.save(record, self._journal.size, series))

    async def _ask_backend(self, call: Callable[[], T]) -> T:
        return await self._loop.run_in_executor(self._backend_thread, call)

    async def _store(self, call: Callable[[], T], thread: Executor | None = None) -> T:
        try:
            return await asyncio.wait_for(asyncio.shield(self._loop.run_in_executor(thread, call)), _STORAGE_SECONDS)
        except asyncio.TimeoutError:
            raise YarnmlError(f"the file system did not answer in {_STORAGE_SECONDS}s") from None

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._die_on_error)

    def _die_on_error(self, task: "asyncio.Task[None]") -> None:
        """With no verdict, so that the job's next master goes on with it."""
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._finish.done():
            self._finish.set_exception(error)


def _is_idle(event: events.Event) -> bool:
    return isinstance(event, events.Tick) or is_routine(event)
