"""What each way in may import. Every module costs milliseconds, at each command or in each container."""

import subprocess
import sys

import pytest

HEAVY = {"cryptography", "fsspec", "grpc", "pathspec", "pyarrow", "pydantic", "rich", "yaml"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("yarnml.task", {*HEAVY, "dataclasses", "json", "pathlib", "socket", "tempfile"}),
        ("yarnml.cli", {*HEAVY, "json", "pathlib", "yarnml.protocol.plan"}),
        ("yarnml.client.reading.listing, yarnml.cli.watch", {*HEAVY, "asyncio", "yarnml.protocol.messages"}),
        ("yarnml.client.validation", {*HEAVY - {"pydantic", "yaml"}, "asyncio", "yarnml.protocol.messages"}),
        ("yarnml.client.submission", {*HEAVY - {"cryptography", "pydantic", "yaml"}, "yarnml.protocol.messages"}),
        ("yarnml.master.kinds", HEAVY),
    ],
)
def test_it_starts_without_what_it_may_never_need(module, unwanted):
    source = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, check=True).stdout.split()
    assert unwanted.intersection(loaded) == set()
