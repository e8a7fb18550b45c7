"""Random searches on a cluster in which anything may be lost, late or repeated."""

from collections import Counter

from tests.coordinator.scenario import role
from tests.coordinator.world import World
from yarnml.coordinator import events, instructions
from yarnml.coordinator.search.report import search_status
from yarnml.coordinator.search.search import Search
from yarnml.protocol import messages
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.metrics import Readings
from yarnml.protocol.plan import JobPlan, Restarts, Timeouts
from yarnml.protocol.roles import Kind
from yarnml.protocol.search import Dimension, Question, SearchPlan


def random_search(rng):
    roles = {"worker": role(instances=rng.randint(1, 2))}
    kinds = (("chief", Kind.TASK), ("ps", Kind.SERVER), ("board", Kind.SIDECAR))
    roles |= {name: role(kind=kind) for name, kind in kinds if rng.random() < 0.25}
    question = Question("loss", "minimize", {"x": Dimension(low=0, high=99)})
    search = SearchPlan(question, rng.randint(3, 7), rng.randint(1, 3), study="s", outputs=["m"] * rng.randint(0, 1))
    timeouts = Timeouts(queue=90, start=60, finish=40, run=600, stall=rng.choice([None, 25]), hold=15)
    return JobPlan("job", roles, search=search, restarts=Restarts(rng.choice([0, 1]), 3), timeouts=timeouts)


class SearchWorld(World):
    def __init__(self, seed):
        super().__init__(seed, random_search)
        self.search, self.stored, self.reported = Search(self.plan, self.state), {}, {}

    def decide(self, batch):
        if self.search.state is not self.state:
            self.search = Search(self.plan, self.state)
        given = self.search.handle(*batch)
        assert self.search.busy <= self.plan.search.parallel
        return given

    def status(self):
        return search_status(self.search)

    def once(self, event, *fields):
        """The master's own events are never repeated."""
        self.later(2, lambda: self.inbox.append(event(self.now, *fields)))

    def deliver(self, event, *fields):
        if event in (events.Began, events.TookOver):
            self.inbox.append(event(self.now, *fields))
        else:
            super().deliver(event, *fields)

    def obey(self, instruction):
        match instruction:
            case instructions.OpenStudy():
                self.once(events.StudyOpened, list(self.stored.values()))
            case instructions.Suggest(number):
                assert number not in self.stored
                self.once(events.Suggested, number, {"x": number})
            case instructions.Judge(number) if self.random.random() < 0.2:
                self.once(events.Hopeless, number)
            case instructions.Remember(trial):
                assert trial.number not in self.stored or not self.stored[trial.number].state.is_final
                self.stored[trial.number] = trial
            case instructions.ForTrial(trial, instructions.CommitCheckpoint([part])):
                self.once(events.OfTrial, trial.number, events.CheckpointCommitted(0, Checkpoint(part.checkpoint, 1)))
            case instructions.ForTrial(trial, instructions.PublishOutputs()):
                self.once(events.OfTrial, trial.number, events.OutputsPublished(0))
            case _:
                super().obey(instruction)

    def start(self, agent, start):
        super().start(agent, start)
        if (run := start.run).task == self.plan.chief:
            self.reported[run.trial, run.generation] = value = self.random.random()
            self.say(agent, messages.Measured(run, {"loss": Readings([0], [None], [value])}))
            self.later(9, lambda: self.save(agent, run, Part(run.label, 1)))


def test_every_search_ends_with_a_true_verdict_and_holds_nothing():
    outcomes = Counter()
    for seed in range(400):
        world = SearchWorld(seed)
        status = world.run()
        assert not any(agent.is_alive and not agent.is_released for agent in world.agents.values()), seed
        assert not world.state.held, seed
        succeeded = [trial for trial in status.trials if trial.state == "SUCCEEDED"]
        for trial in succeeded:
            exits = [
                each
                for run, each in world.exits.items()
                if (run.trial, run.generation) == (trial.number, trial.attempt)
            ]
            assert trial.value == world.reported[trial.number, trial.attempt], seed
            assert any(each.run.task == world.plan.chief and each.exit_code == 0 for each in exits), seed
        if status.state == "SUCCEEDED":
            assert status.best.value == min(trial.value for trial in succeeded), seed
            assert status.stopped or [each.state.is_final for each in status.trials] == [True] * status.search.trials
        assert status.state == "SUCCEEDED" or world.fault_rate, seed
        outcomes.update([str(status.state), *(f"trial {trial.state}" for trial in status.trials)])
    assert len(outcomes) == 7, outcomes  # every ending of a job and of a trial, and no trial left running
