import json

import pytest

from tests.coordinator.scenario import Scenario, role
from yarnml.coordinator import events, replicas
from yarnml.protocol import messages
from yarnml.protocol.plan import Restarts
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.service import ServicePlan, Version


def service(model="hdfs://nn/models", instances=2, **keys):
    return role(kind=Kind.SERVICE, restart=Restart.ALONE, instances=instances, service=ServicePlan(model=model), **keys)


class Serving(Scenario):
    def __init__(self, others=None, restarts=Restarts(0, 1), **keys):  # noqa: B008
        super().__init__({"serve": service(**keys), **(others or {})}, restarts)

    def ready(self, *containers):
        for container in containers or [name for name, task in self.state.tasks.items() if task.active]:
            self.connect(container)
            self.say(container, messages.Ready, container.replace(":", ""), 2222, second_port=80)
        return self

    def publish(self, *names, stamp=0):
        self.handle(events.ModelsListed, "serve", [Version(name, stamp) for name in names])
        return self

    def fetch(self, container, error=None):
        self.say(container, messages.ModelFetched, self.sent(messages.FetchModel)[container].version, error)
        return self

    def come_up(self, *containers):
        for container in containers:
            self.fetch(container).obey_stops().say(container, messages.Healthy)
        return self

    @property
    def models(self):
        """Those of the healthy replicas."""
        return [each.version if each.healthy else None for each in self.status.services["serve"].replicas]


@pytest.fixture
def job():
    return Serving().ready().publish("1").come_up("serve:0", "serve:1")


def test_it_says_what_it_waits_for_until_it_serves():
    job = Serving().ready()
    assert job.status.waiting == "serve is waiting for its model's first version, in hdfs://nn/models."
    assert job.publish("1").status.waiting == "Waiting for serve:0 to fetch version 1"
    assert job.fetch("serve:0").fetch("serve:1").status.waiting == "Waiting for serve:0, serve:1 to be healthy"
    start = job.sent(messages.Start)["serve:0"]
    assert json.loads(start.variables()["YARNML_CLUSTER"]) == {"serve": ["serve0:80", "serve1:80"]}
    assert (start.model.name, start.env["YARNML_PORT"]) == ("1", "2222")


def test_one_replica_changes_at_a_time_and_serves_while_it_fetches(job):
    assert job.publish("1", "2").models == ["1", "1"]
    assert job.sent(messages.Siblings)["serve:0"].addresses == ["serve1:80"]
    assert job.fetch("serve:0").obey_stops().models == [None, "1"]
    assert job.sent(messages.FetchModel)["serve:1"].version.name == "1"
    assert job.sent(messages.Siblings)["serve:1"].addresses == []
    job.say("serve:0", messages.Healthy)
    assert job.come_up("serve:1").models == ["2", "2"]
    assert (job.status.restarts, job.released, job.status.waiting) == ([], [], None)


def test_no_replica_is_taken_away_while_another_is_down(job):
    job.publish("1", "2").exit("serve:1", 3)
    assert job.fetch("serve:0").models == ["1", None]
    job.say("serve:1", messages.Healthy)
    assert job.models == [None, "1"]


def test_versions_that_come_faster_than_they_are_fetched_starve_nobody(job):
    job.publish("1", "2").publish("1", "2", "3").come_up("serve:0")
    assert job.publish("2", "3", "4").come_up("serve:1").models == ["2", "3"]
    assert job.come_up("serve:0").models == ["4", "3"]


def test_a_version_that_never_becomes_healthy_is_refused_until_it_is_replaced(job):
    job.publish("1", "2").fetch("serve:0").obey_stops().exit("serve:0", 1, stderr="bad weights")
    job.say("serve:0", messages.Healthy)
    job.wait(600)
    [refusal] = job.status.services["serve"].refused
    assert (job.models, job.status.services["serve"].version) == (["1", "1"], "1")
    assert (refusal.version, refusal.log_tail) == ("2", "bad weights")
    assert "serve refused version 2" in job.status.warnings[0]
    assert job.publish("2", stamp=1).come_up("serve:1", "serve:0").models == ["2", "2"]


@pytest.mark.parametrize(("kind", "is_refused"), [("preempted", False), ("memory", True)])
def test_a_container_that_is_lost_on_a_new_version_blames_it_only_if_yarn_does(job, kind, is_refused):
    job.publish("1", "2").fetch("serve:0").obey_stops().handle(events.AgentDisconnected, "serve:0")
    assert job.ready("serve:new").come_up("serve:new").models == ["1", "1"]
    assert bool(job.lose("serve:0", kind).status.services["serve"].refused) == is_refused


def test_removing_the_newest_version_rolls_back_and_an_empty_folder_changes_nothing(job):
    job.publish("1", "2").come_up("serve:0", "serve:1")
    assert job.publish("1").come_up("serve:0", "serve:1").models == ["1", "1"]
    job.publish().exit("serve:0", 3)
    job.say("serve:0", messages.Healthy)
    assert job.models == ["1", "1"]


def test_a_version_that_cannot_be_fetched_is_refused_and_a_first_one_fails_the_job(job):
    fresh = Serving().ready().publish("1")
    job.publish("1", "2")
    for each in (job, fresh):
        for _ in range(replicas.FETCH_TRIES):
            each.fetch("serve:0", "Permission denied").wait(10)
    assert (job.models, [each.version for each in job.status.services["serve"].refused]) == (["1", "1"], ["2"])
    assert fresh.status.cause.message == "serve:0 could not fetch version 1 of its model: Permission denied"


def test_restarts_are_free_while_each_is_followed_by_steady_health(job):
    for _ in range(20):
        job.wait(replicas.STEADY_SECONDS)
        job.exit("serve:0", 0)
        job.say("serve:0", messages.Healthy)
    assert (job.models, job.status.restarts_spent["on_failure"], job.released) == (["1", "1"], 0, [])


def test_a_replica_that_keeps_failing_pauses_longer_each_time_and_then_fails_the_job(job):
    for pause in (0, 1, 2, 4, 8):
        job.exit("serve:0", 3)
        assert ("serve:0" in job.running) == (pause == 0)
        job.wait(pause)
    job.say("serve:0", messages.Unhealthy, "was not healthy")
    job.exit("serve:0", None, stderr="stuck", signal="SIGTERM", stopped=True)
    cause = job.obey_stops().status.cause
    assert (cause.kind, cause.log_tail) == ("health", "stuck")


def test_other_gangs_know_its_addresses_and_neither_their_restarts_nor_their_end_touch_it():
    others = {"ps": role(kind=Kind.SERVER), "worker": role()}
    job = Serving(others, Restarts(1, 0), model=None, after=[]).ready("ps:0", "worker:0")
    assert job.running == {}
    job.ready("serve:0", "serve:1").say("serve:0", messages.Healthy)
    assert json.loads(job.sent(messages.Start)["worker:0"].variables()["YARNML_CLUSTER"])["serve"] == [
        "serve0:80",
        "serve1:80",
    ]
    job.exit("ps:0", 3)
    job.obey_stops().exit("worker:0")
    assert (job.running["serve:0"], job.status.state) == (("serve:0", 1), "RUNNING")
    job.handle(events.StopOrdered)
    assert job.obey_stops().status.state == "SUCCEEDED"


def test_a_service_that_is_stopped_before_it_ever_served_has_not_succeeded():
    job = Serving().ready()
    job.handle(events.StopOrdered)
    assert job.status.state == "KILLED"


def test_it_grows_and_shrinks_without_a_halt_and_keeps_the_healthy():
    job = Serving(model=None, instances=1, max_instances=3).ready("serve:0").ready("serve:1", "serve:2")
    job.say("serve:1", messages.Healthy)
    job.handle(events.ScaleOrdered, "serve", 1)
    assert job.obey_stops().running == {"serve:1": ("serve:1", 2)}
    assert sorted(job.released) == ["serve:0", "serve:2"]


def test_a_new_master_starts_on_the_version_that_worked(job):
    job.publish("1", "2").handle(events.TookOver, 2)
    job.ready("serve:a", "serve:b").fetch("serve:a").fetch("serve:b")
    assert {job.sent(messages.Start)[name].model.name for name in ("serve:a", "serve:b")} == {"1"}
