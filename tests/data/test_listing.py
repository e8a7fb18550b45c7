import json
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from tests.data.support import Remote, table_of
from yarnml import UsageError, data
from yarnml.data.listing import Listing, list_files
from yarnml.data.schedule import Rules, Schedule
from yarnml.data.shards import bundle, cut


@pytest.fixture
def days(write, tmp_path):
    for name in ("dt=1/h=00/a.csv", "dt=1/h=01/b.csv", "dt=2/h=00/c.csv", "dt=10/h=00/d.csv"):
        write(f"days/{name}", f"name\n{name[-5]}\n")
    for marker in ("_SUCCESS", "dt=1/_temporary/0/e.csv", "dt=1/h=00/.a.csv.crc", "f.csv._COPYING_", "dt=1_$folder$"):
        write(f"days/{marker}", "junk")
    return tmp_path / "days"


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        *[("", "abdc"), ("/", "abdc"), ("/dt=1", "ab"), ("/dt=?", "abc"), ("/*/h=00", "adc"), ("/**/[ad].csv", "ad")],
        *[("/dt={2,10}/*/*.csv", "dc"), ("/{dt=1/h=01,dt=2}", "bc"), ("/**", "abdc"), ("/dt=2/h=00/c.csv", "c")],
    ],
)
def test_a_glob_chooses_files_and_folders_and_never_sparks_markers(days, remote, pattern, names):
    for root in (days, f"file://{days}", f"{remote}/days"):
        assert "".join(table_of(f"{root}{pattern}")["name"]) == names


def test_a_name_that_exists_is_no_pattern_and_links_are_followed(write, tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/a.csv").symlink_to(write("run [1] #?;%20/a.csv", "x\n1\n"))
    (tmp_path / "linked/below").symlink_to(tmp_path / "run [1] #?;%20")
    assert table_of(tmp_path / "run [1] #?;%20") == {"x": [1]}
    assert table_of(tmp_path / "linked") == {"x": [1, 1]}


def test_partitions_are_columns(days, write):
    assert table_of(days) == {"name": list("abdc"), "dt": [1, 1, 10, 2], "h": [0, 1, 0, 0]}
    assert table_of(days, columns=["h"], types={"h": "string"}) == {"h": ["00", "01", "00", "00"]}
    write("cities/city=S%C3%A3o%2FPaulo/a.csv", "x\n1\n")
    folder = write("cities/city=__HIVE_DEFAULT_PARTITION__/a.csv", "x\n2\n").parents[1]
    assert table_of(folder) == {"x": [1, 2], "city": ["São/Paulo", None]}


def test_a_partition_that_a_filter_rules_out_is_never_read(days, remote):
    either = [[("dt", ">", 2)], [("h", "==", 1), ("name", "!=", "z")]]
    assert table_of(f"{remote}/days", filters=either)["name"] == ["b", "d"]
    assert {path[-5] for path, _, _ in Remote.reads} == {"b", "d"}
    with pytest.raises(data.DataError, match="no partition with data"):
        data.open(days, filters=[("dt", "==", 3)])


@pytest.mark.parametrize(
    ("path", "words"),
    [("nowhere", "does not exist"), ("unfinished", "is empty"), ("unfinished/*.orc", "matches no file")],
)
def test_an_input_with_nothing_in_it_is_refused_by_name(write, tmp_path, monkeypatch, path, words):
    write("unfinished/_temporary/a.csv", "x\n1\n")
    write("unfinished/part-0.csv")
    monkeypatch.setenv("YARNML_INPUT_TRAIN_SET", f"{tmp_path}/{path}")
    with pytest.raises(data.DataError, match=f'"train-set" .*{path[:7]}.* {words}'):
        data.open("train-set")
    with pytest.raises(data.DataError, match="set YARNML_INPUT_TRAINSET"):
        data.open("trainset")


def test_an_unknown_scheme_is_refused_without_its_secrets():
    with pytest.raises(UsageError, match=r"nothing://host/a\b") as refusal:
        data.open("nothing://ana:hunter2@host/a?signature=hunter2")
    assert "hunter2" not in str(refusal.value)


def test_a_stored_listing_of_format_1_opens():
    stored = (Path(__file__).with_name("samples") / "listing-format-1.json").read_bytes()
    expected = Listing("hdfs://nn:8020/days", ["dt=1/a.csv", "dt=2/b.csv"], [7, 9], ["1700000000000", "1700000001000"])
    assert Listing.from_bytes(zlib.compress(stored)) == expected


def test_a_listing_is_stored_with_a_version_and_tolerates_unknown_fields(days):
    listing = list_files(str(days))
    stored = json.loads(zlib.decompress(listing.to_bytes()))
    assert Listing.from_bytes(zlib.compress(json.dumps(stored | {"later": 1}).encode())) == listing
    with pytest.raises(data.DataError, match="later yarnml"):
        Listing.from_bytes(zlib.compress(json.dumps(stored | {"format": 2}).encode()))
    with pytest.raises(data.DataError, match="damaged"):
        Listing.from_bytes(listing.to_bytes()[:-5])


def test_a_large_listing_is_compact_and_all_of_it_is_dealt():
    count = 50_000
    sizes = [30_000 + n % 999 for n in range(count)]
    listing = Listing("hdfs://a/b", [f"dt={n // 1000}/part-{n:07}.parquet" for n in range(count)], sizes, ["1"] * count)
    assert len(listing.to_bytes()) < 12 * count
    for shards in (cut(sizes, [True] * count), bundle(sizes, scattered=True), bundle(sizes, scattered=False)):
        schedule = Schedule(
            Rules(32, ranks=3, seed=0, width=64), 0, [shard.size for shard in shards], range(len(shards)), None
        )
        windows = [window for rank in range(3) for window in schedule.shares(rank)[0].windows]
        dealt = [file for window in windows for lease in window.leases for file in shards[lease.shard].files]
        assert sorted(dealt) == list(range(count))


def test_listings_and_ledgers_need_no_pyarrow_and_reading_says_that_it_does():
    code = (
        "import sys; sys.modules['pyarrow'] = None; import yarnml.data.listing, yarnml.data.schedule; yarnml.data.open"
    )
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert errors.strip().endswith("Add it to this Python: pip install fsspec pyarrow")
