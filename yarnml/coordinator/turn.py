"""One turn of the coordinator: what it knows, and the instructions that it has given so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from yarnml.coordinator.instructions import Instruction, ReleaseContainer, Send
from yarnml.coordinator.state import Gang, State, Task
from yarnml.protocol.messages import MasterMessage, Stop, Urgency
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.roles import Kind

_MOST_WARNINGS = 100


@dataclass
class Turn:
    plan: JobPlan
    state: State
    instructions: list[Instruction] = field(default_factory=list)

    def kind_of(self, task: Task) -> Kind:
        return self.plan.roles[task.role].kind

    def gang_of(self, role: str) -> Gang:
        return next(gang for gang in self.state.gangs if role in gang.roles)

    def send(self, task: Task, message: MasterMessage) -> None:
        assert task.container is not None
        self.instructions.append(Send(task.container, message))

    def stop(self, tasks: Iterable[Task], urgency: Urgency) -> None:
        """Asks each task once, and again only with more urgency."""
        for task in tasks:
            if task.run and task.draining and (task.asked is None or task.asked < urgency):
                task.asked = urgency
                self.send(task, Stop(task.run, urgency))

    def release(self, container: str) -> None:
        if container in self.state.held:
            self.state.held.remove(container)
            self.state.containers[container].released_at = self.state.now
            self.instructions.append(ReleaseContainer(container))

    def warn(self, text: str) -> None:
        if text not in self.state.warnings:
            self.state.warnings = [*self.state.warnings, text][-_MOST_WARNINGS:]
