import getpass
import hashlib
import json
import time

import psutil
import pytest

from tests.support.waiting import until_exists
from yarnml.client import cleaning
from yarnml.client.usage import Usage
from yarnml.hadoop.storage import Location
from yarnml.progress import Progress
from yarnml.protocol.codec import encode
from yarnml.shipping.archive import Blob
from yarnml.shipping.claims import Claim, Submitter
from yarnml.shipping.store import Store

HOME = f"/user/{getpass.getuser()}"
STORE = f"{HOME}/.yarnml/store"
DAY = 86400


@pytest.fixture(autouse=True)
def _empty_home_and_own_cache(cluster, monkeypatch, tmp_path):
    """Other tests' files are moved aside, and the cache of whoever runs this is not the one that is cleaned."""
    cluster.kill_live_applications()
    cluster.hdfs.mkdirs(HOME, create_parent=True)
    cluster.hdfs.rename(HOME, f"{HOME}-aside", False)
    cluster.hdfs.mkdirs(HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    yield
    cluster.kill_live_applications()
    cluster.hdfs.delete(HOME, recursive=True)
    cluster.hdfs.rename(f"{HOME}-aside", HOME, False)


@pytest.fixture
def store():
    return Store.within(Location.parse(f"hdfs://{HOME}/.yarnml"))


def backdate(cluster, path, days):
    moment = int((time.time() - days * DAY) * 1000)
    cluster.hdfs.set_times(path, moment, moment)


def removed(yarnml, *options):
    """What went from HDFS, as kind and name."""
    items = yarnml.json("clean", *options)["removed"]
    return sorted((item["kind"], item["path"].rpartition("/")[2]) for item in items if item["kind"] != "cache")


def test_a_killed_jobs_leavings_go_and_a_live_job_loses_nothing(yarnml, spec, write, cluster, tmp_path):
    doomed_file, late_file = (hashlib.sha256(write(name, name).read_bytes()).hexdigest() for name in ("doomed", "late"))
    cluster.put(f"{HOME}/models/published/weights", b"precious")
    cluster.put(f"{HOME}/.skein/application_1_0001/environment.tar.gz", b"of another program that uses skein")
    backdate(cluster, f"{HOME}/.skein/application_1_0001", days=100)
    # The later role's file is fetched only after the cleaning.
    roles = {
        "first": {"command": f"echo up; {until_exists(tmp_path / 'go')}"},
        "worker": {"after": "first", "files": ["late"]},
    }
    live = yarnml.detach(spec(command="cat late", roles=roles))
    roles = {"first": {"command": "echo half > $YARNML_OUTPUT_MODEL/part"}, "worker": {"after": "first"}}
    output = {"model": f"hdfs://{HOME}/models/next"}
    doomed = yarnml.detach(spec(command="echo up; sleep 600", files=["doomed"], outputs=output, roles=roles))
    for job_id in (live, doomed):
        yarnml.wait_for_log(job_id, "up")
    assert removed(yarnml, "--older-than=0s", "--dry-run") == []

    # skein sometimes gets to remove its staging folder before YARN's SIGKILL comes. Stopped, it never does.
    [master] = cluster.processes("yarnml.master", doomed)
    next(parent for parent in psutil.Process(master).parents() if parent.name() == "java").suspend()
    cluster.tool("yarn", "application", "-kill", doomed)
    backdate(cluster, f"{STORE}/{doomed_file}", days=100)  # uploaded long ago, and used just now
    leavings = [("output", f".next.{doomed}"), ("staging", doomed)]
    for options in (["--dry-run"], []):  # a kill may also catch the master as it writes its record
        assert [item for item in removed(yarnml, *options) if item[0] != "upload"] == leavings
    assert (cluster.names_in(f"{HOME}/models"), cluster.names_in(f"{HOME}/.skein")) == (
        ["published"],
        [live, "application_1_0001"],
    )
    assert removed(yarnml, "--older-than=0s") == [("store", doomed_file)]
    assert late_file in cluster.names_in(STORE)

    (tmp_path / "go").touch()
    yarnml("wait", live)
    assert yarnml("logs", live, "worker:0").stdout == "late"
    yarnml("clean", "--older-than=0s")
    assert (cluster.names_in(STORE), cluster.names_in(f"{HOME}/.yarnml/claims")) == ([], [])
    assert (cluster.read(f"{HOME}/models/published/weights"), yarnml.json("status", doomed)["state"]) == (
        b"precious",
        "KILLED",
    )


def test_a_submission_on_its_way_keeps_its_files_and_one_that_died_does_not(yarnml, cluster):
    def partial(name):
        return f".{name}.{'0' * 32}.partial"

    here = Submitter.this_process()
    submitters = {"working": here, "killed": Submitter(here.machine, 1 << 30), "far": Submitter("another", 1 << 30)}
    for name, submitter in {**submitters, "stale": here}.items():
        # Not by `make`, whose file is closed later, which would undo the backdating.
        cluster.put(f"{HOME}/.yarnml/claims/{name}.json", json.dumps(encode(Claim([name], [], [], submitter))).encode())
        cluster.put(f"{STORE}/{partial(name)}", b"")
        cluster.put(f"{STORE}/{name}", b"")
    backdate(cluster, f"{HOME}/.yarnml/claims/stale.json", days=2)
    expected = [("store", "stale"), ("upload", partial("killed")), ("upload", partial("stale"))]
    assert removed(yarnml, "--older-than=0s") == expected


def test_a_job_that_yarn_does_not_know_may_be_another_clusters(yarnml, cluster, store):
    for number, resource_manager in enumerate([cluster.status["yarn_ui"], "another"]):
        claim = store.claims.make(Claim([f"blob{number}"], [], [resource_manager]))
        store.claims.assign(claim, f"application_1_000{number}")
        cluster.put(f"{STORE}/blob{number}", b"")
        cluster.put(f"{HOME}/.skein/application_1_000{number}/plan.json", b"")
    assert removed(yarnml, "--older-than=0s") == [("staging", "application_1_0000"), ("store", "blob0")]


def test_a_staging_folder_that_never_got_a_byte_goes_unless_it_is_new(yarnml, cluster, store):
    for name in ("application_2_0001", "application_2_0002"):
        cluster.put(f"{HOME}/.skein/{name}/.skein.crt", b"")
    backdate(cluster, f"{HOME}/.skein/application_2_0001", days=1)
    assert removed(yarnml, "--older-than=0s") == [("staging", "application_2_0001")]


def test_a_submission_that_comes_after_the_claims_were_read_keeps_its_files(cluster, store, write, monkeypatch):
    wanted, unwanted = (Blob.of(write(name, name), name) for name in ("wanted", "unwanted"))
    store.upload([wanted, unwanted], Progress())
    before, last_uses = store.location(wanted).info(), Usage.last_uses

    def overtaken(usage):
        if not usage.claims:
            store.claims.make(Claim([wanted.name], [], []))
            store.upload([wanted], Progress())
        return last_uses(usage)

    monkeypatch.setattr(Usage, "last_uses", overtaken)
    outcome = cleaning.clean(0, Progress(), dry_run=False, local=False)
    assert (cluster.names_in(STORE), store.location(wanted).info(), outcome.failures) == ([wanted.name], before, [])
