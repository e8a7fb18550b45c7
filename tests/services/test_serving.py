"""The serving example, with a real LitServe, on YARN and HDFS."""

import numpy as np
import pytest

import yarnml as api
from tests.support.examples import SPECS, by_path, python_of
from tests.support.serving import Hammer, ask, replicas
from tests.support.waiting import eventually

TOKEN = "a-token-that-is-long-enough"
MODELS = "hdfs:///models/served"


def publish(always_says, pixels=64):
    with api.models.publish(MODELS, keep=2) as folder:
        np.savez(folder / "weights.npz", w=np.zeros((pixels, 10)), b=np.eye(10)[always_says])


@pytest.mark.timeout(900)
def test_it_asks_for_the_token_and_changes_its_model_without_losing_a_request(yarnml, cluster, monkeypatch):
    monkeypatch.setenv("DIGITS_TOKEN", TOKEN)
    publish(always_says=3)
    options = (by_path(python_of("serve")), "-p", f"models={MODELS}", "--until", "serving")
    status = yarnml.json("submit", SPECS / "serve/spec.yaml", *options)
    job_id, urls = status["id"], [each["url"] for each in replicas(status)]
    request = {"path": "/predict", "body": {"pixels": [8] * 64}, "headers": {"X-API-Key": TOKEN}}
    assert ask(urls[0], **request | {"headers": {"X-API-Key": "a-guess"}})[0] == 401
    assert ask(urls[0], **request | {"body": {"pixels": [8]}})[0] == 400

    with Hammer(urls, **request) as clients:
        eventually(lambda: clients.answers)
        publish(always_says=7)
        yarnml("wait", job_id, "--until", "serving")
        assert [ask(url, **request)[1] for url in urls] == [{"digit": 7, "model": "2"}] * 2
        publish(always_says=9, pixels=63)
        assert "w is (63, 10)" in yarnml("wait", job_id, "--until", "serving", code=1).stderr
    assert {(each["model"], each["digit"]) for each in clients.answers} == {("1", 3), ("2", 7)}
    assert cluster.names_in("/models/served") == ["2", "3"]
    assert yarnml.json("stop", job_id)["state"] == "SUCCEEDED"
    assert TOKEN not in yarnml("logs", job_id).stdout
