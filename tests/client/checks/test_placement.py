from types import SimpleNamespace

import pytest

from tests.coordinator.scenario import role
from yarnml.backends.yarn import containers
from yarnml.client.checks.capacity import Capacity
from yarnml.client.checks.placement import misplacements, placed
from yarnml.hadoop.resource_manager import GPUS, MEMORY, Node
from yarnml.protocol.plan import CERTIFICATE_FILE, KEY_FILE, JobPlan


def node(name, rack, free_gib):
    return Node("", {MEMORY: 8192}, {MEMORY: free_gib * 1024}, name, rack=rack)


CLUSTER = Capacity([node("a1", "/a", 4), node("b1", "/b", 8), node("b2", "/b", 4)], None, {}, (MEMORY, GPUS))


@pytest.mark.parametrize(
    ("keys", "refusals"),
    [
        ({"nodes": ["b11"]}, ['nodes: the cluster has no node "b11"; did you mean "b1"?']),
        ({"racks": ["a"]}, ['racks: the cluster has no rack "a"; choose from /a, /b']),
        ({"nodes": ["a1"], "instances": 5}, ["nodes: have room, under the role's label, for 4 of its 5 tasks"]),
        (
            {"racks": ["/b"], "placement": "spread", "instances": 2, "spares": 1},
            ["placement: needs 3 hosts, and has 2"],
        ),
        ({"nodes": ["a1"], "racks": ["/b"], "placement": "spread", "instances": 3}, []),
    ],
)
def test_what_can_never_be_placed_is_refused(keys, refusals):
    found = [f"{key[-1]}: {why}" for key, why in misplacements(JobPlan("job", {"w": role(**keys)}), CLUSTER)]
    assert [each[: len(start)] for each, start in zip(found, refusals, strict=True)] == refusals


@pytest.mark.parametrize(
    ("roles", "hosts"),
    [
        ({"w": {"instances": 3}, "ps": {}}, [["b1"], ["b1"]]),
        ({"w": {"instances": 4}, "ps": {}}, [["b1"], ["b2"]]),
        ({"w": {"instances": 2, "racks": ["/a"]}}, [["a1"]]),
        ({"w": {"instances": 9}}, [[]]),
    ],
)
def test_packed_roles_share_the_fewest_hosts_with_room(roles, hosts):
    plan, warnings = JobPlan("job", {name: role(placement="pack", **keys) for name, keys in roles.items()}), []
    plan = placed(plan, CLUSTER, SimpleNamespace(warn=warnings.append))
    assert ([each.packed_on for each in plan.roles.values()], bool(warnings)) == (hosts, hosts == [[]])


def test_racks_stand_for_their_hosts():
    assert placed(JobPlan("job", {"w": role(racks=["/b"])}), CLUSTER, None).roles["w"].hosts == ["b1", "b2"]


class FullHosts:
    """skein, on a cluster that grants nothing."""

    def __init__(self, *arguments):
        self.waiting = [{"service_name": "packed.w", "instance": number} for number in range(2)]

    def call(self, method, kind, request):
        if method == "killContainer":
            self.waiting.remove(request)
        if method == "scale":
            self.waiting += [{"service_name": request["service_name"]}] * request["delta"]
        return {"containers": [each for each in self.waiting if each["service_name"] in request.get("services", ())]}


def test_a_role_whose_hosts_have_filled_up_asks_for_any(monkeypatch, write):
    for name, value in {"SKEIN_APPLICATION_ID": "a", "CONTAINER_ID": "c_1_1", "SKEIN_APPMASTER_ADDRESS": "h:1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(containers, "Skein", FullHosts)
    write(KEY_FILE)
    plan = JobPlan("job", {"w": role(instances=2, packed_on=["a"])})
    backend, asked = containers.YarnBackend(plan, write(CERTIFICATE_FILE).parent), []
    for now in (100, 119, 120):
        assert list(backend.poll(now)) == []
        asked.append([each["service_name"] for each in backend._skein.waiting])
    assert asked == [["packed.w"] * 2, ["packed.w"] * 2, ["agent.w"] * 2]
