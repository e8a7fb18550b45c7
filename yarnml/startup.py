"""Starting Python quickly. Imports make no garbage, yet a good part of their time goes on looking for it."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 50_000  # between collections, where Python's default is 700 or 2,000
_NO_PLUGINS = "PYDANTIC_DISABLE_PLUGINS"


def spare_the_collector() -> None:
    """For a command, which imports as it goes. Its exit would look through everything once more."""
    gc.set_threshold(_ALLOCATIONS)
    atexit.register(gc.freeze)


@contextmanager
def importing() -> Iterator[None]:
    """For a process that stays. What is made inside is never looked through."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def without_pydantic_plugins() -> Iterator[None]:
    """To find them, pydantic reads a file of each installed package. Tasks must not inherit the variable."""
    if _NO_PLUGINS in os.environ:
        yield
        return
    os.environ[_NO_PLUGINS] = "1"
    try:
        yield
    finally:
        os.environ.pop(_NO_PLUGINS, None)
