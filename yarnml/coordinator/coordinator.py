"""The state machine.

Events only record what has happened. Then one pass compares the job with what it should be, and gives the
instructions that close the gap. So events may be lost, late or repeated, and a busy master may hand over many at once.

A pass looks at every task. So in a large job it waits for the next tick, or until the events that it is to answer are
in proportion to the tasks, which keeps the cost of an event the same at any size.
"""

from yarnml.coordinator import (
    autoscaling,
    deadlines,
    ending,
    events,
    faults,
    gangs,
    losses,
    pool,
    replicas,
    runs,
    saving,
    services,
    takeover,
    timeline,
)
from yarnml.coordinator.instructions import Instruction, OpenCheckpoints
from yarnml.coordinator.state import Fault, Phase, State
from yarnml.coordinator.turn import Turn
from yarnml.protocol.messages import Evicted, Heartbeat, Measured, Unfit
from yarnml.protocol.plan import JobPlan

TASKS_PER_EVENT = 32  # a smaller job than twice this gets a pass for every event

_OF_ONE_CONTAINER = (
    events.ContainerGranted
    | events.AgentConnected
    | events.AgentSaid
    | events.AgentDisconnected
    | events.ContainerEnded
)


class Coordinator:
    def __init__(self, plan: JobPlan, state: State) -> None:
        self.plan = plan
        self.state = state

    def handle(self, *batch: events.Event) -> list[Instruction]:
        turn = Turn(self.plan, self.state)
        if self.state.unanswered and any(isinstance(event, events.Tick) for event in batch):
            _reconcile(turn)  # or a deadline could pass for want of something that has come
        for event in batch:
            if self.state.phase is not Phase.DONE:
                _record(turn, event)
        news = [event for event in batch if not is_routine(event)]
        self.state.unanswered += len(news)
        if news and not self._can_wait(news):
            _reconcile(turn)
        return turn.instructions

    def _can_wait(self, news: list[events.Event]) -> bool:
        are_few = self.state.unanswered < len(self.state.tasks) // TASKS_PER_EVENT
        return are_few and all(isinstance(event, _OF_ONE_CONTAINER) for event in news)


def is_routine(event: events.Event) -> bool:
    """Every agent sends these all the time, so whatever follows from them waits for the next tick."""
    return isinstance(event, events.AgentSaid) and isinstance(event.message, Heartbeat | Measured)


def _record(turn: Turn, event: events.Event) -> None:
    state = turn.state
    before, state.now = state.now, event.at
    match event:
        case events.Began():
            timeline.begin(turn)
            _open_checkpoints(turn)
        case events.TookOver() if event.master_attempt > state.master_attempt:
            takeover.take_over(turn, event.master_attempt, last_saved_at=before)
            _open_checkpoints(turn)
        case events.Tick():
            deadlines.enforce(turn)
            autoscaling.follow_load(turn)
        case events.ContainerGranted():
            pool.admit(turn, event.container, event.role, event.host)
        case events.AgentConnected():
            runs.greet(turn, event.hello)
        case events.AgentSaid():
            if isinstance(event.message, Unfit | Evicted):
                _seat_first(turn, event.container)
            runs.hear(turn, event.container, event.message)
        case events.AgentDisconnected():
            _seat_first(turn, event.container)
            losses.disconnected(turn, event.container)
        case events.ContainerEnded():
            _seat_first(turn, event.container)
            losses.ended(turn, event)
        case events.Aborted():
            ending.fail(turn, Fault(event.cause, state.now), at_once=True)
        case events.StopOrdered():
            state.stop_is_due = True
        case events.ScaleOrdered() if event.role in turn.plan.roles:
            role = turn.plan.roles[event.role]
            state.supplies[event.role].size = max(role.instances, min(event.size, role.most))
            state.supplies[event.role].duds = 0
            autoscaling.hold(turn, event.role)
        case events.CheckpointsOpened():
            saving.opened(turn, event)
        case events.CheckpointCommitted():
            saving.committed(turn, event)
        case events.OutputsPublished():
            ending.published(turn, event)
        case events.ModelsListed():
            replicas.listed(turn, event)


def _open_checkpoints(turn: Turn) -> None:
    if turn.plan.checkpoints and turn.state.phase is Phase.RUNNING:
        turn.instructions.append(OpenCheckpoints())


def _seat_first(turn: Turn, container: str) -> None:
    """A grant and its end can come in one batch, and a container that a task needed must not pass for a spare."""
    if container in turn.state.held and turn.state.containers[container].ready is None:
        pool.seat(turn, turn.state.containers[container].role)


def _reconcile(turn: Turn) -> None:
    state = turn.state
    state.unanswered = 0
    if state.phase is Phase.DONE:
        return
    saving.give_up_on_unfinished(turn)
    saving.tell_latest(turn)
    if state.faults:  # a gang may go from halting to running within this pass
        timeline.update(turn)
    faults.judge(turn)
    ending.notice_success(turn)
    if state.stop_is_due and state.phase is Phase.RUNNING:
        ending.obey_stop(turn)
    if state.phase is Phase.RUNNING:
        services.advance(turn)
        gangs.advance(turn)
    else:
        faults.close_the_books(turn)
    pool.balance(turn)
    ending.conclude(turn)
    timeline.update(turn)
