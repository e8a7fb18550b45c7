"""These need real NVIDIA devices, and run under --local wherever there are some."""

import pytest

from tests.support.examples import NO_DNS, python_of
from yarnml.client.sending.local import visible_gpus

GPUS = len(visible_gpus())
RANK = """
import os, torch, torch.distributed as dist
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl", device_id=device)
total = torch.full((1,), dist.get_rank() + 1.0, device=device)
dist.all_reduce(total)
os.write(1, f"{torch.cuda.get_device_properties(device).uuid} {total.item():g}\\n".encode())
dist.destroy_process_group()
"""

pytestmark = [pytest.mark.skipif(GPUS == 0, reason="no GPU"), pytest.mark.timeout(1800)]


def run(yarnml, spec, framework, source, worker):
    python = {"path": str(python_of("pytorch"))}
    path = spec(framework=framework, command=["python", "-c", source], python=python, roles={"worker": worker})
    result = yarnml("submit", "--local", path, NO_DNS)
    return [line.split()[1:] for line in result.stdout.splitlines() if line.startswith("[worker:")]


@pytest.mark.parametrize("worker", [{"gpus": GPUS}, {"instances": GPUS, "gpus": 1}], ids=["one container", "one each"])
def test_ranks_have_distinct_devices_and_nccl_sums_over_them(yarnml, spec, worker):
    devices, totals = zip(*run(yarnml, spec, "pytorch", RANK, worker), strict=True)
    assert (len(set(devices)), set(totals)) == (GPUS, {str(GPUS * (GPUS + 1) // 2)})


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_task_sees_as_many_devices_as_it_asked_for(yarnml, spec, gpus):
    assert run(yarnml, spec, "generic", "import torch; print(torch.cuda.device_count())", {"gpus": gpus}) == [
        [str(gpus)]
    ]


def test_nvml_sees_a_busy_device(yarnml, spec):
    source = """
import time, torch
matrix, until = torch.ones(16384, 16384, device="cuda"), time.time() + 8
while time.time() < until:
    (matrix @ matrix).sum().item()
"""
    python = {"path": str(python_of("pytorch"))}
    path = spec(command=["python", "-c", source], python=python, roles={"worker": {"gpus": 1}})
    [gpu] = yarnml.json("submit", "--local", path)["tasks"][0]["usage"]["gpus"]
    assert gpu["mean_percent"] > 0
    assert 1024 < gpu["peak_memory_mib"] <= gpu["total_memory_mib"]
