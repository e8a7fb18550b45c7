"""Positions in checkpoints' folders."""

import json
import os
from pathlib import Path

import pytest

from tests.data.support import ids_of, write_ids
from yarnml import UsageError, data
from yarnml.checkpoint import Checkpoint
from yarnml.protocol.offsets import Offsets, Span

SAMPLE = Path(__file__).with_name("samples") / "position-format-1"


@pytest.fixture
def rows(tmp_path):
    for path in write_ids(tmp_path / "rows", "csv", [9, 4, 7]).iterdir():
        os.utime(path, (1_700_000_000, 1_700_000_000))
    return tmp_path / "rows"


def test_a_stored_position_of_format_1_leaves_the_same_rows(rows):
    resumed = data.open(rows, shuffle=True, seed=3, position=SAMPLE)
    assert (resumed.epoch, sorted(ids_of(resumed.batches(4)))) == (2, [3, 4, 5, 6, 8, 10, 15, 19])


def test_a_position_is_found_in_a_checkpoint_or_any_of_its_parts(rows, tmp_path):
    next((dataset := data.open(rows)).batches(5))
    (part := tmp_path / "saved/part-1").mkdir(parents=True)
    dataset.save_position(part)
    for folder in (part, part.parent):
        assert ids_of(data.open(rows, position=Checkpoint(1, folder)).batches(50)) == list(range(5, 20))


def test_a_checkpoint_without_a_whole_position_is_never_taken_for_the_start(rows, write, tmp_path):
    with pytest.raises(UsageError, match=r"has no data\.position\.json. Call save_position"):
        data.open(rows, position=tmp_path)
    with pytest.raises(UsageError, match="is damaged"):
        data.open(rows, position=write("data.position.json", '{"vers').parent)


def test_one_data_sets_position_never_replaces_anothers(rows, tmp_path):
    for _ in range(2):
        data.open(rows).save_position(tmp_path)
    with pytest.raises(UsageError, match="another data set's"):
        data.open(rows, filters=[("id", "<", 5)]).save_position(tmp_path)
    assert data.open(rows, position=tmp_path / "data.position.json").epoch == 0


def test_a_topics_position_of_format_1_opens():
    stored = Path(__file__).with_name("samples") / "topic-position-format-1/events.position.json"
    assert Offsets.from_dict(json.loads(stored.read_text())) == Offsets({0: 20, 1: 7}, [Span(0, 10, 0b101)], bad=1)
