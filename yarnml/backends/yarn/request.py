"""The application that is sent to skein's driver, as plain data: what --dry-run prints is what is sent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from yarnml.backends.yarn import QUICK_JVM
from yarnml.hadoop.storage import Location
from yarnml.protocol.codec import encode
from yarnml.protocol.plan import (
    CERTIFICATE_FILE,
    KEY_FILE,
    KEYTAB_FILE,
    PLAN_FILE,
    SECRETS_FILE,
    TEMPLATES,
    Docker,
    JobPlan,
    RolePlan,
)

TAG = "yarnml"
QUEUE_TIMEOUT_TAG = "yarnml:queue-timeout="  # until there is a master, whoever waits for the job enforces it
ROUTE = "yarnml"  # the master's HTTP server is at pages/ROUTE/, below the application's tracking URL

# YARN also spends them all on a job that has failed, each to repeat the verdict. The cluster may allow fewer.
_MOST_NEW_MASTERS = 3

# A small JVM that starts quickly, and maps little enough to pass YARN's virtual-memory check.
_MASTER_JVM = " ".join([*QUICK_JVM, "-XX:CompressedClassSpaceSize=64m", "-XX:ReservedCodeCacheSize=48m"])

# skein looks for its page's template on the class path, and this is the only place that is sure to come before its jar.
_OWN_TRACKING_PAGE = f"-Xbootclasspath/a:launcher/{TEMPLATES}"

# When the master fails with no verdict, skein would report "see logs". If its JVM dies instead, YARN quotes the file
# named stderr in its diagnostics, where the user will see it. SIGUSR1 is a signal that neither Java nor YARN handles.
_MASTER_SCRIPT = """\
trap 'exit 143' TERM
unset JAVA_TOOL_OPTIONS
launcher/python -m yarnml.master yarn 2>>"$YARNML_LOG_DIR/stderr" &
wait $! && exit
echo "yarnml's master ended on $NM_HOST with status $?." >>"$YARNML_LOG_DIR/stderr"
kill -USR1 $PPID
sleep 5
exit 1
"""

_AGENT_SCRIPT = """\
attempt=${{CONTAINER_ID%_*}}
exec launcher/python -m yarnml.agent --role={role} --ports={ports} --job="$SKEIN_APPLICATION_ID" \\
  --master="${{SKEIN_APPMASTER_ADDRESS%:*}}" --master-attempt="${{attempt##*_}}" \\
  --container="$CONTAINER_ID" --host="$NM_HOST" --logs="$YARNML_LOG_DIR"
"""


def service_name(role: str) -> str:
    """Prefixed, because skein names a service's log after it, and keeps `application` for its own."""
    return f"agent.{role}"


def packed_service_name(role: str) -> str:
    """YARN would pass over hosts that are only preferred, so a role asks for those alone, and later for any."""
    return f"packed.{role}"


def skein_staging(home: Location, job_id: str) -> Location:
    """skein removes it when a job ends, but not when the job is killed or its master dies."""
    return home / ".skein" / job_id


def build_request(
    plan: JobPlan,
    *,
    tags: list[str],
    as_proxy: bool,
    node_label: str,
    master_memory_mib: int,
    launcher: Location,
    skein: Location,
    payloads: Mapping[str, Location],
    private_folder: Path,
) -> dict[str, Any]:
    """`private_folder` holds the plan, the secrets and the job's key, which skein copies into its staging folder."""

    def private(name: str) -> dict[str, Any]:
        return _file(Location.parse(str(private_folder / name)), visibility="APPLICATION")

    queue_timeout = [f"{QUEUE_TIMEOUT_TAG}{plan.timeouts.queue}"] if plan.timeouts.queue else []
    keytab = [KEYTAB_FILE] if plan.kerberos and plan.kerberos.principal else []
    launcher_file = {"launcher": _file(launcher, kind="ARCHIVE")}
    own_files = {name: private(name) for name in (PLAN_FILE, SECRETS_FILE, *keytab)}
    own_files |= _environment_file(plan.search.environment if plan.search else None, payloads)
    log_folder = {"YARNML_LOG_DIR": "<LOG_DIR>"}  # YARN fills it in
    services = {}
    for name, role in plan.roles.items():
        service = {
            "instances": plan.first_request[name],
            "resources": {"memory": role.memory_mib, "vcores": role.vcores, "gpus": role.gpus},
            "node_label": role.node_label,
            **({"nodes": role.hosts} if role.hosts else {}),  # a request for racks alone is never granted
            "script": _AGENT_SCRIPT.format(role=name, ports=plan.network.master_ports),
            "files": launcher_file | _role_files(role, payloads),
            "env": log_folder | _docker_variables(role.docker),
            "allow_failures": True,  # the coordinator gives the verdict
        }
        if role.packed_on:
            services[packed_service_name(name)] = service | {"nodes": role.packed_on}
        services[service_name(name)] = service | {"instances": 0} if role.packed_on else service
    return {
        "name": plan.name,
        "queue": plan.queue,
        **({"user": plan.user} if as_proxy else {}),
        "node_label": node_label,
        "tags": [TAG, f"{TAG}:{plan.framework}", *queue_timeout, *tags],
        "file_systems": plan.file_systems,
        # skein's own check of its pages knows no groups, so there it lets all through to ours.
        "acls": {"enable": True, **encode(plan.acls), "ui_users": ["*"]} if plan.acls else {},
        "max_attempts": 1 + min(plan.restarts.on_cluster_fault, _MOST_NEW_MASTERS),
        "master": {
            "resources": {"memory": master_memory_mib, "vcores": 1},
            "script": _MASTER_SCRIPT,
            "files": launcher_file | {"skein.jar": _file(skein)} | own_files,
            "env": {
                **log_folder,
                "JAVA_TOOL_OPTIONS": f"{_MASTER_JVM} {_OWN_TRACKING_PAGE}",
                "MALLOC_MMAP_THRESHOLD_": str(1 << 20),  # or each thread that has stored a piece of log keeps its room
            },
            "log_level": "WARN",  # at INFO it logs the secret path of our HTTP server
            "security": {"cert_file": private(CERTIFICATE_FILE), "key_file": private(KEY_FILE)},
        },
        "services": services,
    }


def _role_files(role: RolePlan, payloads: Mapping[str, Location]) -> dict[str, Any]:
    files = {payload.source: _file(payloads[payload.source]) for payload in role.payloads}
    return files | _environment_file(role.environment, payloads)


def _environment_file(folder: str | None, payloads: Mapping[str, Location]) -> dict[str, Any]:
    return {folder: _file(payloads[folder], kind="ARCHIVE")} if folder else {}


def _docker_variables(docker: Docker | None) -> dict[str, str]:
    if docker is None:
        return {}
    # Tasks and their master must reach each other at their nodes' addresses.
    settings = {"TYPE": "docker", "DOCKER_IMAGE": docker.image, "DOCKER_CONTAINER_NETWORK": "host"}
    settings |= {"DOCKER_MOUNTS": ",".join(docker.mounts)} if docker.mounts else {}
    return {f"YARN_CONTAINER_RUNTIME_{name}": value for name, value in settings.items()}


def _file(location: Location, kind: str = "FILE", visibility: str = "PRIVATE") -> dict[str, Any]:
    """A PRIVATE file stays in a node's cache for the user's later jobs."""
    scheme, _, authority = location.file_system.partition("://")
    host, _, port = authority.partition(":")
    source = {"scheme": scheme, "host": host, "port": int(port or 0), "file": location.path}
    return {"source": source, "type": kind, "visibility": visibility}
