import pickle
import subprocess
import sys

import pytest

import yarnml as api
from tests.support.interface import PINNED, interface


def test_what_users_rely_on_is_as_it_was_pinned():
    """Once released, a line may be added and never changed. `python -m tests.support.interface` pins it again."""
    assert interface().splitlines() == PINNED.read_text().splitlines()


def test_every_public_name_loads():
    assert [getattr(api, name).__name__.removeprefix("yarnml.") for name in dir(api)] == api.__all__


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
