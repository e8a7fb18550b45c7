import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import yarnml as api
from yarnml.hadoop.storage import Location
from yarnml.shipping.versions import versions


def publish(home, text, **options):
    with api.models.publish(home, **options) as folder:
        (folder / "weights").write_text(text)


def contents(home):
    return {path.name: (path / "weights").read_text() for path in home.iterdir()}


def test_versions_are_numbered_and_only_the_newest_are_kept(tmp_path):
    for number in range(1, 12):
        publish(tmp_path / "digits", f"model {number}", keep=3)
    assert contents(tmp_path / "digits") == {"9": "model 9", "10": "model 10", "11": "model 11"}


def test_versions_are_folders_that_start_with_a_number_in_natural_order(tmp_path, write):
    for name in ("10", "9", "v1.10", "v1.9", "2026-12-29", "2026-2-1", ".11.partial", "_logs", "variables"):
        write(f"digits/{name}/weights")
    write("digits/99")
    home = Location.parse(str(tmp_path / "digits"))
    assert [each.name for each in versions(home)] == ["v1.9", "v1.10", "9", "10", "2026-2-1", "2026-12-29"]
    publish(str(home), "next", keep=None)
    assert [each.name for each in versions(home)[-2:]] == ["2026-12-29", "2027"]


def test_publishers_that_race_each_get_a_number(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: publish(tmp_path / "digits", text, keep=None), "abcdefgh"))
    found = contents(tmp_path / "digits")
    assert (sorted(found), sorted(found.values())) == (list("12345678"), list("abcdefgh"))


def test_a_block_that_fails_or_writes_nothing_publishes_nothing(tmp_path):
    with pytest.raises(TypeError):
        publish(tmp_path / "digits", None)
    with pytest.raises(api.UsageError, match="Nothing was published"), api.models.publish(tmp_path / "digits"):
        pass
    assert not (tmp_path / "digits").exists()


def test_what_a_killed_publisher_left_is_removed_after_a_day(tmp_path, write):
    old, recent = (write(f"digits/.{digit * 32}.partial/weights").parent for digit in "01")
    os.utime(old, (0, 0))
    publish(tmp_path / "digits", "model")
    assert (old.exists(), recent.exists()) == (False, True)


def test_a_file_in_the_next_versions_place_is_named(tmp_path, write):
    write("digits/1")
    with pytest.raises(api.UsageError, match="digits/1 is a file"):
        publish(tmp_path / "digits", "model")
    assert [path.name for path in (tmp_path / "digits").iterdir()] == ["1"]
