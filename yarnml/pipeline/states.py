"""A pipeline's checkpoint. Everything in it goes by a weight's name, so that any plan can resume it."""

from pathlib import Path
from typing import Any

import torch

from yarnml.checkpoint import CheckpointError
from yarnml.pipeline.replicas import Weights

FORMAT = 1
_FILE = "pipeline.pt"


def write_state(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    led = {name: weights.tensors[name] for name in weights.led}
    settings = {
        each: {key: value for key, value in group.items() if key != "params"}
        for group in optimizer.param_groups
        for each in group["params"]
    }
    state = {
        "format": FORMAT,
        "weights": {name: each.detach() for name, each in led.items()},
        "moments": {name: optimizer.state[each] for name, each in led.items() if each in optimizer.state},
        "settings": {name: settings[each] for name, each in led.items() if each in settings},
    }
    torch.save(state, folder / _FILE)


def read_state(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    """The files are mapped, so only this rank's share of them comes into memory."""
    parts = [torch.load(file, "cpu", mmap=True, weights_only=True) for file in sorted(folder.rglob(_FILE))]
    if any(part["format"] > FORMAT for part in parts):
        raise CheckpointError("The checkpoint is from a later yarnml. Upgrade yarnml.")
    saved, moments, settings = (
        {name: each for part in parts for name, each in part[key].items()} for key in ("weights", "moments", "settings")
    )
    for name, tensor in weights.tensors.items():
        if name not in saved or saved[name].shape != tensor.shape:
            raise CheckpointError(
                f"The checkpoint has no {name} of shape {tuple(tensor.shape)}, so it is another model's. "
                "Use another folder, or `resume: never`."
            )
        tensor.detach().copy_(saved[name])

    names = {each: name for name, each in weights.parameters.items()}
    in_order = [names.get(each) for group in optimizer.param_groups for each in group["params"]]
    state: dict[str, Any] = optimizer.state_dict()
    state["state"] = {number: _copied(moments[name]) for number, name in enumerate(in_order) if name in moments}
    for group in state["param_groups"]:
        group.update(next((settings[name] for number in group["params"] if (name := in_order[number]) in settings), {}))
    optimizer.load_state_dict(state)


def _copied(moments: dict[str, Any]) -> dict[str, Any]:
    return {key: each.clone() if isinstance(each, torch.Tensor) else each for key, each in moments.items()}
