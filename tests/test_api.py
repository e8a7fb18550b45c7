import pickle
import subprocess
import sys

import pytest

import yarnml as api


def test_the_public_names_are_these_and_all_of_them_load():
    assert [getattr(api, name).__name__ for name in dir(api)] == [
        *("ClusterError", "Job", "JobFailed", "JobStatus", "Spec", "SpecError", "UsageError", "WaitTimeout"),
        *(
            "YarnmlError",
            "attach",
            "yarnml.checkpoint",
            "yarnml.data",
            "load_study",
            "yarnml.models",
            "yarnml.pipeline",
        ),
        *("yarnml.ps", "yarnml.spark", "submit", "yarnml.task", "tune"),
    ]
    assert [name for name in dir(api.Job) if not name.startswith("_")] == [
        *("get", "kill", "logs", "scale", "status", "stop", "wait")
    ]
    assert api.checkpoint.__all__ == ["Checkpoint", "CheckpointError", "latest", "save", "stop_requested"]
    assert api.models.__all__ == ["publish"]
    assert api.task.__all__ == ["params", "report"]
    assert api.data.__all__ == ["DataError", "Dataset", "Stream", "open", "stats"]
    assert [name for name in dir(api.data.Stream) if not name.startswith("_")] == [
        *("batches", "position", "save_position", "to_numpy", "to_torch")
    ]
    assert [name for name in dir(api.data.Dataset) if not name.startswith("_")] == [
        *("batches", "count_rows", "epoch", "infer", "position", "save_position", "schema", "to_numpy"),
        *("to_tensorflow", "to_torch"),
    ]
    assert (api.pipeline.__all__, api.ps.__all__) == (["Trainer", "profile"], ["Placer"])
    assert api.spark.__all__ == ["Cluster", "Feed", "FeedError", "feed", "run", "start", "tune"]
    assert [
        [name for name in dir(kind) if not name.startswith("_")] for kind in (api.spark.Cluster, api.spark.Feed)
    ] == [
        ["feed", "infer", "kill", "stream", "wait"],
        ["batches", "reply", "stop"],
    ]


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import yarnml; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["yarnml"]


def test_a_job_from_submission_to_its_output(tmp_path):
    spec = api.Spec(
        command="echo {word} | tee $YARNML_OUTPUT_OUT/f", params={"word": None}, outputs={"out": str(tmp_path / "out")}
    )
    job = api.submit(spec, params={"word": "hello"}, local=True)
    assert job.wait().state == "SUCCEEDED"
    again = api.attach(job.id)
    assert (again.logs("worker:0"), again.logs()) == ("hello\n", "[worker:0] hello\n")
    assert (again.get("out", tmp_path / "copy") / "f").read_text() == "hello\n"


def test_wait_raises_the_verdict_unless_told_not_to(spec):
    job = api.submit(spec(command="exit 3"), local=True)
    with pytest.raises(api.JobFailed, match="worker:0 exited with code 3") as failure:
        job.wait()
    assert pickle.loads(pickle.dumps(failure.value)).status == job.wait(check=False)


def test_a_wait_can_time_out_and_a_job_can_be_killed(spec):
    job = api.submit(spec(command="sleep 600"), local=True)
    with pytest.raises(api.WaitTimeout):
        job.wait(timeout=0.5)
    assert job.kill().state == job.status().state == "KILLED"
