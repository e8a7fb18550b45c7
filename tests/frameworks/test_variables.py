import json

import pytest

from yarnml.client.validation import kinds_of, validate
from yarnml.frameworks import FRAMEWORKS
from yarnml.frameworks.base import Layout, Member
from yarnml.protocol.shared_texts import filled_in
from yarnml.spec.load import Flags


def variables(framework, *members):
    """By task, each of its processes' variables."""
    layout = Layout(members, "job", attempt=2)
    found, texts = list(FRAMEWORKS[framework].environments(layout)), layout.shared.packed()
    return {f"{member.role}:{member.index}": [own | filled_in(own, texts) for own in each] for member, each in found}


def column(tasks, name):
    return {task: [int(each[name]) for each in processes] for task, processes in tasks.items()}


def test_tensorflows_trainers_see_each_other_and_only_the_evaluator_sees_the_evaluator():
    names = [("worker", 0), ("worker", 1), ("evaluator", 0), ("ps", 0), ("chief", 0), ("board", 0)]
    tasks = variables("tensorflow", *(Member(role, index, role, index) for role, index in names))
    trainers = {"chief": ["chief:0"], "worker": ["worker:0", "worker:1"], "ps": ["ps:0"]}
    configs = {task: json.loads(processes[0]["TF_CONFIG"]) for task, processes in tasks.items()}
    assert "board:0" not in configs
    for task, config in configs.items():
        assert "{type}:{index}".format(**config["task"]) == task
        assert config["cluster"] == trainers | ({"evaluator": ["evaluator:0"]} if task == "evaluator:0" else {})


@pytest.mark.parametrize(
    ("roles", "kind"), [("chief worker ps", "server"), ("chief worker", "task"), ("worker ps", "task")]
)
def test_tensorflows_workers_are_servers_only_where_a_chief_drives_them(roles, kind):
    job = validate({"framework": "tensorflow", "command": "x", "roles": dict.fromkeys(roles.split())}, Flags())
    assert kinds_of(job)["worker"] == kind


def test_pytorchs_ranks_start_at_the_chief_and_follow_the_chosen_interface():
    worker = Member("worker", 0, "10.0.0.2", 2, interface="ib0", processes=2, vcores=8)
    tasks = variables("pytorch", worker, Member("chief", 0, "10.0.0.1", 1))
    assert (column(tasks, "RANK"), column(tasks, "LOCAL_RANK")) == (
        {"chief:0": [0], "worker:0": [1, 2]},
        {"chief:0": [0], "worker:0": [0, 1]},
    )
    expected = {
        "MASTER_ADDR": "10.0.0.1",
        "MASTER_PORT": "1",
        "WORLD_SIZE": "3",
        "GROUP_RANK": "1",
        "OMP_NUM_THREADS": "4",
    }
    expected |= {"GLOO_SOCKET_IFNAME": "ib0", "NCCL_SOCKET_IFNAME": "=ib0", "TORCHELASTIC_RESTART_COUNT": "1"}
    assert tasks["worker:0"][1].items() >= expected.items()
    assert "NCCL_SOCKET_IFNAME" not in tasks["chief:0"][0]


def horovod_on(nodes, gpus=0):
    return variables("horovod", *(Member("worker", n, node, n, node, gpus=gpus) for n, node in enumerate(nodes)))


def test_horovods_ranks_go_host_by_host():
    tasks = horovod_on("babbc")
    by_name = {
        name: [column(tasks, f"HOROVOD_{name}")[f"worker:{n}"][0] for n in range(5)]
        for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE", "CROSS_RANK", "CROSS_SIZE")
    }
    assert by_name == {
        "RANK": [0, 3, 1, 2, 4],
        "SIZE": [5] * 5,
        "LOCAL_RANK": [0, 0, 1, 2, 0],
        "LOCAL_SIZE": [3, 1, 3, 3, 1],
        "CROSS_RANK": [0, 1, 0, 0, 2],
        "CROSS_SIZE": [3, 3, 1, 1, 3],
    }


def test_a_horovod_ranks_local_rank_is_a_gpu_that_its_container_has():
    tasks = horovod_on("aba", gpus=1)
    assert column(tasks, "HOROVOD_LOCAL_RANK") == {"worker:0": [0], "worker:1": [0], "worker:2": [0]}
    assert column(tasks, "HOROVOD_RANK") == {"worker:0": [0], "worker:2": [1], "worker:1": [2]}


def test_a_jax_process_uses_all_the_gpus_of_its_share():
    [processes] = variables("jax", Member("worker", 0, "a", 1, processes=2, gpus=4)).values()
    assert [(each["OMPI_COMM_WORLD_RANK"], each["JAX_LOCAL_DEVICE_IDS"]) for each in processes] == [
        ("0", "0,1"),
        ("1", "0,1"),
    ]


def test_a_jax_process_with_no_gpu_is_told_of_none():
    [[process]] = variables("jax", Member("worker", 0, "a", 1)).values()
    assert "JAX_LOCAL_DEVICE_IDS" not in process


def test_mxnet_gets_the_roles_that_the_spec_leaves_out_and_they_start_with_the_workers():
    roles = {
        "prepare": {},
        "worker": {"after": "prepare", "python": "none"},
        "server": {"instances": 2, "after": "prepare"},
    }
    job = validate({"framework": "mxnet", "command": "train", "roles": roles}, Flags())
    scheduler = job.roles["scheduler"]
    assert ("import mxnet" in scheduler.command[-1], scheduler.after, scheduler.python) == (True, ["prepare"], "none")
    assert (job.roles["server"].instances, job.roles["server"].command) == (2, None)
    assert list(validate({"framework": "mxnet", "command": "train"}, Flags()).roles) == [
        "worker",
        "scheduler",
        "server",
    ]
