"""`infer` in one process: what the function may return, and what becomes of a folder that is in the way."""

import json
import shutil
from datetime import datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.support import FORMATS, write_ids
from yarnml import UsageError, data
from yarnml.data.inference import writing
from yarnml.data.inference.folder import Folder, claim
from yarnml.data.inference.manifest import Manifest, Recipe
from yarnml.hadoop.storage import Location

SAMPLE = Path(__file__).with_name("samples") / "inference-format-1/_yarnml.json"


class Doubler:
    def __init__(self, fails_at=None):
        self.seen, self._fails_at = [], fails_at

    def __call__(self, batch):
        ids = [int(each) for each in batch.columns[-1].to_pylist()]
        if self._fails_at in ids:
            raise RuntimeError("the model broke")
        self.seen += ids
        return np.array(ids) * 2


@pytest.fixture
def rows(tmp_path):
    return write_ids(tmp_path / "rows", "parquet", [10, 10, 0, 10])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "scores"


def predictions(folder):
    assert (folder / "_SUCCESS").exists()
    return pq.read_table(folder)["prediction"].to_pylist()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format_name", FORMATS)
def test_each_row_of_any_format_is_scored_once(format_name, tmp_path, out):
    data.open(write_ids(tmp_path / "rows", format_name, [70, 1, 59])).infer(Doubler(), out, batch_size=16)
    assert predictions(out) == list(range(0, 260, 2))


def test_the_folder_has_the_kept_columns_a_part_for_each_shard_with_rows_and_markers(rows, out):
    data.open(rows).infer(Doubler(), out, keep=["id"])
    assert pq.read_table(out).to_pydict() == {"id": list(range(30)), "prediction": list(range(0, 60, 2))}
    assert sorted(path.name for path in out.iterdir()) == [
        *("_SUCCESS", "_common_metadata", "_yarnml.json"),
        *("part-00000.parquet", "part-00001.parquet", "part-00003.parquet"),
    ]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (["a", None], {"prediction": ["a", None]}),
        (np.array(["a", "b"]), {"prediction": ["a", "b"]}),
        (np.arange(4).reshape(2, 2).T, {"prediction": [[0, 2], [1, 3]]}),
        (np.arange(4).reshape(2, 1, 2), {"prediction": [[[0, 1]], [[2, 3]]]}),
        (np.ma.array([1, 2], mask=[False, True]), {"prediction": [1, None]}),
        ({"a": np.ones(2, np.float16), "b": pa.chunked_array([[1], [2]])}, {"a": [1.0, 1.0], "b": [1, 2]}),
        (pa.record_batch({"a": [1, 2]}), {"a": [1, 2]}),
        (pa.table({"a": pa.array(["x", "x"]).dictionary_encode()}), {"a": ["x", "x"]}),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}, index=[7, 3]), {"a": [1, None]}),
    ],
)
def test_what_a_function_may_return(result, expected, tmp_path, out):
    data.open(write_ids(tmp_path / "rows", "csv", [2])).infer(lambda batch: result, out)
    assert pq.read_table(out).to_pydict() == expected


def test_a_function_may_use_its_buffer_again(rows, out):
    buffer = np.zeros(5, np.int64)
    data.open(rows).infer(lambda batch: np.add(batch["id"].to_numpy(), 0, out=buffer), out, batch_size=5)
    assert predictions(out) == list(range(30))


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda batch: np.zeros(3), '3 values of "prediction" for a batch of 10 rows'),
        (lambda batch: None, "it is None"),
        (lambda batch: np.float32(1), "a single value"),
        (lambda batch: (np.zeros(10), np.zeros(10)), "it is a tuple"),
        (lambda batch: {}, "no column"),
        (lambda batch: {0: np.zeros(10)}, "a column called 0"),
        (lambda batch: {"ID": np.zeros(10)}, 'two columns called "id"'),
        (lambda batch: [[]] * 10, "tell no type"),
        (lambda batch: {f"from{batch['id'][0]}": np.zeros(10)}, "has the columns id, from10"),
        (lambda batch: [0.5 if batch["id"][0].as_py() else 0] * 10, "is int64 in the output so far, and double"),
        (lambda batch: ["1" if batch["id"][0].as_py() else 0] * 10, "is int64 in the output so far, and string"),
        (lambda batch: [{f"from{batch['id'][0]}": 1}] * 10, "in the output so far, and struct<from10"),
    ],
)
def test_a_result_that_does_not_fit_is_explained(function, complaint, rows, out):
    with pytest.raises(UsageError, match=complaint):
        data.open(rows).infer(function, out, keep=["id"])
    assert not (out / "_SUCCESS").exists()


def test_later_batches_take_the_first_ones_types(rows, out):
    data.open(rows).infer(lambda batch: [{0: 0.5, 10: 1, 20: None}[batch["id"][0].as_py()]] * 10, out)
    assert predictions(out) == [0.5] * 10 + [1.0] * 10 + [None] * 10
    assert {pq.read_schema(part).types[0] for part in out.glob("part-*")} == {pa.float64()}


def test_types_that_spark_cannot_read_become_ones_that_it_can(tmp_path, out):
    at = pa.array([1_000_001_999], pa.timestamp("ns"))
    tensor = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((1, 2), np.float16))
    table = pa.table({"at": at, "in": pa.StructArray.from_arrays([at], ["at"]), "time": [time(5)], "tensor": tensor})
    pq.write_table(table, tmp_path / "rows.parquet")
    data.open(tmp_path / "rows.parquet").infer(lambda batch: np.ones((1, 1), np.float16), out, keep=table.column_names)
    written, when = pq.read_table(out), datetime(1970, 1, 1, 0, 0, 1, 1)
    assert written.schema.types == [
        *(pa.timestamp("us"), pa.struct({"at": pa.timestamp("us")}), pa.string()),
        *[pa.list_(pa.float32())] * 2,
    ]
    assert list(written.to_pylist()[0].values()) == [when, {"at": when}, "05:00:00.000000", [1, 1], [1]]


def test_a_large_part_is_written_in_row_groups(tmp_path, out, monkeypatch):
    monkeypatch.setattr(writing, "_ROW_GROUP_BYTES", 800)
    data.open(write_ids(tmp_path / "rows", "csv", [1000])).infer(Doubler(), out, batch_size=50)
    assert pq.ParquetFile(out / "part-00000.parquet").num_row_groups == 10
    assert predictions(out) == list(range(0, 2000, 2))


def test_a_filter_that_leaves_no_row_gives_an_empty_output(rows, out, caplog):
    data.open(rows, filters=[("id", "<", 0)]).infer(Doubler(), out, keep=["id"])
    assert (pq.read_table(out).to_pydict(), (out / "_SUCCESS").exists()) == ({"id": []}, True)
    assert "no row to score" in caplog.text


def test_a_rerun_does_only_the_missing_shards(rows, out):
    with pytest.raises(RuntimeError, match="the model broke"):
        data.open(rows).infer(Doubler(fails_at=15), out)
    assert not (out / "_SUCCESS").exists()
    data.open(rows).infer(model := Doubler(), out, batch_size=3)
    assert (model.seen, predictions(out)) == (list(range(10, 30)), list(range(0, 60, 2)))


def test_a_whole_output_of_the_same_version_is_left_alone_or_mended(rows, out):
    data.open(rows).infer(Doubler(), out, version=7)
    before = {path: path.stat().st_mtime_ns for path in out.iterdir()}
    data.open(rows).infer(model := Doubler(), out, version=7)
    assert (model.seen, {path: path.stat().st_mtime_ns for path in out.iterdir()}) == ([], before)

    (out / "part-00001.parquet").unlink()
    with pytest.raises(RuntimeError):
        data.open(rows).infer(Doubler(fails_at=10), out, version=7)
    assert not (out / "_SUCCESS").exists()
    data.open(rows).infer(model, out, version=7)
    assert (model.seen, predictions(out)) == (list(range(10, 20)), list(range(0, 60, 2)))


def test_a_run_that_wrote_no_part_is_in_nobodys_way(rows, out):
    with pytest.raises(RuntimeError):
        data.open(rows).infer(Doubler(fails_at=5), out, batch_size=5)
    data.open(rows).infer(lambda batch: ["text"] * len(batch), out, keep=["id"])
    assert predictions(out) == ["text"] * 30


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda rows, out: {"version": 2}, "another `version`"),
        (lambda rows, out: {"keep": ["id"]}, "another `keep`"),
        (lambda rows, out: (rows / "part-002.parquet").unlink(), "other files in the input"),
        (lambda rows, out: (out / "more.parquet").touch(), "also holds more.parquet"),
        (lambda rows, out: (out / "_yarnml.json").unlink(), "already holds _SUCCESS"),
        (lambda rows, out: (out / "_yarnml.json").write_text("{") and None, "damaged manifest"),
        (lambda rows, out: (out / "_yarnml.json").write_text('{"format": 2}') and None, "later yarnml"),
    ],
)
def test_other_output_is_refused_unless_it_is_to_be_overwritten(change, complaint, rows, out):
    data.open(rows).infer(lambda batch: np.zeros(len(batch)), out, version=1)
    options, before = {"version": 1} | (change(rows, out) or {}), contents(out)
    with pytest.raises(data.DataError, match=f"{complaint}.*overwrite=True"):
        data.open(rows).infer(Doubler(), out, **options)
    assert contents(out) == before
    data.open(rows).infer(Doubler(), out, overwrite=True, **options)
    assert predictions(out) == list(range(0, 60, 2))


def test_a_whole_output_is_refused_if_it_was_read_otherwise_or_its_model_is_unknown(rows, out):
    data.open(rows).infer(Doubler(), out)
    with pytest.raises(data.DataError, match="other options to open"):
        data.open(rows, filters=[("id", ">", 3)]).infer(Doubler(), out)
    with pytest.raises(data.DataError, match="no `version` to tell"):
        data.open(rows).infer(Doubler(), out)


def test_the_old_output_is_kept_until_the_new_one_is_whole(rows, out, tmp_path):
    write_ids(out / "dt=1", "parquet", [3])
    before = contents(out)
    for _ in range(2):
        with pytest.raises(RuntimeError):
            data.open(rows).infer(Doubler(fails_at=15), out, overwrite=True)
        assert before in map(contents, (tmp_path / ".scores.replaced").iterdir())
    data.open(rows).infer(Doubler(), out)
    assert (predictions(out), sorted(tmp_path.iterdir())) == (list(range(0, 60, 2)), [rows, out])


@pytest.mark.parametrize("name", ["notes.txt", ".git/HEAD", "table/part-0.parquet", "dt=1/part-0.csv"])
def test_nothing_but_parquet_is_ever_overwritten(name, rows, out, write):
    precious = write(f"scores/{name}", "precious")
    with pytest.raises(data.DataError, match="is not overwritten"):
        data.open(rows).infer(Doubler(), out, overwrite=True)
    assert precious.read_text() == "precious"


def test_the_output_may_not_overlap_the_input(rows, tmp_path):
    (tmp_path / "link").symlink_to(rows)
    for source, destination in [(rows, rows), (rows, tmp_path), (rows, rows / "in"), (f"{tmp_path}/r*", "link")]:
        with pytest.raises(UsageError, match="overlaps the input"):
            data.open(source).infer(Doubler(), tmp_path / destination, overwrite=True)
    data.open(f"{tmp_path}/r*").infer(Doubler(), tmp_path / "beside")
    assert len(predictions(tmp_path / "beside")) == 30


def test_mistaken_options_are_refused_before_anything_is_written(rows, out):
    for options, complaint in [
        ({"keep": "id"}, "a list of columns"),
        ({"keep": ["ids"]}, 'no column "ids"; did you mean "id"'),
        ({"batch_size": 0}, "cannot have 0 rows"),
        ({"version": object()}, "`version` is text"),
        ({"function": "model"}, "a function of a batch first"),
        ({"destination": "memory://scores"}, "renames that are atomic"),
    ]:
        with pytest.raises(UsageError, match=complaint):
            data.open(rows).infer(**{"function": Doubler(), "destination": out} | options)
    with pytest.raises(UsageError, match="Run in a job"):
        data.open(rows, rank=0, ranks=2).infer(Doubler(), out)
    assert not out.exists()


def test_a_part_that_goes_missing_meanwhile_is_no_success(rows, out):
    place, recipe = Location.parse(str(out)), Manifest.from_bytes(SAMPLE.read_bytes()).recipe
    folder = Folder(place, claim(place, recipe, 2, "job", overwrite=False)[0])
    folder.add("part-00000.parquet", [b"rows"])
    with pytest.raises(data.DataError, match=r"has lost part-00001\.parquet"):
        folder.finish(2, [], "job", pa.schema([]))
    assert not (out / "_SUCCESS").exists()


def test_a_zombie_replaces_no_part_and_adds_none_to_a_later_jobs_output(out):
    place, recipe = Location.parse(str(out)), Manifest.from_bytes(SAMPLE.read_bytes()).recipe
    first, _ = claim(place, recipe, 2, "first", overwrite=True)
    live, zombie = Folder(place, first), Folder(place, first)
    assert (live.add("part-00000.parquet", [b"live"]), zombie.add("part-00000.parquet", [b"late"])) == (True, False)
    assert claim(place, recipe, 2, "first", overwrite=True) == (first, [1])  # as its next master does
    assert (out / "part-00000.parquet").read_bytes() == b"live"

    assert claim(place, recipe, 2, "second", overwrite=True)[1] == [0, 1]
    with pytest.raises(data.DataError, match="begun it afresh"):
        zombie.add("part-00001.parquet", [b"late"])
    assert list(contents(out)) == ["_yarnml.json"]


def test_the_first_format_is_still_read_and_written(out):
    recipe = Recipe("hdfs://nn:8020/rows", "5d1f", "90ab", ["id"], "7", {"model": "c3e2"}, {})
    stored = json.loads(SAMPLE.read_text())
    assert json.loads(Manifest("4be0", "application_1_0001", recipe, [1]).to_bytes()) == stored
    shutil.copytree(SAMPLE.parent, out)
    (out / "part-00000.parquet").touch()
    (out / SAMPLE.name).write_text(json.dumps(stored | {"later": 1, "recipe": stored["recipe"] | {"later": 1}}))
    assert claim(Location.parse(str(out)), recipe, 3, None, overwrite=False) == ("4be0", [2])
