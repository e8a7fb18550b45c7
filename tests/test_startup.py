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
    # Without `site`: what a machine's .pth files import, for its certificates or for coverage, is not our doing.
    source = f"import sys; sys.path[:] = {sys.path!r}; import {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", source], text=True).split()
    assert unwanted.intersection(loaded) == set()
