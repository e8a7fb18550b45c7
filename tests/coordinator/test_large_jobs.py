"""What a job of thousands of tasks does differently."""

import json

from tests.coordinator.scenario import role
from yarnml.coordinator import events
from yarnml.coordinator.coordinator import Coordinator
from yarnml.coordinator.instructions import Send
from yarnml.coordinator.state import State
from yarnml.protocol.codec import encode
from yarnml.protocol.messages import Hello, Ready, Start
from yarnml.protocol.plan import JobPlan


def arrivals(numbers):
    for number in numbers:
        container = f"container-{number}"
        yield events.ContainerGranted(0, container, "worker", f"node-{number}")
        yield events.AgentConnected(0, Hello(container, "worker", f"node-{number}", master_attempt=1))
        yield events.AgentSaid(0, container, Ready(f"node-{number}.a-long-domain.example", 20000 + number))


def all_but_the_last_have_come(tasks):
    plan = JobPlan("job", {"worker": role(instances=tasks)}, framework="tensorflow")
    coordinator = Coordinator(plan, State.initial(plan, "application_1_0001", master_attempt=1))
    coordinator.handle(events.Began(0), *arrivals(range(tasks - 1)), events.Tick(0))
    return coordinator


def starts(instructions):
    return [each.message for each in instructions if isinstance(each, Send) and isinstance(each.message, Start)]


def test_a_few_events_wait_for_the_tick_only_in_a_large_job():
    small, large = all_but_the_last_have_come(63), all_but_the_last_have_come(200)
    assert len(starts(small.handle(*arrivals([62])))) == 63
    assert starts(large.handle(*arrivals([199]))) == []
    assert len(starts(large.handle(events.Tick(0.25)))) == 200


def test_the_addresses_travel_once_and_packed_and_a_list_too_long_for_a_variable_is_warned_of():
    coordinator = all_but_the_last_have_come(4000)
    start = starts(coordinator.handle(*arrivals([3999]), events.Tick(0)))[-1]
    variables = start.variables()
    config = json.loads(variables["TF_CONFIG"])
    assert config["cluster"] == json.loads(variables["YARNML_CLUSTER"])
    assert (len(config["cluster"]["worker"]), config["task"]) == (4000, {"type": "worker", "index": 3999})
    assert len(json.dumps(encode(start))) < len(variables["TF_CONFIG"]) / 2
    assert any(each.startswith("TF_CONFIG is longer than the 128 KiB") for each in coordinator.state.warnings)
