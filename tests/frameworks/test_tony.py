"""TonY's variables, as the coordinator hands them to tasks."""

import json
from dataclasses import replace

from tests.coordinator.scenario import Scenario, role
from yarnml.protocol.messages import Prepare, Ready, Start
from yarnml.protocol.plan import Restarts
from yarnml.protocol.ports import PortUse
from yarnml.protocol.roles import Kind, Restart

SERVER, SIDECAR = role(kind=Kind.SERVER), role(kind=Kind.SIDECAR)


def started(job, *tasks):
    """By task, its variables. Each host is named after its task."""
    for name in tasks or list(job.state.tasks):
        job.connect(name)
        second = 6006 if job.sent(Prepare)[name].wants_second_port else None
        job.say(name, Ready, name.replace(":", ""), 1, second_port=second)
    return {name: start.variables() for name, start in job.sent(Start).items()}


def column(tasks, name):
    return {task: variables[name] for task, variables in tasks.items() if name in variables}


def test_what_every_task_gets():
    job = Scenario({"chief": role(), "worker": role(instances=2), "ps": SERVER}, framework="tony-tensorflow")
    tasks = started(job)
    expected = {"JOB_NAME": "worker", "TASK_INDEX": "1", "TASK_NUM": "3", "DISTRIBUTED_MODE": "GANG", "SESSION_ID": "0"}
    expected |= {"JOB_ID": "application_1_0001", "appid": "application_1_0001", "ATTEMPT_NUMBER": "0"}
    assert expected.items() <= tasks["worker:1"].items()
    assert (column(tasks, "IS_CHIEF"), column(tasks, "TB_PORT")) == ({"chief:0": "true"}, {"chief:0": "6006"})
    assert column(tasks, "NUM_AM_RETRIES") == column(tasks, "CUDA_VISIBLE_DEVICES") == {}
    assert job.status.links == {"tb_port": "http://chief0:6006"}


def test_a_rerun_is_counted():
    job = Scenario({"worker": role()}, Restarts(on_failure=1), framework="tony-standalone")
    assert "TB_PORT" not in started(job)["worker:0"]
    job.exit("worker:0", 1)
    assert job.sent(Start)["worker:0"].processes[0]["NUM_AM_RETRIES"] == "1"


def test_tensorflow_sees_roles_of_any_name_but_not_tensorboard_nor_anothers_evaluator():
    board = replace(SIDECAR, env={"TB_LOG_DIR": "/tb"})
    roles = {"master": role(), "worker": role(), "evaluator": role(), "tensorboard": board}
    tasks = started(Scenario(roles, framework="tony-tensorflow"))
    assert tasks["worker:0"]["TF_CONFIG"] == (
        '{"cluster":{"master":["master0:1"],"worker":["worker0:1"]},"task":{"type":"worker","index":0}}'
    )
    assert list(json.loads(tasks["evaluator:0"]["TF_CONFIG"])["cluster"]) == ["master", "worker", "evaluator"]
    assert list(json.loads(tasks["master:0"]["CLUSTER_SPEC"])) == list(roles)
    assert (list(column(tasks, "IS_CHIEF")), list(column(tasks, "TB_PORT"))) == (["worker:0"], ["tensorboard:0"])


def test_stages_see_each_other_as_in_tony():
    job = Scenario({"prepare": role(), "worker": role(after=["prepare"])}, framework="tony-tensorflow")
    assert started(job, "prepare:0")["prepare:0"]["CLUSTER_SPEC"] == '{"prepare":["prepare0:1"],"worker":[]}'
    job.exit("prepare:0")
    assert started(job, "worker:0")["worker:0"]["CLUSTER_SPEC"] == '{"prepare":["prepare0:1"],"worker":["worker0:1"]}'


def test_a_task_that_starts_alone_is_told_of_no_cluster():
    job = Scenario({"worker": role(instances=2, starts_alone=True, restart=Restart.ALONE)}, framework="tony-tensorflow")
    for variables in started(job).values():
        assert variables["DISTRIBUTED_MODE"] == "FCFS"
        assert not {"TF_CONFIG", "CLUSTER_SPEC", "NUM_AM_RETRIES"} & variables.keys()


def test_pytorch_gets_tonys_three_and_torchruns_with_unique_ranks():
    roles = {"extra": role(), "ps": SERVER, "worker": role(instances=2, gpus=2)}
    tasks = started(Scenario(roles, framework="tony-pytorch"))
    assert column(tasks, "RANK") == {"worker:0": "0", "worker:1": "1", "extra:0": "2", "ps:0": "3"}
    expected = {"INIT_METHOD": "tcp://worker0:1", "WORLD": "3", "WORLD_SIZE": "3", "MASTER_ADDR": "worker0"}
    assert expected.items() <= tasks["extra:0"].items()


def test_mxnet():
    tasks = started(
        Scenario({"scheduler": role(), "server": role(), "worker": role(instances=2)}, framework="tony-mxnet")
    )
    expected = {"DMLC_ROLE": "server", "DMLC_PS_ROOT_URI": "scheduler0", "DMLC_PS_ROOT_PORT": "1", "DMLC_LOCAL": "0"}
    assert (expected | {"DMLC_NUM_SERVER": "1", "DMLC_NUM_WORKER": "2"}).items() <= tasks["server:0"].items()


def test_horovod_meets_at_its_first_task_whatever_its_role():
    job = Scenario({"trainer": role(instances=2)}, framework="tony-horovod")
    tasks = started(job)
    expected = {"HOROVOD_GLOO_RENDEZVOUS_ADDR": "trainer0", "HOROVOD_GLOO_TIMEOUT_SECONDS": "2000", "HOROVOD_SIZE": "2"}
    assert (expected | {"HOROVOD_RANK": "1", "JOB_NAME": "trainer"}).items() <= tasks["trainer:1"].items()
    assert [start.port_use for start in job.sent(Start).values()] == [PortUse.STORE, PortUse.OWN]
