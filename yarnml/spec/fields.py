"""The kinds of value that a spec holds: how each is read, checked, and described to an editor."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from yarnml.protocol.ports import PortRange
from yarnml.protocol.units import parse_duration, parse_memory

_SMALLEST_MEMORY_MIB = 64
_LONGEST_TEXT = 128 * 1024 - 1024  # Linux refuses an argument or a variable above 128 KiB
_SCALAR = {"type": ["string", "number", "boolean"]}
_PLACEHOLDER = {"type": "string", "pattern": r"\{.+\}"}


def _text(value: Any) -> str:
    if value is None:
        raise ValueError('has no value; give it one, or write "" for an empty one')
    if isinstance(value, dict | list):
        raise ValueError('expected one value; if it holds ": " or starts with { or [, put it in quotes')
    text = str(value)
    if "\0" in text:
        raise ValueError("holds a NUL character, which no program can be given; remove it")
    if len(text.encode(errors="replace")) > _LONGEST_TEXT:
        raise ValueError("is longer than Linux lets a program receive (127 KiB); ship it with `files`")
    if text[:1] in ("\u201c", "\u2018") and text[-1:] in ("\u201d", "\u2019"):
        raise ValueError("is in curly quotes, which would become part of the value; use straight ones")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give it a value")
    if text != text.strip() and re.match(r"\s*\w+://", text):  # it would be taken for a local path, or another folder
        raise ValueError("has a space before or after its URL; remove it")
    return text


def _memory(value: Any) -> int:
    mib = parse_memory(_text(value))
    if mib < _SMALLEST_MEMORY_MIB:
        advice = (
            f"a bare number is MiB, so did you mean {value}g?" if str(value).isdecimal() and mib else "ask for more"
        )
        raise ValueError(f"{mib} MiB is less than a container needs ({_SMALLEST_MEMORY_MIB} MiB); {advice}")
    return mib


def _duration(value: Any) -> float | None:
    if value is None or str(value).lower() == "none":
        return None
    seconds = parse_duration(_text(value))
    if seconds == 0:
        raise ValueError("must be longer than zero; write none for no limit")
    return seconds


def _checked_duration(value: Any) -> str | None:
    return None if _duration(value) is None else str(value)


def _checked_ports(value: Any) -> str:
    return str(PortRange.parse(_text(value)))


def matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f'"{text}" is not allowed here; {rule}')
        return text

    return AfterValidator(check)


def _not_reserved(name: str) -> str:
    if name.startswith("YARNML_"):
        raise ValueError("names that start with YARNML_ are yarnml's own; choose another")
    return name


def shorthand(key: str) -> Callable[[Any], Any]:
    """Reads a lone value as the mapping that has it under this key."""
    return lambda value: value if isinstance(value, dict | list) or hasattr(value, key) else {key: value}


def one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text), WithJsonSchema(_SCALAR)]
Filled = Annotated[Text, AfterValidator(_filled)]
Count = Annotated[int, Field(ge=0), WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 0}, _PLACEHOLDER]})]
Positive = Annotated[int, Field(ge=1), WithJsonSchema({"anyOf": [{"type": "integer", "minimum": 1}, _PLACEHOLDER]})]
Memory = Annotated[int, BeforeValidator(_memory), WithJsonSchema({"type": ["string", "integer"], "examples": ["4g"]})]
# Durations and ranges stay text, so that a Spec can be dumped and read again.
Duration = Annotated[
    str | None, BeforeValidator(_checked_duration), WithJsonSchema({"type": ["string", "null"], "examples": ["15m"]})
]
Ports = Annotated[str, BeforeValidator(_checked_ports), WithJsonSchema({"type": ["string", "integer"]})]
Names = Annotated[list[Filled], BeforeValidator(one_or_many, json_schema_input_type=list[Filled] | str)]

Name = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_-]*", "use letters, digits, _ and -, and start with a letter")]
RoleName = Annotated[
    str, matching(r"[a-z][a-z0-9_-]{0,62}", "use lower-case letters, digits, _ and -, and start with a letter")
]
VariableName = Annotated[
    str, matching(r"[^=\s\x00]+", "a variable's name has no = or space"), AfterValidator(_not_reserved)
]
_Module = Annotated[Text, matching(r"[^\W\d]\w*(\.[^\W\d]\w*)*", "name modules as they are imported, in a list")]
Modules = Annotated[list[_Module], BeforeValidator(one_or_many, json_schema_input_type=list[_Module] | str)]
_Account = Annotated[Text, matching(r"[^\s,]+", "give each name an item of its own, as in [ana, ben]")]
Accounts = Annotated[list[_Account], BeforeValidator(one_or_many, json_schema_input_type=list[_Account] | str)]
Tag = Annotated[Text, matching(r"[ -+\--~]{1,100}", "YARN takes up to 100 ASCII characters, with no comma")]
