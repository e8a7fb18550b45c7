import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import yarnml as api
from tests.support.serving import Hammer, ask, publish, replicas, service
from tests.support.waiting import eventually, is_alive

SERVE = ("submit", "--local", "--until", "serving")


def test_clients_of_fixed_addresses_lose_nothing_through_new_and_bad_versions(yarnml, spec, tmp_path):
    path, models = spec(**service(model="models")), tmp_path / "models"
    publish(models, "first")
    status = yarnml.json(*SERVE, path, "--key", "digits")
    urls, job = [each["url"] for each in replicas(status)], api.attach(status["id"])
    assert [(each["healthy"], each["version"]) for each in replicas(status)] == [(True, "1")] * 2
    assert ask(urls[0])[1]["cluster"] == {"serve": [url.removeprefix("http://") for url in urls]}

    with Hammer(urls, path="/?0.05") as clients:
        eventually(lambda: clients.answers)
        publish(models, "second")
        again = yarnml.json(*SERVE, path, "--key", "digits", "--rerun")
        assert (again["id"], again["restarts"]) == (job.id, [])
        assert [(each["url"], each["version"]) for each in replicas(again)] == [(url, "2") for url in urls]

        publish(models, "broken")
        refusal = yarnml("wait", job.id, "--until", "serving", code=1).stderr
        assert f"serve refused version 3 of file://{models}: serve:" in refusal
        assert "  | cannot read these weights" in refusal
        with pytest.raises(api.JobFailed, match="refused version 3"):
            job.wait(until="serving")

        (models / "3").rename(models / ".3")
        assert job.wait(until="serving").services["serve"].version == "2"
    assert {(each["version"], each["weights"]) for each in clients.answers} == {("1", "first"), ("2", "second")}
    assert all(f"{url}  yes      2" in yarnml("status", job.id).stdout for url in urls)


def test_a_lone_replica_waits_for_its_first_model_and_holds_requests_while_it_changes(spec, tmp_path, yarnml):
    job = api.submit(spec(**service(model="models", instances=1, health={})), local=True)
    eventually(lambda: "waiting for its model's first version" in (job.status().waiting or ""))
    with Hammer([job.status().services["serve"].replicas[0].url], path="/?0.05") as clients:
        for weights in ("first", "second"):
            publish(tmp_path / "models", weights)
            eventually(lambda weights=weights: any(each["weights"] == weights for each in clients.answers))
    assert job.status().restarts == []


def test_a_server_that_dies_or_hangs_is_restarted_at_its_address_and_its_token_is_never_shown(
    yarnml, spec, monkeypatch
):
    monkeypatch.setenv("MY_TOKEN", "open-sesame")
    health = {"path": "/health", "headers": {"X-Token": {"secret": "TOKEN"}}, "interval": "0.1s", "timeout": "1s"}
    path = spec(**service(health=health), secrets={"TOKEN": {"env": "MY_TOKEN"}})
    status = yarnml.json(*SERVE, path)
    url, job, token = replicas(status)[0]["url"], api.attach(status["id"]), {"X-Token": "open-sesame"}
    assert ask(url)[0] == 401
    for count, blow in enumerate((signal.SIGKILL, signal.SIGSTOP), 1):
        pid = ask(url, headers=token)[1]["pid"]
        os.kill(pid, blow)
        eventually(lambda count=count: len(job.status().restarts) == count)
        assert (ask(url, headers=token)[0], is_alive(pid)) == (200, False)
        assert job.wait(until="serving").services["serve"].replicas[0].url == url
    restarts = job.status().restarts
    assert [(each.cause.kind, each.spent) for each in restarts] == [("signal", None), ("health", None)]
    assert "failed 3 health checks in a row: GET /health gave no answer in 1s" in restarts[1].cause.message
    assert "open-sesame" not in yarnml("submit", "--local", "--dry-run", path).stdout + str(job.status())


def test_scaling_leaves_the_others_alone_and_stopping_finishes_the_requests_under_way(yarnml, spec, tmp_path):
    job = api.submit(spec(**service(min_instances=1, max_instances=2)), local=True)

    def healthy():
        return [each.url for service in job.status().services.values() for each in service.replicas if each.healthy]

    eventually(lambda: len(healthy()) == 2)
    first, pid = healthy()[0], ask(healthy()[0])[1]["pid"]
    job.scale("serve", 1)
    eventually(lambda: [task.state for task in job.status().tasks] == ["RUNNING", "STOPPED"])
    job.scale("serve", 2)
    eventually(lambda: len(healthy()) == 2)
    assert (healthy()[0], ask(first)[1]["pid"]) == (first, pid)

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(ask, first, headers={"X-Gate": str(tmp_path)})
        eventually((tmp_path / "arrived").exists)
        stopping = yarnml.start("stop", job.id)
        eventually(lambda: [task.state for task in job.status().tasks] == ["RUNNING", "STOPPED"])
        (tmp_path / "go").touch()
        assert slow.result()[0] == 200
    assert "succeeded" in stopping.result().stdout
    assert "has ended, and serves nothing" in yarnml("wait", job.id, "--until", "serving", code=1).stderr


@pytest.mark.parametrize(
    ("command", "kind", "words"),
    [
        ("echo no licence >&2", "exit", "must run until it is stopped"),
        ("echo no licence >&2; sleep 600", "health", "nothing listens on its port"),
    ],
)
def test_a_service_that_never_comes_up_fails_the_job_with_its_stderr(yarnml, spec, command, kind, words):
    path = spec(**service(instances=1, health={"start": "2s"}) | {"command": command})
    cause = yarnml.json(*SERVE, path, code=1)["cause"]
    assert (cause["kind"], cause["log_tail"].strip()) == (kind, "no licence")
    assert words in f"{cause['message']} {cause['hint']}"
