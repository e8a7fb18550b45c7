import pytest

from tests.coordinator.scenario import role
from yarnml.client.checks.capacity import Capacity, refusals
from yarnml.hadoop.resource_manager import GPUS, MEMORY, VCORES, Node, Queue
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.roles import Kind


def node(gib, gpus, label=""):
    return Node(label, {MEMORY: gib * 1024, VCORES: 8, GPUS: gpus}, {})


NODES = [node(64, 0), node(16, 3), node(16, 3), node(32, 8, "big")]


def why_refused(roles, nodes=NODES, queue=None, counted=(MEMORY, VCORES, GPUS)):
    capacity = Capacity(nodes, queue, {MEMORY: 48 * 1024, VCORES: 32}, counted)
    return [f"{'.'.join(key)}: {message}" for key, message in refusals(JobPlan("job", roles), 1024, "", capacity)]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"gpus": 4}, "roles.w.gpus: 4 GPUs is more than the largest node has, 3 GPUs"),
        ({"memory_mib": 50 * 1024}, "roles.w.memory: 50 GiB is above this cluster's limit of 48 GiB (yarn.scheduler."),
        ({"memory_mib": 20 * 1024, "gpus": 1}, "1 GPU is more than any node with room for the rest has, 0 GPUs"),
        ({"instances": 7, "gpus": 1}, "roles: all at once they need 7 GPUs, and the cluster has 6 GPUs"),
        (
            {"instances": 3, "gpus": 2},
            "3 containers of 2 GiB, 1 vcore, 2 GPUs are needed at once, and the nodes have room for 2",
        ),
        ({"instances": 2, "memory_mib": 48 * 1024}, "97 GiB with the master, and the cluster has 96 GiB"),
        ({"node_label": "bigg"}, 'no node with the label "bigg"; did you mean "big"?'),
    ],
)
def test_what_can_never_be_granted_is_refused_with_both_numbers(asked, message):
    [only] = why_refused({"w": role(**asked)})
    assert message in only


def test_a_cluster_with_no_gpu_resource_refuses_gpus_and_nothing_else():
    nodes = [Node("", {MEMORY: 8192, VCORES: 8}, {})]
    assert why_refused({"w": role()}, nodes) == []
    assert "defines no yarn.io/gpu" in why_refused({"w": role(gpus=1)}, nodes)[0]


def test_a_queues_ceiling_counts():
    queue = Queue("root.small", {}, {"": {MEMORY: 4096}})
    assert (
        "5 GiB with the master, and queue root.small may use 4 GiB"
        in why_refused({"w": role(instances=2)}, queue=queue)[0]
    )


def test_stages_need_not_fit_together_but_a_server_that_spans_them_must():
    stages = {"a": role(instances=6, gpus=1), "b": role(instances=6, gpus=1, after=["a"])}
    assert why_refused(stages) == []
    assert why_refused({**stages, "a": role(), "db": role(gpus=1, kind=Kind.SERVER)}) != []


def test_labelled_nodes_serve_those_who_ask_for_them():
    assert why_refused({"w": role(gpus=8, node_label="big")}) == []


def test_vcores_are_no_obstacle_where_the_scheduler_counts_memory_alone():
    assert why_refused({"w": role(instances=4, vcores=16)}, counted=(MEMORY, GPUS)) == []


def test_a_queues_default_label_and_the_smallest_allocation_count():
    assert why_refused({"w": role(gpus=8)}, queue=Queue("root.gpu", {}, {}, default_label="big")) == []
    small = {"w": role(instances=100, memory_mib=512)}
    assert why_refused(small, counted=(MEMORY,)) == []
    assert "101 GiB" in why_refused(small, queue=Queue("root.a", {}, {}, memory_step=1024), counted=(MEMORY,))[0]
