"""Random services under random faults, while good and bad versions are published."""

from collections import Counter
from dataclasses import replace

from tests.coordinator.scenario import role
from tests.coordinator.world import World, random_plan
from yarnml.coordinator import events, instructions
from yarnml.coordinator.replicas import is_healthy
from yarnml.coordinator.state import Phase, Stage
from yarnml.protocol import messages
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.service import ServicePlan, Version

SCHEDULES = 300
CALM_FROM, STOP_AT = 100, 400


def plan_with_service(rng):
    plan, fewest = random_plan(rng), rng.randint(1, 3)
    others = plan.roles if rng.random() < 0.4 else {}
    serve = role(
        kind=Kind.SERVICE,
        restart=Restart.ALONE,
        service=ServicePlan(model="hdfs://nn/models"),
        instances=fewest,
        max_instances=rng.choice([None, fewest + 2]),
        spares=rng.choice([0, 0, 1]),
        after=["worker"] if others and rng.random() < 0.3 else [],
    )
    return replace(plan, roles={**others, "serve": serve})


class ServingWorld(World):
    def __init__(self, seed):
        super().__init__(seed, plan_with_service)
        self.versions, self.bad, self.stock, self.settled = [], set(), {}, None
        self.publish(is_bad=False)
        self.schedule()

    def schedule(self):
        for _ in range(4 if self.now < CALM_FROM else 0):
            self.later(
                CALM_FROM - self.now, lambda: self.publish(is_bad=self.has_served and self.random.random() < 0.3)
            )
        self.later(60, lambda: self.deliver(events.ScaleOrdered, "serve", self.random.randint(1, 5)))
        self.later(0, self.order_stop, after=STOP_AT)

    @property
    def has_served(self):
        return self.state.services["serve"].has_served

    def unlucky(self):
        return self.now < CALM_FROM and super().unlucky()

    def publish(self, *, is_bad):
        self.versions = [*self.versions, Version(str(next(self.order)))]
        self.bad |= {self.versions[-1]} if is_bad else set()
        self.later(1, lambda: self.deliver(events.ModelsListed, "serve", self.versions))

    def kill_master(self):
        super().kill_master()
        self.deliver(events.ModelsListed, "serve", self.versions)
        self.schedule()

    def order_stop(self):
        self.settled = self.status().services["serve"] if self.state.phase is Phase.RUNNING else None
        self.deliver(events.StopOrdered)

    def obey(self, instruction):
        if isinstance(instruction, instructions.Send) and isinstance(instruction.message, messages.Stop):
            state, task = self.state, self.state.tasks[instruction.message.run.task]
            is_running = state.phase is Phase.RUNNING and state.gangs[task.gang].stage is Stage.RUNNING
            if task.role == "serve" and task.active and task.state == "RUNNING" and is_running:
                others = [each for each in state.tasks_of("serve") if each is not task]
                assert all(is_healthy(state, each) for each in others), "a replica was taken while another was down"
        super().obey(instruction)

    def check_start(self, agent, start):
        if agent.role != "serve":
            super().check_start(agent, start)
            return
        rivals = [a for a in self.agents.values() if a.run and a.run.name == start.run.name and not a.is_released]
        assert not any(each.is_alive for each in (*rivals, agent)), "a replica has two live servers"
        assert start.run not in self.starts, "started twice"
        assert start.model in self.stock[agent.name], "started on a version that its container lacks"
        self.starts.append(start.run)

    def act(self, agent, message):
        if isinstance(message, messages.FetchModel) and agent.frozen is None:
            error = "no" if self.unlucky() else None
            had = self.stock.get(agent.name, set())
            self.stock[agent.name] = (had | (set() if error else {message.version})) & {*message.keep, message.version}
            self.later(5, lambda: self.say(agent, messages.ModelFetched(message.version, error)))
        else:
            super().act(agent, message)

    def start(self, agent, start):
        if agent.role != "serve":
            super().start(agent, start)
            return
        run = agent.run = start.run
        agent.is_alive, agent.asked = True, False

        def tell(message):
            if agent.run == run and agent.is_alive:
                self.say(agent, message)

        def fail():
            self.exit(agent, run, 0) if self.random.random() < 0.5 else tell(messages.Unhealthy(run, "hangs"))

        if start.model in self.bad:
            self.later(5, fail)
            return
        healthy_at = self.later(5, lambda: tell(messages.Healthy(run)))
        if self.unlucky() or self.unlucky():
            self.later(20, fail, after=healthy_at)


def test_every_service_settles_on_its_newest_good_version_one_replica_at_a_time():
    seen = Counter()
    for seed in range(SCHEDULES):
        world = ServingWorld(seed)
        try:
            status = world.run()
            assert all(world.agents[name].is_released for name in world.state.containers), "a container leaks"
            assert all(task.state.ended for task in status.tasks)
            assert status.stopped if status.state == "SUCCEEDED" else world.fault_rate
            if world.settled:
                refused = {Version(each.version) for each in world.settled.refused}
                assert refused <= world.bad or world.fault_rate, "a good version was refused"
                newest = next(each.name for each in reversed(world.versions) if each not in refused)
                assert {(each.healthy, each.version) for each in world.settled.replicas} == {(True, newest)}
                assert len(world.settled.replicas) == world.state.supplies["serve"].size or world.fault_rate
                assert status.state == "SUCCEEDED"
                seen.update({"settled": 1, "refused": len(refused)})
                seen.update(restart.cause.kind for restart in status.restarts)
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error
    assert seen["settled"] > SCHEDULES / 2
    assert all(seen[name] for name in ("refused", "exit", "health", "preempted", "heartbeat", "master"))
