"""Writes the likeliest digit of each held-out row, and every digit's probability, beside its id and label."""

import os
import sys
from pathlib import Path

import numpy as np

import yarnml.data

with np.load(Path(os.environ["YARNML_INPUT_MODEL"], "weights.npz")) as weights:
    w, b = weights["w"], weights["b"]


def classify(batch):
    logits = batch["features"].flatten().to_numpy().reshape(-1, 64) @ w + b
    log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return {"digit": log_p.argmax(axis=1), "probabilities": np.exp(log_p)}


# A day that is run again has a new model, whose scores replace the old.
yarnml.data.open("rows").infer(classify, sys.argv[1], keep=["id", "label"], overwrite=True)
