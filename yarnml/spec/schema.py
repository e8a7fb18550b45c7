"""The spec's JSON Schema, for editors."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema

from yarnml.spec.model import Spec
from yarnml.spec.section import Section


def json_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **Spec.model_json_schema(schema_generator=_WithDescriptions),
        "title": "yarnml spec",
    }


class _WithDescriptions(GenerateJsonSchema):
    """pydantic can read the strings below fields too, but only as it defines a model, which every command pays for."""

    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        for name, text in descriptions(schema["cls"]).items():
            described["properties"][name]["description"] = text
        return described


def descriptions(model: type[Section]) -> dict[str, str]:
    """By key, the string that stands below it in the source."""
    found = {}
    for section in (each for each in reversed(model.__mro__) if issubclass(each, Section)):
        for field, below in pairwise(ast.parse(inspect.getsource(section)).body[0].body):  # type: ignore[attr-defined]
            match field, below:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = inspect.cleandoc(text)
    return found
