"""No job here is waited for: what is tested is over once YARN has taken it."""

import psutil
import pytest

from tests.support.waiting import eventually, is_alive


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


def test_none_stays_if_the_site_says_so(submit, drivers, site):
    site("driver: {keep: false}")
    submit()
    assert drivers() == []
