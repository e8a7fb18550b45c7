import os
import signal
import sys

import pyarrow as pa
import pyarrow.parquet as pq

from tests.data.support import write_ids
from tests.support.examples import by_path

SCORE = """
import os, time, yarnml.data
def score(batch):
    if batch["id"][0].as_py() == 35 and os.environ["YARNML_ATTEMPT"] == "1":
        print("hanging", os.getppid())
        time.sleep(600)
    return batch["id"].to_numpy() * 2
yarnml.data.open("rows").infer(score, "hdfs:///inference/scores", keep=["id"], batch_size=5, overwrite=True)
"""


def test_output_on_hdfs_is_replaced_by_each_row_once_though_a_container_is_lost(yarnml, spec, cluster, tmp_path):
    cluster.upload(write_ids(tmp_path / "rows", "csv", [10] * 6).iterdir(), "/inference/rows")
    cluster.put("/inference/scores/old.parquet", b"")
    roles = {"worker": {"instances": 2, "memory": "512m"}}
    job = spec(command=["python", "-c", SCORE], inputs={"rows": "hdfs:///inference/rows"}, roles=roles)
    job_id = yarnml.detach(job, by_path(sys.executable))
    agent = int(yarnml.wait_for_log(job_id, "hanging").partition("hanging ")[2].split()[0])
    assert agent in cluster.processes("yarnml.agent", job_id)
    os.kill(agent, signal.SIGKILL)
    yarnml("wait", job_id)

    parts = [f"part-0000{shard}.parquet" for shard in range(6)]
    assert cluster.names_in("/inference/scores") == ["_SUCCESS", "_common_metadata", "_yarnml.json", *parts]
    assert cluster.names_in("/inference") == ["rows", "scores"]
    tables = [pq.read_table(pa.BufferReader(cluster.read(f"/inference/scores/{part}"))) for part in parts]
    assert pa.concat_tables(tables).to_pydict() == {"id": list(range(60)), "prediction": list(range(0, 120, 2))}
