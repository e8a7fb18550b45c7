import json
import socket
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from tests.support.cluster import get
from tests.support.made_up_jobs import store_job, workers
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.history.journal import Entry

JOB = "local_1700000000000_0001"


@pytest.fixture
def stored():
    entries = [Entry("worker:0", 1, "stdout", b"out\n"), Entry("worker:0", 1, "stderr", "Größe\nerr\n".encode())]
    return store_job(LocalScheduler().history, JOB, tasks=workers(1), entries=entries)


def test_it_serves_on_loopback_only_below_its_token_and_only_its_own_routes(yarnml, stored):
    url = yarnml.start("ui", "--local").wait_for("Ctrl-C").stdout.strip()
    assert urlsplit(url).hostname == "127.0.0.1"
    assert [job["id"] for job in json.loads(get(f"{url}jobs")[1])["jobs"]] == [JOB]
    found = json.loads(get(f"{url}{JOB}/logs?task=worker:0&stream=stderr&find={'GRÖ'.encode().hex()}")[1])
    assert [text for _, _, text in found["lines"]] == ["Größe"]

    for slashless in (url[:-1], url + JOB):
        with urlopen(slashless) as page:
            assert page.url == f"{slashless}/"

    bare = f"http://{urlsplit(url).netloc}"
    assert {get(each)[0] for each in (f"{bare}/", f"{bare}/jobs", f"{bare}/{JOB}/job", f"{url[:-2]}/jobs")} == {403}
    elsewhere = ["static/../server.py", "static/%2e%2e/server.py", f"{JOB}/record.json", f"{JOB}/../{JOB}/job"]
    assert {get(url + path)[0] for path in [*elsewhere, "local_1_1/job"]} == {404}
    assert json.loads(get(f"{url}{JOB}/logs?task=../record.json")[1])["lines"] == []
    assert {get(f"{url}{JOB}/logs?{query}")[0] for query in ("before=x", "find=zz", "find=ff")} == {400}
    assert {get(f"{url}{JOB}/job", method)[0] for method in ("POST", "PUT", "DELETE")} == {405, 501}


def test_with_no_token_it_warns_and_answers_only_to_loopbacks_names(yarnml, stored):
    started = yarnml.start("ui", JOB, "--no-token").wait_for("Ctrl-C")
    url = urlsplit(started.stdout.strip())
    assert (url.path, get(url.geturl())[0], "whoever can reach" in started.stderr) == (f"/{JOB}/", 200, True)
    with socket.create_connection((url.hostname, url.port)) as connection:
        connection.sendall(b"GET /jobs HTTP/1.0\r\nHost: other.example\r\n\r\n")
        assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.0 403"


def test_a_wrong_id_or_a_taken_port_is_an_error_in_the_terminal(yarnml):
    assert "There is no job" in yarnml("ui", JOB, code=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try another --port" in yarnml("ui", "--local", "--port", taken.getsockname()[1], code=2).stderr
    assert "no host's name" in yarnml("ui", "--local", "--host", "é" * 70, code=2).stderr
