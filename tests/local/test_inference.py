"""Each row is in the output once, whatever is killed."""

import os
import signal

import psutil
import pyarrow.parquet as pq
import pytest

from tests.data.support import write_ids
from tests.support.waiting import eventually

# In the attempts that it is told, whoever gets row 155 hangs, with that shard half done.
SCORE = """
import os, sys, time, yarnml.data
def score(batch):
    ids = batch["id"].to_pylist()
    if 155 in ids and os.environ["YARNML_ATTEMPT"] in sys.argv[2] and not os.path.exists(sys.argv[1] + ".go"):
        print("hanging", os.getpid())
        time.sleep(600)
    print("scored", *ids)
    return [2 * each for each in ids]
yarnml.data.open("rows").infer(score, sys.argv[1], keep=["id"], batch_size=5, overwrite="overwrite" in sys.argv)
print("whole", os.path.exists(sys.argv[1] + "/_SUCCESS"))
"""


@pytest.fixture
def out(tmp_path):
    write_ids(tmp_path / "rows", "csv", [10] * 20)
    return tmp_path / "scores"


def scored(logs):
    return [int(row) for line in logs.splitlines() for row in line.partition("scored ")[2].split()]


def assert_whole(folder):
    assert pq.read_table(folder).to_pydict() == {"id": list(range(200)), "prediction": list(range(0, 400, 2))}
    assert (folder / "_SUCCESS").exists()


def hanging_process(yarnml, job_id, count=1):
    return psutil.Process(int(yarnml.wait_for_log(job_id, "hanging", count).rpartition("hanging ")[2].split()[0]))


def test_an_overwrite_goes_on_through_the_kills_of_a_task_and_an_agent(yarnml, spec, out):
    write_ids(out, "parquet", [3])
    job = spec(
        command=["python", "-c", SCORE, str(out), "12", "overwrite"],
        roles={"worker": {"instances": 2}},
        inputs={"rows": "rows"},
        restarts={"on_failure": 2},
    )
    job_id = yarnml.detach("--local", job)
    task = hanging_process(yarnml, job_id)
    early = eventually(lambda: {part: part.stat().st_ino for part in out.glob("part-?????.parquet")})
    task.kill()
    task = hanging_process(yarnml, job_id, count=2)
    assert not (out / "_SUCCESS").exists()
    os.kill(next(each for each in task.parents() if "yarnml.agent" in each.cmdline()).pid, signal.SIGKILL)

    status = yarnml.json("wait", job_id)
    assert_whole(out)
    assert {part: part.stat().st_ino for part in early} == early
    assert yarnml("logs", job_id).stdout.count("whole True") == 2
    assert "rows_scored" in status["metrics"]


def test_the_others_wait_for_a_slow_task_and_take_over_when_it_dies(yarnml, spec, out):
    roles = {"worker": {"instances": 2, "restart": "alone"}}
    job = spec(
        command=["python", "-c", SCORE, str(out), "1"], roles=roles, inputs={"rows": "rows"}, restarts={"on_failure": 1}
    )
    job_id = yarnml.detach("--local", job)
    task = hanging_process(yarnml, job_id)
    eventually(lambda: len(list(out.glob("part-*"))) >= 10)  # all but those that it has read ahead
    assert "whole" not in yarnml("logs", job_id).stdout
    out.with_suffix(".go").touch()
    task.kill()
    yarnml("wait", job_id)
    assert_whole(out)


def test_a_later_job_does_what_is_missing_unless_the_model_has_changed(yarnml, spec, out, write):
    write("model/weights", "first")
    job = spec(command=["python", "-c", SCORE, str(out), ""], inputs={"rows": "rows", "model": "model"})
    assert sorted(scored(yarnml("submit", "--local", job).stdout)) == list(range(200))
    (out / "part-00003.parquet").unlink()
    assert scored(yarnml("submit", "--local", job).stdout) == list(range(30, 40))
    write("model/weights", "the second")
    assert "other files in the job's other inputs" in yarnml("submit", "--local", job, code=1).stderr
    assert_whole(out)


MISTAKES = """
import os, sys, yarnml.data
for destination in ("scores", os.environ["YARNML_OUTPUT_OUT"], sys.argv[1], sys.argv[1]):
    try:
        yarnml.data.open("rows").infer(lambda batch: batch["id"], destination, overwrite=True)
    except yarnml.UsageError as error:
        print(error)
open(os.environ["YARNML_OUTPUT_OUT"] + "/file", "w").close()
"""


def test_a_tasks_own_folder_and_a_second_call_are_refused(yarnml, spec, out):
    job = spec(command=["python", "-c", MISTAKES, str(out)], inputs={"rows": "rows"}, outputs={"out": "published"})
    relative, output, second = yarnml("submit", "--local", job).lines_of("worker:0")
    assert ["this task's own folder" in line for line in (relative, output)] == [True, True]
    assert second.startswith("This job has already written")
