import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.waiting import eventually, until_exists
from yarnml import folders
from yarnml.progress import Progress
from yarnml.shipping import cache


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def entry(name):
    return cache.cached(
        "archives", name, name, Progress(), lambda folder: (folder / name).write_text(name), holding=name
    )


def removed(yarnml, *options):
    return sorted((item["kind"], Path(item["path"])) for item in yarnml.json("clean", *options)["removed"])


def test_the_cache_loses_what_was_last_used_long_ago_and_what_was_never_finished(yarnml):
    old, reused, unfinished = map(entry, ("old", "reused", "unfinished"))
    unfinished.with_suffix(".whole").unlink()
    for path in (old.with_suffix(".whole"), reused.with_suffix(".whole"), reused, reused / "reused"):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    entry("reused")
    assert removed(yarnml, "--dry-run") == [("cache", unfinished)]
    assert removed(yarnml, "--older-than=2d") == sorted([("cache", old), ("cache", unfinished)])
    assert [path.exists() for path in (old, reused, unfinished)] == [False, True, False]
    assert "has no unit" in yarnml("clean", "--older-than=7", code=2).stderr


def test_what_a_submission_has_taken_from_the_cache_stays_until_it_is_done(yarnml):
    with cache.keeping():
        taken = entry("taken")
        assert removed(yarnml, "--older-than=0s") == []
    result = yarnml("clean", "--older-than=0s")
    assert result.stdout == f"cache          0.0 MB  {taken}\nRemoved 1 item, 0.0 MB.\n"
    assert "only this machine was looked at" in result.stderr


def test_a_local_job_keeps_its_environment_and_uploads_until_it_is_dead(yarnml, spec, write, tmp_path):
    roles = {"first": {"command": "echo half > $YARNML_OUTPUT_MODEL/part"}, "worker": {"after": "first"}}
    python = {"requirements": write("requirements.txt").name}
    path = spec(
        command=f"echo up; {until_exists(tmp_path / 'go')}", python=python, outputs={"model": "model"}, roles=roles
    )
    job_id = yarnml.detach("--local", path)
    yarnml.wait_for_log(job_id, "up")
    assert removed(yarnml, "--older-than=0s") == []

    home, uploads = folders.local_jobs() / job_id, tmp_path / f".model.{job_id}"
    os.killpg(int((home / "alive").read_text()), signal.SIGKILL)
    eventually(lambda: yarnml.json("status", job_id)["state"] == "FAILED")

    # As if it had died while publishing: first with the old model moved aside, and then with that put back.
    write(uploads / "all/part")
    write(uploads / "replaced/part", "the only copy")
    assert f"Move file://{uploads}/replaced back" in yarnml("clean", "--older-than=0s").stderr
    assert list(folders.cache().glob("environments/*/bin")) == []
    (uploads / "replaced").rename(tmp_path / "model")
    assert removed(yarnml) == []
    assert removed(yarnml, "--older-than=0s") == [("output", uploads), ("staging", home / "run")]
    assert (uploads.exists(), (tmp_path / "model/part").read_text()) == (False, "the only copy")
    assert yarnml.json("status", job_id)["cause"]["kind"] == "master"


def test_the_private_folder_of_a_submitter_goes_once_it_has_been_killed(yarnml):
    source = "from yarnml.client.sending import scratch\nwith scratch.scratch_folder() as path: input(f'{path}\\n')"
    with subprocess.Popen([sys.executable, "-c", source], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as submitter:
        folder = Path(submitter.stdout.readline().decode().strip())
        assert removed(yarnml) == []
        submitter.kill()
    assert (removed(yarnml), folder.exists()) == ([("staging", folder)], False)
