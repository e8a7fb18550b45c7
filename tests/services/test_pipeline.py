"""`yarnml.pipeline` under real torch. The programs are in the folder `pipeline`."""

import json
from pathlib import Path

import pytest

from tests.support.examples import NO_DNS, SPECS, by_path, python_of, results_of

pytestmark = pytest.mark.timeout(1800)  # the first run builds torch's environment

PROGRAMS = Path(__file__).with_name("pipeline")
SAMPLES = Path(__file__).parents[1] / "pipeline/samples"


@pytest.fixture
def run(yarnml, spec):
    def run(ranks, *command, code=0, **keys):
        roles = {"worker": {"processes": ranks, "memory": "4g"}}
        job = spec(framework="pytorch", code=str(PROGRAMS), command=["python", *command], roles=roles, **keys)
        return yarnml("submit", "--local", job, by_path(python_of("pytorch")), NO_DNS, code=code)

    return run


def printed(result):
    return [json.loads(line[line.index("{") :]) for line in result.stdout.splitlines() if "{" in line]


def test_every_plan_gives_one_processs_gradients(run):
    found = printed(run(4, "every_plan.py"))
    assert len(found) == 4 * 33
    assert [each for each in found if not each["error"] < 1e-5] == []


def test_a_checkpoint_resumes_under_another_plan(run, tmp_path):
    checkpoints = {"path": str(tmp_path / "checkpoints"), "resume": "always"}
    first, second = (
        printed(run(ranks, "resuming.py", str(tmp_path / f"weights-{ranks}"), checkpoints=checkpoints))[0]
        for ranks in (3, 2)
    )
    assert second["losses"] == pytest.approx(first["losses"][3:], abs=1e-5)
    assert max(first["export"], second["export"]) < 1e-5


def test_ranks_with_different_minibatches_fail_rather_than_learn_nonsense(run):
    program = """
import os, torch, yarnml
trainer = yarnml.pipeline.Trainer(torch.nn.ReLU, torch.dist, torch.optim.SGD, torch.ones(2, 1))
trainer.step(torch.ones(2, 1), torch.ones(2, 1) * int(os.environ["RANK"]))
"""
    assert "given different minibatches" in run(2, "-c", program, code=1).stderr


def test_profiles_weights_and_refusals_in_one_process(run):
    # Otherwise glibc keeps a varying number of freed tensors, and the peak memory is more its own than the profiler's.
    env = {"MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
    assert len(run(1, "alone.py", str(SAMPLES), env=env).lines_of("worker:0")) == 8


def test_the_example_is_killed_for_memory_in_one_container_and_learns_in_three(yarnml, cluster, digits):
    submit = ("submit", SPECS / "pipeline/spec.yaml", by_path(python_of("pytorch")), NO_DNS)
    assert yarnml.json(*submit, "--set=roles.worker.instances=1", code=1)["cause"]["kind"] == "memory"
    result = results_of(cluster, yarnml.json(*submit, "-p", "steps=30"))["metrics.json"]
    assert (result["stages"], result["accuracy"] > 0.8) == (3, True)
