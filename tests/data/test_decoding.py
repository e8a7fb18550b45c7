"""From a topic's values to rows, and which records are bad."""

import json

import pyarrow as pa
import pytest

from yarnml.data.kafka.decoding import Decoding
from yarnml.errors import UsageError

GOOD = [b'{"x": 1}', b'{"x": 2}', b'{"x": 3}']


@pytest.mark.parametrize(
    "bad",
    [
        b"",
        None,
        b"{",
        b"[1]",
        b"7",
        b"{}",
        b'{"x": "one"}',
        b'{"x": [1]}',
        b'{"x": 1}{"x": 1}',
        b'{"x": 1, "y": "\xff"}',
    ],
)
@pytest.mark.parametrize("place", range(4))
def test_a_bad_record_is_singled_out_wherever_it_stands(bad, place):
    decoded = Decoding("json", None, [], {}).decode([*GOOD[:place], bad, *GOOD[place:]])
    assert (list(decoded.bad), decoded.table.to_pydict()) == ([place], {"x": [1, 2, 3]})
    assert list(decoded.owners) == [each for each in range(4) if each != place]


def test_a_late_float_widens_the_tables_that_came_before_it():
    decoding = Decoding("json", None, [], {})
    tables = [decoding.decode(values).table for values in (GOOD, [], [b"{", b'{"x": 4.5}'])]
    assert decoding.joined(tables).to_pydict() == {"x": [1, 2, 3, 4.5]}


def test_an_empty_value_and_a_doubled_one_do_not_cancel_out():
    assert list(Decoding("json", None, [], {}).decode([b" ", b'{"x": 1}{"x": 2}', *GOOD]).bad) == [0, 1]


def test_json_as_producers_write_it():
    values = [b'\xef\xbb\xbf{"x": 1}', b'{\r\n  "x": 2\r\n}\r\n', b' {"x": NaN}', b'{"x": 4, "day": "2026-12-25"}']
    decoded = Decoding("json", None, [], {}).decode(values)
    assert (decoded.bad, decoded.table.schema) == ({}, pa.schema({"x": pa.float64(), "day": pa.string()}))


def test_whole_numbers_widen_to_floats_unless_their_type_was_named():
    for types, bad in (({}, []), ({"x": pa.int32()}, [1])):
        decoding = Decoding("json", None, [], types)
        decoding.decode(GOOD)
        decoded = decoding.decode([b'{"x": 4}', b'{"x": 4.5}'])
        assert (list(decoded.bad), decoded.table["x"].to_pylist()) == (bad, [4, 4.5][: 2 - len(bad)])


def test_what_a_decoder_raises_or_fails_to_return_makes_a_bad_record():
    decoded = Decoding("json", json.loads, [], {}).decode([*GOOD, b"{", b"null", b"5"])
    assert (sorted(decoded.bad), len(decoded.table)) == ([3, 4, 5], 3)
    assert "the decoder raised JSONDecodeError" in decoded.bad[3]


def test_a_misspelt_column_is_an_error_and_not_a_column_of_nulls():
    with pytest.raises(UsageError, match=r'no column "lable".*did you mean "label"'):
        Decoding("json", None, ["x", "lable"], {}).decode([b'{"x": 1, "label": 0}'])
