"""Which home each task has, and so which shards."""

from tests.coordinator.scenario import Scenario, role
from yarnml.protocol import messages
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Restart
from yarnml.protocol.variables import HOMES


def place(job, **nodes):
    """Containers by their names, with _ for the colon."""
    for name, node in nodes.items():
        job.connect(container := name.replace("_", ":"), node)
        job.say(container, messages.Ready, node, 2222, cache=node)
    return job


def homes(job):
    """By container, the home that its task's rank is told."""
    starts = job.sent(messages.Start)
    told = {starts[container].variables()[HOMES] for container, _ in job.running.values()}
    assert len(told) == 1
    return dict(zip((container for container, _ in job.running.values()), told.pop().split(), strict=True))


def test_a_later_job_has_the_same_homes_on_the_same_nodes_whichever_tasks_are_there():
    roles = {"chief": role(), "worker": role(instances=2)}
    first = homes(place(Scenario(roles), chief_0="a", worker_0="a", worker_1="b"))
    second = homes(place(Scenario(roles), chief_0="b", worker_0="a", worker_1="a"))
    assert len(set(first.values())) == 3
    assert list(second.values()) == [first["worker:1"], first["chief:0"], first["worker:0"]]


def test_a_replacement_on_any_node_inherits_the_lost_home():
    for restart in (Restart.GANG, Restart.ALONE):
        job = Scenario({"worker": role(instances=3, restart=restart)}, Restarts())
        before = homes(place(job, worker_0="a", worker_1="b", worker_2="c"))
        place(job.lose("worker:1").obey_stops(), worker_new="c")
        assert homes(job) == dict(zip(["worker:0", "worker:new", "worker:2"], before.values(), strict=True))


def test_when_a_gang_shrinks_a_container_keeps_its_home_though_its_rank_changes():
    job = Scenario({"worker": role(instances=2, max_instances=3)}, Restarts())
    place(job, worker_0="a", worker_1="b", worker_2="c").wait(10)
    before = homes(job.obey_stops())
    after = homes(job.lose("worker:0").obey_stops())
    assert after == {"worker:1": before["worker:1"], "worker:2": before["worker:2"]}
    assert job.running["worker:0"][0] == "worker:2"
