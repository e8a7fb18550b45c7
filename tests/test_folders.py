import os

import pytest

from yarnml import folders
from yarnml.errors import UsageError
from yarnml.hadoop.config import SANDBOX_IS_UP, HadoopConfig
from yarnml.sandbox.sandbox import Sandbox


@pytest.mark.parametrize(
    ("cache", "sandbox"),
    [
        ("/home/ana/.cache", "/home/ana/.cache/yarnml/sandbox"),
        ("/home/Ana Lee/.cache", f"/var/tmp/yarnml-sandbox-{os.geteuid()}"),
        ("/home/CORP\\ana/.cache", f"/var/tmp/yarnml-sandbox-{os.geteuid()}"),
    ],
)
def test_the_sandbox_is_in_the_cache_unless_hadoop_cannot_run_there(monkeypatch, cache, sandbox):
    monkeypatch.delenv("YARNML_SANDBOX")
    monkeypatch.setenv("XDG_CACHE_HOME", cache)
    assert str(folders.sandbox()) == sandbox


def test_another_users_sandbox_is_never_used(write, monkeypatch):
    monkeypatch.setenv("YARNML_SANDBOX", str(write(f"sandbox/{SANDBOX_IS_UP}").parent))
    assert HadoopConfig.find().is_sandbox

    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert HadoopConfig.find() is None
    with pytest.raises(UsageError, match="is another user's"):
        Sandbox()
