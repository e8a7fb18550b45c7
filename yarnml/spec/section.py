"""What every mapping in a spec has in common."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    _null_is_a_value: ClassVar[bool] = False

    @model_validator(mode="before")
    @classmethod
    def _empty_means_default(cls, value: Any) -> Any:
        """`env:` with nothing after it is as if it were not there. A timeout's null is a value: no limit."""
        if isinstance(value, dict) and not cls._null_is_a_value:
            return {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}
        return value
