"""Ranks, shuffling and positions, on real files."""

import json
import threading
from itertools import islice
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.support import FORMATS, Remote, counted_while, ids_of, write_ids
from tests.support.waiting import eventually
from yarnml import UsageError, data
from yarnml.data import background
from yarnml.data.ranks import find_rank


def run(folder, attempts, size, **options):
    """Each attempt is a number of ranks, and the steps that they take before they die."""
    position, seen = None, []
    for count, steps in attempts:
        ranks = [data.open(folder, rank=rank, ranks=count, position=position, **options) for rank in range(count)]
        taken = [list(islice(rank.batches(size), steps)) for rank in ranks]
        assert len({len(batches) for batches in taken}) == 1
        seen += [each for batches in taken for each in ids_of(batches)]
        [position] = map(json.loads, {json.dumps(rank.position()) for rank in ranks})
    return seen, position


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("format_name", FORMATS)
def test_every_row_is_seen_once_through_restarts_with_other_numbers_of_ranks(tmp_path, format_name, shuffle):
    folder = write_ids(tmp_path, format_name, [101, 3, 0, 47])
    seen, position = run(folder, [(1, 3), (3, 2), (2, None)], 8, shuffle=shuffle)
    assert sorted(seen) == list(range(151))
    assert data.open(folder, shuffle=shuffle, position=position).epoch == 1


@pytest.mark.parametrize("format_name", ["parquet", "csv"])
def test_the_same_holds_for_filtered_files_that_are_larger_than_the_shuffle_buffer(tmp_path, format_name):
    folder = write_ids(tmp_path, format_name, [330_000, 200_000])
    options = {"shuffle": True, "shuffle_buffer": "1m", "filters": [("id", ">=", 10)]}
    seen, _ = run(folder, [(1, 9), (2, None)], 20_000, **options)
    assert sorted(seen) == list(range(10, 530_000))


def test_the_order_follows_from_the_seed_and_the_epoch(tmp_path):
    folder = write_ids(tmp_path, "parquet", [50, 50])

    def order(seed, epoch):
        return tuple(ids_of(data.open(folder, shuffle=True, seed=seed).batches(7, epoch=epoch)))

    assert order(0, 0) == order(0, 0)
    assert len({order(0, 0), order(0, 1), order(1, 0), tuple(range(100))}) == 4


@pytest.mark.parametrize(
    ("format_name", "files"), [("parquet", 1), ("parquet", 10), ("csv", 10), ("csv", 100), ("files", 1)]
)
def test_rows_sorted_by_label_are_mixed_in_every_batch(tmp_path, format_name, files):
    dataset = data.open(write_ids(tmp_path, format_name, [1000 // files] * files), shuffle=True)
    assert min(len({each // 100 for each in ids_of([batch])}) for batch in dataset.batches(100)) >= 9


def test_sorted_rows_that_outgrow_the_buffer_are_mixed_from_the_gentle_start_on_and_resume(tmp_path):
    folder, options = write_ids(tmp_path, "csv", [9000] * 200), {"shuffle": True, "shuffle_buffer": "1m"}
    dataset = data.open(folder, **options)
    tenths = [len({each // 180_000 for each in ids_of([batch[:300]])}) for batch in dataset.batches(18_000)]
    assert (min(tenths) >= 6, sum(tenths) / len(tenths) >= 9.5) == (True, True), tenths
    assert sorted(run(folder, [(1, 3), (2, None)], 50_000, **options)[0]) == list(range(1_800_000))


def test_a_rare_label_is_spread_over_the_whole_epoch(tmp_path):
    dataset = data.open(write_ids(tmp_path, "parquet", [950, 50]), shuffle=True)
    assert {sum(each >= 950 for each in ids_of([batch])) for batch in dataset.batches(100)} <= {4, 5, 6}


def test_one_large_row_group_is_shuffled_whole(tmp_path):
    rows = {"noise": [Random(n).randbytes(1000) for n in range(12_000)], "id": range(12_000)}
    pq.write_table(pa.table(rows), tmp_path / "a.parquet")
    first = next(data.open(tmp_path, shuffle=True, shuffle_buffer="16m").batches(200))
    assert {each // 1200 for each in ids_of([first])} == set(range(10))


def test_the_dropped_rows_differ_from_epoch_to_epoch(tmp_path):
    dataset = data.open(write_ids(tmp_path, "parquet", [1] * 11), shuffle=True)
    assert {each for epoch in range(3) for each in ids_of(dataset.batches(5, epoch=epoch, drop_last=True))} == {
        *range(11)
    }


def test_a_position_serves_its_own_epoch_alone_and_can_be_asked_for_an_earlier_step(tmp_path):
    dataset = data.open(folder := write_ids(tmp_path, "parquet", [20]))
    assert data.open(folder, position=dataset.position()).epoch == 0
    list(dataset.batches(4, epoch=3))
    resumed = data.open(folder, position=dataset.position(2))
    assert (resumed.epoch, ids_of(resumed.batches(5))) == (3, list(range(8, 20)))
    assert ids_of(resumed.batches(5, epoch=4)) == list(range(20))


def test_a_position_is_refused_where_it_would_mean_other_rows(tmp_path):
    position = data.open(folder := write_ids(tmp_path, "parquet", [20])).position()
    for options, words in [
        ({"shuffle": True}, "`seed`"),
        ({"filters": [("id", ">", 1)]}, "`filters`"),
        ({"position": position | {"format": 2}}, "later yarnml"),
        ({"position": position | {"left": [[0, 5, 21]]}}, "damaged"),
    ]:
        with pytest.raises(UsageError, match=words):
            data.open(folder, **{"position": position} | options).batches(1).__next__()
    with pytest.raises(UsageError, match="files have changed"):
        data.open(write_ids(tmp_path, "parquet", [20, 1]), position=position)
    with pytest.raises(UsageError, match="only a job's master"):
        data.open(folder, rank=0, ranks=2, even=False).position()


def test_fewer_rows_than_ranks_is_no_step_for_any_and_a_warning(tmp_path, caplog):
    assert run(write_ids(tmp_path, "csv", [2]), [(3, None)], 4)[0] == []
    assert "Rank 2 of 3 gets no batch" in caplog.text


CLUSTER = {"chief": ["a:1"], "worker": ["b:1", "c:1"], "ps": ["d:1"]}


def tf_config(cluster, role, index):
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})}


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, (0, 1)),
        ({"RANK": "2", "WORLD_SIZE": "4", "YARNML_CLUSTER": "{}"}, (2, 4)),
        ({"HOROVOD_RANK": "1", "HOROVOD_SIZE": "2"}, (1, 2)),
        ({"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "3"}, (1, 3)),
        (tf_config({"chief": ["a:1"], "worker": ["b:1"]}, "worker", 0), (1, 2)),
        (tf_config(CLUSTER, "chief", 0), (0, 1)),
        (tf_config(CLUSTER, "evaluator", 0), (0, 1)),
        ({"YARNML_CLUSTER": json.dumps(CLUSTER), "YARNML_ROLE": "worker", "YARNML_INDEX": "1"}, (2, 3)),
    ],
)
def test_the_rank_is_the_launchers_unless_it_is_given(monkeypatch, env, expected):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert (find_rank(None, None), find_rank(None, 1)) == (expected, (0, 1))


def test_prefetch_runs_ahead_by_a_bounded_amount_and_ends_with_its_consumer(tmp_path, remote):
    write_ids(tmp_path, "csv", [10] * 200)
    others = set(threading.enumerate())
    batches = data.open(remote).batches(5)
    Remote.reads.clear()
    assert counted_while(lambda: next(batches))["rows"] == 5
    eventually(lambda: len({path for path, _, _ in Remote.reads}) > 16)
    batches.close()
    eventually(lambda: set(threading.enumerate()) <= others)
    assert len({path for path, _, _ in Remote.reads}) <= 20


def test_memory_does_not_grow_with_the_data(tmp_path):
    pq.write_table(pa.table({"x": [Random(n).randbytes(1000) for n in range(1000)]}), tmp_path / "one.parquet")
    (folder := tmp_path / "copies").mkdir()
    for number in range(800):
        (folder / f"{number}.parquet").symlink_to(tmp_path / "one.parquet")
    before, batches = pa.total_allocated_bytes(), data.open(folder, shuffle=True, shuffle_buffer="32m").batches(1000)
    assert max(pa.total_allocated_bytes() - before for _ in batches) < 300 << 20  # two windows of open shards


def test_a_long_wait_says_what_it_is_for_and_is_counted(tmp_path, remote, monkeypatch, caplog):
    dataset, read = data.open(f"{remote}/{write_ids(tmp_path / 'in', 'csv', [3]).name}"), Remote.cat_file
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0.01)
    monkeypatch.setattr(
        Remote, "cat_file", lambda *args, **span: eventually(lambda: caplog.text) and read(*args, **span)
    )
    assert counted_while(lambda: list(dataset.batches(3)))["seconds_waiting"] > 0
    assert f"Still waiting for {remote}/in/part-000.csv" in caplog.text
