"""A role's size follows its load."""

from itertools import count, pairwise

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator import events
from yarnml.protocol.messages import Measured
from yarnml.protocol.metrics import Readings
from yarnml.protocol.plan import Autoscale


class Following(Scenario):
    """Containers come at once, and tasks save and exit when they are asked to."""

    def __init__(self):
        super().__init__({"worker": role(instances=1, max_instances=8, autoscale=Autoscale(10, 60))})
        self._names, self.sizes = count(1), [1]
        self.ready()

    def under(self, demand, seconds):
        """`demand` is how many tasks the work would keep busy."""
        for _ in range(seconds // 5):
            for container, _ in self.running.values():
                self.say(container, Measured, {"events.load": Readings([0], [None], [demand / len(self.running)])})
            self.wait(5)
            for _ in range(self.outstanding("worker")):
                self.ready(f"worker:{next(self._names)}")
            self.obey_stops(0)
            self.sizes.append(len(self.running))
        return self.sizes[-1]

    @property
    def resizes(self):
        return sum(before != after for before, after in pairwise(self.sizes))


def test_it_starts_small_and_grows_in_one_step_once_the_overload_has_lasted():
    job = Following()
    assert (job.under(0.9, 60), job.under(3, 5), job.under(0.9, 5)) == (1, 1, 1)
    assert (job.under(3, 60), job.resizes, job.status.restarts) == (4, 1, [])


def test_it_keeps_within_its_bounds():
    job = Following()
    assert (job.under(100, 30), job.under(0, 55), job.under(0, 20)) == (8, 8, 1)


def test_it_shrinks_to_what_the_busiest_moment_of_the_calm_needed():
    job = Following()
    job.under(6, 30)
    job.under(2, 10)
    assert job.under(0.1, 60) == 3


def test_a_load_that_wavers_changes_nothing():
    job = Following()
    job.under(3, 30)
    for _ in range(10):
        job.under(3.9, 30)
        job.under(2.5, 30)
    assert job.resizes == 1


def test_a_load_that_comes_in_waves_teaches_it_to_stay():
    job = Following()
    for _ in range(8):
        job.under(3, 30)
        job.under(0, 90)
    assert (job.resizes, job.sizes[-1]) == (3, 4)


def test_the_owners_size_stands_for_a_while():
    job = Following()
    job.handle(events.ScaleOrdered, "worker", 2)
    assert (job.under(5, 55), job.under(5, 30)) == (2, 7)
