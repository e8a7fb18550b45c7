"""A job as its master receives it: the spec with every default, parameter and path resolved. It holds no secret."""

from dataclasses import dataclass, field
from typing import Any

from yarnml.protocol import tensorboard
from yarnml.protocol.inputs import InputPlan
from yarnml.protocol.ports import DEFAULT_PORTS, PortRange
from yarnml.protocol.roles import Kind, Restart
from yarnml.protocol.search import SearchPlan
from yarnml.protocol.service import ServicePlan

# What the client puts beside the master, and (the last two) beside every agent.
PLAN_FILE = "plan.json"
SECRETS_FILE = "secrets.json"
CERTIFICATE_FILE = ".skein.crt"
KEY_FILE = ".skein.pem"
KEYTAB_FILE = "keytab"  # beside the master alone
ENDPOINT_FILE = "endpoint"  # where a master under --local writes its URL

TOKEN_FILE = "HADOOP_TOKEN_FILE_LOCATION"

# The launcher bundle has libraries of its own. The node's search path is kept here, to be given back to tasks.
NODE_LIBRARY_PATH = "YARNML_NODE_LD_LIBRARY_PATH"
# Set where GPUs are only counted for show, as in the sandbox and under --local: with too few, tasks share them.
SHARE_GPUS = "YARNML_SHARE_GPUS"

EDITABLES = "editables"  # the folder in a container for packages that were installed with -e
YARNML_SOURCE = "yarnml.zip"  # in the launcher bundle, for tasks whose Python lacks these packages
TEMPLATES = "templates"  # the folder in the launcher bundle for the tracking page
LENT_PACKAGES = ("yarnml", "portalocker", "mfusepy")


@dataclass(frozen=True)
class Payload:
    """A file that the backend brings to a container, and where it goes in the task's working directory."""

    source: str  # relative to the container's folder, or absolute
    destination: str
    unpack: bool = False
    mode: int = 0o644
    shared: bool = False  # unpacked once on a node, and linked


@dataclass(frozen=True)
class Docker:
    image: str
    mounts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outlives:
    """How long a role may run on once these others have finished."""

    roles: list[str]
    seconds: float
    fails: bool = True  # otherwise its tasks are stopped, and the job goes on


@dataclass(frozen=True)
class Autoscale:
    """For how many seconds a role's size must be wrong before it changes. None is never."""

    grow_after: float | None = 10
    shrink_after: float | None = 300


@dataclass(frozen=True)
class RolePlan:
    argv: list[str]
    instances: int = 1  # the fewest that it runs with
    memory_mib: int = 2048
    vcores: int = 1
    gpus: int = 0
    kind: Kind = Kind.TASK
    after: list[str] = field(default_factory=list)  # with those that they wait for in turn
    node_label: str = ""
    env: dict[str, str] = field(default_factory=dict)
    payloads: list[Payload] = field(default_factory=list)
    python: str | None = None  # the interpreter's path in the container
    environment: str | None = None  # the folder in the container into which YARN unpacks a shipped Python
    processes: int = 1
    docker: Docker | None = None
    max_instances: int | None = None  # of an elastic role
    autoscale: Autoscale | None = None
    spares: int = 0
    restart: Restart = Restart.GANG
    preload: list[str] = field(default_factory=list)
    starts_alone: bool = False  # its gang does not wait for it, and it restarts alone too
    may_fail: bool = False
    outlives: Outlives | None = None
    nodes: list[str] = field(default_factory=list)
    racks: list[str] = field(default_factory=list)
    placement: str = "any"
    hosts: list[str] = field(default_factory=list)  # those that `nodes` and `racks` stood for at submission
    packed_on: list[str] = field(default_factory=list)  # the hosts that had room for it at submission
    service: ServicePlan | None = None  # for that kind alone

    @property
    def is_tensorboard(self) -> bool:
        return self.argv == tensorboard.COMMAND

    @property
    def most(self) -> int:
        return self.max_instances or self.instances


@dataclass(frozen=True)
class OutputPlan:
    url: str
    overwrite: bool = False

    def staging(self, job_id: str, run: str = "") -> str:
        """Where tasks upload: beside the destination, so that a rename publishes it, and hidden from Spark and Hive."""
        parent, _, name = self.url.rpartition("/")
        return f"{parent}/.{name}.{job_id}/{run.replace(':', '-')}".removesuffix("/")


@dataclass(frozen=True)
class CheckpointPlan:
    url: str
    keep: int = 3
    claim: int = 1  # the number under which this job takes the folder
    lineage: str = ""  # shared by the jobs that continue one run
    recipe: dict[str, str] = field(default_factory=dict)  # a digest of each parameter and input


@dataclass(frozen=True)
class Restarts:
    on_failure: int = 0
    on_cluster_fault: int = 10


@dataclass(frozen=True)
class Timeouts:
    """Seconds; None waits without limit."""

    queue: float | None = None
    start: float | None = 900
    heartbeat: float | None = 30
    finish: float | None = 300
    run: float | None = None
    task: float | None = None
    stall: float | None = None
    hold: float | None = 60

    @property
    def heartbeat_interval(self) -> float:
        return min([5, *(limit / 4 for limit in (self.heartbeat, self.stall) if limit)])


@dataclass(frozen=True)
class Network:
    interface: str | None = None
    master_ports: PortRange = DEFAULT_PORTS
    task_ports: PortRange = DEFAULT_PORTS


@dataclass(frozen=True)
class Acls:
    """Who besides the owner may see the job, and who may kill it. The user `*` is everyone."""

    view_users: list[str] = field(default_factory=list)
    view_groups: list[str] = field(default_factory=list)
    modify_users: list[str] = field(default_factory=list)
    modify_groups: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Kerberos:
    principal: str | None = None  # if the master has its keytab
    trusted: str = ""  # the certificates by which it knows the NameNodes' web servers


@dataclass(frozen=True)
class JobPlan:
    name: str
    roles: dict[str, RolePlan]
    framework: str = "generic"
    user: str = ""
    queue: str = ""
    submitted_at: float = 0
    inputs: dict[str, InputPlan] = field(default_factory=dict)
    cache_mib: int | None = None  # the site's limit on a node's cache
    outputs: dict[str, OutputPlan] = field(default_factory=dict)
    checkpoints: CheckpointPlan | None = None
    restarts: Restarts = Restarts()
    timeouts: Timeouts = Timeouts()
    network: Network = Network()
    tensorboard: str | None = None  # the URL of the folder for events
    acls: Acls | None = None  # None if the spec has none
    spec: dict[str, Any] = field(default_factory=dict)  # only to be shown: resolved, with secrets masked
    file_systems: list[str] = field(default_factory=list)  # all of Hadoop's that the job needs tokens for
    kerberos: Kerberos | None = None  # None on a cluster without it
    key_outcome: str | None = None  # the URL of the file that says which job has this turn at its key
    search: SearchPlan | None = None  # for `yarnml tune`. The roles are then those of one trial, and TensorBoard's
    history: str = ""  # the URL under which the job's folder is made
    version: str = ""  # of the yarnml that wrote this plan

    @property
    def chief(self) -> str | None:
        return next((f"{role}:0" for role in ("chief", "worker") if role in self.roles), None)

    @property
    def first_request(self) -> dict[str, int]:
        """By role, the containers that are part of the application: those of the roles that wait for no other."""
        counts = {name: 0 if role.after else role.instances for name, role in self.roles.items()}
        # YARN serves a role at a time, and could fill a queue with the chiefs of trials that get no worker.
        if self.search and len(self.trial_roles) == 1:
            counts |= {name: role.instances * self.search.parallel for name, role in self.trial_roles.items()}
        return counts

    @property
    def trial_roles(self) -> dict[str, RolePlan]:
        return {name: role for name, role in self.roles.items() if not role.is_tensorboard}
