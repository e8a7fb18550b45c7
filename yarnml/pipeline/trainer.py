"""The user's handle on a pipeline."""

import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map

from yarnml import checkpoint
from yarnml.errors import UsageError
from yarnml.pipeline.automatic import join_ranks, plan_for_these_ranks
from yarnml.pipeline.layout import holders_of, lay_out
from yarnml.pipeline.network import Inputs, Model, Network, as_tensors
from yarnml.pipeline.plans import read_plan
from yarnml.pipeline.profiling import NewOptimizer, check_micro_batches
from yarnml.pipeline.replicas import Weights
from yarnml.pipeline.stage import SCHEDULES, Loss, Seat, Stage, Tensors
from yarnml.pipeline.states import read_state, write_state

_MICRO_BATCHES = 8


class Trainer:
    """Every rank makes one, and calls its methods in the same order with the same minibatches."""

    def __init__(
        self,
        model: Model,
        loss: Loss,
        optimizer: NewOptimizer,
        example: Inputs,
        *,
        plan: str | PathLike[str] | None = None,
        memory: str | None = None,
        schedule: str = "1f1b",
        micro_batches: int | None = None,
        recompute: bool = False,
        max_grad_norm: float | None = None,
        seed: int = 0,
    ) -> None:
        if schedule.lower() not in SCHEDULES:
            raise UsageError(f'There is no schedule "{schedule}". Choose 1f1b or gpipe.')
        if isinstance(optimizer, torch.optim.Optimizer):
            raise UsageError("Give a function that makes the optimiser, as in `lambda weights: Adam(weights)`.")
        if max_grad_norm is not None and not max_grad_norm > 0:
            raise UsageError(f"max_grad_norm is {max_grad_norm}. Give a number above 0, or None not to clip.")
        check_micro_batches(_MICRO_BATCHES if micro_batches is None else micro_batches)
        inputs, device = as_tensors(example), join_ranks()
        network, rank, ranks = Network(model, len(inputs), seed), dist.get_rank(), dist.get_world_size()
        if plan is None:
            self.plan = plan_for_these_ranks(
                network, inputs, optimizer, micro_batches or _MICRO_BATCHES, memory, device
            )
        else:
            self.plan = read_plan(plan)
        if (planned := sum(len(stage.ranks) for stage in self.plan.stages)) != ranks:
            raise UsageError(f"The plan is for {planned} ranks, and the job has {ranks}. Plan with --workers {ranks}.")

        self._seat = Seat(network, lay_out(self.plan, network), rank, device, recompute)
        own = network.weights_of(self._seat.parts[self._seat.index].layers)
        self._weights = Weights(network.load(own, device), holders_of(self._seat.parts, network), rank)
        self.parameters = self._weights.parameters
        # No optimiser takes an empty list, and a stage may have nothing to learn.
        self.optimizer = optimizer(
            list(self.parameters.values()) or [torch.nn.Parameter(torch.zeros(1, device=device))]
        )
        self._loss, self._schedule, self._max_grad_norm = loss, schedule.lower(), max_grad_norm
        self._micro_batches = micro_batches or self.plan.micro_batches
        self._modes = {module: module.training for module in network.model.modules()}
        self._learning: list[bool] = []
        self._samples: dict[str, list[Tensors]] = {}

    def step(self, inputs: Inputs, target: torch.Tensor) -> float:
        """Learns from one minibatch, and returns its mean loss."""
        stage = self._stage(as_tensors(inputs), target)
        for module, is_training in self._modes.items():
            module.training = is_training
        self.optimizer.zero_grad()
        with torch.enable_grad():
            loss = stage.train(self._schedule, self._loss, target).float()
        self._weights.sum_gradients()
        if self._max_grad_norm is not None:
            self._weights.clip_gradients(self._max_grad_norm, self._seat.device)
        self.optimizer.step()
        dist.all_reduce(loss)
        return float(loss)

    def predict(self, inputs: Inputs) -> Any:
        """The model's output in evaluation mode, on the CPU of every rank."""
        stage = self._stage(as_tensors(inputs), None)
        self._seat.network.model.eval()
        self._weights.align_buffers()
        with torch.no_grad():
            own = tree_map(torch.Tensor.cpu, stage.predict())
        everyones: list[Any] = [None] * dist.get_world_size()
        dist.all_gather_object(everyones, own)
        outputs = {row: output for each in everyones for row, output in each.items()}
        return tree_map(lambda *pieces: torch.cat(pieces), *(outputs[row] for row in sorted(outputs)))

    def save(self, step: int) -> None:
        with checkpoint.save(step, part=self._seat.rank, parts=dist.get_world_size()) as folder:
            write_state(folder, self._weights, self.optimizer)

    def restore(self) -> int:
        """Loads the job's last checkpoint, and returns its step; or 0 if there is none."""
        if last := checkpoint.latest():
            read_state(last.folder, self._weights, self.optimizer)
        dist.barrier()  # so that nobody saves a newer one before all have asked
        return last.step if last else 0

    def export(self, folder: str | PathLike[str]) -> None:
        """Writes this rank's share of the model's state_dict. Together, the ranks' files are all of it."""
        network, rank = self._seat.network, self._seat.rank
        own = {name: self._weights.tensors[name] for name in self._weights.led}
        if rank == 0:
            own |= network.load(network.unused_weights(), torch.device("cpu"))
            for file in Path(folder).glob("weights-*.pt"):  # from a job with more ranks
                if (number := file.stem.partition("-")[2]).isdecimal() and int(number) >= dist.get_world_size():
                    file.unlink()
        kept = network.model.state_dict().keys()
        share = {
            alias: each.detach().cpu()
            for name, each in own.items()
            for alias in network.aliases_of(name)
            if alias in kept
        }
        Path(folder).mkdir(parents=True, exist_ok=True)
        torch.save(share, Path(folder, f"weights-{rank}.pt"))

    def _stage(self, inputs: Tensors, target: torch.Tensor | None) -> Stage:
        expected = len(self._seat.network.inputs)
        if len(inputs) != expected:
            raise UsageError(f"The minibatch has {len(inputs)} inputs, and the example had {expected}. Give as many.")
        if target is not None and (not isinstance(target, torch.Tensor) or target.shape[:1] != inputs[0].shape[:1]):
            raise UsageError(f"The target must be a tensor of {len(inputs[0])} rows, as the inputs are.")
        form = str([(each.shape[1:], each.dtype) for each in inputs])
        self._agree(f"{form} {len(inputs[0])}", target)
        if form not in self._samples:
            with torch.inference_mode(False):  # the samples say what needs a gradient
                self._samples[form] = self._seat.sample_cuts([each.detach().clone() for each in inputs])
        return Stage(self._seat, self._samples[form], [each.detach() for each in inputs], self._micro_batches)

    def _agree(self, form: str, target: torch.Tensor | None) -> None:
        """On the minibatch, or the ranks would learn nonsense; and on whether any has frozen or thawed a weight."""
        labels = (
            torch.empty(0) if target is None else target.detach().cpu().clone(memory_format=torch.contiguous_format)
        )
        digest = zlib.crc32(form.encode() + labels.view(torch.uint8).numpy().tobytes())
        before, self._learning = self._learning, [each.requires_grad for each in self._weights.tensors.values()]
        votes = torch.tensor([digest, -digest, before != self._learning], device=self._seat.device)
        dist.all_reduce(votes, dist.ReduceOp.MAX)
        highest, minus_lowest, has_changed = votes.tolist()
        if has_changed:
            self._samples.clear()
        if highest != -minus_lowest:
            raise UsageError(
                "The ranks were given different minibatches. Give each the same one: the pipeline shares out its rows."
            )
