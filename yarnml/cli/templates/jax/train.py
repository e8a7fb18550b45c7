"""Fits y = 2x + 1. Each process makes up its part of every batch, and JAX sums the gradients."""

import argparse
import os
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

jax.distributed.initialize()
rank, ranks = jax.process_index(), jax.process_count()
by_row = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))


@jax.jit
def learn(weights, x, y):
    loss, gradient = jax.value_and_grad(lambda w: ((w[0] * x + w[1] - y) ** 2).mean())(weights)
    return weights - 0.05 * gradient, loss


random = np.random.default_rng(rank)
weights = np.zeros(2, "float32")
for step in range(1, steps + 1):
    x = random.standard_normal(32 * jax.local_device_count(), "float32")
    weights, loss = learn(weights, *(jax.make_array_from_process_local_data(by_row, rows) for rows in (x, 2 * x + 1)))
    yarnml.task.report(step, progress=step / steps, loss=loss)

weights = np.asarray(weights)
print(f"Rank {rank} of {ranks} has learnt y = {weights[0]:.2f}x + {weights[1]:.2f}")
if rank == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    np.save(Path(output, "model.npy"), weights)
