"""yarnml.data under torch: DataLoader workers, and ranks that train in step on HDFS."""

import io
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import portalocker
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.data.support import write_ids
from tests.support.examples import NO_DNS, SPECS, assert_trained_together, by_path, python_of, results_of
from tests.support.waiting import eventually
from yarnml import data

pytestmark = pytest.mark.timeout(1800)  # the first run builds torch's environment

FOLDER = "/checkpoints/digits-streaming/first"
LOADERS = """
import itertools, json, sys, torch, yarnml.data
from torch.utils.data import DataLoader

def ids(batches):
    return [each for batch in batches for each in batch["id"].tolist()]

def loader(dataset, workers, **options):
    return DataLoader(dataset, batch_size=None, num_workers=workers, **options)

if __name__ == "__main__":
    found = {}
    train = yarnml.data.open(sys.argv[1], shuffle=True)
    peeked = train.batches(1)
    next(peeked)  # its threads are still at work when the workers are forked
    dataset = train.to_torch(8)
    lasting = loader(dataset, 3, persistent_workers=True)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        found[f"epoch {epoch}"] = ids(lasting)
    found["rows"] = yarnml.data.stats().rows

    found["resumed"] = ids(itertools.islice(lasting, 7))
    train = yarnml.data.open(sys.argv[1], shuffle=True, position=train.position(7))
    found["resumed"] += ids(loader(train.to_torch(5), 1, multiprocessing_context=sys.argv[2]))
    found["transformed"] = sum(loader(train.to_torch(5, epoch=0, transform=lambda batch: len(batch["id"])), 0))
    print(json.dumps(found))
"""

IN_STEP = """
import json, torch, torch.distributed as dist, yarnml.data
dist.init_process_group("gloo")
train = yarnml.data.open("train", shuffle=True)  # so this process has an HDFS client before it forks
dataset, epochs = train.to_torch(16), []
for epoch in range(2):
    dataset.set_epoch(epoch)
    epochs.append([])
    for batch in torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2, timeout=120):
        dist.all_reduce(torch.ones(1))
        epochs[-1] += batch["id"].tolist()
print(json.dumps({"epochs": epochs, "hits": yarnml.data.stats().hits}))
dist.destroy_process_group()
"""


@pytest.mark.parametrize(("format_name", "start_method"), [("parquet", "spawn"), ("csv", "fork")])
def test_workers_share_each_epoch_and_a_position_ignores_what_they_prefetched(
    tmp_path, write, format_name, start_method
):
    folder = write_ids(tmp_path / "in", format_name, [101, 3, 0, 47, 9])
    command = [python_of("pytorch"), write("loaders.py", LOADERS), folder, start_method]
    (tmp_path / "portalocker").symlink_to(Path(portalocker.__file__).parent)  # as an agent lends it
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    found = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True, timeout=240).stdout)
    assert found["epoch 0"] != found["epoch 1"]
    assert sorted(found["epoch 0"]) == sorted(found["epoch 1"]) == sorted(found["resumed"]) == list(range(160))
    assert (found["rows"], found["transformed"]) == (1 + 2 * 160, 160)


def test_ranks_with_forked_workers_read_uneven_files_from_hdfs_in_step(yarnml, spec, cluster, tmp_path):
    for path in write_ids(tmp_path / "in", "parquet", [300, 5, 16]).iterdir():
        cluster.put(f"/uneven/{path.name}", path.read_bytes())
    job = spec(
        framework="pytorch",
        command=["python", "-c", IN_STEP],
        inputs={"train": "hdfs:///uneven"},
        roles={"worker": {"instances": 2, "memory": "2g"}},
    )
    result = yarnml("submit", job, by_path(python_of("pytorch")), NO_DNS)
    one, other = (json.loads(result.lines_of(f"worker:{index}")[-1]) for index in range(2))
    for epoch in range(2):
        assert sorted(one["epochs"][epoch] + other["epochs"][epoch]) == list(range(321))
    assert min(one["hits"], other["hits"]) > 0


@pytest.mark.usefixtures("digits")
def test_the_example_trains_on_rows_sorted_by_label_and_sees_each_once_through_a_kill_and_a_resize(yarnml, cluster):
    table = pq.read_table(io.BytesIO(cluster.read("/data/digits/train.parquet")))
    for label in range(10):
        pq.write_table(table.filter(pc.field("label") == label).select(["pixels"]), file := io.BytesIO())
        cluster.put(f"/sorted/label={label}/part-0.parquet", file.getvalue())
    example = [SPECS / "streaming-data/spec.yaml", by_path(python_of("pytorch")), NO_DNS]
    job_id = yarnml.detach(*example, "-p", "train=hdfs:///sorted", "-p", "epochs=1000000")

    def saves_after(step):
        return eventually(lambda: (saved := yarnml.json("status", job_id)["checkpoint"] or 0) > step and saved)

    yarnml.wait_for_log(job_id, "Rank 2 starts")  # the first gang may have had only two
    saved = saves_after(yarnml.json("status", job_id)["checkpoint"] or 0)
    os.kill(int(re.findall(r"in process (\d+)", yarnml("logs", job_id).stdout)[-1]), signal.SIGKILL)
    saves_after(saved + 100)
    yarnml("scale", job_id, "worker", 2)
    eventually(lambda: [task["state"] for task in yarnml.json("status", job_id)["tasks"]].count("RUNNING") == 2)
    saves_after(max(saves_after(0) + 100, 600))
    status = yarnml.json("stop", job_id)
    results = results_of(cluster, status)
    assert_trained_together(results, ranks=2)
    assert len(status["restarts"]) == 1

    [name] = [name for name in cluster.names_in(FOLDER) if name.startswith(f"step-{status['checkpoint']}-")]
    position = json.loads(cluster.read(f"{FOLDER}/{name}/files/train.position.json"))
    left = data.open("hdfs:///sorted", columns=["pixels", "label"], shuffle=True, position=position)
    assert results["rank-0.json"]["rows"] + sum(map(len, left.batches(99))) == (left.epoch + 1) * len(table)


OWN_PACE = """
import torch, yarnml.data
dataset = yarnml.data.open("train", shuffle=True, even=False).to_torch(4)
for epoch in range(2):
    dataset.set_epoch(epoch)
    loader = torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2, timeout=120)
    print(*(each for batch in loader for each in batch["id"].tolist()))
"""


def test_loaders_workers_lease_shards_from_the_master_and_share_each_epoch(yarnml, spec, tmp_path):
    write_ids(tmp_path / "in", "csv", [7] * 40)
    job = spec(command=["python", "-c", OWN_PACE], inputs={"train": "in"}, roles={"worker": {"instances": 2}})
    result = yarnml("submit", "--local", job, by_path(python_of("pytorch")))
    epochs = zip(result.lines_of("worker:0"), result.lines_of("worker:1"), strict=True)
    assert [sorted(map(int, " ".join(lines).split())) for lines in epochs] == [list(range(280))] * 2
