import os
import signal
import textwrap
from contextlib import suppress

import pytest

from tests.support.recovery import counting, wait_for_checkpoint, wait_for_gang
from tests.support.waiting import eventually, is_alive

FAIL_AT_FIRST = '[ "$YARNML_ATTEMPT" -gt 1 ] || { [ "$YARNML_INDEX" = 1 ] && sleep 1 && exit 3; sleep 600; }'


def test_a_gang_restarts_in_place_with_new_ports_and_empty_outputs(yarnml, spec, tmp_path):
    command = f"echo $PPID $YARNML_PORT; touch $YARNML_OUTPUT_M/$YARNML_INDEX-$YARNML_ATTEMPT; {FAIL_AT_FIRST}"
    path = spec(command=command, roles={"worker": {"instances": 2}}, restarts={"on_failure": 1}, outputs={"m": "out"})
    result = yarnml("submit", "--local", path)
    (agent, port), (same_agent, new_port) = map(str.split, result.lines_of("worker:0"))
    assert (agent == same_agent, port == new_port) == (True, False)
    assert "(restarts.on_failure): worker:1 exited with code 3" in result.stderr
    assert "Went on after a fault at " in result.stderr
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["0-2", "1-2"]
    assert [task["attempt"] for task in yarnml.json("status", result.job_id)["tasks"]] == [2, 2]


def test_a_frozen_container_is_replaced_by_a_spare_and_harms_nothing_when_it_wakes(yarnml, spec):
    roles = {"worker": {"instances": 2, "spares": 1}}
    job_id = yarnml.detach(
        "--local", spec(**counting(), roles=roles, checkpoints="saved", timeouts={"heartbeat": "4s"})
    )
    first = wait_for_gang(yarnml, job_id, 2)
    step, frozen = wait_for_checkpoint(yarnml, job_id), first["worker:0"]
    os.kill(frozen.agent, signal.SIGSTOP)
    second = wait_for_gang(yarnml, job_id, 2, after=1)
    assert second["worker:1"].agent == first["worker:1"].agent
    assert second["worker:0"].step == second["worker:1"].step >= step

    with suppress(ProcessLookupError):  # the master does not wait for ever for it to wake
        os.kill(frozen.agent, signal.SIGCONT)
    eventually(lambda: not is_alive(frozen.agent) and not is_alive(frozen.pid))
    status = yarnml.json("stop", job_id)
    assert [(each["cause"]["kind"], each["spent"]) for each in status["restarts"]] == [
        ("heartbeat", "on_cluster_fault")
    ]
    assert f"[worker:0] ended at {status['checkpoint']}\n" in yarnml("logs", job_id).stdout


def test_on_sigterm_the_task_saves_and_its_successor_repeats_no_step(yarnml, spec):
    job_id = yarnml.detach("--local", spec(**counting(), checkpoints="saved"))
    os.kill(wait_for_gang(yarnml, job_id, 1)["worker:0"].agent, signal.SIGTERM)
    successor = wait_for_gang(yarnml, job_id, 1, after=1)["worker:0"]
    assert f"ended at {successor.step}\n" in yarnml("logs", job_id).stdout


def test_scale_resizes_from_a_checkpoint_and_refuses_what_the_spec_does_not_allow(yarnml, spec):
    roles = {"worker": {"min_instances": 1, "max_instances": 3}, "ps": {"command": "sleep 600"}}
    job_id = yarnml.detach("--local", spec(**counting(), roles=roles, checkpoints="saved"))
    attempt = wait_for_gang(yarnml, job_id, 3)["worker:0"].attempt
    for size in (1, 2):
        assert yarnml.json("scale", job_id, "worker", size)["sizes"]["worker"]["wanted"] == size
        chief = wait_for_gang(yarnml, job_id, size, after=attempt)["worker:0"]
        assert f"[worker:0] ended at {chief.step}\n" in yarnml("logs", job_id).stdout
        attempt = chief.attempt
    for role, size, words in (("worker", 4, "from 1 to 3"), ("ps", 2, "not elastic"), ("workr", 2, '"worker"?')):
        assert words in yarnml("scale", job_id, role, size, code=2).stderr
    assert yarnml.json("stop", job_id)["restarts_spent"] == {"on_failure": 0, "on_cluster_fault": 0}
    assert "has ended" in yarnml("scale", job_id, "worker", 2, code=2).stderr


def test_stop_waits_for_a_slow_handler_below_a_shell_that_does_not(yarnml, spec, write, tmp_path):
    script = """
        import os, pathlib, signal, sys, time
        def save(*_):
            time.sleep(6)
            pathlib.Path(os.environ["YARNML_OUTPUT_M"], "model").write_text("saved")
            sys.exit()
        signal.signal(signal.SIGTERM, save)
        print("training")
        time.sleep(600)
    """
    write("code/train.py", textwrap.dedent(script))
    job_id = yarnml.detach("--local", spec(code="code", command="python train.py; true", outputs={"m": "out"}))
    yarnml.wait_for_log(job_id, "training")
    assert "having been asked to stop" in yarnml("stop", job_id).stdout
    assert (tmp_path / "out/model").read_text() == "saved"


@pytest.mark.parametrize("preload", [[], ["json"]])
def test_a_stall_shows_where_each_rank_stands_even_inside_c(yarnml, spec, write, preload):
    script = """
        import ctypes, os, time
        def wait_for_peer(): time.sleep(600)
        def hold_the_lock(): ctypes.PyDLL(None).system(b"sleep 600")
        print("up")
        hold_the_lock() if os.environ["YARNML_INDEX"] == "2" else wait_for_peer()
    """
    write("code/train.py", textwrap.dedent(script))
    keys = {"roles": {"worker": {"instances": 3}}, "timeouts": {"stall": "4s"}, "preload": preload}
    result = yarnml("submit", "--local", spec(code="code", command="python train.py", **keys), code=5)
    assert "worker:0, worker:1:\n" in result.stderr.partition("\nworker:2:\n")[2], result.stderr
    odd_one, others = result.stderr.partition("\nworker:2:\n")[2].split("worker:0, worker:1:\n")
    assert 'train.py", line 4 in hold_the_lock' in odd_one
    assert 'train.py", line 3 in wait_for_peer' in others
