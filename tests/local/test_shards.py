"""Every row once an epoch, through kills and resizes."""

import json
import os
import signal
from collections import Counter

from tests.data.support import write_ids
from tests.support.waiting import eventually

# The "model" is the rows that the ranks have seen. Each saves its own as a part, and rank 0's has the position.
IN_STEP = """
import json, os, pathlib, sys, time, yarnml.data
from yarnml import checkpoint
rank, ranks = int(os.environ["YARNML_INDEX"]), len(json.loads(os.environ["YARNML_CLUSTER"])["worker"])
last = checkpoint.latest()
if ranks == 2 and not last:  # the third container was late, and the gang is about to grow
    time.sleep(600)
seen = [row for part in last.folder.glob("*/seen") for row in json.loads(part.read_text())] if last and not rank else []
train, step = yarnml.data.open("train", shuffle=True, position=last), last.step if last else 0
for epoch in range(train.epoch, 2):
    for batch in train.batches(5, epoch=epoch):
        seen, step = seen + [[epoch, each] for each in batch["id"].to_pylist()], step + 1
        if step % 7 == 0:
            with checkpoint.save(step, part=rank, parts=ranks) as folder:
                (folder / "seen").write_text(json.dumps(seen))
                train.save_position(folder)
        if step == {0: 10, 7: 31}.get(last.step if last else 0):
            print("waiting at", step, os.getpid())
            time.sleep(600)
print("seen", json.dumps(seen))
"""


def test_ranks_in_step_see_each_row_once_through_a_kill_and_a_resize(yarnml, spec, tmp_path):
    write_ids(tmp_path / "rows", "csv", [130, 2, 0, 61, 47])
    job = spec(
        command=["python", "-c", IN_STEP],
        roles={"worker": {"min_instances": 2, "max_instances": 3}},
        inputs={"train": "rows"},
        checkpoints="saved",
        restarts={"on_failure": 1},
    )
    job_id = yarnml.detach("--local", job)

    def waits_at(step, saved):
        logs = yarnml.wait_for_log(job_id, f"waiting at {step}", count=3)
        eventually(lambda: yarnml.json("status", job_id)["checkpoint"] == saved)
        return int(logs.split()[-1])

    os.kill(waits_at(10, saved=7), signal.SIGKILL)
    waits_at(31, saved=28)
    yarnml("scale", job_id, "worker", 2)
    yarnml("wait", job_id)
    parts = [
        json.loads(line.partition("seen ")[2]) for line in yarnml("logs", job_id).stdout.splitlines() if "seen" in line
    ]
    assert len(parts) == 2
    assert sorted(row for part in parts for row in part) == [[epoch, row] for epoch in range(2) for row in range(240)]


# worker:1 takes one batch, and dies once worker:0 has read all the rest of both epochs.
AT_THEIR_OWN_PACE = """
import os, pathlib, sys, time, yarnml.data
rank, folder = int(os.environ["YARNML_INDEX"]), pathlib.Path(sys.argv[1])
def wait_for(name):
    while not (folder / name).exists():
        time.sleep(0.01)
train = yarnml.data.open("train", shuffle=True, even=False)
if rank == 0:
    wait_for("begun")
for epoch in range(int(os.environ["YARNML_ATTEMPT"]) - 1, 2):  # its replacement passes over the epoch that it died in
    for batch in train.batches(4, epoch=epoch):
        print("rows", *batch["id"].to_pylist())
        if rank == 1 and not (folder / "begun").exists():
            (folder / "begun").touch()
            wait_for("done")
            sys.exit(1)
print("position", train.position()["epoch"])
(folder / "done").touch()
"""


def test_a_fast_worker_takes_a_slow_ones_shards_and_a_death_repeats_only_what_it_had_begun(yarnml, spec, tmp_path):
    write_ids(tmp_path / "rows", "csv", [10] * 32)
    roles = {"worker": {"instances": 2, "restart": "alone"}}
    command = ["python", "-c", AT_THEIR_OWN_PACE, str(tmp_path)]
    result = yarnml(
        "submit", "--local", spec(command=command, roles=roles, inputs={"train": "rows"}, restarts={"on_failure": 1})
    )
    fast, slow = (result.lines_of(f"worker:{rank}") for rank in range(2))
    rows = [Counter(row for line in lines[:-1] for row in line.split()[1:]) for lines in (fast, slow)]
    assert Counter((rows[0] + rows[1]).values()) == {2: 316, 3: 4}
    assert sum(rows[0].values()) >= 640 - 80  # the slow one held two windows of four files at most
    assert (fast[-1], slow[-1]) == ("position 0", "position 2")


COUNTING = """
import os, sys, yarnml.data
train = yarnml.data.open("train")
if os.environ["YARNML_INDEX"] in sys.argv[1]:
    before = yarnml.data.stats().bytes_from_source
    print(train.count_rows(), yarnml.data.stats().bytes_from_source - before)
"""


def test_rows_are_counted_once_between_the_ranks_or_by_the_one_that_asks(yarnml, spec, tmp_path):
    size = sum(path.stat().st_size for path in write_ids(tmp_path / "rows", "csv", [10] * 30).iterdir())
    for askers in ("012", "1"):
        job = spec(
            command=["python", "-c", COUNTING, askers], roles={"worker": {"instances": 3}}, inputs={"train": "rows"}
        )
        result = yarnml("submit", "--local", job)
        lines = [line.split() for rank in askers for line in result.lines_of(f"worker:{rank}")]
        assert [int(rows) for rows, _ in lines] == [300] * len(askers)
        assert sum(int(read) for _, read in lines) == size


def test_files_that_look_alike_in_a_listing_are_counted_apart(yarnml, spec, write):
    inputs = {"a": write("a.csv", "id\n100\n200\n"), "b": write("b.csv", "id\n1\n2\n3\n4\n")}
    for path in inputs.values():
        os.utime(path, (1, 1))
    command = ["python", "-c", "import yarnml; print(*(yarnml.data.open(name).count_rows() for name in 'ab'))"]
    job = spec(command=command, roles={"worker": {"instances": 2}}, inputs={name: f"{name}.csv" for name in inputs})
    assert yarnml("submit", "--local", job).lines_of("worker:1") == ["2 4"]
