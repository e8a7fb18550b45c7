"""What each layer of a model costs, in our format or in PipeDream's."""

import json
import math
import re
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from pathlib import Path

from yarnml.errors import UsageError
from yarnml.protocol.codec import decode, encode

FORMAT = 1
MOST_LAYERS = 5000
MOST_MICRO_BATCHES = 1024
_MOST_BYTES = 16 << 20

_NODE = re.compile(
    r"(\S+) -- (.*) -- forward_compute_time=(\S+), backward_compute_time=(\S+), "
    r"activation_size=(\[.*\]|\S+), parameter_size=([^\s,]+).*"
)
_EDGE = re.compile(r"(\S+) -- (\S+)")


@dataclass(frozen=True)
class Layer:
    name: str
    inputs: list[str]
    forward_seconds: float = 0
    backward_seconds: float = 0
    activation_bytes: float = 0
    weight_bytes: float = 0
    description: str = ""
    update_seconds: float = 0  # the optimiser's, which every replica spends
    is_input: bool = False  # of the model, and so in the first stage
    is_output: bool = False  # likewise in the last
    can_be_sent: bool = True  # its result is a tensor with a row for each example
    tied_to: list[str] = field(default_factory=list)  # layers that must be in its stage


@dataclass(frozen=True)
class Profile:
    layers: list[Layer]  # each after its inputs
    micro_batches: int = 8  # the times are this many times a micro-batch's
    rows: int | None = None  # in the minibatch
    format: int = FORMAT

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(json.dumps(encode(self), indent=1) + "\n")


def read_text(path: str | PathLike[str]) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > _MOST_BYTES:
        raise UsageError(f"{path} is larger than a profile or a plan may be (16 MiB). Check that it is one.")
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")


def read_profile(path: str | PathLike[str]) -> Profile:
    text = read_text(path)
    try:
        profile = _ours(text) if text.lstrip().startswith("{") else Profile(_pipedreams(text))
        return replace(profile, layers=_in_order(profile.layers))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f"{path} is no profile: {error}. Make one with yarnml.pipeline.profile.") from None


def _ours(text: str) -> Profile:
    if "layers" not in (document := json.loads(text)):
        raise ValueError("it is a plan" if "stages" in document else "it has no layers")
    profile = decode(Profile, document)
    if profile.rows is not None and not (isinstance(profile.rows, int) and profile.rows > 0):
        raise ValueError("rows is not a whole number from 1")
    if profile.format > FORMAT:
        raise UsageError(f"This profile is from a later yarnml (format {profile.format}). Upgrade yarnml.")
    if not isinstance(profile.micro_batches, int) or not 0 < profile.micro_batches <= MOST_MICRO_BATCHES:
        raise ValueError(f"micro_batches is not a whole number from 1 to {MOST_MICRO_BATCHES}")
    return profile


def _pipedreams(text: str) -> list[Layer]:
    layers, edges = [], []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if node := _NODE.fullmatch(line):
            forward, backward = float(node[3]) / 1000, float(node[4]) / 1000
            activations = sum(map(float, node[5].strip("[]").split(";")))
            layers.append(Layer(node[1], [], forward, backward, activations, float(node[6]), node[2]))
        elif edge := _EDGE.fullmatch(line):
            edges.append(edge.groups())
        elif line:
            raise ValueError(f"line {number} is neither a node nor an edge")
    by_name = {layer.name: layer for layer in layers}
    for source, target in edges:
        if target not in by_name:
            raise ValueError(f"an edge leads to {target}, which is no node")
        by_name[target].inputs.append(source)
    # The data loader is no part of the model, and nor is a result that nothing uses.
    layers = _without(
        layers, {each.name for each in layers if not each.inputs and each.description.startswith("Input")}
    )
    used = {name for layer in layers for name in layer.inputs}
    return _without(layers, {each.name for each in layers if each.description.startswith("__getitem__")} - used)


def _without(layers: list[Layer], names: set[str]) -> list[Layer]:
    kept = (layer for layer in layers if layer.name not in names)
    return [replace(layer, inputs=[name for name in layer.inputs if name not in names]) for layer in kept]


def _in_order(layers: list[Layer]) -> list[Layer]:
    by_name = {layer.name: layer for layer in layers}
    if not 0 < len(layers) <= MOST_LAYERS:
        raise ValueError(f"it has {len(layers)} layers, and a profile has from 1 to {MOST_LAYERS}")
    if len(by_name) < len(layers):
        raise ValueError(f"two layers are named {next(each for each in layers if by_name[each.name] is not each).name}")
    for layer in layers:
        if not isinstance(layer.name, str) or not layer.name.isprintable():
            raise ValueError(f"{layer.name!r} is no name for a layer")
        if unknown := [name for name in (*layer.inputs, *layer.tied_to) if name not in by_name]:
            raise ValueError(f"{layer.name} names {unknown[0]}, which is no layer")
        figures = layer.forward_seconds, layer.backward_seconds, layer.activation_bytes, layer.weight_bytes
        if not all(
            isinstance(figure, int | float) and 0 <= figure < math.inf for figure in (*figures, layer.update_seconds)
        ):
            raise ValueError(f"a figure of {layer.name} is not a finite number from 0")
    places = {name: place for place, name in enumerate(by_name)}
    if all(places[name] < places[layer.name] for layer in layers for name in layer.inputs):
        return layers
    try:
        return [by_name[name] for name in TopologicalSorter({each.name: each.inputs for each in layers}).static_order()]
    except CycleError as error:
        raise ValueError(f"its layers go in a circle: {', '.join(error.args[1])}") from None
