"""From records' values to a table, without the ones that are bad."""

import codecs
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from yarnml.data import columns
from yarnml.data.errors import Malformed, reason
from yarnml.errors import UsageError, suggestion

Decoder = Callable[[bytes], Mapping[str, Any]]

_UNREADABLE = (Malformed, pa.ArrowException, OSError, OverflowError, UnicodeError, TypeError)


@dataclass
class Decoded:
    table: pa.Table
    owners: Any  # for each row, the place of its record
    bad: dict[int, str] = field(default_factory=dict)  # why, by place


@dataclass
class _Piece:
    places: Any
    table: pa.Table
    rows_each: Any = 1


class Decoding:
    """Columns are learnt from the records, and a type may widen, as from whole numbers to floats. `types` never do."""

    def __init__(
        self, format: str, decoder: Decoder | None, wanted: Sequence[str] | None, types: dict[str, pa.DataType]
    ) -> None:
        self._format, self._decoder, self._wanted, self._types = format, decoder, wanted, types
        self._kinds: dict[str, pa.DataType] = dict(types)

    @property
    def is_by_python(self) -> bool:
        return self._decoder is not None

    def decode(self, values: list[Any]) -> Decoded:
        bad: dict[int, str] = {}
        items = self._by_decoder(self._decoder, values, bad) if self._decoder else values
        places = np.delete(np.arange(len(values)), list(bad))
        unsettled, pieces = self._parsed(items, places, bad), []
        while unsettled:
            unsettled.sort(key=lambda piece: len(piece.places))  # where records disagree, the most are right
            piece = unsettled.pop()
            try:
                self._learn(piece.table)
                pieces.append(piece)
            except Malformed as error:
                unsettled += self._halved(items, piece.places, bad, error)
        pieces.sort(key=lambda piece: piece.places[0])
        if not pieces:
            return Decoded(pa.table({}), places[:0], bad)
        for name in (name for name in self._wanted or () if name not in self._kinds):
            advice = suggestion(name, pieces[0].table.column_names)
            raise UsageError(f'The first records have no column "{name}". Name a rare one in `types`, or else {advice}')
        owners = [np.repeat(piece.places, piece.rows_each) for piece in pieces]
        return Decoded(self.joined([piece.table for piece in pieces]), np.concatenate(owners), bad)

    def joined(self, tables: Sequence[pa.Table]) -> pa.Table:
        """Tables that it has decoded, with the types that they have all come to."""
        schema = self._schema(self._kinds)
        parts = [pa.table(columns.conformed(table, schema, sparse=True)) for table in tables if len(table)]
        return pa.concat_tables(parts) if parts else pa.table({})

    def _schema(self, kinds: dict[str, pa.DataType]) -> pa.Schema:
        return pa.schema({name: kinds.get(name, pa.null()) for name in self._wanted or kinds})

    def _learn(self, table: pa.Table) -> None:
        """Raises Malformed, having learnt nothing, if it does not fit."""
        if self._wanted:
            table = table.select([name for name in self._wanted if name in table.column_names])
        if all(column.null_count for column in table.columns) and _has_empty_row(table):
            raise Malformed(f"it has no value for {', '.join(self._wanted or ['any column'])}")
        kinds = columns.merged([pa.schema(self._kinds), table.schema], union=True, typed=True) | self._types
        for name, kind in zip(table.column_names, table.schema.types, strict=True):
            if name not in self._types and pa.types.is_string(kinds[name]) and pa.types.is_primitive(kind):
                raise Malformed(f'its column "{name}" is {kind} and not text; name a type in `types`')
        columns.conformed(table, self._schema(kinds), sparse=True)
        self._kinds = kinds

    def _parsed(self, items: list[Any], places: Any, bad: dict[int, str]) -> list[_Piece]:
        """All at once, which is fast. What fails is halved until the bad records stand alone."""
        if not len(places):
            return []
        some = items if len(places) == len(items) else [items[place] for place in places]
        try:
            return [_Piece(places, *self._parse(some))]
        except _UNREADABLE as error:
            return self._halved(items, places, bad, error)

    def _halved(self, items: list[Any], places: Any, bad: dict[int, str], error: Exception) -> list[_Piece]:
        if len(places) == 1:
            bad[int(places[0])] = "it has no value" if items[places[0]] is None else reason(error)
            return []
        return [piece for half in np.array_split(places, 2) for piece in self._parsed(items, half, bad)]

    def _parse(self, items: list[Any]) -> tuple[pa.Table, Any]:
        if self._decoder:
            return _from_rows(items), 1
        if self._format == "raw":
            return pa.table({"value": pa.array(items, pa.binary())}), 1
        if self._format == "json":
            return self._from_json(items), 1
        tables = [pa.ipc.open_stream(item).read_all() for item in items]
        (table := pa.concat_tables(tables)).validate(full=True)
        return table, [len(each) for each in tables]

    def _from_json(self, values: list[bytes]) -> pa.Table:
        if len(values) == 1:  # Python's parser says more of what is wrong, and takes NaN
            try:
                row = json.loads(values[0].removeprefix(codecs.BOM_UTF8).decode())
            except (ValueError, AttributeError, RecursionError) as error:
                raise Malformed(f"it is not JSON in UTF-8 ({getattr(error, 'msg', error)})") from None
            if not isinstance(row, dict):
                raise Malformed("it is not a JSON object")
            return _from_rows([row])
        text = b"\n".join(values)
        if {value[:1] for value in values} != {b"{"}:  # an empty value and a doubled one would cancel out
            raise Malformed("not all are objects")
        table = _read_json(text, pa.schema({}))
        # pyarrow takes text that looks like a time for one, which would make a bad record of any that does not.
        if times := {each.name: plain for each in table.schema if (plain := _untimed(each.type)) != each.type}:
            table = _read_json(text, pa.schema(times)).select(table.column_names)
        if len(table) != len(values):
            raise Malformed("not all are one object")
        return table

    @staticmethod
    def _by_decoder(decoder: Decoder, values: list[bytes], bad: dict[int, str]) -> list[Any]:
        rows: list[Any] = []
        for value in values:
            try:
                rows.append(decoder(value))
            except Exception as error:  # whatever the user's code raises
                bad[len(rows)] = f"the decoder raised {type(error).__name__}: {reason(error)}"
                rows.append(None)
        return rows


def _read_json(text: bytes, known: pa.Schema) -> pa.Table:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    table = pyarrow.json.read_json(pa.BufferReader(text), reading, pyarrow.json.ParseOptions(known))
    table.validate(full=True)  # the parser lets text through that is not UTF-8
    return table


def _has_empty_row(table: pa.Table) -> bool:
    return not table.columns or bool(pc.any(reduce(pc.and_, map(pc.is_null, table.columns))).as_py())


def _untimed(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(_untimed(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct({each.name: _untimed(each.type) for each in kind})
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _from_rows(rows: list[Any]) -> pa.Table:
    array = pa.array(rows)
    if not pa.types.is_struct(array.type) or array.null_count:
        raise Malformed("the decoder returned no dict of columns")
    table = pa.Table.from_struct_array(array)
    return table.select(list(dict.fromkeys([*rows[0], *table.column_names])))  # pyarrow 21 sorts them
