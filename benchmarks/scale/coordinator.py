"""The coordinator alone, given a whole job's events one at a time, which is the worst that a master could do."""

import random
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Table, interleaved
from benchmarks.scale.job import JOB_ID, hello_of, measured_of, plan_of, ready_of
from yarnml.coordinator import events
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.state import Phase, State
from yarnml.protocol import messages
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.plan import CheckpointPlan, Restarts

_TICKS = 20  # in each stage, as in the five seconds between two heartbeats


def cost_of_an_event(table: Table) -> None:
    small, large = interleaved({str(n): partial(_play, n) for n in (1000, 10_000)}, repeats=3).values()
    for stage in small:
        table.compare(f"An event while {stage}, at 10,000 tasks against 1,000", large[stage], small[stage], 1.5, "µs")


def _play(tasks: int) -> dict[str, float]:
    plan = plan_of(tasks, restarts=Restarts(1, 0), checkpoints=CheckpointPlan("/checkpoints", keep=3))
    state = State.initial(plan, JOB_ID, master_attempt=1)
    coordinator, costs = Coordinator(plan, state), {}
    coordinator.handle(events.Began(0), events.CheckpointsOpened(0, [], []))
    stages = {"forming": _forming, "running": _running, "saving": _saving, "restarting": _failing, "ending": _ending}
    for stage, script in stages.items():
        told = list(script(state))
        began = time.process_time()
        for number, event in enumerate(told, start=1):
            coordinator.handle(event)
            if number % (len(told) // _TICKS) == 0 or number == len(told):
                coordinator.handle(events.Tick(0))
        costs[stage] = (time.process_time() - began) / len(told) * 1e6
    assert (state.phase, state.cause, state.gangs[0].generation) == (Phase.DONE, None, 2)
    assert len(state.saves.committed) == 1
    return costs


def _forming(state: State) -> Iterator[events.Event]:
    for number in range(len(state.tasks)):
        hello = hello_of(number)
        yield events.ContainerGranted(0, hello.container, hello.role, hello.host)
        yield events.AgentConnected(0, hello)
        yield events.AgentSaid(0, hello.container, ready_of(number))


def _running(state: State) -> Iterator[events.Event]:
    for task in state.tasks.values():
        yield events.AgentSaid(0, task.container, messages.Heartbeat(active=True))
        yield events.AgentSaid(0, task.container, measured_of(task.run, step=1))


def _saving(state: State) -> Iterator[events.Event]:
    for task in state.tasks.values():
        part = Part("step-1", 1, task.index, len(state.tasks))
        yield events.AgentSaid(0, task.container, messages.PartSaved(task.run, part))
    yield events.CheckpointCommitted(0, Checkpoint("step-1", 1), None)


def _failing(state: State) -> Iterator[events.Event]:
    for number, task in enumerate(state.tasks.values()):
        yield events.AgentSaid(0, task.container, messages.Exited(task.run, 1, stopped=number > 0))
        yield events.AgentSaid(0, task.container, messages.Drained(task.run))


def _ending(state: State) -> Iterator[events.Event]:
    for task in random.Random(0).sample(list(state.tasks.values()), len(state.tasks)):
        yield events.AgentSaid(0, task.container, messages.Exited(task.run, 0))
        yield events.AgentSaid(0, task.container, messages.Drained(task.run))
        yield events.ContainerEnded(0, task.container, "container_lost", "")
