"""No job here is waited for: what is tested is over once YARN has taken it."""

import getpass

import psutil
import pytest

from tests.support.waiting import eventually, is_alive

HOME = f"/user/{getpass.getuser()}"


@pytest.fixture
def drivers(tmp_path, monkeypatch):
    """Those of this test's commands, which a variable tells from the other tests'."""
    monkeypatch.setenv("SKEIN_TEST", str(tmp_path))

    def drivers():
        return [
            each
            for each in psutil.process_iter(["cmdline", "environ"])
            if "com.anaconda.skein.Driver" in (each.info["cmdline"] or [])
            and (each.info["environ"] or {}).get("SKEIN_TEST") == str(tmp_path)
        ]

    yield drivers
    for each in drivers():
        each.kill()


@pytest.fixture
def submit(yarnml, spec, cluster):
    def submit():
        assert cluster.application(yarnml.detach(spec(command="true")))["finalStatus"] in ("UNDEFINED", "SUCCEEDED")
        cluster.kill_live_applications()

    return submit


def test_the_next_command_uses_it_and_replaces_it_if_it_is_stuck(submit, drivers, cluster):
    submit()
    [first] = drivers()
    assert first.environ()["YARNML_SANDBOX_PROCESS"] == str(cluster.root)  # by which `sandbox down` ends it
    written = first.io_counters().write_chars
    submit()
    assert (drivers(), first.io_counters().write_chars > written) == ([first], True)

    first.suspend()
    submit()
    eventually(lambda: not is_alive(first.pid))
    assert len(drivers()) == 1


def test_a_job_whose_driver_dies_in_the_midst_of_submitting_it_runs_once(yarnml, spec, drivers, cluster):
    def staged():
        folders = cluster.hdfs.list_status(f"{HOME}/.skein", recursive=True)
        return {each.path.split("/")[-2] for each in folders if each.path.endswith("/.skein.pem")}

    cluster.hdfs.mkdirs(f"{HOME}/.skein", create_parent=True)
    before, command = staged(), yarnml.start("submit", "-d", spec(name="once", command="sleep 600"))
    [driver] = eventually(drivers)
    eventually(lambda: staged() - before)
    driver.kill()
    job_id = command.result().stdout.strip()
    assert [each["id"] for each in cluster.applications() if each["name"] == "once"] == [job_id]
    assert staged() - before == {job_id}


def test_none_stays_if_the_site_says_so(submit, drivers, site):
    site("driver: {keep: false}")
    submit()
    assert drivers() == []
