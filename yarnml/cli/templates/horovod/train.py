"""Fits y = 2x + 1 with Horovod and PyTorch. Each rank makes up rows of its own."""

import argparse
import os
from pathlib import Path

import horovod.torch as hvd
import torch

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

hvd.init()
device = torch.device("cuda", hvd.local_rank()) if torch.cuda.is_available() else torch.device("cpu")

torch.manual_seed(hvd.rank())
model = torch.nn.Linear(1, 1).to(device)
hvd.broadcast_parameters(model.state_dict(), root_rank=0)
optimizer = hvd.DistributedOptimizer(torch.optim.SGD(model.parameters(), lr=0.05), model.named_parameters())
for step in range(1, steps + 1):
    x = torch.randn(32, 1, device=device)
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(x), 2 * x + 1)
    loss.backward()
    optimizer.step()
    yarnml.task.report(step, progress=step / steps, loss=loss)

print(f"Rank {hvd.rank()} of {hvd.size()} has learnt y = {model.weight.item():.2f}x + {model.bias.item():.2f}")
if hvd.rank() == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    torch.save(model.state_dict(), Path(output, "model.pt"))
hvd.barrier()
