import json
import runpy
import signal
import sys
from pathlib import Path

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from pyspark.ml import PipelineModel
from pyspark.ml.linalg import Vectors
from pyspark.sql import Row

from tests.support.examples import SPECS
from tests.support.spark import by_value
from yarnml.data import DataError
from yarnml.errors import UsageError
from yarnml.spark import FeedError
from yarnml.tensorflowonspark import compat, pipeline
from yarnml.tensorflowonspark._scoring import Scorer
from yarnml.tensorflowonspark.pipeline import TFEstimator, TFModel

by_value(__name__)


def export(folder, function, **inputs):
    module = tf.Module()
    specs = {name: tf.TensorSpec(shape, dtype, name) for name, (shape, dtype) in inputs.items()}
    tf.saved_model.save(module, str(folder), tf.function(function).get_concrete_function(**specs))
    return TFModel({}).setExportDir(str(folder))


def scaler(factor):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, use_bias=False, name="scaled")])
    model.set_weights([np.full((2, 1), factor)])
    return model


def signature_of(folder):
    signature = pipeline.get_meta_graph_def(str(folder), "serve").signature_def["serving_default"]
    return sorted(signature.inputs), sorted(signature.outputs)


def record_the_feed(args, ctx):
    feed, rows = ctx.get_data_feed(), []
    while not feed.should_stop():
        rows += [row.asDict() for row in feed.next_batch(args.batch_size)]
    Path(args.folder, ctx.job_name).write_text(json.dumps(rows))


def test_a_saved_estimator_feeds_the_mapped_columns_and_hands_on_its_params(spark, tmp_path):
    estimator = TFEstimator(record_the_feed, {"folder": str(tmp_path), "cluster_size": 2}).setEpochs(2).setBatchSize(3)
    estimator.setInputMapping({"z": "first", "a": "second"}).setEvenFeed(True).save(str(tmp_path / "stage"))
    df = spark.range(0, 5, 1, 1).selectExpr("id as z", "'unmapped'", "-id as a")
    model = TFEstimator.load(str(tmp_path / "stage")).fit(df)
    chief, worker = (json.loads((tmp_path / name).read_text()) for name in ("chief", "worker"))
    assert (len(chief), len(worker), list(chief[0])) == (5, 5, ["a", "z"])
    assert sorted(chief + worker, key=lambda row: row["z"]) == [{"a": -n, "z": n} for n in range(5) for _ in range(2)]
    assert (model.getBatchSize(), model.getInputMapping(), model.args) == (
        3,
        estimator.getInputMapping(),
        estimator.args,
    )


def test_fit_raises_what_fails_after_the_last_row(spark):
    def fail_to_export(args, ctx):
        ctx.get_data_feed().next_batch(10)
        raise OSError(f"no room for {args} or {sys.argv}")

    with pytest.raises(Exception, match=r"OSError: no room for \['prog', '-v'\] or \['prog', '-v'\]"):
        TFEstimator(fail_to_export, ["prog", "-v"]).setInputMapping({"id": "x"}).fit(spark.range(3))


def test_fit_gives_up_on_a_node_that_takes_no_rows(spark):
    estimator = TFEstimator(lambda args, ctx: signal.pause(), {}).setInputMapping({"id": "x"}).setFeedTimeout(1)
    with pytest.raises(FeedError, match="chief:0"):
        estimator.fit(spark.range(3))


def test_the_example_learns_the_digits(spark, tmp_path, monkeypatch, capsys):
    runpy.run_path(SPECS / "prepare_digits.py")["main"](tmp_path)
    monkeypatch.setattr(sys, "argv", ["train.py", f"file://{tmp_path}", f"file://{tmp_path}/model"])
    runpy.run_path(SPECS / "spark-pipeline/train.py", run_name="__main__")
    assert float(capsys.readouterr().out.rpartition("Accuracy: ")[2]) >= 0.95


def test_each_output_is_under_its_own_name_and_the_inputs_stay(spark, tmp_path):
    tensors = ["d", "b", "a", "c", "f", "e"]
    model = export(tmp_path, lambda x: {name: x + n for n, name in enumerate(tensors)}, x=([None], tf.int32))
    model.setInputMapping({"a.b": "x", "absent": "label"}).setOutputMapping(
        {name: f"plus{n}" for n, name in enumerate(tensors)}
    )
    scored = model.setBatchSize(2).transform(spark.range(0, 70, 10, 9).selectExpr("id as `a.b`", "'kept' as plus5"))
    assert scored.columns == ["plus2", "plus1", "plus3", "plus0", "plus5", "plus4", "a.b"]
    assert scored.collect() == [(n + 2, n + 1, n + 3, n, n + 5, n + 4, n) for n in range(0, 70, 10)]


def test_inputs_take_the_signatures_types_and_shapes(spark, tmp_path):
    def function(blob, image, vector):
        rows = tf.fill(tf.shape(blob), tf.shape(blob)[0])
        unranked = tf.reshape(vector, tf.concat([tf.shape(vector), tf.ones([tf.minimum(rows[0], 1)], tf.int32)], 0))
        assert unranked.shape.rank is None
        return {"blob": blob + "!", "image": tf.transpose(image, [0, 2, 1]), "rows": rows, "unranked": unranked > 0}

    inputs = {"blob": ([None], tf.string), "image": ([None, 2, 2], tf.float32), "vector": ([None, None], tf.float64)}
    model = export(tmp_path, function, **inputs).setInputMapping({name: name for name in inputs}).setBatchSize(2)
    model.setOutputMapping({name: name for name in ("blob", "image", "rows", "unranked")})
    vector = Vectors.sparse(2, {1: 3.0})
    df = spark.createDataFrame([Row(blob=bytearray(b"\xff"), image=[1, 2, 3, 4], vector=vector)] * 3).coalesce(1)
    assert model.transform(df).collect() == [
        (b"\xff!", [[1.0, 3.0], [2.0, 4.0]], rows, [[False], [True]], vector) for rows in (2, 2, 1)
    ]


def test_a_saved_pipeline_scores_with_the_newest_export(spark, tmp_path):
    df, folder = spark.createDataFrame([([1, 2],)], "x array<int>"), str(tmp_path / "export")
    model = TFModel({"export_dir": folder}).setInputMapping({"x": "scaled_input"}).setOutputMapping({"scaled": "y"})
    PipelineModel([model]).save(str(tmp_path / "stages"))
    loaded = PipelineModel.load(str(tmp_path / "stages"))
    for factor in (1, 10):
        compat.export_saved_model(scaler(factor), folder, is_chief=True)
        assert loaded.transform(df).first().y == [3 * factor]


def test_a_stage_that_was_saved_in_format_1_loads(spark):
    model = TFModel.load(str(Path(__file__).with_name("samples") / "model-format-1"))
    assert (model.getInputMapping(), model.getOutputMapping()) == ({"x": "pixels"}, {"digit": "y"})
    assert (model.args.export_dir, model.args.batch_size) == ("hdfs:///models/digits", 8)


def test_mistakes_in_the_params_are_named_before_any_row_is_read(spark, tmp_path):
    two = {"left": ([None], tf.int64), "right": ([None], tf.int64)}
    model = export(tmp_path, lambda left, right: {"total": left + right}, **two).setOutputMapping({"total": "y"})
    model.setInputMapping({"a": "left", "b": "right"})
    df = spark.range(1).selectExpr("raise_error('read') as a", "id as b")
    for param, value, message in [
        (model.export_dir, None, "setExportDir"),
        (model.export_dir, f"{tmp_path}/other", "There is no SavedModel in"),
        (model.signature_def_key, "serving", 'no signature "serving"'),
        (model.input_mapping, {"aa": "left", "b": "right"}, 'names a column "aa"'),
        (model.input_mapping, {}, "Give setInputMapping a dict"),
        (model.input_mapping, {"a": "left", "b": "rihgt"}, 'needs the input "right", and .* only left, rihgt'),
        (model.output_mapping, {"totl": "y"}, 'no output "totl"; did you mean "total"'),
    ]:
        with pytest.raises(UsageError, match=message):
            model.transform(df, {param: value})


def test_rows_that_do_not_fit_are_named(tmp_path, monkeypatch):
    """In this process, since Spark replaces a Python worker that fails, and each would load TensorFlow."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    export(tmp_path, lambda x: {"same": x, "total": tf.reduce_sum(x)}, x=([None, 2], tf.float32))
    for values, tensor, message in [
        ([[1, None]], "same", 'The column "x" has nulls'),
        ([[1, 2, 3]], "same", r"has 3 values, and the model takes the shape \(2,\)"),
        ([[1], [1, 2]], "same", "have 1 to 2 values"),
        ([["a", "b"]], "same", "holds string, and the model takes float32"),
        ([[1, 2]] * 2, "total", r'"total" has the shape \(\) for 2 rows'),
    ]:
        scorer = Scorer(str(tmp_path), None, "serving_default", "1", {"x": "x"}, {tensor: "y"}, 100, 0)
        with pytest.raises(DataError, match=message):
            list(scorer.score([pa.record_batch({"x": values})], {"x": "x"}, []))


def test_keras_3_is_exported_with_its_layers_names(tmp_path):
    inputs = [keras.Input((1,), name=name) for name in ("left", "right")]
    shared = keras.layers.Dense(1, name="shared")
    model = keras.Model(inputs, [keras.layers.Add(name="total")(inputs), *map(shared, inputs)])
    compat.export_saved_model(model, tmp_path, is_chief=True)
    assert signature_of(tmp_path) == (["left", "right"], ["shared", "shared_1", "total"])


def test_a_subclass_is_exported_to_a_file_system_that_tensorflow_lacks():
    class Doubler(keras.Model):
        def call(self, x):
            return 2 * x

    (model := Doubler())(np.ones((1, 2), "float32"))
    compat.export_saved_model(model, "memory://models/doubler", is_chief=True)
    assert signature_of("memory://models/doubler")[1] == ["output_0"]


def test_only_the_chief_leaves_an_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compat.export_saved_model(scaler(1), tmp_path / "export")
    assert not list(tmp_path.iterdir())


def test_auto_sharding_is_turned_off_and_gpus_are_asked_of_tensorflow():
    compat.disable_auto_shard(options := tf.data.Options())
    assert options.experimental_distribute.auto_shard_policy == tf.data.experimental.AutoShardPolicy.OFF
    assert compat.is_gpu_available() == any(device.device_type == "GPU" for device in tf.config.list_logical_devices())
