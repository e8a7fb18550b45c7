"""One schema for all parts, of types that Spark reads."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from yarnml.data.errors import reason
from yarnml.data.inference.folder import Folder
from yarnml.errors import UsageError


class Shaper:
    """Puts the kept columns beside the function's, in the output's types."""

    def __init__(self, folder: Folder, keep: Sequence[str]) -> None:
        self._folder, self._keep = folder, list(keep)
        self._schema: pa.Schema | None = None
        self._checked: pa.Schema | None = None

    def joined(self, batch: pa.RecordBatch, names: list[str], columns: list[pa.Array]) -> pa.RecordBatch:
        rows = pa.RecordBatch.from_arrays([*map(batch.column, self._keep), *columns], self._keep + names)
        if self._schema is None or not rows.schema.equals(self._checked):
            self._schema, self._checked = self._schema_for(rows.schema), rows.schema
        if rows.schema.equals(self._schema):
            return rows
        return pa.RecordBatch.from_arrays([_cast(rows[each.name], each) for each in self._schema], schema=self._schema)

    def _schema_for(self, given: pa.Schema) -> pa.Schema:
        folded = [name.lower() for name in given.names]  # as Spark compares them
        if twice := next((name for name in given.names if folded.count(name.lower()) > 1), None):
            raise UsageError(
                f'The output would have two columns called "{twice}". Return a dict with another name for it, '
                "or leave it out of `keep`."
            )
        schema = self._schema or self._folder.schema()
        if schema is None:
            for each in list(given)[len(self._keep) :]:
                if _is_untyped(each.type):
                    raise UsageError(
                        f'The first batch of "{each.name}" has only None or empty lists, which tell no type. '
                        "Return it as pyarrow.array(values, type)."
                    )
            schema = self._folder.settle_schema(readable_schema(given))
        if set(given.names) != set(schema.names):
            raise UsageError(
                f"This batch has the columns {', '.join(given.names)}, and {self._folder.place} has "
                f"{', '.join(schema.names)}. Return the same ones each time, or pass overwrite=True for new ones."
            )
        for each in given:
            if not _is_untyped(each.type) and not _are_akin(_readable(each.type), schema.field(each.name).type):
                raise _misfit(schema.field(each.name), each.type)
        return schema


def readable_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema({each.name: _readable(each.type) for each in schema})


def _readable(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return _readable(kind.storage_type)
    if types.is_dictionary(kind):
        return _readable(kind.value_type)
    if types.is_struct(kind):
        return pa.struct({each.name: _readable(each.type) for each in kind})
    if types.is_map(kind):
        return pa.map_(_readable(kind.key_type), _readable(kind.item_type))
    if types.is_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(_readable(kind.value_type))
    if types.is_large_list(kind):
        return pa.large_list(_readable(kind.value_type))
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if types.is_time(kind) or types.is_null(kind) or types.is_string_view(kind):
        return pa.string()
    return {pa.float16(): pa.float32(), pa.date64(): pa.date32(), pa.binary_view(): pa.binary()}.get(kind, kind)


def _is_untyped(kind: pa.DataType) -> bool:
    return pa.types.is_null(kind) or any(_is_untyped(kind.field(each).type) for each in range(kind.num_fields))


def _are_akin(one: pa.DataType, other: pa.DataType) -> bool:
    """Numbers are, but a number and text are not, though Arrow would cast between them."""
    try:
        both = pa.unify_schemas([pa.schema({"": one}), pa.schema({"": other})], promote_options="permissive").types[0]
    except pa.ArrowException:
        return False
    return bool(both.num_fields == other.num_fields)  # or a cast would drop a struct's new field


def _cast(column: pa.Array, target: pa.Field) -> pa.Array:
    if column.type == target.type:
        return column
    options = pc.CastOptions(target.type, allow_time_truncate=True)
    try:
        return pc.cast(column, options=options)
    except pa.ArrowException as error:
        raise _misfit(target, f"{column.type} ({reason(error)})") from None


def _misfit(target: pa.Field, given: object) -> UsageError:
    return UsageError(
        f'The column "{target.name}" is {target.type} in the output so far, and {given} in this batch. '
        "Give it one type, as with pyarrow.array(values, type), and pass overwrite=True if that is a new one."
    )
