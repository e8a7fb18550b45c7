"""The settings of the sandbox's Kafka: one process that is both the broker and its controller."""

import re
from pathlib import Path

from yarnml.sandbox.layout import KAFKA_PORTS, Layout, Shape

SETTING_PREFIX = "kafka."  # of the keys in `--set` that are the broker's
CLUSTER_ID = "eWFybm1sLXNhbmRib3gtMQ"  # any 16 bytes


def write_kafka_settings(layout: Layout, shape: Shape, ports: dict[str, int]) -> None:
    broker, controller = (f"127.0.0.1:{ports[key]}" for key in KAFKA_PORTS)
    given = {
        key[len(SETTING_PREFIX) :]: value for key, value in shape.settings.items() if key.startswith(SETTING_PREFIX)
    }
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"CLIENT://{broker},CONTROLLER://{controller}",
        "advertised.listeners": f"CLIENT://{broker}",
        "inter.broker.listener.name": "CLIENT",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "log.dirs": kafka_data(layout),
        "num.partitions": 4,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        **given,
    }
    lines = (f"{key}={_escaped(str(value))}\n" for key, value in settings.items())
    layout.kafka_settings.write_text("".join(lines))


def kafka_data(layout: Layout) -> Path:
    return layout.data / "kafka"


def kafka_address(layout: Layout) -> str:
    return str(
        re.findall(r"^advertised\.listeners=\w+://([^,\n]*)", layout.kafka_settings.read_text(), re.MULTILINE)[0]
    )


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace("\n", "\\n")
