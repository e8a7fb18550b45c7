import os
import signal
import subprocess

import pytest

from tests.support.airflow import DIGITS_TOKEN, Airflow, Task
from tests.support.serving import ask
from tests.support.spark import spark_session
from tests.support.waiting import until_exists

REPORT = 'python -c "import yarnml.task; yarnml.task.report(accuracy=0.97)"; touch "$YARNML_OUTPUT_MODEL/weights"'


@pytest.fixture(scope="module")
def server(shared_sandbox, tmp_path_factory):
    airflow = Airflow(tmp_path_factory.mktemp("airflow"), shared_sandbox)
    try:
        airflow.start()
        yield airflow
    finally:
        airflow.stop()


@pytest.fixture
def airflow(server, cluster):
    return server


def jobs_named(cluster, name):
    return sorted(each["id"] for each in cluster.applications("applicationTags=yarnml") if each["name"] == name)


def test_a_retry_after_sigkill_attaches_and_clearing_runs_anew(airflow, cluster, tmp_path):
    assert "yarnml" in [each["package_name"] for each in airflow.ask("providers")["providers"]]
    task = airflow.run("retried", "twice", script=f"echo it trains; {until_exists(tmp_path / 'go')}; {REPORT}")
    task.logs("[worker:0] it trains")
    [job_id] = jobs_named(cluster, "twice")
    assert task.links == {"YARN": f"{cluster.status['yarn_ui']}/cluster/app/{job_id}"}
    os.kill(task.facts["pid"], signal.SIGKILL)
    task.logs(f"{job_id} has this key")
    (tmp_path / "go").touch()
    task.reaches("success")
    assert jobs_named(cluster, "twice") == [task.xcom("id")] == [job_id]
    assert task.xcom("metrics") == {"accuracy": 0.97}
    assert task.xcom("outputs") == {"model": f"{cluster.status['hdfs']}/tmp/airflow-model"}

    task.clear()
    task.reaches("success")
    assert jobs_named(cluster, "twice") == [job_id, task.xcom("id")]


def test_a_deferred_task_and_a_sensor_end_with_the_jobs_verdict(airflow, tmp_path):
    task = airflow.run("deferred", "failing", script=f"{until_exists(tmp_path / 'go')}; echo no data >&2; exit 3")
    task.reaches("deferred")
    sensor = airflow.run("sensing", "failing", job_id=task.xcom("id"))
    sensor.reaches("deferred")
    (tmp_path / "go").touch()
    for each in (task, sensor):
        each.reaches("failed")
        each.logs("worker:0 exited with code 3")
    assert "[worker:0] no data" in task.log


def test_stopping_a_task_or_timing_it_out_kills_its_job(airflow, cluster, yarnml):
    waiting = airflow.run("plain", "stopped", script="echo it trains; sleep 600")
    deferred = airflow.run("deferred", "stopped-deferred", script="sleep 600")
    waiting.logs("[worker:0] it trains")
    deferred.reaches("deferred")
    deferred.logs(f"Waiting for {deferred.xcom('id')} to end")  # until then, Airflow has no trigger to tell
    hurried = [airflow.run("hurried", "late", "waiting"), Task(airflow, "hurried", "late", "deferred")]
    for task in (waiting, deferred):
        task.mark_failed()
    for task in hurried:
        task.reaches("failed")
    for name in ("stopped", "stopped-deferred", "hurried-waiting", "hurried-deferred"):
        [job_id] = jobs_named(cluster, name)
        assert yarnml.json("wait", job_id, "--timeout=1m", code=3)["state"] == "KILLED"


@pytest.mark.timeout(900)
@pytest.mark.usefixtures("digits")
def test_the_example_prepares_trains_scores_and_serves(airflow, cluster):
    airflow.run("digits", "example")
    for step in ("prepare", "train", "score", "serve"):
        (task := Task(airflow, "digits", "example", step)).reaches("success")
    [date], hdfs = cluster.names_in("/models/digits-daily"), cluster.status["hdfs"]
    with spark_session("local[1]") as spark:
        scores = spark.read.parquet(f"{hdfs}/scores/digits/{date}").collect()
        features = dict(spark.read.parquet(f"{hdfs}/features/digits/{date}/test").select("id", "features").collect())
    assert (len(scores), {row.id for row in scores}) == (360, set(features))
    assert sum(row.digit == row.label for row in scores) >= 0.95 * 360
    assert all(row.probabilities[row.digit] == max(row.probabilities) for row in scores)

    def assert_serving():
        urls = [each["url"] for each in services["serve"]["replicas"]]
        for url, row in zip(urls * 10, scores[:20], strict=True):
            digit = {"pixels": [16 * each for each in features[row.id]]}
            assert ask(url, "/predict", digit, {"X-API-Key": DIGITS_TOKEN})[1] == {"digit": row.digit, "model": date}

    job_id, services = task.xcom("id"), task.xcom("services")
    assert_serving()
    cluster.put("/tmp/broken-model/weights.npz", b"no weights")
    cluster.hdfs.rename("/tmp/broken-model", "/models/digits-daily/99991231")
    task.clear()
    task.reaches("failed")
    assert "refused version 99991231" in task.log
    assert jobs_named(cluster, "serve-digits") == [job_id]
    assert_serving()
    assert DIGITS_TOKEN not in task.log


def test_a_trigger_that_is_stopped_in_the_middle_of_a_look_lets_airflow_know_why(airflow):
    script = """if True:
        import asyncio, threading
        from yarnml.airflow.trigger import YarnmlHook, YarnmlTrigger
        looking, may_end = threading.Event(), threading.Event()
        YarnmlHook.status = lambda *_: looking.set() or may_end.wait(60) and {"state": "RUNNING"}
        async def follow():
            try:
                await anext(YarnmlTrigger("job", None, 1, True).run())
            except asyncio.CancelledError as cancellation:
                print("cancelled", *cancellation.args)
        async def main():
            following = asyncio.create_task(follow())
            await asyncio.to_thread(looking.wait)
            following.cancel("by a user")
            await asyncio.wait([following], timeout=5)
            may_end.set()
        asyncio.run(main())
    """
    done = subprocess.run([airflow.python, "-c", script], env=airflow.variables, capture_output=True, text=True)
    assert "cancelled by a user" in done.stdout, done
