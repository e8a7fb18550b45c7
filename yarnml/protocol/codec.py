"""Dataclasses to JSON values and back. Unknown fields are dropped, so that a newer writer breaks no older reader."""

import dataclasses
import enum
import functools
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_PLAIN = {str, int, float, bool, types.NoneType}


def encode(value: Any) -> Any:
    kind: type = type(value)
    if kind in _PLAIN:
        return value
    if dataclasses.is_dataclass(value):
        return {name: encode(getattr(value, name)) for name in _field_names(kind)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, dict):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, set):
        return sorted(value)
    return value


def decode(kind: type[T], value: Any) -> T:
    return typing.cast(T, _decode(kind, value))


_NUMBERS = (int, float, int | None, float | None)  # a job's series hold half a million, which need no look
_field_types = functools.cache(typing.get_type_hints)


@functools.cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _decode(kind: Any, value: Any) -> Any:
    if value is None or kind in _PLAIN:
        return value
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is types.UnionType:  # only ever `X | None`
        return _decode(arguments[0], value)
    if origin in (list, set):
        return origin(value if arguments[0] in _NUMBERS else (_decode(arguments[0], item) for item in value))
    if origin is dict:
        return {key: _decode(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = _field_types(kind)
        return kind(**{name: _decode(fields[name], item) for name, item in value.items() if name in fields})
    if isinstance(kind, enum.EnumMeta):
        return kind(value)
    return value
