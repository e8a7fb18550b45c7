"""A softmax classifier, saved as specs/serve loads it."""

import os
from pathlib import Path

import numpy as np

import yarnml.data
import yarnml.task

EPOCHS, RATE = 30, 0.5

train = yarnml.data.open("train", columns=["features", "label"], shuffle=True)
w, b = np.zeros((64, 10)), np.zeros(10)
for epoch in range(EPOCHS):
    losses = []
    for batch in train.to_numpy(32, epoch=epoch, drop_last=True):
        x, truth = batch["features"], np.eye(10)[batch["label"]]
        logits = x @ w + b
        log_p = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        error = (np.exp(log_p) - truth) / len(x)
        w -= RATE * x.T @ error
        b -= RATE * error.sum(axis=0)
        losses.append(-(truth * log_p).sum(axis=1).mean())
    yarnml.task.report(step=epoch, progress=(epoch + 1) / EPOCHS, loss=np.mean(losses))
np.savez(Path(os.environ["YARNML_OUTPUT_MODEL"], "weights.npz"), w=w, b=b)
