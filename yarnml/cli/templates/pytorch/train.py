"""Fits y = 2x + 1 with DistributedDataParallel. Each rank makes up rows of its own."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist

import yarnml

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
steps = parser.parse_args().steps

has_gpu = torch.cuda.is_available()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if has_gpu else torch.device("cpu")
dist.init_process_group("nccl" if has_gpu else "gloo", device_id=device if has_gpu else None)
rank, ranks = dist.get_rank(), dist.get_world_size()

torch.manual_seed(rank)
line = torch.nn.Linear(1, 1).to(device)
model = torch.nn.parallel.DistributedDataParallel(line)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
for step in range(1, steps + 1):
    x = torch.randn(32, 1, device=device)
    optimizer.zero_grad()
    loss = torch.nn.functional.mse_loss(model(x), 2 * x + 1)
    loss.backward()
    optimizer.step()
    yarnml.task.report(step, progress=step / steps, loss=loss)

print(f"Rank {rank} of {ranks} has learnt y = {line.weight.item():.2f}x + {line.bias.item():.2f}")
if rank == 0 and (output := os.environ.get("YARNML_OUTPUT_MODEL")):
    torch.save(line.state_dict(), Path(output, "model.pt"))
dist.barrier()
dist.destroy_process_group()
