"""Spark for tests: on loopback alone, with this Python in its executors."""

import os
import shlex
import shutil
import sys
import venv
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import psutil

QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # none lives long enough to repay its optimising compiler
QUIET_AND_SMALL = {
    **{f"spark.{jvm}.extraJavaOptions": QUICK_JVM for jvm in ("driver", "executor", "yarn.am")},
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
}


def spark_variables(python=sys.executable):
    """Without SPARK_LOCAL_IP, Spark looks up this host's name, and listens wherever that leads."""
    places = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
    places["SPARK_HOME"] = str(Path(find_spec("pyspark").origin).parent)  # spark-submit's own search splits at a space
    return places | {"PYSPARK_PYTHON": str(python), "SPARK_SUBMIT_OPTS": QUICK_JVM}


@contextmanager
def spark_session(master="local[2]", settings=None, *, python=sys.executable):
    """A process has one at a time, so a fixture that uses this has at most the scope of a module.

    Executors cannot import a test module: define the functions that they run inside a test, or call `by_value`.
    """
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    with mock.patch.dict(os.environ, spark_variables(python), YARNML_TEST_PROCESS=str(os.getpid())):
        # A JVM that has served before keeps the settings of its first session as defaults.
        SparkContext._ensure_initialized()
        builder = SparkSession.builder.master(master).config(map=QUIET_AND_SMALL | (settings or {}))
        session = builder.getOrCreate()
    try:
        yield session
    finally:
        session.stop()


def write_spark_submit(folder, sandbox):
    """A site's own, which needs no variable: it runs on this machine, with the sandbox's HDFS."""
    variables = spark_variables() | {"HADOOP_CONF_DIR": sandbox.root / "etc/hadoop", "PATH": os.environ["PATH"]}
    command = [
        *(f"{name}={value}" for name, value in variables.items()),
        *(str(Path(sys.executable).with_name("spark-submit")), "--master=local[1]"),
        *(part for item in QUIET_AND_SMALL.items() for part in ("--conf", "=".join(item))),
    ]
    folder.mkdir(exist_ok=True)
    (script := folder / "spark-submit").write_text(f'#!/bin/sh\nexec env {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return script


def by_value(module_name):
    """Has the functions of a test module pickled whole."""
    from pyspark import cloudpickle

    cloudpickle.register_pickle_by_value(sys.modules[module_name])


def bare_python(folder):
    """An archive of this Python with no package at all, for executors."""
    venv.create(folder / "bare", symlinks=True)
    return shutil.make_archive(folder / "bare", "gztar", folder / "bare")


def leftovers():
    """The agents and functions that this process's Spark has started, even those that have lost their parent."""
    return [
        process.pid
        for process in psutil.process_iter(["cmdline", "environ"])
        if "yarnml.spark." in " ".join(process.info["cmdline"] or [])
        and (process.info["environ"] or {}).get("YARNML_TEST_PROCESS") == str(os.getpid())
    ]
