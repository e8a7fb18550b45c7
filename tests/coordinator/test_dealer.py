"""Shards leased to tasks that do not wait for each other."""

from hypothesis import given
from hypothesis import strategies as st

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.dealer import Dealer
from yarnml.protocol.messages import AskDealer
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Restart

SHARDS = 12


class Table:
    def __init__(self, restart=Restart.ALONE):
        self.job = Scenario({"worker": role(instances=3, restart=restart)}, Restarts(1000)).ready()
        self.job.state.has_one_node = True  # so that no number of deaths has it look for another
        self.dealer, self.turns = Dealer(), {}

    def ask(self, worker, verb, run=None, **fields):
        run = run or self.job.state.tasks[f"worker:{worker}"].run
        order = {"verb": verb, "work": "train", "reader": str(worker), **fields}
        return self.dealer.answer(self.job.state, AskDealer(run, 0, order))

    def begin(self, worker, epoch=0, done=()):
        answer = self.ask(worker, "begin", epoch=epoch, shards=SHARDS, done=list(done))
        self.turns[worker] = answer.get("turn")
        return answer

    def take(self, worker, wanted=(), others=0):
        return self.ask(worker, "take", turn=self.turns[worker], wanted=list(wanted), others=others)["granted"]

    def finish(self, worker, shards, ends=False):
        self.ask(worker, "finish", turn=self.turns[worker], shards=shards, ends=ends)

    def count(self, worker, wanted=(), others=0, results=()):
        return self.ask(worker, "count", units=3, wanted=list(wanted), others=others, results=list(results))


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["take", "steal", "finish", "die"])), max_size=30))
def test_through_any_deaths_each_shard_is_finished_once_and_never_held_by_two(moves):
    table, held, finished = Table(), [[], [], []], []
    for worker in range(3):
        table.begin(worker)
    for worker, move in moves:
        if move == "die":
            table.job.exit(f"worker:{worker}", 1)
            table.begin(worker)
        elif move == "finish":
            table.finish(worker, held[worker])
            finished += held[worker]
        more = table.take(worker, range(worker, SHARDS, 5)) if move == "take" else table.take(worker, others=2)
        held[worker] = held[worker] * (move in ("take", "steal")) + more
        out = [*finished, *held[0], *held[1], *held[2]]
        assert len(out) == len(set(out))
        ended = {"epoch": 1, "done": []}
        assert table.ask(0, "position") == (
            ended if len(finished) == SHARDS else {"epoch": 0, "done": sorted(finished)}
        )
    assert sorted([*finished, *held[0], *held[1], *held[2], *table.take(0, others=SHARDS)]) == list(range(SHARDS))


def test_a_gang_that_starts_whole_goes_back_to_its_position_and_its_old_runs_get_nothing():
    table = Table(Restart.GANG)
    old = table.job.state.tasks["worker:1"].run
    table.begin(0)
    table.finish(0, table.take(0, range(8)))
    table.job.exit("worker:2", 1)
    table.job.obey_stops()
    table.begin(0, done=range(3))
    table.begin(1, done=range(3))
    assert "this run is over" in table.ask(1, "take", run=old, turn=0, wanted=[5], others=0)["error"]
    assert sorted(table.take(0, others=SHARDS)) == list(range(3, SHARDS))


def test_the_position_waits_for_the_slowest_and_not_for_an_epoch_that_all_have_left():
    table = Table()
    for worker in range(2):
        table.begin(worker)
    table.take(1, [4])
    table.finish(0, table.take(0, [1, 2]))
    table.begin(0, epoch=1)
    assert table.ask(0, "position") == {"epoch": 0, "done": [1, 2]}
    table.begin(1, epoch=1)
    assert table.ask(0, "position") == {"epoch": 1, "done": []}


def test_a_look_at_the_first_batch_costs_no_shard_but_a_second_pass_is_refused():
    table = Table()
    table.begin(0)
    table.take(0, [0, 1])
    table.begin(0)
    assert "another pass" in table.ask(0, "take", turn=0, wanted=[2], others=0)["error"]  # the first one's prefetch
    table.finish(0, shards := table.take(0, others=SHARDS), ends=True)
    assert len(shards) == SHARDS
    assert "Pass the next `epoch`" in table.begin(0)["error"]


def test_what_a_framework_still_held_is_read_again_if_the_task_dies_and_not_if_it_succeeds():
    for code, again in ((1, [3]), (0, [])):
        table = Table()
        for worker in range(2):
            table.begin(worker)
        table.take(0, [3])
        table.finish(0, [], ends=True)
        table.job.exit("worker:0", code)
        assert table.take(1, [3]) == again


def test_rows_are_counted_once_for_the_job_whoever_dies():
    table = Table(Restart.GANG)
    assert (table.count(0, [0, 1])["granted"], table.count(1, [1, 2])["granted"]) == ([0, 1], [2])
    assert table.count(0, others=3, results=[(0, [7]), (1, [8, 9])]) == {"granted": [], "missing": 1}
    table.job.exit("worker:1", 1)
    table.job.obey_stops()
    assert table.count(2, [0], others=3)["granted"] == [2]
    assert table.count(2, results=[(2, [5])]) == table.count(0) == {"results": [[7], [8, 9], [5]]}


def test_an_order_that_makes_no_sense_is_answered_and_harms_nothing():
    assert "Use one version" in Table().ask(0, "take", turn=9, wanted=[], others=1)["error"]
