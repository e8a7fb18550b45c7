"""The dealer's meetings, for ranks that read a topic in step."""

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator.dealer import Dealer
from yarnml.protocol.messages import AskDealer, Start
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Restart


class Meeting(Scenario):
    def __init__(self):
        super().__init__({"worker": role(instances=2, restart=Restart.ALONE)}, Restarts(1, 0))
        self._dealer = Dealer()
        self.ready()

    def meet(self, rank, number, **note):
        order = {"verb": "meet", "work": "topic", "reader": str(rank), "number": number, "ranks": 2, **note}
        return self._dealer.answer(self.state, AskDealer(self.sent(Start)[f"worker:{rank}"].run, 0, order))


def test_all_leave_with_all_notes_even_when_one_has_gone_on_to_the_next_meeting():
    job, notes = Meeting(), {"notes": {"0": "a", "1": "b"}}
    assert job.meet(0, 0, note="a") == {"missing": 1, "gone": None}
    assert job.meet(1, 0, note="b") == notes
    assert job.meet(1, 1, note="c")["missing"] == 1
    assert job.meet(0, 0) == notes


def test_nobody_waits_for_a_rank_that_has_ended():
    job = Meeting()
    job.meet(0, 0, note="a")
    job.meet(1, 0, note="b")
    job.exit("worker:1")
    assert job.meet(0, 1, note="c")["gone"] == "worker:1"


def test_a_rank_that_started_again_alone_is_told_that_it_is_out_of_step():
    job = Meeting()
    job.meet(0, 0, note="a")
    job.meet(1, 0, note="b")
    job.exit("worker:1", 1)
    assert "out of step" in job.meet(1, 0, note="b")["error"]
