"""A role of `kind: service`: how it is planned, and how it looks from outside."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class HealthCheck:
    """Times are in seconds."""

    path: str | None = None  # None for a TCP connect
    interval: float = 5
    timeout: float = 5
    failures: int = 3  # in a row, once it has been healthy
    start: float | None = 300
    headers: dict[str, str] = field(default_factory=dict)
    secret_headers: dict[str, str] = field(default_factory=dict)  # the name of the secret that has each value


@dataclass(frozen=True)
class ServicePlan:
    health: HealthCheck = HealthCheck()
    model: str | None = None  # the URL of a folder of versions
    drain_seconds: float = 30
    hold_seconds: float = 60


@dataclass(frozen=True)
class Version:
    name: str
    stamp: float = 0  # when its folder was written, which tells it from one that it has replaced


@dataclass(frozen=True)
class ReplicaStatus:
    task: str
    url: str | None = None
    healthy: bool = False
    version: str | None = None
    stamp: float | None = None  # of that version


@dataclass(frozen=True)
class Refusal:
    version: str
    stamp: float
    reason: str
    log_tail: str = ""


@dataclass(frozen=True)
class ServiceStatus:
    version: str | None = None  # that it serves, or is changing to
    replicas: list[ReplicaStatus] = field(default_factory=list)
    model: str | None = None  # the URL of the folder of versions
    refused: list[Refusal] = field(default_factory=list)


def out_of_service(services: dict[str, ServiceStatus]) -> dict[str, ServiceStatus]:
    """What is left of a master's last word once it is gone, and its containers with it."""
    return {
        role: replace(service, replicas=[replace(each, url=None, healthy=False) for each in service.replicas])
        for role, service in services.items()
    }
