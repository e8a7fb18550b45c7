import re
from pathlib import Path

import yarnml

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/spark.md").read_text()


def test_the_tests_that_the_manual_names_exist():
    defined = {name for path in ROOT.glob("tests/*/*.py") for name in re.findall(r"def (test_\w+)", path.read_text())}
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/tensorflowonspark.md").read_text()))
    assert named
    assert named - defined == set()


def test_every_public_name_is_in_a_table():
    names = [*yarnml.spark.__all__, *(name for name in dir(yarnml.spark.Cluster) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"^\| `{name}\b", PAGE, re.MULTILINE)] == []
