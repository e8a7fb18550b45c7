"""Programs under spark-submit: the examples on this machine, and a cluster on YARN."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyspark
import pytest

from tests.support.examples import SPECS
from tests.support.spark import QUIET_AND_SMALL, bare_python, leftovers, spark_variables
from tests.support.waiting import eventually

PROGRAM = """
import os, sys, sysconfig
from pyspark import SparkContext

from yarnml.tensorflowonspark import TFCluster


def add_up(_, ctx):
    from yarnml.tensorflowonspark import TFNode

    assert not os.listdir(sysconfig.get_path("purelib"))
    feed, total = TFNode.DataFeed(ctx.mgr), 0
    for _ in range(5):
        total += sum(feed.next_batch(10))
    while rows := feed.next_batch(10):
        feed.batch_results(f"{total} {ctx.absolute_path('m')} {os.environ['CONTAINER_ID']}" for row in rows)


sc = SparkContext()
cluster = TFCluster.run(sc, add_up, None, 2, 0, input_mode=TFCluster.InputMode.SPARK)
cluster.train(sc.range(100, numSlices=3), 1, even=True)
cluster.inference(sc.range(2, numSlices=2)).saveAsTextFile(sys.argv[1])
cluster.shutdown()
"""


def spark_submit(folder, *arguments, settings=None, variables=None):
    flags = [part for item in (QUIET_AND_SMALL | (settings or {})).items() for part in ("--conf", "=".join(item))]
    return subprocess.run(
        [Path(sys.executable).with_name("spark-submit"), *flags, *arguments],
        cwd=folder,
        env=os.environ | spark_variables() | (variables or {}),
        capture_output=True,
        text=True,
    )


def test_the_etl_example_trains_and_scores(tmp_path):
    subprocess.run([sys.executable, SPECS / "prepare_digits.py", tmp_path], check=True)
    run = spark_submit(tmp_path, "--master=local[2]", SPECS / "spark-etl/main.py", tmp_path, tmp_path / "model.keras")
    assert run.returncode == 0, run.stdout + run.stderr
    assert float(re.search(r"accuracy: (.*)", run.stdout)[1]) >= 0.95


def test_the_stream_example_finds_its_line(tmp_path):
    run = spark_submit(tmp_path, "--master=local[2]", SPECS / "spark-stream/main.py")
    assert (run.returncode, "[worker:0] y = 3.0 x + 2.0" in run.stdout) == (0, True), run.stdout + run.stderr


def test_a_program_that_ends_without_waiting_says_so_and_leaves_nothing(tmp_path, write):
    program = """
import pyspark, time, yarnml
pyspark.SparkContext()
yarnml.spark.start(lambda: time.sleep(600))
"""
    marked = {"YARNML_TEST_PROCESS": str(os.getpid())}
    run = spark_submit(tmp_path, "--master=local[1]", write("main.py", program), variables=marked)
    assert run.stdout.endswith("<lambda> is killed, as the program ends without having waited for it.\n")
    eventually(lambda: not leftovers(), 30)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_on_yarn_with_executors_that_have_no_packages(cluster, tmp_path, write, mode):
    (jars := tmp_path / "jars").symlink_to(Path(pyspark.__file__).with_name("jars"))  # Spark's URI takes no space
    settings = {
        "spark.yarn.jars": f"local:{jars}/*",  # the nodes share this disk
        "spark.yarn.maxAppAttempts": "1",
        "spark.executor.instances": "2",
        "spark.executor.memory": "512m",
        "spark.pyspark.driver.python": sys.executable,
        "spark.pyspark.python": "./bare/bin/python",
        "spark.yarn.dist.archives": f"{bare_python(tmp_path)}#bare",
        **{
            f"{prefix}.{name}": "127.0.0.1"
            for prefix in ("spark.executorEnv", "spark.yarn.appMasterEnv")
            for name in ("SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME")
        },
    }
    arguments = "--master=yarn", f"--deploy-mode={mode}", write("main.py", PROGRAM), f"/spark-{mode}"
    run = spark_submit(
        tmp_path, *arguments, settings=settings, variables={"HADOOP_CONF_DIR": str(cluster.root / "etc/hadoop")}
    )
    assert run.returncode == 0, run.stdout + run.stderr
    lines = [cluster.read(f"/spark-{mode}/part-0000{part}").decode().split() for part in (0, 1)]
    totals, paths, containers = zip(*lines, strict=True)
    assert (sum(map(int, totals)), len(set(containers))) == (sum(range(100)), 2)
    assert re.fullmatch(rf"{cluster.status['hdfs']}/user/[^/]+/m", paths[0])
