"""pydantic's errors in our own words: the key as the user wrote it, and a way out."""

import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from yarnml.errors import Key, Problem, suggestion

# What people write for a key when they come from another tool.
_SYNONYMS = {
    **dict.fromkeys(("cpu", "cpus", "cores"), "vcores"),
    **dict.fromkeys(("replicas", "count"), "instances"),
    **dict.fromkeys(("cmd", "script", "entrypoint"), "command"),
    **dict.fromkeys(("brokers", "bootstrap_servers", "bootstrap.servers"), "servers"),
    "retries": "failures",
    "ram": "memory",
    "environment": "env",
}
_SITE_KEYS = ("history", "launcher", "limits", "driver")
_ROLE_KEYS = ("instances", "memory", "vcores", "gpus")

_EXPECTED = {
    "int": "a whole number",
    "bool": "true or false",
    "dict": "a mapping, such as {name: value}",
    "model": "a mapping, such as {key: value}",
    "list": "a list, such as [a, b]",
    "string": "text",
}
# The names that pydantic adds to a key, for each member of a union that it tried.
_MEMBER = re.compile(r"(function-\w+|literal|list)\[.*\]|Python")


def explain(error: ValidationError, model: type[BaseModel]) -> list[Problem]:
    problems = []
    for details in error.errors():
        if not _is_for_another_member(details):
            key = tuple(part for part in details["loc"] if part != "[key]" and not _MEMBER.fullmatch(str(part)))
            problems.append(Problem(key, _message(details, key, model)))
    return problems


def _is_for_another_member(details: ErrorDetails) -> bool:
    """Our unions each have one member for a lone value, and one for a list or a mapping. One of them was meant."""
    last = str(details["loc"][-1]) if details["loc"] else ""
    if not _MEMBER.fullmatch(last):
        return False
    if details["type"] in ("list_type", "literal_error"):
        return True
    return details["type"] == "value_error" and isinstance(details["input"], list)


def _message(details: ErrorDetails, key: Key, model: type[BaseModel]) -> str:
    kind, context, given = details["type"], details.get("ctx", {}), details["input"]
    if kind == "value_error":
        return str(context["error"])
    if kind == "extra_forbidden":
        return _unknown_key(key, model)
    if kind == "missing":
        return "is missing; add it"
    if kind == "greater_than_equal":
        return f"must be at least {context['ge']}, not {given}"
    if kind == "literal_error":
        choices = re.findall(r"'([\w-]+)'", context["expected"])
        return f'"{given}" is not known; {suggestion(str(given), choices)}'
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        # Under env a stray value may be a password, so it is not quoted back.
        shown = isinstance(given, str) and not {"env", "secrets"} & set(key)
        if kind == "model_type":
            expected = f"a mapping with keys among {', '.join(_section_at(key, model).model_fields)}"
        return f"expected {expected}" + (f', not "{given}"' if shown else "")
    return details["msg"]


def _unknown_key(key: Key, model: type[BaseModel]) -> str:
    name, known = str(key[-1]), list(_section_at(key[:-1], model).model_fields)
    if len(key) == 1 and name in _SITE_KEYS:
        return "belongs in a site file (yarnml.yaml), not in a spec"
    if len(key) == 1 and name in _ROLE_KEYS:
        return f"belongs to a role, as in roles: {{worker: {{{name}: …}}}}"
    if len(key) == 1 and (advice := suggestion(name, _SITE_KEYS)).endswith("?"):
        return f"unknown key; in a site file, {advice}"
    synonym = _SYNONYMS.get(name.lower())
    return f"unknown key; {suggestion(synonym if synonym in known else name, known)}"


def _section_at(key: Key, model: type[BaseModel]) -> type[BaseModel]:
    if not key:
        return model
    annotation = model.model_fields[str(key[0])].annotation
    is_mapping = typing.get_origin(annotation) is dict  # then the next part is a name of the user's own
    return _section_at(key[2 if is_mapping else 1 :], next(_sections_in(annotation)))


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if typing.get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections_in(argument)
