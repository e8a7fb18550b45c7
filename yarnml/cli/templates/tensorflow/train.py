"""Fits y = 2x + 1 with MultiWorkerMirroredStrategy, under which Keras 3 needs a loop of your own in place of `fit`."""

import argparse
import os
from pathlib import Path

import keras
import tensorflow as tf

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank, ranks = strategy.cluster_resolver.task_id, strategy.cluster_resolver.cluster_spec().num_tasks("worker")

with strategy.scope():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    optimizer = keras.optimizers.SGD(0.05)
    optimizer.build(model.trainable_variables)


def learn():
    x = tf.random.normal((32, 1))  # each replica makes up rows of its own
    with tf.GradientTape() as tape:
        loss = tf.nn.compute_average_loss(keras.losses.mean_squared_error(2 * x + 1, model(x)))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return loss


@tf.function
def train_step():
    return strategy.reduce("SUM", strategy.run(learn), axis=None)


for step in range(1, steps + 1):
    yarnml.task.report(step, progress=step / steps, loss=train_step())

slope, intercept = model.get_weights()
print(f"Rank {rank} of {ranks} has learnt y = {slope.item():.2f}x + {intercept.item():.2f}")
if rank == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    model.save(Path(output, "model.keras"))
