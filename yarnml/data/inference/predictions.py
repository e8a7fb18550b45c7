"""What the function returns, as Arrow columns."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from yarnml.data.errors import reason
from yarnml.errors import UsageError

LONE_COLUMN = "prediction"

_WAY_OUT = "Return an array or a tensor with one entry for each row, a dict of them, or Arrow data."


def as_columns(result: Any, rows: int) -> tuple[list[str], list[pa.Array]]:
    if isinstance(result, pa.RecordBatch | pa.Table):
        named = list(zip(result.schema.names, result.columns, strict=True))
    elif isinstance(result, Mapping) or (hasattr(result, "columns") and hasattr(result, "items")):  # a DataFrame
        named = list(result.items())
    else:
        named = [(LONE_COLUMN, result)]
    if not named:
        raise UsageError(f"The function returned no column. {_WAY_OUT}")
    return [name for name, _ in named], [_column(name, values, rows) for name, values in named]


def _column(name: object, values: Any, rows: int) -> pa.Array:
    if not isinstance(name, str) or not name:
        raise UsageError(f"The function returned a column called {name!r}. Name each with text.")
    try:
        column = _as_arrow(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise UsageError(f'What the function returned for "{name}" is no column: {reason(error)}. {_WAY_OUT}') from None
    if len(column) != rows:
        raise UsageError(
            f'The function returned {len(column)} values of "{name}" for a batch of {rows} rows. Return one for each '
            "row, with None where there is no answer; a shard's last batch is short."
        )
    return column


def _as_arrow(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if isinstance(values, list):
        return pa.array(values)
    if not hasattr(values, "__array__"):
        raise TypeError("it is None" if values is None else f"it is a {type(values).__name__}")
    if hasattr(values, "iloc"):  # pandas has nulls of its own
        return _as_arrow(pa.array(values.copy()))
    if hasattr(values, "detach"):  # torch's may be on a GPU, have a gradient, or be of a type that NumPy lacks
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).numpy()
    return _from_numpy(values)


def _from_numpy(values: Any) -> pa.Array:
    import numpy as np

    # A copy, since a runtime may use its buffer again before these rows are written.
    array = np.asanyarray(values).copy()
    if not array.ndim:
        raise TypeError("it is a single value")
    column = pa.array((array.astype(np.float32) if array.dtype.name == "bfloat16" else array).reshape(-1))
    for axis in range(array.ndim - 1, 0, -1):
        offsets = np.arange(np.prod(array.shape[:axis]) + 1, dtype=np.int32) * array.shape[axis]
        column = pa.ListArray.from_arrays(offsets, column)
    return column
