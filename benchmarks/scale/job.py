"""The made-up job. TensorFlow's is the worst case, since each of its tasks is told every address twice."""

import random

from yarnml.protocol.messages import Hello, Measured, Ready, Run
from yarnml.protocol.metrics import Readings, Usage
from yarnml.protocol.plan import JobPlan, RolePlan

JOB_ID = "application_1_0001"
_TASKS_A_NODE = 8


def plan_of(tasks: int, **keys) -> JobPlan:
    return JobPlan("crowd", {"worker": RolePlan(["train"], instances=tasks)}, framework="tensorflow", **keys)


def hello_of(number: int) -> Hello:
    return Hello(f"container_1_0001_01_{number:06}", "worker", f"node-{number // _TASKS_A_NODE}", master_attempt=1)


def ready_of(number: int) -> Ready:
    node = number // _TASKS_A_NODE
    address = f"10.20.{node // 200}.{node % 200}"  # only ever text
    return Ready(address, random.Random(number).randrange(20000, 30000), "eth0", cache=f"node-{node}")


def measured_of(run: Run, step: int) -> Measured:
    return Measured(run, {"loss": Readings([step], [step], [1 / step])}, Usage(step, 900, 950, 0.9, 0.9))
