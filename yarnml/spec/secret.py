"""A value that the spec gives as text, or by the name of one of its `secrets`."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, model_serializer, model_validator

from yarnml.errors import Key, suggestion
from yarnml.spec.fields import Text, VariableName, shorthand
from yarnml.spec.section import Section


class Value(Section):
    text: Text | None = None
    """The value itself. It may stand in place of this mapping."""
    secret: VariableName | None = None
    """The name under `secrets` that has the value."""

    @model_validator(mode="after")
    def _one_origin(self) -> "Value":
        if (self.text is None) == (self.secret is None):
            raise ValueError("give a value, or {secret: NAME} with a name from `secrets`")
        if re.fullmatch(r"\s*\{\s*secret\s*:.*\}\s*", self.text or ""):
            raise ValueError("in quotes, {secret: NAME} would be sent as those very characters; remove the quotes")
        return self

    @model_serializer
    def _as_written(self) -> Any:
        return {"secret": self.secret} if self.secret else self.text


TextOrSecret = Annotated[Value, BeforeValidator(shorthand("text"), json_schema_input_type=Value | Text)]


def texts_of(values: Mapping[str, Value]) -> dict[str, str]:
    return {name: value.text for name, value in values.items() if value.text is not None}


def secrets_of(values: Mapping[str, Value]) -> dict[str, str]:
    """The variable that will hold each."""
    return {name: value.secret for name, value in values.items() if value.secret}


def undeclared(key: Key, values: Mapping[str, Value], declared: Collection[str]) -> Iterator[tuple[Key, str]]:
    for name, secret in secrets_of(values).items():
        if secret not in declared:
            # It is not quoted back: it may well be the secret itself.
            way_out = suggestion(secret, declared) if declared else "declare one there, as in NAME: {env: NAME}"
            yield (*key, name), f"names nothing under `secrets`; {way_out}"
