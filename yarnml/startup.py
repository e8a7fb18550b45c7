"""Starting Python quickly. Imports make no garbage, yet a good part of their time goes on looking for it."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS = 50_000  # between collections, where Python's default is 700 or 2,000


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
