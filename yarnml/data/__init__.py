"""Reading data sets for training, inside a task or outside any job."""

# Listings and ledgers are plain data, for processes that have no pyarrow too. So the rest loads on first use.
from importlib import import_module
from typing import TYPE_CHECKING

from yarnml.data.counters import stats
from yarnml.data.errors import DataError, needing

if TYPE_CHECKING:
    from yarnml.data.dataset import Dataset
    from yarnml.data.kafka.stream import Stream
    from yarnml.data.opening import open

__all__ = ["DataError", "Dataset", "Stream", "open", "stats"]

_HOMES = {"Dataset": "yarnml.data.dataset", "Stream": "yarnml.data.kafka.stream", "open": "yarnml.data.opening"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'yarnml.data' has no attribute {name!r}")
    with needing("yarnml.data", "fsspec pyarrow" + " confluent-kafka" * (name == "Stream")):
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
