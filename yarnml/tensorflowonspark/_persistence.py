"""Saving and loading a stage as Spark ML does, as JSON and never as a pickle."""

import json
import pkgutil
from collections.abc import Callable
from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter

from yarnml.errors import UsageError
from yarnml.tensorflowonspark._namespace import Namespace

FORMAT = 1


class StageWriter(MLWriter):
    def __init__(self, stage: Any, train_fn: Callable[..., object] | None = None) -> None:
        """What cannot be saved is refused here, before `overwrite` has removed anything."""
        super().__init__()
        self._stage, self._saved = stage, {"format": FORMAT, "args": _as_json(stage.args)}
        if train_fn:
            self._saved["train_fn"] = _name_of(train_fn)

    def saveImpl(self, path: str) -> None:
        DefaultParamsWriter.saveMetadata(self._stage, path, self.sc, {"yarnml": self._saved})


class StageReader(MLReader[Any]):
    def __init__(self, stage_class: type) -> None:
        super().__init__()
        self._class = stage_class

    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, self.sc)
        if metadata["class"] != f"{self._class.__module__}.{self._class.__name__}":
            raise UsageError(f"{path} holds a {metadata['class']}. Load it with that class.")
        saved = metadata["yarnml"]
        if saved["format"] > FORMAT:
            raise UsageError(f"{path} is from a later yarnml (format {saved['format']}). Upgrade yarnml.")
        functions = [_function(saved["train_fn"])] if "train_fn" in saved else []
        stage = self._class(*functions, saved["args"])
        stage._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(stage, metadata)
        return stage


def _as_json(args: Namespace) -> dict[str, Any]:
    for name, value in vars(args).items():
        try:
            json.dumps(value)
        except (TypeError, ValueError):
            raise UsageError(
                f'Cannot save the argument "{name}", a {type(value).__name__}. Use text, numbers, lists and dicts.'
            ) from None
    return vars(args)


def _name_of(function: Callable[..., object]) -> str:
    name = f"{function.__module__}:{getattr(function, '__qualname__', '<unnamed>')}"
    if "<" in name or _function(name) is not function:
        raise UsageError("A TFEstimator is saved with its train_fn's name. Define train_fn at the top of a module.")
    return name


def _function(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise UsageError(f"Cannot find the train_fn {name}: {error}. Make it importable in this program.") from None
