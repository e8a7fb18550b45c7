"""An ordinary job, with a coordinator of its own, on containers that the search has lent it."""

from dataclasses import replace

from yarnml.coordinator import events, instructions
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.state import Container, Phase, State
from yarnml.protocol.plan import JobPlan, Restarts
from yarnml.protocol.status import Cause

_HALF_GONE = Cause("container_lost", "it had to start again after some of its tasks had ended")


class Tenant:
    """It never waits for a container, and is forgiven nothing: the search decides what runs again."""

    def __init__(self, plan: JobPlan, landlord: State, containers: dict[str, Container]) -> None:
        timeouts = replace(plan.timeouts, queue=None, run=None, hold=None)
        self.plan = replace(plan, restarts=Restarts(0, 0), timeouts=timeouts, submitted_at=landlord.now)
        self.state = State.initial(self.plan, landlord.job_id, landlord.master_attempt)
        for name, container in containers.items():
            self.state.containers[name] = replace(container, granted_at=landlord.now)
            self.state.held.add(name)
            self.state.supplies[container.role].granted += 1

    @property
    def is_done(self) -> bool:
        return self.state.phase is Phase.DONE

    def handle(self, *batch: events.Event) -> list[instructions.Instruction]:
        given = Coordinator(self.plan, self.state).handle(*batch)
        if any(isinstance(each, instructions.RequestContainers) for each in given) and self.state.fatal is None:
            losses = (fault.cause for fault in self.state.faults if fault.cause.is_clusters)
            given += self.handle(events.Aborted(self.state.now, next(losses, _HALF_GONE)))
        return given
