"""The YARN backend, inside the master's container, beside skein's Java master."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yarnml.backends.yarn.request import ROUTE, packed_service_name, service_name
from yarnml.backends.yarn.rpc import Skein
from yarnml.coordinator.events import ContainerEnded, ContainerGranted
from yarnml.errors import YarnmlError
from yarnml.hadoop import http
from yarnml.hadoop.config import HadoopConfig
from yarnml.protocol.plan import CERTIFICATE_FILE, KEY_FILE, JobPlan
from yarnml.protocol.ports import is_loopback_name
from yarnml.protocol.status import JobStatus

_PACKING_SECONDS = 20
_PENDING = ("WAITING", "REQUESTED")
_ENDED = ("SUCCEEDED", "FAILED", "KILLED")

# skein gives no exit status, only these words of its own or of YARN's.
_KIND_BY_PHRASE = {
    "virtual memory used": "virtual_memory",
    "physical memory used": "memory",
    "exceeding memory limits": "memory",
    "preempted": "preempted",
    "*lost* node": "node_lost",
    "No space left on device": "disk",
    "DiskErrorException": "disk",
    "DiskOutOfSpaceException": "disk",
    "Most of the disks failed": "disk",
    "File does not exist": "localisation",
    "changed on src filesystem": "localisation",
    "Download and unpack failed": "localisation",
    "Failed to download resource": "localisation",
    "localizer": "localisation",
}
_SAYS_NOTHING = ("Container failed during execution", "Completed successfully")


class YarnBackend:
    has_one_node = False

    def __init__(self, plan: JobPlan, folder: Path) -> None:
        self.job_id = os.environ["SKEIN_APPLICATION_ID"]
        self.master_attempt = int(os.environ["CONTAINER_ID"].split("_")[-2])
        host, _, port = os.environ["SKEIN_APPMASTER_ADDRESS"].rpartition(":")
        # A real node's name may resolve to another address here than on its peers, so there we listen on all.
        self.listen_on = host if is_loopback_name(host) else ""
        certificate, key = ((folder / name).read_bytes() for name in (CERTIFICATE_FILE, KEY_FILE))
        self._skein = Skein("AppMaster", int(port), certificate, key)
        self._services = {
            name: [packed_service_name(name)] * bool(role.packed_on) + [service_name(name)]
            for name, role in plan.roles.items()
        }
        self._roles = {service: role for role, services in self._services.items() for service in services}
        self._totals = plan.first_request
        # The roles that still hold out for their own hosts, and since when they have waited.
        self._packing: dict[str, float | None] = {name: None for name, role in plan.roles.items() if role.packed_on}
        self._granted: dict[str, dict[str, Any]] = {}  # to skein's name for it
        self._ended: set[str] = set()

    def announce(self, url: str) -> None:
        self._skein.call("AddProxy", "Proxy", {"route": ROUTE, "target": url})

    def show_progress(self, share: float) -> None:
        self._skein.call("SetProgress", "SetProgressRequest", {"progress": share})

    def request(self, role: str, total: int) -> None:
        """The first gang is part of the application already, so that it need not wait for this master to start."""
        self._totals[role], known = total, self._known(self._services[role])
        service = packed_service_name(role) if role in self._packing else service_name(role)
        pending = list(filter(_is_pending, known))
        missing = total - len(pending) - sum("yarn_container_id" in each for each in known)
        if missing > 0:
            self._skein.call("scale", "ScaleRequest", {"service_name": service, "delta": missing})
        for each in pending[: max(0, -missing)]:  # one by one, since scaling down goes on to kill those that run
            self._skein.call("killContainer", "ContainerInstance", _instance(each))

    def kill(self, container: str) -> None:
        """A last resort: skein then overlooks the other containers that end in the same heartbeat."""
        if container in self._granted and container not in self._ended:
            self._skein.call("killContainer", "ContainerInstance", self._granted[container])

    def poll(self, now: float) -> Iterator[ContainerGranted | ContainerEnded]:
        for role in list(self._packing):
            self._stop_packing_if_overdue(role, now)
        reply = self._skein.call("getContainers", "ContainersRequest", {"states": ["RUNNING", *_ENDED]})
        for container in reply.get("containers", []):
            name, role = container.get("yarn_container_id"), self._roles[container["service_name"]]
            if name and name not in self._granted:
                self._granted[name] = _instance(container)
                yield ContainerGranted(now, name, role, container["yarn_node_http_address"].rpartition(":")[0])
            if name and container["state"] in _ENDED and name not in self._ended:
                self._ended.add(name)
                yield _ending(now, container)

    def finish(self, status: JobStatus) -> None:
        warnings = (f"Warning: {warning}" for warning in status.warnings)
        page = f"Its charts and logs: yarnml ui {status.id}"  # from now on, the tracking link leads nowhere
        diagnostics = "\n".join([status.verdict(), *warnings, *map(str, status.advice), page])
        self._skein.call("shutdown", "ShutdownRequest", {"final_status": str(status.state), "diagnostics": diagnostics})

    def _known(self, services: list[str]) -> list[dict[str, Any]]:
        reply = self._skein.call("getContainers", "ContainersRequest", {"services": services})
        return list(reply.get("containers", []))

    def _stop_packing_if_overdue(self, role: str, now: float) -> None:
        pending = list(filter(_is_pending, self._known([packed_service_name(role)])))
        since = self._packing[role] = (self._packing[role] or now) if pending else None
        if since and now - since >= _PACKING_SECONDS:
            del self._packing[role]
            for each in pending:
                self._skein.call("killContainer", "ContainerInstance", _instance(each))
            self.request(role, self._totals[role])


def _is_pending(container: dict[str, Any]) -> bool:
    return container.get("state", "WAITING") in _PENDING


def classify(exit_message: str) -> str:
    return next((kind for phrase, kind in _KIND_BY_PHRASE.items() if phrase in exit_message), "container_lost")


def _instance(container: dict[str, Any]) -> dict[str, Any]:
    return {"service_name": container["service_name"], "instance": container.get("instance", 0)}


def _ending(now: float, container: dict[str, Any]) -> ContainerEnded:
    name, message = container["yarn_container_id"], container.get("exit_message", "")
    if not message.startswith(_SAYS_NOTHING):
        return ContainerEnded(now, name, classify(message), f"YARN says: {' '.join(message.split())[:1000]}")
    node, service = container["yarn_node_http_address"], container["service_name"]
    log = _agent_log(node, name, service) if container["state"] == "FAILED" else ""
    return ContainerEnded(
        now, name, "container_lost", f"YARN says only that {name} ended; see `yarn logs -containerId {name}`", log
    )


def _agent_log(node: str, container: str, service: str) -> str:
    """Where the launcher could not even start, this is the only place that says why."""
    scheme = HadoopConfig.require().resource_manager_urls[0].partition(":")[0]  # one policy holds for all of YARN
    try:
        reply = http.request(
            f"{scheme}://{node}/ws/v1/node/containers/{container}/logs/{service}.log?size=-2000",
            accept="text/plain",
            timeout=2,
        )
    except (http.Unreachable, YarnmlError):  # a secure node does not take the job's tokens
        return ""
    contents = re.search(r"LogContents:\n(.*)End of LogType", reply.body.decode(errors="replace"), re.DOTALL)
    return contents[1].strip() if reply.status == 200 and contents else ""
