"""The ResourceManager's REST API: how jobs are read and killed without a JVM."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from yarnml.errors import ClusterError
from yarnml.hadoop import http
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import current_user, identity
from yarnml.protocol.units import counted, format_memory

MEMORY, VCORES, GPUS = "memory-mb", "vcores", "yarn.io/gpu"

Amounts = dict[str, int]  # by YARN's name for each resource; one that the cluster does not define is absent


class Forbidden(ClusterError):
    pass


@dataclass(frozen=True)
class Node:
    label: str
    total: Amounts
    free: Amounts
    name: str = ""
    illness: str = ""  # its own report, if it is unhealthy
    rack: str = ""


@dataclass(frozen=True)
class Queue:
    path: str
    largest_container: Amounts  # empty where the scheduler does not say
    most_by_label: dict[str, Amounts]
    is_leaf: bool = True
    makes_children: bool = False
    default_label: str = ""
    memory_step: int = 1  # a container's memory is rounded up to a multiple of it
    state: str = "RUNNING"


class ResourceManager:
    def __init__(self, config: HadoopConfig) -> None:
        self._config = config
        self._urls = config.resource_manager_urls
        if self.url.startswith("https:"):
            from yarnml.hadoop.truststore import trusted_certificates

            http.trust(trusted_certificates(config))

    @property
    def url(self) -> str:
        """Of the one that last answered."""
        return self._urls[0]

    def version(self) -> str:
        return str((self._ask("info") or {}).get("clusterInfo", {}).get("hadoopVersion", "of an unknown version"))

    def application(self, job_id: str) -> dict[str, Any] | None:
        """None if YARN never knew it, or has forgotten it."""
        if (reply := self._ask(f"apps/{job_id}")) is None:
            self._require_its_memory()
            reply = self._ask(f"apps/{job_id}")
        return dict(reply["app"]) if reply else None

    def applications(self, **filters: str) -> list[dict[str, Any]]:
        self._require_its_memory()
        return _items(self._ask("apps", deSelects="resourceRequests", **filters), "apps", "app")

    def kill(self, job_id: str, why: str) -> None:
        """Only asks. The application ends a moment later."""
        self._ask(f"apps/{job_id}/state", json.dumps({"state": "KILLED", "diagnostics": why}).encode())

    def nodes(self) -> list[Node]:
        """Those that take containers, or will again when they are well."""
        nodes = []
        for node in _items(self._ask("nodes", states="NEW,RUNNING,UNHEALTHY"), "nodes", "node"):
            used, free = _amounts(node.get("usedResource")), _amounts(node.get("availableResource"))
            total = _amounts(node.get("totalResource")) or {name: used.get(name, 0) + free[name] for name in free}
            label = next(iter(_as_list(node.get("nodeLabels"))), "")
            illness = node.get("healthReport", "") if node.get("state") == "UNHEALTHY" else ""
            nodes.append(Node(label, total, free, node.get("nodeHostName", ""), illness, node.get("rack", "")))
        return nodes

    def capacity_queues(self) -> list[Queue]:
        """The CapacityScheduler's queues, parents included. Other schedulers give none."""
        root = (self._ask("scheduler") or {}).get("scheduler", {}).get("schedulerInfo", {})
        return list(_queues(root, "root")) if root.get("type") == "capacityScheduler" else []

    def why_not_allocated(self, job_id: str) -> list[str]:
        """The scheduler's own words. It records them only once asked to, so the first call may give none."""
        reply = self._ask(f"scheduler/app-activities/{job_id}", actions="refresh", maxTime="15")
        if reply is not None:
            reply = self._ask(f"scheduler/app-activities/{job_id}", actions="get", limit="10", groupBy="diagnostic")
        return list(dict.fromkeys(_diagnostics(((reply or {}).get("appActivities") or {}).get("allocations"))))

    def _require_its_memory(self) -> None:
        """One that is starting answers before it has recovered its applications, as if it had none."""
        state = (self._ask("info") or {}).get("clusterInfo", {}).get("haState")
        if state in ("INITIALIZING", "STOPPING"):
            raise ClusterError(f"The ResourceManager at {self.url} is {state.lower()}. Try again in a moment.")

    def _ask(self, path: str, body: bytes | None = None, /, **query: str) -> dict[str, Any] | None:
        """None for "not found"."""
        failures, refusal = [], None
        for url in list(self._urls):
            address = f"{url}/ws/v1/cluster/{path}?{urlencode({**query, 'user.name': current_user()})}"
            try:
                reply = http.request(address, method="PUT" if body else "GET", body=body)
            except http.Unreachable as error:
                failures.append(f"{url} ({error})")
                continue
            if reply.status in (401, 403):  # one on standby knows no token, so the other is asked too
                refusal = Forbidden(
                    f"The ResourceManager at {url} refuses {identity(self._config)} (HTTP {reply.status}). "
                    "Check that you may use this cluster and this job; `yarnml doctor` checks the credentials."
                )
            if "json" in reply.content_type and reply.status in (200, 202, 404):
                self._urls.sort(key=lambda each: each != url)
                try:
                    return None if reply.status == 404 else dict(json.loads(reply.body))
                except (ValueError, TypeError):
                    pass
            failures.append(
                f"{url} ({'on standby' if reply.status == 307 else f'HTTP {reply.status}, not an answer of its API'})"
            )
        if refusal:
            raise refusal
        way_out = f"Check the addresses in {self._config.folder}/yarn-site.xml, and that YARN is up."
        if self._config.is_sandbox:
            way_out = "That is the sandbox: start it with `yarnml sandbox up`."
        raise ClusterError(f"Cannot reach the ResourceManager at {' or '.join(failures)}. {way_out}")


def _as_list(value: Any) -> list[Any]:
    """Depending on Hadoop's version, a list of one arrives as its item, and an empty one as null."""
    return value if isinstance(value, list) else [value] if value else []


def _items(parent: Any, outer: str, inner: str) -> list[Any]:
    return _as_list(((parent or {}).get(outer) or {}).get(inner))


def _amounts(resource: Any) -> Amounts:
    return {each["name"]: each["value"] for each in _items(resource, "resourceInformations", "resourceInformation")}


def _queues(queue: dict[str, Any], path: str) -> Iterator[Queue]:
    children = _items(queue, "queues", "queue")
    # Before Hadoop 3.3 a parent that makes queues on demand does not say so.
    grows = (
        queue.get("autoCreateChildQueueEnabled", "queuePath" not in queue)
        or queue.get("autoCreationEligibility", "off") != "off"
    )
    partitions = _items(queue, "capacities", "queueCapacitiesByPartition")
    most = {each.get("partitionName", ""): _amounts(each.get("effectiveMaxResource")) for each in partitions}
    kinds = (
        _items(partitions[0].get("configuredMinResource"), "resourceInformations", "resourceInformation")
        if partitions
        else []
    )
    yield Queue(
        path,
        _amounts(queue.get("maximumAllocation")),
        most,
        is_leaf=not children,
        makes_children=grows,
        default_label=(queue.get("defaultNodeLabelExpression") or "").replace("<DEFAULT_PARTITION>", ""),
        memory_step=next((kind["minimumAllocation"] for kind in kinds if kind["name"] == MEMORY), 0) or 1,
        state=queue.get("state", "RUNNING"),
    )
    for child in children:
        yield from _queues(child, f"{path}.{child['queueName'].rpartition('.')[2]}")


def _diagnostics(tree: Any) -> Iterator[str]:
    for branch in _as_list(tree):
        if diagnostic := branch.get("diagnostic"):
            yield " ".join(diagnostic.split())
        yield from _diagnostics(branch.get("children"))


def in_words(resource: str, amount: int) -> str:
    return format_memory(amount) if resource == MEMORY else counted(amount, "GPU" if resource == GPUS else "vcore")
