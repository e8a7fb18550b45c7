"""Each example that pip can install trains on the sandbox, from HDFS to HDFS."""

import json
import shlex
import subprocess
from contextlib import closing

import pytest

from tests.support.examples import NO_DNS, SPECS, assert_trained_together, by_path, python_of, results_of
from tests.support.templates import assert_template_trains
from yarnml.protocol.ports import DEFAULT_PORTS, HeldPort

TORCHRUNS_OWN_BUSINESS = {
    # Where @record leaves a traceback for torchrun. Unset, it logs it to stderr, whose end our verdict quotes.
    "TORCHELASTIC_ERROR_FILE",
    # How torchrun tells its own agent which signals to pass on. Ranks only inherit it.
    "TORCHELASTIC_SIGNALS_TO_HANDLE",
}
pytestmark = [pytest.mark.usefixtures("cluster", "digits"), pytest.mark.timeout(900)]


def tensorflow(yarnml, cluster, *options, **params):
    flags = (f"--param={name}={value}" for name, value in params.items())
    status = yarnml.json("submit", SPECS / "tensorflow/spec.yaml", *options, *flags)
    results = results_of(cluster, status)
    assert status["metrics"] == {"accuracy": results["chief-0.json"]["accuracy"]}
    return results


def test_tensorflow_multi_worker(yarnml, cluster):
    assert_trained_together(tensorflow(yarnml, cluster, strategy="multi_worker", workers=1), ranks=2)


def test_tensorflows_evaluator_sees_what_the_parameter_server_learnt(yarnml, cluster):
    results = tensorflow(yarnml, cluster, strategy="parameter_server", workers=2, servers=1, evaluators=1)
    assert results["evaluator-0.json"] == results["chief-0.json"]
    assert results["chief-0.json"]["accuracy"] >= 0.95


@pytest.mark.parametrize(("strategy", "replicas"), [("one_device", 1), ("mirrored", 2), ("central_storage", 2)])
def test_tensorflow_in_one_task(yarnml, cluster, strategy, replicas):
    # YARN plays no part in these that the others do not test.
    [result] = tensorflow(yarnml, cluster, "--local", strategy=strategy).values()
    assert (result["ranks"], result["accuracy"] >= 0.95) == (replicas, True)


@pytest.mark.parametrize(
    ("example", "options", "ranks"),
    [
        ("pytorch", [], 4),
        ("pytorch", ["-p", "strategy=fsdp", "--set", "roles.worker.gpus=1"], 2),
        ("jax", [], 2),
        ("generic", [], 2),
    ],
)
def test_the_ranks_train_together(yarnml, cluster, example, options, ranks):
    status = yarnml.json("submit", SPECS / example / "spec.yaml", by_path(python_of(example)), NO_DNS, *options)
    assert_trained_together(results_of(cluster, status), ranks)
    assert list(status["metrics"]) == (["loss", "accuracy"] if example == "pytorch" else [])


@pytest.mark.parametrize("framework", ["tensorflow", "pytorch", "jax"])
def test_what_init_writes_trains(yarnml, framework):
    options = [] if framework == "tensorflow" else [by_path(python_of(framework))]
    assert_template_trains(yarnml, framework, *options)


def test_a_rank_has_every_variable_that_torchrun_gives(yarnml, spec, write):
    python = python_of("pytorch")
    show = write("show.py", "import json, os; os.environ['RANK'] == '1' and print(json.dumps(dict(os.environ)))")
    with closing(HeldPort.first_free(DEFAULT_PORTS, "torchrun")) as port:
        port.vacate()
        torchrun = [
            python.with_name("torchrun"),
            "--nproc-per-node=2",
            "--max-restarts=10",
            "--master-addr=127.0.0.1",
            f"--master-port={port.number}",
            show,
        ]
        theirs = json.loads(subprocess.check_output(torchrun, env={"RES_OPTIONS": "attempts:0", "LC_ALL": "C.UTF-8"}))
    path = spec(framework="pytorch", command=[str(python), str(show)], roles={"worker": {"processes": 2}})
    ours = json.loads(*yarnml("submit", "--local", path, NO_DNS, "-e", "LC_ALL=C.UTF-8").lines_of("worker:0"))
    assert {name for name in theirs if name not in ours} <= TORCHRUNS_OWN_BUSINESS
    different = {name for name in theirs.keys() & ours.keys() if theirs[name] != ours[name]}
    assert different == {"MASTER_PORT", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_USE_AGENT_STORE"}


def test_the_digits_are_tuned_and_the_best_values_trained_again(yarnml):
    flags = ["-p", "epochs=9", "--set=tune.trials=8", "--set=tune.seed=1"]
    best = yarnml.json("tune", SPECS / "tune/spec.yaml", *flags)["best"]
    *_, last_epoch, held_out = yarnml(*shlex.split(best["command"])[1:], "--local", "-p", "held_out=yes").lines_of(
        "worker:0"
    )
    assert last_epoch == f"epoch=9 loss={best['value']:.5f}"
    assert float(held_out.removeprefix("held_out_error=")) < 0.06
