"""Fits y = 2x + 1 with Gluon. Each worker makes up rows of its own, and yarnml adds the scheduler and a server."""

import argparse
import os
from pathlib import Path

import mxnet as mx

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

store = mx.kv.create("dist_sync")
rank, ranks = store.rank, store.num_workers

mx.random.seed(rank)
model = mx.gluon.nn.Dense(1, in_units=1)
model.initialize()
trainer = mx.gluon.Trainer(model.collect_params(), "sgd", {"learning_rate": 0.1}, kvstore=store)
for step in range(1, steps + 1):
    x = mx.nd.random.normal(shape=(32, 1))
    with mx.autograd.record():
        loss = mx.gluon.loss.L2Loss()(model(x), 2 * x + 1)
    loss.backward()
    trainer.step(32 * ranks)
    yarnml.task.report(step, progress=step / steps, loss=loss.mean().asscalar())

slope, intercept = (weight.data().asnumpy().item() for weight in (model.weight, model.bias))
print(f"Rank {rank} of {ranks} has learnt y = {slope:.2f}x + {intercept:.2f}")
if rank == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    model.save_parameters(str(Path(output, "model.params")))
