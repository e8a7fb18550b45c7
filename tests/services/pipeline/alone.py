"""What needs only one process. Each check prints its name once it has passed."""

import json
import resource
import sys
from contextlib import contextmanager
from pathlib import Path

import torch
from models import Tangle, sgd, tangle_batch
from torch import nn

from yarnml import UsageError, pipeline
from yarnml.checkpoint import CheckpointError
from yarnml.pipeline.network import Network
from yarnml.pipeline.states import read_state

CPU = torch.device("cpu")


def check(function):
    function()
    print(function.__name__)


@contextmanager
def refused(words, kind=UsageError):
    message = "nothing was raised"
    try:
        yield
    except kind as error:
        message = str(error)
    assert words in message, message


def trainer_of(model, example, **options):
    return pipeline.Trainer(model, nn.functional.mse_loss, sgd, example, **options)


@check
def a_model_is_profiled_without_ever_being_whole():
    pipeline.profile(lambda: nn.Sequential(nn.Linear(2, 2)), torch.ones(2, 2))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    profile = pipeline.profile(lambda: nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(40))), torch.ones(8, 2048))
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) << 10
    assert sum(layer.weight_bytes for layer in profile.layers) == 40 * 2049 * 2048 * 4 > 6 * grown, grown
    assert all(layer.forward_seconds > 0 < layer.backward_seconds for layer in profile.layers[1:-1])
    assert {layer.activation_bytes for layer in profile.layers[:-1]} == {8 * 2048 * 4}


@check
def a_constructors_own_initialisation_is_kept():
    class Particular(nn.Module):
        def __init__(self):
            super().__init__()
            self.copies = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, batch_first=True), 2)
            self.cut, self.square, self.other, self.set = (nn.Linear(64, 64) for _ in range(4))
            nn.init.trunc_normal_(self.cut.weight, mean=5, a=4, b=6)
            nn.init.orthogonal_(self.square.weight)
            self.set.weight.data[1] = 7
            self.set.bias.data = torch.tensor([0.5] * 64) * 2
            self.rates = [each.item() for each in torch.linspace(0, 1, 3)] + torch.arange(2).tolist()
            self.mask = torch.ones(2, 2).tril()

        def forward(self, features):
            return features

    def made(names):
        network = Network(Particular, 1, seed=0)
        return network.model, network.load(names, CPU)

    copies = [f"copies.layers.{number}.linear1.weight" for number in range(2)]
    model, weights = made(["cut.weight", "square.weight", "other.weight", "set.weight", "set.bias", *copies])
    assert 4 <= weights["cut.weight"].min() < weights["cut.weight"].max() <= 6
    assert torch.allclose(weights["square.weight"] @ weights["square.weight"].T, torch.eye(64), atol=1e-5)
    assert (weights["set.weight"][1].unique().tolist(), weights["set.bias"].unique().tolist()) == ([7], [1])
    assert not torch.equal(weights["set.weight"][0], weights["other.weight"][0])
    assert torch.equal(*(weights[name] for name in copies))
    assert (model.rates, model.mask.tolist()) == ([0, 0.5, 1, 0, 1], [[1, 0], [1, 1]])
    assert model.cut.bias.is_meta
    assert torch.equal(made(["other.weight"])[1]["other.weight"], weights["other.weight"])


@check
def dropout_is_off_only_in_predictions():
    class Dropping(nn.Module):
        def forward(self, features):
            return nn.functional.dropout(features, 1, self.training)

    ones = torch.ones(4, 2)
    trainer = trainer_of(Dropping, ones)
    assert (trainer.predict(ones).tolist(), trainer.step(ones, ones)) == (ones.tolist(), 1)


@check
def stored_weights_and_a_generator_of_ones_own_are_honoured():
    def new_model():
        model, generator = nn.Sequential(*(nn.Linear(4, 4) for _ in range(3))), torch.Generator().manual_seed(1)
        model[0].load_state_dict(torch.load("stored.pt", mmap=True))
        for layer in model[1:]:
            nn.init.normal_(layer.weight, generator=generator)
        return model

    torch.save((stored := nn.Linear(4, 4)).state_dict(), "stored.pt")
    first, second, third = (Network(new_model, 1, 0).load([f"{n}.weight"], CPU)[f"{n}.weight"] for n in range(3))
    assert (torch.equal(first, stored.weight), torch.equal(second, third)) == (True, False)


@check
def what_a_trace_would_freeze_stays_whole_and_a_changing_buffer_stays_with_its_readers():
    class Moody(nn.Module):
        def forward(self, features):
            return -features if torch.rand(1) < 0.5 else features

    class Centring(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(2))

        def forward(self, features):
            self.mean.add_(features.mean(0))
            return features - self.mean

    profile = pipeline.profile(lambda: nn.Sequential(Moody(), Centring(), nn.BatchNorm1d(2)), torch.ones(4, 2))
    layers = {layer.description: layer for layer in profile.layers}
    assert ("Moody" in layers, layers["add_"].tied_to) == (True, ["sub"])


@check
def a_recomputed_batch_norm_counts_each_micro_batch_once():
    model, rows = nn.Sequential(nn.BatchNorm1d(2)), torch.rand(6, 2)
    trainer_of(model, rows, recompute=True).step(rows, rows)
    assert model[0].num_batches_tracked == 3


@check
def what_cannot_run_is_refused_by_name():
    class Branching(nn.Module):
        def forward(self, features):
            return features if features.sum() else -features

    ones = torch.ones(4, 512)
    with refused("Branching cannot be cut, as its own forward cannot be traced at `return features if"):
        trainer_of(Branching, ones)
    with refused("The layer _1 (Linear) needs 8"):
        trainer_of(lambda: nn.Sequential(nn.ReLU(), nn.Linear(512, 1024)), ones, memory="1m")
    with refused("(in the layer _0)", RuntimeError):
        trainer_of(lambda: nn.Sequential(nn.Linear(3, 3)), ones)
    Path("plan.json").write_text(json.dumps({"stages": [{"layers": ["input_0", "gone", "output"], "ranks": [0]}]}))
    with refused("only one of them has the layer _0"):
        trainer_of(lambda: nn.Sequential(nn.ReLU()), ones, plan="plan.json")
    Path("plan.json").write_text(json.dumps({"stages": [{"layers": ["output"], "ranks": [0, 1]}]}))
    with refused("Plan with --workers 1"):
        trainer_of(nn.ReLU, ones, plan="plan.json")
    with refused("The target must be a tensor of 4 rows"):
        trainer_of(nn.ReLU, ones).step(ones, ones[:2])


@check
def the_first_format_of_checkpoint_is_read():
    def restored(model, example):
        trainer = trainer_of(model, example)
        read_state(Path(sys.argv[1]), trainer._weights, trainer.optimizer)
        return trainer

    trainer = restored(lambda: nn.Sequential(nn.Linear(1, 1)), torch.ones(2, 1))
    weight = trainer.parameters["0.weight"]
    momentum, rate = trainer.optimizer.state[weight]["momentum_buffer"], trainer.optimizer.param_groups[0]["lr"]
    assert (weight.item(), momentum.item(), rate) == (2, 3, 0.25)
    with refused("no embedding.weight of shape (11, 8)", CheckpointError):
        restored(Tangle, tangle_batch(2)[0])
