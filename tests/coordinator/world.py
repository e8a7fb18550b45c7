"""A cluster for the coordinator to run a random job on, in which anything may be lost, late or repeated."""

import heapq
import itertools
import json
import random
from collections import Counter
from dataclasses import dataclass, field, replace

from tests.coordinator.scenario import role
from yarnml.coordinator import events, instructions
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.report import job_status
from yarnml.coordinator.state import State
from yarnml.protocol import messages
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.codec import decode, encode
from yarnml.protocol.plan import CheckpointPlan, JobPlan, Outlives, OutputPlan, Restarts, Timeouts
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.status import Cause

LONGEST_SECONDS = 1200


def random_plan(rng):
    def sometimes(chance, value, otherwise=None):
        return value if rng.random() < chance else otherwise

    fewest = rng.randint(1, 3)
    roles = {
        "worker": role(
            instances=fewest,
            max_instances=sometimes(0.25, fewest + 2),
            spares=sometimes(0.25, 1, 0),
            restart=sometimes(0.3, rng.choice([Restart.ALONE, Restart.IN_PLACE]), Restart.GANG),
            placement=sometimes(0.15, "spread", "any"),
        )
    }
    for name, kind in (("chief", Kind.TASK), ("ps", Kind.SERVER), ("board", Kind.SIDECAR)):
        if rng.random() < 0.35:
            roles[name] = role(kind=kind)
    are_independent = not roles["worker"].max_instances and rng.random() < 0.3
    if are_independent and rng.random() < 0.6:
        roles["worker"] = replace(roles["worker"], starts_alone=True, restart=Restart.ALONE)
    if are_independent and rng.random() < 0.6:
        roles["worker"] = replace(roles["worker"], may_fail=True)
    if rng.random() < 0.1:
        roles["judge"] = role(outlives=Outlives(["worker"], 30, fails=rng.random() < 0.5), may_fail=are_independent)
    if rng.random() < 0.25:
        roles["score"] = role(after=["worker"])
    return JobPlan(
        "job",
        roles,
        outputs=sometimes(0.5, {"m": OutputPlan("hdfs://nn/m")}, {}),
        checkpoints=sometimes(0 if are_independent else 0.5, CheckpointPlan("hdfs://nn/c", keep=2)),
        restarts=Restarts(rng.choice([0, 2]), rng.choice([0, 3])),
        timeouts=Timeouts(
            queue=90, start=60, finish=40, run=500, task=sometimes(0.15, 65), stall=sometimes(0.3, 25), hold=15
        ),
    )


@dataclass
class Agent:
    name: str
    role: str
    host: str
    master_attempt: int
    is_connected: bool = False
    is_ready: bool = False
    is_gone: bool = False
    is_released: bool = False
    frozen: list | None = None  # what it would have said
    run: messages.Run | None = None
    is_alive: bool = False  # its task's process
    is_stuck: bool = False
    asked: bool = False
    busy_until: float = 0  # what it is told, it hears in order
    ports: list = field(default_factory=list)


class World:
    def __init__(self, seed, make_plan=random_plan):
        self.random = random.Random(seed)
        self.plan = make_plan(self.random)
        self.state = State.initial(self.plan, f"job-{seed}", 1)
        self.fault_rate = self.random.choice([0, 0.02, 0.05, 0.05, 0.1])
        self.now, self.queue, self.order, self.finished = 0, [], itertools.count(), False
        self.agents, self.requests, self.granted = {}, {name: [] for name in self.plan.roles}, Counter()
        self.inbox, self.snapshot = [], None
        self.exits, self.starts, self.uploaded, self.published = {}, [], set(), None
        self.stored_parts, self.checkpoints, self.own_failures = set(), [], 0

    def run(self):
        self.deliver(events.Began)
        self.flush()
        self.snapshot = encode(self.state)
        size = self.random.randint(1, 5)
        for mishap in (
            lambda: self.deliver(events.Aborted, Cause("killed", "by the test")),
            lambda: self.deliver(events.StopOrdered),
            lambda: self.deliver(events.ScaleOrdered, "worker", size),
            self.kill_master,
        ):
            if self.random.random() < 2 * self.fault_rate:
                self.later(60, mishap)
        for second in range(0, LONGEST_SECONDS, 5):
            while self.queue and self.queue[0][0] < second and not self.finished:
                self.now, _, action = heapq.heappop(self.queue)
                action()
                if self.random.random() < 0.7:
                    self.flush()
            self.now = second
            for agent in self.agents.values():
                if agent.is_connected and not agent.is_gone and agent.frozen is None:
                    self.say(agent, messages.Heartbeat(agent.is_alive and not agent.is_stuck))
            self.deliver(events.Tick)
            self.flush()
            if self.finished:
                return self.status()
        raise AssertionError("the job hangs")

    def decide(self, batch):
        return Coordinator(self.plan, self.state).handle(*batch)

    def status(self):
        return job_status(self.plan, self.state)

    def unlucky(self):
        return self.random.random() < self.fault_rate

    def later(self, most, action, after=0):
        at = max(self.now, after) + self.random.uniform(0, most)
        heapq.heappush(self.queue, (at, next(self.order), action))
        return at

    def deliver(self, event, *fields):
        self.inbox += [event(self.now, *fields)] * (1 + self.unlucky())

    def flush(self):
        batch, self.inbox = self.inbox, []
        if batch and not self.finished:
            for instruction in self.decide(batch):
                assert not self.finished, "an instruction after the last"
                self.obey(instruction)
            if self.fault_rate and self.random.random() < 0.05:
                self.snapshot = encode(self.state)

    def kill_master(self):
        self.inbox, self.queue, self.granted = [], [], Counter()
        for agent in self.agents.values():
            agent.is_gone, agent.is_released, agent.is_alive = True, True, False
        attempt = self.state.master_attempt + 1
        self.state = decode(State, json.loads(json.dumps(self.snapshot)))
        self.requests = {name: [] for name in self.plan.roles}
        for name, count in self.plan.first_request.items():
            self.request(name, count)
        self.deliver(events.TookOver, attempt)
        self.flush()

    # The backend and the storage

    def obey(self, instruction):
        match instruction:
            case instructions.RequestContainers(name, total):
                self.request(name, total)
            case instructions.ReleaseContainer(container):
                self.agents[container].is_released = True
                if self.agents[container].frozen is None:
                    self.agents[container].is_gone = True
            case instructions.Send(container, message):
                agent = self.agents[container]
                assert not agent.is_released, "a message to a container that was released"
                if isinstance(message, messages.Start):
                    self.check_start(agent, message)
                agent.busy_until = self.later(1, lambda: self.act(agent, message), after=agent.busy_until)
            case instructions.OpenCheckpoints():
                self.later(2, lambda: self.deliver(events.CheckpointsOpened, list(self.checkpoints)))
            case instructions.CommitCheckpoint(parts):
                assert {(p.checkpoint, p.index) for p in parts} <= self.stored_parts
                assert sorted(p.index for p in parts) == list(range(parts[0].count)), "a checkpoint with a hole"
                self.later(2, lambda: self.commit(Checkpoint(parts[0].checkpoint, parts[0].step)))
            case instructions.RemoveCheckpoints(names):
                had_any, self.checkpoints = self.checkpoints, [c for c in self.checkpoints if c.name not in names]
                assert self.checkpoints or not had_any, "the last checkpoint was removed"
            case instructions.PublishOutputs(runs=runs):
                assert set(runs) <= self.uploaded
                self.published = None if self.unlucky() else runs
                error = "failed" if self.published is None else None
                self.later(2, lambda: self.deliver(events.OutputsPublished, error))
            case instructions.Finish():
                self.finished = True

    def commit(self, checkpoint):
        self.checkpoints += [] if (failed := self.unlucky()) else [checkpoint]
        self.deliver(events.CheckpointCommitted, checkpoint, "no room" if failed else None)

    def request(self, name, total):
        pending = self.requests[name]
        del pending[max(0, total - self.granted[name]) :]
        while self.granted[name] + len(pending) < total:
            pending.append(ticket := next(self.order))
            self.later(200 if self.unlucky() else 6, lambda ticket=ticket: self.grant(name, ticket))

    def grant(self, name, ticket):
        if ticket not in self.requests[name]:
            return
        self.requests[name].remove(ticket)
        self.granted[name] += 1
        agent = Agent(f"container-{ticket}", name, self.random.choice("abc"), self.state.master_attempt)
        self.agents[agent.name] = agent
        told = self.later(2, lambda: self.deliver(events.ContainerGranted, agent.name, name, agent.host))
        self.later(3, lambda: self.connect(agent))
        if self.random.random() < 4 * self.fault_rate:
            self.later(30, lambda: self.random.choice([self.lose, self.evict, self.freeze])(agent), after=told)

    def lose(self, agent):
        """With a closed connection, a word from the backend, both, or neither."""
        if not agent.is_gone:
            agent.is_gone, agent.is_alive = True, False
            if agent.is_connected and self.random.random() < 0.8:
                self.deliver(events.AgentDisconnected, agent.name)
            if self.random.random() < 0.8:
                kind = self.random.choice(["preempted", "preempted", "node_lost", "localisation", "memory"])
                self.own_failures += kind == "memory"
                self.later(20, lambda: self.deliver(events.ContainerEnded, agent.name, kind, "so"))

    def evict(self, agent):
        if agent.is_connected:
            self.say(agent, messages.Evicted())
            self.stop(agent)
        if self.random.random() < 0.5:  # YARN's word does not wait for the process to end
            self.later(2, lambda: self.deliver(events.ContainerEnded, agent.name, "preempted", "so"))
        self.later(4, lambda: self.lose(agent))

    def freeze(self, agent):
        def thaw():
            backlog, agent.frozen = agent.frozen, None
            for action in backlog:
                action()

        agent.frozen = []
        self.later(80, thaw)

    # The agents

    def connect(self, agent):
        if not agent.is_gone:
            agent.is_connected = True
            self.deliver(
                events.AgentConnected, messages.Hello(agent.name, agent.role, agent.host, agent.master_attempt)
            )

    def say(self, agent, message):
        if agent.frozen is not None:
            agent.frozen.append(lambda: self.say(agent, message))
        elif not agent.is_gone:
            self.deliver(events.AgentSaid, agent.name, message)

    def check_start(self, agent, start):
        run = start.run
        rivals = [a for a in self.agents.values() if a.run and a.run.name == run.name and not a.is_released]
        assert not any(each.is_alive for each in rivals), "a rank has two live owners"
        assert agent.is_ready
        assert not agent.is_alive
        assert run not in self.starts, "started twice"
        assert start.port in agent.ports
        cluster = json.loads(start.variables()["YARNML_CLUSTER"])
        own = self.plan.roles[agent.role]
        may_be_few = own.starts_alone or (own.may_fail and own.restart is not Restart.GANG)
        assert len(cluster[agent.role]) >= own.instances or may_be_few, "started on a partial gang"
        last = agent.run and (agent.run.trial, agent.run.generation)
        assert last != (run.trial, run.generation), "one container twice in a generation"
        has_server = any(task.state != "SUCCEEDED" for task in self.state.tasks_of("ps"))
        assert "ps" in cluster or not has_server, "started without its server"
        self.starts.append(run)

    def offer_port(self, agent):
        agent.ports = [*agent.ports, next(self.order) + 1]
        return agent.ports[-1]

    def act(self, agent, message):
        if agent.frozen is not None:
            agent.frozen.append(lambda: self.act(agent, message))
            return
        match message:
            case _ if agent.is_gone:
                pass
            case messages.Prepare() if self.unlucky():
                self.say(agent, messages.Unfit(self.random.choice(["setup", "gpu", "gpu"]), "no"))
            case messages.Prepare():
                agent.is_ready = True
                self.say(agent, messages.Ready(agent.host, self.offer_port(agent)))
            case messages.Start():
                self.start(agent, message)
            case messages.Stop() if message.run == agent.run:
                self.stop(agent)
            case messages.AskStacks():
                self.say(agent, messages.Stacks(message.run, "here"))
            case messages.Latest(checkpoint=checkpoint) if checkpoint and self.unlucky():
                self.say(agent, messages.Damaged(message.run, checkpoint.name, "bad"))
            case messages.Upload():
                self.uploaded |= set() if (failed := self.unlucky()) else {message.run.label}
                self.later(3, lambda: self.say(agent, messages.Uploaded(message.run, "no room" if failed else None)))

    def start(self, agent, start):
        run = agent.run = start.run
        agent.is_alive, agent.asked = True, False
        has_limit = self.plan.timeouts.stall or self.plan.timeouts.task
        hangs_at_the_end = self.plan.roles[agent.role].outlives and self.random.random() < 8 * self.fault_rate
        agent.is_stuck = bool(hangs_at_the_end or (has_limit and self.unlucky()))
        if agent.is_stuck:
            self.own_failures += 1
        elif self.plan.roles[agent.role].kind is Kind.TASK or self.unlucky():
            self.later(25, lambda: self.exit(agent, run, 3 * (self.unlucky() or self.unlucky())))
        if self.plan.checkpoints and agent.role == "worker":
            self.say(agent, messages.AskLatest(run))
            count = len(json.loads(start.variables()["YARNML_CLUSTER"])["worker"])
            for step in (1, 2, 3):
                name = f"{step}-{run.master_attempt}-{run.generation}"
                part = Part(name, step, int(start.env["YARNML_INDEX"]), count)
                self.later(2, lambda part=part: self.save(agent, run, part), after=self.now + 2 * step)

    def save(self, agent, run, part):
        if agent.run == run and agent.is_alive:
            self.stored_parts.add((part.checkpoint, part.index))
            self.say(agent, messages.PartSaved(run, part))

    def stop(self, agent):
        if agent.is_alive:
            agent.asked, run = True, agent.run
            self.later(3, lambda: self.exit(agent, run, self.random.choice([0, None])))

    def exit(self, agent, run, code):
        if agent.run == run and agent.is_alive:
            agent.is_alive = False
            self.own_failures += bool(code)
            signal = "SIGTERM" if code is None else None
            self.exits[run] = messages.Exited(run, code, signal, agent.asked, is_saving=self.unlucky())
            self.say(agent, self.exits[run])
            self.later(1, lambda: self.say(agent, messages.Drained(run, "", self.offer_port(agent))))
