"""Distributed deep learning on the Hadoop cluster you already have."""

# Tasks import this package too, so it loads nothing (not even `typing`) until a name is used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from yarnml import checkpoint, data, models, pipeline, ps, spark, task
    from yarnml.client.job import Job, JobFailed, attach
    from yarnml.client.submission import submit, tune
    from yarnml.errors import ClusterError, SpecError, UsageError, WaitTimeout, YarnmlError
    from yarnml.protocol.status import JobStatus
    from yarnml.spec.model import Spec
    from yarnml.tuning.loading import load_study

__version__ = "0.1.0"

__all__ = [
    "ClusterError",
    "Job",
    "JobFailed",
    "JobStatus",
    "Spec",
    "SpecError",
    "UsageError",
    "WaitTimeout",
    "YarnmlError",
    "attach",
    "checkpoint",
    "data",
    "load_study",
    "models",
    "pipeline",
    "ps",
    "spark",
    "submit",
    "task",
    "tune",
]

_MODULES = ("checkpoint", "data", "models", "pipeline", "ps", "spark", "task")
_HOMES = {
    "yarnml.client.job": ("Job", "JobFailed", "attach"),
    "yarnml.client.submission": ("submit", "tune"),
    "yarnml.errors": ("ClusterError", "SpecError", "UsageError", "WaitTimeout", "YarnmlError"),
    "yarnml.protocol.status": ("JobStatus",),
    "yarnml.spec.model": ("Spec",),
    "yarnml.tuning.loading": ("load_study",),
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name in _MODULES:
        return import_module(f"yarnml.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'yarnml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
