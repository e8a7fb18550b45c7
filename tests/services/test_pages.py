"""The pages in real Chromium, reached as a user reaches them."""

import getpass
import re
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.cluster import get
from tests.support.made_up_jobs import curve, store_job, workers
from tests.support.serving import publish, replicas, service
from tests.support.waiting import eventually, until_exists
from yarnml.client.schedulers.local import LocalScheduler
from yarnml.history.journal import Entry
from yarnml.protocol.status import Cause, JobState

PATIENCE_MS = 120_000
NAME = "<script>alert(1)</script>"
MARKUP = "<img src=x onerror=alert(2)>"
TRAIN = f"""
import os, subprocess, sys, yarnml
for step in range(1, 21):
    yarnml.task.report(step, progress=step / 50, loss=1 / step)
print("\\x1b[31m{MARKUP}\\x1b[0m", "token " + os.environ["TOKEN"], "50% of {{größe}}", sep="\\n")
print("a warning", file=sys.stderr)
subprocess.run(sys.argv[1], shell=True)
print("a later line")
subprocess.run(sys.argv[2], shell=True)
raise RuntimeError("{MARKUP}")
"""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """None of our scripts may throw, and nothing of a job's may run."""
    page, mishaps = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: mishaps.append(error))
    page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert mishaps == []


def open_in_yarn(page, host, job_id):
    page.goto(f"http://{host}/cluster/apps?user.name=viewer")
    page.get_by_role("link", name=job_id).click()


def expect_lines(page, *lines):
    expect(page.locator("#log .line")).to_have_text(lines)


def test_a_job_is_followed_from_yarns_own_page_as_it_runs_fails_and_is_past(
    yarnml, spec, write, cluster, page, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOKEN", "s3cr3t-value")
    command = ["python", str(write("train.py", TRAIN)), *(until_exists(tmp_path / name) for name in ("print", "fail"))]
    job_id = yarnml.detach(
        spec(name=NAME, command=command, secrets={"TOKEN": {"env": "TOKEN"}}, acls={"view_users": ["viewer"]})
    )
    eventually(lambda: cluster.application(job_id)["state"] == "RUNNING")
    host = urlsplit(cluster.application(job_id)["trackingUrl"]).netloc  # a sign-in holds for one name of a host

    open_in_yarn(page, host, job_id)
    page.get_by_role("link", name="ApplicationMaster").click()
    expect(page.locator("h1")).to_have_text(NAME)
    expect(page.locator("#heading")).to_contain_text(re.compile("running.*40%"))
    expect(page.locator("#tasks tbody")).to_contain_text(re.compile(r"worker:0running.*of 256 MiB"))
    expect(page.locator("#reported figure", has=page.locator("canvas"))).to_contain_text("loss")
    expect(page.locator("#timeline .toolbar")).to_contain_text(re.compile("queueing.*running"))
    expect_only_viewers_to_get_in(cluster, job_id)

    page.get_by_role("link", name="Spec").click()
    expect(page.locator("#spec-text")).to_contain_text("TOKEN")
    assert "s3cr3t" not in page.content()
    page.get_by_role("link", name="Logs").click()
    printed = MARKUP, "token ***", "50% of {größe}"
    expect_lines(page, *printed)
    (tmp_path / "print").touch()
    expect_lines(page, *printed, "a later line")
    page.fill("#log-find", "% of {GRÖ")
    expect_lines(page, "50% of {größe}")
    page.fill("#log-find", "")
    expect_lines(page, *printed, "a later line")
    page.locator("#log-streams").get_by_text("stderr").click()
    expect_lines(page, "a warning")

    (tmp_path / "fail").touch()
    expect(page.locator("#verdict")).to_contain_text(f"RuntimeError: {MARKUP}")
    expect(page.locator("#connection")).to_contain_text(f"yarnml ui {job_id}")

    yarnml("wait", job_id, code=1)
    open_in_yarn(page, host, job_id)
    expect(page.locator("body")).to_contain_text(f"RuntimeError: {MARKUP}")
    expect(page.locator("body")).to_contain_text(f"yarnml ui {job_id}")

    page.goto(yarnml.start("ui").wait_for("Ctrl-C").stdout.strip())
    page.get_by_label("Filter the jobs").fill(job_id)
    page.get_by_role("link", name=NAME).click()
    expect(page.locator("#verdict")).to_contain_text("Failed: worker:0 exited with code 1")
    expect(page.locator("#reported figure", has=page.locator("canvas"))).to_contain_text("loss")
    page.get_by_role("link", name="Log of worker:0").click()
    expect(page.locator("#log .line").last).to_have_text(f"RuntimeError: {MARKUP}")


def expect_only_viewers_to_get_in(cluster, job_id):
    route = f"/proxy/{job_id}/pages/yarnml/job"
    through_proxy = {
        user: get(f"{cluster.status['yarn_ui']}{route}?user.name={user}")[0]
        for user in (getpass.getuser(), "viewer", "outsider")
    }
    assert through_proxy == {getpass.getuser(): 200, "viewer": 200, "outsider": 403}

    [master] = map(psutil.Process, cluster.processes("yarnml.master", job_id))
    skein = next(parent for parent in master.parents() if parent.name() == "java")
    assert (answers_of(master), answers_of(skein)) == ([403], [302])  # skein sends it back to the proxy


def answers_of(process):
    """Of its ports that speak HTTP, when they are asked straight, and not from the proxy's address."""
    statuses = []
    for host, port in (each.laddr for each in process.net_connections() if each.status == "LISTEN"):
        address = "127.0.0.1" if host in ("::", "0.0.0.0") else host.removeprefix("::ffff:")
        connection = HTTPConnection(address, port, timeout=60, source_address=("127.0.0.99", 0))
        with closing(connection), suppress(ConnectionError, HTTPException):
            connection.request("GET", "/pages/yarnml/job", headers={"Cookie": "proxy-user=viewer"})
            statuses.append(connection.getresponse().status)
    return statuses


def test_past_jobs_are_filtered_and_compared(yarnml, page):
    history = LocalScheduler().history
    for number, rate in enumerate([0.1, 0.3], 1):
        run = {"spec": {"params": {"lr": rate, "seed": 7}}, "metrics": {"loss": rate}, "tasks": workers(1)}
        store_job(history, f"local_1_{number}", name=f"run-{number}", series=[curve("loss", "worker:0")], **run)
    store_job(history, "local_1_3", name="broken", state=JobState.FAILED, cause=Cause("exit", MARKUP))
    page.goto(yarnml.start("ui", "--local").wait_for("Ctrl-C").stdout.strip())
    names = page.locator("#jobs td.name a")
    expect(names).to_have_text(["broken", "run-2", "run-1"])
    page.get_by_label("Filter the jobs").fill("<img")
    expect(names).to_have_text(["broken"])
    page.get_by_label("Filter the jobs").fill("")
    page.get_by_label("State").select_option("SUCCEEDED")
    page.reload()
    expect(names).to_have_text(["run-2", "run-1"])

    page.get_by_label("Compare local_1_1").click()
    page.get_by_label("Compare local_1_2").click()
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#differences tr > *")).to_have_text(["params.lr", "0.1", "0.3"])
    expect(page.locator("#results")).to_contain_text("0.3 (+0.2)")
    expect(page.locator("#charts figure", has=page.locator("canvas"))).to_contain_text(
        re.compile("A worker:0.*B worker:0")
    )


def test_a_services_addresses_are_shown(yarnml, spec, page, tmp_path):
    publish(tmp_path / "models", "weights")
    status = yarnml.json("submit", "--local", "--until", "serving", spec(**service(model="models", instances=1)))
    page.goto(yarnml.start("ui", status["id"]).wait_for("Ctrl-C").stdout.strip())
    expect(page.locator("#verdict")).to_contain_text(f"serve:0: {replicas(status)[0]['url']} healthy, version 1")


def test_a_large_job_is_shown_a_part_at_a_time(yarnml, page):
    entries = [Entry("worker:777", 1, "stdout", f"line {number}.\n".encode()) for number in range(10_000)]
    series = [curve(f"metric{number}", "worker:0") for number in range(9)]
    store_job(LocalScheduler().history, "local_1_1", tasks=workers(1000), entries=entries, series=series)
    page.goto(yarnml.start("ui", "local_1_1").wait_for("Ctrl-C").stdout.strip())
    charts = page.locator("#reported figcaption")
    expect(charts).to_have_count(6)
    page.get_by_role("button", name="Show all 9").click()
    expect(charts).to_have_count(9)
    page.get_by_label("Filter the metrics").fill("ic8")
    expect(charts).to_have_text(["metric8"])
    grid, canvas = page.locator("#reported"), page.locator("#reported canvas")
    eventually(lambda: canvas.bounding_box()["width"] > 0.9 * grid.bounding_box()["width"])

    expect(page.locator("#task-pages")).to_contain_text("1–25 of 1,000")  # noqa: RUF001
    page.get_by_label("Filter the tasks").fill("worker:777")
    page.locator("#tasks").get_by_role("link", name="stdout").click()
    expect(page.get_by_text("line 9999.")).to_be_in_viewport()
    assert page.locator("#log .line").count() <= 2000

    page.fill("#log-find", "line 5000.")
    page.get_by_title("Show it in its place").click()
    expect(page.get_by_text("line 4999.")).to_be_in_viewport()
    expect(page.locator(".line.target")).to_have_text("line 5000.")
    page.get_by_role("link", name="Start").click()
    expect(page.get_by_text("line 0.")).to_be_in_viewport()


def test_a_search_has_a_live_leaderboard_and_opens_in_hparams(yarnml, spec, cluster, page, tmp_path):
    command = f'[ "$YARNML_TRIAL" -lt 2 ] || {until_exists(tmp_path / "go")}; [ "$YARNML_TRIAL" -lt 3 ] || sleep 600'
    tune = {"minimize": "loss", "space": {"rate": {"low": 0.001, "high": 1, "log": True}, "word": [MARKUP]}}
    keys = {"python": {"path": "current"}, "tensorboard": "hdfs:///boards/search"}
    file = spec(command=f"{command}; echo loss=0.$((5 - YARNML_TRIAL))", **keys, tune=tune | {"python": keys["python"]})
    job_id = yarnml("tune", "-d", file).stdout.strip()
    page.goto(eventually(lambda: (status := yarnml.json("status", job_id))["trials"] and status)["links"]["page"])
    leaders = page.locator("#trials td.name")
    expect(leaders).to_have_text(["1", "0", "2"])
    (tmp_path / "go").touch()
    expect(leaders).to_have_text(["2", "1", "0", "3"])
    expect(page.locator("#best")).to_contain_text(re.compile(rf"Best loss: 0.3 in trial 2.*{re.escape(MARKUP)}"))
    plots = page.locator("#trial-plots figure:has(canvas) figcaption")
    expect(plots).to_have_text(["The best loss so far", "loss by rate", "loss by word"])
    leaders.get_by_role("link", name="1").click()
    expect_lines(page, "loss=0.4")

    board = yarnml.json("status", job_id)["links"]["tensorboard"]
    eventually(lambda: get(f"{board}data/plugin/scalars/tags")[1].count("trial-") == 3)
    page.goto(f"{board}#hparams")
    cells = page.locator("vaadin-grid-cell-content")
    expect(cells).to_contain_text(["trial-0", "0.50000", "trial-1", "0.40000", "trial-2", "0.30000"])
