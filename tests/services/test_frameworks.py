"""The frameworks that need more than the README's prerequisites: Python 3.11, micromamba, cmake and a compiler."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.examples import NO_DNS, SPECS, assert_trained_together, by_path, results_of
from tests.support.namespaces import hide_every_python, needs_namespaces
from tests.support.templates import assert_template_trains
from yarnml import __version__, folders
from yarnml.progress import Progress
from yarnml.shipping.cache import cached

pytestmark = [pytest.mark.usefixtures("cluster", "digits"), pytest.mark.timeout(1800)]


@needs_namespaces
@pytest.mark.parametrize("store", ["dist_sync", "dist_async"])
def test_mxnet_trains_from_a_shipped_environment_with_every_python_here_hidden(yarnml, cluster, store):
    (folders.cache() / "environments").mkdir(parents=True, exist_ok=True)
    hide_every_python(cluster, folders.cache() / "environments")
    versions = "python -c 'import numpy, yarnml; print(numpy.__version__, yarnml.__version__)'"
    command = versions + "; python train.py --store {store}"
    status = yarnml.json("submit", SPECS / "mxnet/spec.yaml", f"--param=store={store}", f"--set=command={command}")
    assert [task["task"] for task in status["tasks"]] == ["worker:0", "worker:1", "scheduler:0", "server:0"]
    assert f"1.23.5 {__version__}\n" in yarnml("logs", status["id"]).stdout
    assert_trained_together(results_of(cluster, status), ranks=2)


def test_what_init_writes_for_mxnet_trains(yarnml):
    example = {"requirements": str(SPECS / "mxnet/requirements.txt"), "version": "3.11"}  # which is built already
    assert_template_trains(yarnml, "mxnet", f"--set=python={json.dumps(example)}")


def test_horovod_trains_over_gloo(yarnml, cluster):
    recipe = SPECS.parent / "yarnml/cli/templates/horovod/build.sh"

    def build(folder):
        subprocess.run(["sh", recipe, folder / "prefix"], env=os.environ | {"OPTIMISATION": "-O0"}, check=True)

    built = cached("tests", recipe.read_bytes(), "Building Horovod", Progress(), build, holding="prefix/bin/python")
    python = built / "prefix/bin/python"
    # A GPU each puts the ranks on both nodes.
    for options in ([], ["--set=roles.worker.gpus=1"]):
        status = yarnml.json("submit", SPECS / "horovod/spec.yaml", by_path(python), NO_DNS, *options)
        assert_trained_together(results_of(cluster, status), ranks=3)
    assert_template_trains(yarnml, "horovod", by_path(python))


def test_a_horovod_without_gloo_is_an_error_and_not_several_lone_ranks(yarnml, spec, write):
    write(
        "mpi.yml",
        "channels: [conda-forge]\ndependencies: [python=3.9, horovod=0.28.1=cpu*, pytorch=2.1.*=cpu_generic*, numpy<2]",
    )
    path = spec(
        framework="horovod", command="echo ran", python={"conda": "mpi.yml"}, roles={"worker": {"instances": 2}}
    )
    result = yarnml("submit", "--local", path, code=1)
    assert ("built without gloo" in result.stderr, result.stdout) == (True, "")


@needs_namespaces
def test_a_conda_environment_on_python_3_10_as_a_file_and_from_conda_pack(yarnml, spec, write, cluster, tmp_path):
    write("env.yml", "channels: [conda-forge]\ndependencies: [python=3.10, pip]")
    [prefix] = yarnml("submit", "--local", spec(command="echo $CONDA_PREFIX", python={"conda": "env.yml"})).lines_of(
        "worker:0"
    )
    subprocess.run(
        [sys.executable, "-m", "conda_pack.cli", "-q", "--zip-symlinks", "-p", prefix, "-o", tmp_path / "env.zip"],
        check=True,
    )

    hide_every_python(cluster, folders.cache() / "environments")
    roles = {"worker": {"python": {"conda": "env.yml"}}, "packed": {"python": {"archive": "env.zip"}}}
    trusts = 'print(ssl.create_default_context().cert_store_stats()["x509"] > 0)'
    command = f"pip --version | grep -o 'python 3.10'; python -c 'import ssl, yarnml.protocol.status; {trusts}'"
    result = yarnml("submit", spec(command=command, roles=roles))
    assert result.lines_of("worker:0") == result.lines_of("packed:0") == ["python 3.10", "True"]
