"""A coordinator with a script in place of a cluster.

A container is named after its role, as in `worker:1` or `worker:spare`. At first each task has its namesake.
"""

import itertools
import json

from yarnml.coordinator import events
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.instructions import ReleaseContainer, Send
from yarnml.coordinator.report import job_status
from yarnml.coordinator.state import State
from yarnml.protocol import messages
from yarnml.protocol.codec import decode, encode
from yarnml.protocol.plan import JobPlan, Restarts, RolePlan

NO_RESTARTS = Restarts(0, 0)


def role(**keys):
    return RolePlan(["train"], **keys)


class Scenario:
    def __init__(self, roles, restarts=NO_RESTARTS, **keys):
        self.plan = JobPlan("job", roles, queue="ml", restarts=restarts, **keys)
        self.state = State.initial(self.plan, "application_1_0001", master_attempt=1)
        self.now = 0
        self.instructions = []
        self._ports = itertools.count(3000)
        self.handle(events.Began)

    def handle(self, event, *fields):
        instructions = self.decide(event(self.now, *fields))
        self.instructions += instructions
        return instructions

    def decide(self, event):
        """Every event meets a state that has been saved and loaded."""
        self.state = decode(State, json.loads(json.dumps(encode(self.state))))
        return Coordinator(self.plan, self.state).handle(event)

    @property
    def status(self):
        return job_status(self.plan, self.state)

    @property
    def states(self):
        return {task.task: str(task.state) for task in self.status.tasks}

    @property
    def running(self):
        """Each task's container and attempt."""
        tasks = self.state.tasks.values()
        return {task.name: (task.container, task.run.generation) for task in tasks if task.state == "RUNNING"}

    @property
    def released(self):
        return [each.container for each in self.instructions if isinstance(each, ReleaseContainer)]

    def outstanding(self, role):
        """How many requests the backend has yet to fill."""
        supply = self.state.supplies[role]
        return max(0, supply.requested - supply.granted)

    def sent(self, kind):
        """By container, the last message of this kind."""
        return {
            each.container: each.message
            for each in self.instructions
            if isinstance(each, Send) and isinstance(each.message, kind)
        }

    def grant(self, container, host=None):
        host = host or f"node-{container.replace(':', '')}"
        return self.handle(events.ContainerGranted, container, container.partition(":")[0], host)

    def connect(self, container, host=None):
        self.grant(container, host)
        hello = messages.Hello(container, container.partition(":")[0], "unused", self.state.master_attempt)
        return self.handle(events.AgentConnected, hello)

    def say(self, container, message, *fields, **keys):
        if "run" in message.__dataclass_fields__:
            fields = (self.sent(messages.Start)[container].run, *fields)
        return self.handle(events.AgentSaid, container, message(*fields, **keys))

    def ready(self, *containers, host=None):
        for container in containers or [name for name, task in self.state.tasks.items() if task.active]:
            self.connect(container, host)
            self.say(container, messages.Ready, container.replace(":", ""), 2222)
        return self

    def exit(self, container, code=0, stderr="", signal=None, stopped=False, **keys):
        exited = self.say(container, messages.Exited, code, signal, stopped, **keys)
        return exited + self.say(container, messages.Drained, stderr, next(self._ports))

    def obey_stops(self, code=None):
        """As tasks that do not handle SIGTERM, or else with this code."""
        stops = self.sent(messages.Stop)
        for container in [each for each, _ in self.running.values() if each in stops]:
            if stops[container].run == self.state.task_in(container).run:
                self.exit(container, code, signal="SIGTERM" if code is None else None, stopped=True)
        return self

    def lose(self, container, kind="preempted"):
        self.handle(events.ContainerEnded, container, kind, "YARN says: so")
        self.handle(events.AgentDisconnected, container)
        return self

    def wait(self, seconds, silent=(), active=()):
        self.now += seconds
        for name, container in self.state.containers.items():
            if container.heard_at is not None and name not in silent:
                self.handle(events.AgentSaid, name, messages.Heartbeat(name in active))
        return self.handle(events.Tick)
