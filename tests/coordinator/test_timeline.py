from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator import events
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Restart


def lane(job, *roles):
    return [(span.kind, span.start, span.end) for span in job.state.timeline if span.roles == list(roles)]


def test_a_gang_queues_localises_runs_and_restarts():
    job = Scenario({"worker": role(instances=2)}, Restarts(1, 0))
    job.wait(3)
    job.connect("worker:0")
    job.connect("worker:1")
    job.wait(2)
    job.ready().wait(10)
    job.exit("worker:1", 3)
    job.wait(1)
    job.obey_stops().wait(4)
    job.exit("worker:0")
    job.exit("worker:1")
    assert lane(job, "worker") == [
        *(("queueing", 0, 3), ("localisation", 3, 5), ("running", 5, 15), ("restart", 15, 16), ("running", 16, 20))
    ]
    assert "worker:1 exited with code 3" in next(span.text for span in job.state.timeline if span.kind == "restart")
    assert all(span.end is not None for span in job.state.timeline)


def test_a_resize_is_told_from_a_restart():
    job = Scenario({"worker": role(instances=1, max_instances=2)}).ready("worker:0", "worker:1")
    job.obey_stops(0)
    job.handle(events.ScaleOrdered, "worker", 1)
    job.obey_stops(0)
    assert [(span.kind, span.text) for span in job.state.timeline[-3:]] == [
        *(("running", "2 worker"), ("resize", ""), ("running", "1 worker"))
    ]


def test_a_task_that_restarts_alone_is_a_mark_and_marks_are_bounded():
    job = Scenario({"worker": role(restart=Restart.ALONE)}, Restarts(1000, 0))
    job.state.has_one_node = True
    job.ready().exit("worker:0", 1)
    assert lane(job, "worker")[-2:] == [("running", 0, None), ("restart", 0, 0)]
    job.state.timeline += job.state.timeline[-1:] * (200 - len(job.state.timeline))
    job.wait(1)
    job.exit("worker:0", 1)
    assert (len(job.state.timeline), lane(job, "worker")[-1]) == (200, ("restart", 1, 1))
