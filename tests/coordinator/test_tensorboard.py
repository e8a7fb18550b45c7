import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.protocol import tensorboard
from yarnml.protocol.messages import Start
from yarnml.protocol.plan import Restarts, RolePlan, Timeouts
from yarnml.protocol.roles import Kind, Restart

BOARD = RolePlan(tensorboard.COMMAND, kind=Kind.SIDECAR, restart=Restart.ALONE, starts_alone=True)
ROLES = {"worker": role(), "tensorboard": BOARD}


def test_tasks_write_events_and_the_sidecar_shows_them_for_as_long_as_it_lives():
    job = Scenario(ROLES, tensorboard="hdfs://nn/board").ready()
    told = {name: (start.writes_events, start.shows_events) for name, start in job.sent(Start).items()}
    assert told == {"worker:0": (True, None), "tensorboard:0": (False, "hdfs://nn/board")}
    assert job.status.links == {"tensorboard": "tensorboard/"}
    job.exit("tensorboard:0", 1)
    assert (job.status.state, job.status.links) == ("RUNNING", {})


def test_the_sidecar_comes_back_with_a_gang_that_restarts():
    job = Scenario(ROLES, Restarts(1, 0), tensorboard="hdfs://nn/board").ready()
    job.exit("worker:0", 1)
    job.obey_stops().wait(2)
    assert (set(job.running), job.status.warnings) == ({"worker:0", "tensorboard:0"}, [])


@pytest.mark.parametrize("is_granted", [False, True])
def test_training_neither_waits_for_the_sidecar_nor_fails_for_want_of_it(is_granted):
    job = Scenario(ROLES, tensorboard="hdfs://nn/board", timeouts=Timeouts(queue=60, start=60)).ready("worker:0")
    if is_granted:
        job.connect("tensorboard:0")
    job.wait(61)
    [warning] = job.status.warnings
    assert warning.startswith("tensorboard:0 never started")
    assert (job.status.waiting, job.outstanding("tensorboard")) == (None, 0)
    assert job.released == ["tensorboard:0"] * is_granted
    job.exit("worker:0")
    assert job.status.state == "SUCCEEDED"
