"""Each worker fits y = 2x + 1 to made-up rows of its own. To work together, find the others in $YARNML_CLUSTER."""

import argparse
import json
import os
import random
from pathlib import Path

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

rank = int(os.environ["YARNML_INDEX"])
ranks = len(json.loads(os.environ["YARNML_CLUSTER"])["worker"])

random.seed(rank)
slope = intercept = 0.0
for step in range(1, steps + 1):
    x = random.gauss(0, 1)
    error = slope * x + intercept - (2 * x + 1)
    slope -= 0.1 * error * x
    intercept -= 0.1 * error
    yarnml.task.report(step, progress=step / steps, loss=error**2)

print(f"Rank {rank} of {ranks} has learnt y = {slope:.2f}x + {intercept:.2f}")
if rank == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    Path(output, "model.json").write_text(json.dumps({"slope": slope, "intercept": intercept}))
