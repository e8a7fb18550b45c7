"""The keys of a spec and of a site file. The descriptions are what an editor shows, and `make docs` prints."""

import posixpath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, ValidationError, model_serializer, model_validator

from yarnml.errors import SpecError
from yarnml.protocol.ports import DEFAULT_PORTS
from yarnml.spec.explain import explain
from yarnml.spec.fields import (
    Accounts,
    Count,
    Duration,
    Filled,
    Memory,
    Modules,
    Name,
    Names,
    Ports,
    Positive,
    RoleName,
    Tag,
    Text,
    VariableName,
    lower_case,
    matching,
    one_or_many,
    shorthand,
)
from yarnml.spec.kafka import Autoscale, Kafka
from yarnml.spec.python_choice import PythonChoice
from yarnml.spec.section import Section
from yarnml.spec.service import Health, Requests
from yarnml.spec.tune import Tune


class File(Section):
    source: Filled = ""
    """A path or a URL."""
    text: Text | None = None
    """In place of a source, the file's content."""
    unpack: bool = False
    """Unpack this archive into a folder."""
    shared: bool = False
    """With `unpack`: once on each node, into a folder that the job's tasks there share."""

    @model_validator(mode="after")
    def _one_origin(self) -> "File":
        if bool(self.source) == (self.text is not None) or (self.unpack and not self.source):
            raise ValueError("give either a `source`, or a `text` with no other key")
        if self.shared and not self.unpack:
            raise ValueError("`shared` goes with `unpack: true`; add that, or remove it")
        return self


class Input(Section):
    path: Filled = ""
    """A file, a folder or a glob, on any fsspec file system."""
    kafka: Kafka | None = None
    """In place of a path, a topic."""
    format: (
        Annotated[
            Literal["parquet", "orc", "arrow", "csv", "jsonl", "tfrecord", "tar", "files"], BeforeValidator(lower_case)
        ]
        | None
    ) = None
    """For `yarnml.data`, where the files' names do not tell."""
    mode: Annotated[Literal["stream", "copy", "mount"], BeforeValidator(lower_case)] = "stream"
    """copy and mount put a local folder's path in YARNML_INPUT_<NAME>; stream puts the URL there."""
    cache: Annotated[Literal["job", "node", "none"], BeforeValidator(lower_case)] = "job"
    """job: gone with the job. node: kept for this user's later jobs."""

    @model_validator(mode="after")
    def _one_origin(self) -> "Input":
        if self.kafka and (others := sorted(self.model_fields_set - {"kafka"})):
            raise ValueError(
                f"`{others[0]}` is for files; remove it, as all that is said of a topic goes under `kafka`"
            )
        if self.path.lower().startswith("kafka:"):
            raise ValueError("write a topic as {kafka: {servers: HOST:PORT, topic: NAME}}")
        if not (self.kafka or self.path):
            raise ValueError("give a `path`, or a topic under `kafka`")
        return self

    @model_serializer(mode="wrap")
    def _without_the_other_kind(self, handler: Any) -> Any:
        return {key: value for key, value in handler(self).items() if (key == "kafka") == bool(self.kafka)}


class Output(Section):
    path: Filled
    """Where the folder is published."""
    overwrite: bool = False
    """Replace what is there, once the job has succeeded."""


class Secret(Section):
    env: Filled | None = None
    """A variable on the submitter's side."""
    file: Filled | None = None
    """A file on the submitter's side."""

    @model_validator(mode="wrap")
    @classmethod
    def _one_source(cls, value: Any, handler: Any) -> Any:
        secret = handler(value) if isinstance(value, dict | Secret) else None
        if secret is None or (secret.env is None) == (secret.file is None):
            # The value is not quoted back: it may well be the secret itself.
            raise ValueError("say where the secret is, never what it is: {env: NAME} or {file: PATH}")
        return secret


_MOUNT = r"/[\w./+@-]*:/[\w./+@-]*(:r[ow]|:(r[ow]\+)?r?(shared|slave|private))?"


class Docker(Section):
    image: Annotated[Text, matching(r"[\w][\w./:@-]*", "name an image, as in registry/team/image:tag")]
    """It needs bash and glibc."""
    mounts: list[Annotated[Text, matching(_MOUNT, "write it like /data:/data:ro")]] = []
    """SOURCE:DESTINATION:ro or :rw, among those that the cluster allows."""


ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip", ".jar")


def source_name(source: str) -> str:
    """A file's own name. What follows it in a web address may be a secret, and is left out."""
    return posixpath.basename(
        (source.partition("?")[0] if source.startswith("http") and "://" in source else source).rstrip("/")
    )


def _files_by_destination(value: Any) -> Any:
    if not isinstance(value, list | str):
        return value
    files = {}
    for entry in map(shorthand("source"), one_or_many(value)):
        keys = entry.model_dump(exclude_unset=True) if isinstance(entry, File) else entry
        if not isinstance(keys, dict) or not isinstance(keys.get("source"), str):
            raise ValueError("each item is a path, a URL or {source: …}; to rename, make `files` a mapping")
        name = source_name(keys["source"])
        if str(keys.get("unpack")).lower() in ("true", "yes", "on"):
            name = next((name[: -len(end)] for end in ARCHIVE_SUFFIXES if name.lower().endswith(end)), name)
        if name in files:
            raise ValueError(f"two sources would both become {name}; make `files` a mapping from destination to source")
        files[name] = entry
    return files


def _command(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError('expected text or a list; if it holds ": " or starts with {, put it in quotes')
    if not (value.strip() if isinstance(value, str) else value):
        raise ValueError("is empty; say what to run")
    return value


_FileEntry = Annotated[File, BeforeValidator(shorthand("source"), json_schema_input_type=File | str)]
Files = Annotated[
    dict[str, _FileEntry],
    BeforeValidator(_files_by_destination, json_schema_input_type=dict[str, _FileEntry] | list[_FileEntry] | str),
]
Command = Annotated[Text | list[Text], BeforeValidator(_command)]


class Outlives(Section):
    roles: Names
    """The roles whose end starts the clock, once all have finished."""
    by: Duration
    """How long this role may then run on."""
    then: Annotated[Literal["fail", "stop"], BeforeValidator(lower_case)] = "fail"
    """fail: the job fails. stop: the role's tasks are stopped, and the job goes on."""


def _on_or_off(value: Any) -> Any:
    if isinstance(value, dict | Autoscale | None):
        return value
    if str(value).lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("write true, false, or {grow_after: 10s, shrink_after: 5m}")
    return {} if str(value).lower() in ("true", "yes", "on") else Autoscale(grow_after=None, shrink_after=None)


class Role(Section):
    instances: Count = 1
    """How many tasks. 0 leaves the role out."""
    min_instances: Positive | None = None
    """Makes the role elastic: it starts with this many, and shrinks to no fewer. The default is `instances`."""
    max_instances: Positive | None = None
    """Makes the role elastic: it grows to this many as YARN allows. The default is `instances`."""
    autoscale: Annotated[Autoscale | None, BeforeValidator(_on_or_off, json_schema_input_type=Autoscale | bool)] = None
    """Whether an elastic role's size follows its load. By default it does in a job that reads Kafka."""
    spares: Count = 0
    """Idle, prepared containers that take a lost task's place at once."""
    restart: Annotated[Literal["gang", "alone"], BeforeValidator(lower_case)] | None = None
    """alone: its tasks do not depend on each other. The default is as little as the framework allows."""
    start: Annotated[Literal["gang", "alone"], BeforeValidator(lower_case)] = "gang"
    """alone: each task starts when its own container is ready, and restarts alone. So the role may be larger than the
    cluster."""
    may_fail: bool = False
    """The job warns and goes on without a task that fails or is lost, unless it is the chief or its gang's last."""
    outlives: Outlives | None = None
    """How long it may run on once other roles have finished."""
    preload: Modules | None = None
    """Replaces the job's."""
    memory: Memory = 2048
    """For one container. 512m, 4g, 4GB and 1.5 GiB are all binary units, and a bare number is MiB."""
    vcores: Positive = 1
    """For one container."""
    gpus: Count = 0
    """For one container. A task with none sees none."""
    processes: Positive | None = None
    """How many times the command runs in one container. The first to fail fails the task. The default is one for each
    GPU under pytorch and horovod, else 1."""
    kind: Annotated[Literal["task", "server", "sidecar", "service"], BeforeValidator(lower_case)] | None = None
    """task: the job waits for it. server: stopped at the end, and its failure counts. sidecar: stopped at the end, and
    its failure only warns. service: kept healthy until `yarnml stop`."""
    health: Health | None = None
    """How a service's replicas are checked. The default is a TCP connect."""
    model: Filled | None = None
    """For a service, the URL of a folder of versions. It serves the newest, which is at $YARNML_MODEL."""
    requests: Requests | None = None
    """How long a service's requests may take to drain, and may be held."""
    after: Names = []
    """Roles that must have succeeded before this one is requested."""
    command: Command | None = None
    """Replaces the job's."""
    env: dict[VariableName, Text] = {}
    """Added to the job's."""
    files: Files = {}
    """Added to the job's."""
    python: PythonChoice | None = None
    """Replaces the job's."""
    docker: Docker | None = None
    """Replaces the job's."""
    node_label: Text | None = None
    """Replaces the job's."""
    nodes: Names = []
    """It runs only on these hosts, or in `racks`."""
    racks: Names = []
    """It runs only in these racks, as in /rack-7, or on `nodes`."""
    placement: Annotated[Literal["any", "spread", "pack"], BeforeValidator(lower_case)] = "any"
    """spread: no two of its tasks on a host. pack: on as few hosts as have room, with the other roles that say so."""

    @property
    def awaited(self) -> dict[str, list[str]]:
        """By key, the roles whose end it depends on."""
        return {"after": self.after, "outlives": self.outlives.roles if self.outlives else []}

    @property
    def is_elastic(self) -> bool:
        return self.min_instances is not None or self.max_instances is not None

    @property
    def fewest(self) -> int:
        return self.min_instances or self.instances

    @property
    def most(self) -> int:
        return self.max_instances or max(self.instances, self.fewest)


class Checkpoints(Section):
    path: Filled
    """A folder for this run alone."""
    keep: Positive = 3
    """How many of the latest are kept."""
    resume: Annotated[Literal["auto", "always", "never"], BeforeValidator(lower_case)] = "auto"
    """auto: only an unfinished run with the same params and inputs; any other is refused."""


class Restarts(Section):
    on_failure: Count = 0
    """How often a task's own failure is forgiven."""
    on_cluster_fault: Count = 10
    """How often preemption, a lost node and the like are forgiven."""


class Timeouts(Section):
    _null_is_a_value: ClassVar[bool] = True

    queue: Duration = None
    """Each of a gang's waits for capacity, which always shows its reason. Until YARN starts the job's master, the
    owner's `submit`, `wait` or `logs -f` enforces it."""
    start: Duration = "15m"
    """From the last container's grant to a whole gang."""
    heartbeat: Duration = "30s"
    """How long a container may be silent."""
    finish: Duration = "5m"
    """How long tasks may outlive a chief of their gang that succeeded. They are then STOPPED, and the job succeeds with
    a warning, or fails if a role comes `after` them. Set none for workers that are independent. It also bounds saving
    for a resize."""
    run: Duration = None
    """From the first task's start to the job's end."""
    task: Duration = None
    """One run of the command of a task that the job waits for. It then counts as that task's own failure."""
    stall: Duration = None
    """How long a gang may go without output or progress."""
    hold: Duration = "1m"
    """How long a part of a gang is held with no more arriving, before it is given back and asked for again."""


class Network(Section):
    interface: Filled | None = None
    """The interface (eth1, ib*) or subnet (10.1.0.0/16) on which tasks reach each other."""
    master_ports: Ports = str(DEFAULT_PORTS)
    """The ports that the job's master may listen on."""
    task_ports: Ports = str(DEFAULT_PORTS)
    """The ports that tasks are given."""


class Master(Section):
    memory: Memory = 1024
    """For the container of the job's master. A search's default is 2g."""


class Acls(Section):
    view_users: Accounts = []
    """Who may see the job's pages and logs, besides its owner. "*" is everyone."""
    view_groups: Accounts = []
    """Groups whose members may."""
    modify_users: Accounts = []
    """Who may kill the job through YARN, besides its owner."""
    modify_groups: Accounts = []
    """Groups whose members may."""


_FileSystem = Annotated[Text, matching(r"(hdfs|viewfs)://[^/\s]+(/.*)?", "write it like hdfs://archive:8020")]


class Security(Section):
    principal: Filled | None = None
    """Whose keytab it is, as in ana@EXAMPLE.COM."""
    keytab: Filled | None = None
    """A file on the submitter's side, with which the job outlives its tokens. No task gets it."""
    file_systems: Annotated[
        list[_FileSystem], BeforeValidator(one_or_many, json_schema_input_type=list[str] | str)
    ] = []
    """Those that tasks use and the spec does not name, as in hdfs://archive."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> "Security":
        if bool(self.principal) != bool(self.keytab):
            raise ValueError("give both principal and keytab, or neither; `klist -k FILE` lists a keytab's principals")
        return self


_Framework = Literal["generic", "horovod", "jax", "mxnet", "pytorch", "tensorflow"]
_TonyFramework = Literal["tony-horovod", "tony-mxnet", "tony-pytorch", "tony-standalone", "tony-tensorflow"]


class Spec(Section):
    """A job: what to run, in which containers."""

    name: Filled | None = None
    """As YARN shows it. The default is the file's name without its suffix."""
    framework: Annotated[Literal[_Framework, _TonyFramework], BeforeValidator(lower_case)] = "generic"
    """Whose variables the tasks get."""
    command: Command | None = None
    """Text goes to bash -c; a list is executed as it is."""
    code: Filled | None = None
    """A folder whose contents become each task's working directory."""
    files: Files = {}
    """More for the working directory: a list of sources, or a mapping from destination to source."""
    python: PythonChoice = "current"
    """The tasks' Python, which comes first on their PATH."""
    docker: Docker | None = None
    """Run the tasks in this image, under YARN's Docker runtime."""
    env: dict[VariableName, Text] = {}
    """Variables for the command, passed literally."""
    secrets: dict[VariableName, Secret] = {}
    """Variables whose values reach the task alone, and are masked in its logs."""
    params: dict[Name, Text | None] = {}
    """Name to default; null must be given with -p. {name} is replaced in any string."""
    roles: dict[RoleName, Role | None] = {}
    """Name, in lower case, to role. The default is one worker."""
    inputs: dict[Name, Annotated[Input, BeforeValidator(shorthand("path"), json_schema_input_type=Input | str)]] = {}
    """Name to URL, listed at submission and passed as YARNML_INPUT_<NAME>."""
    outputs: dict[Name, Annotated[Output, BeforeValidator(shorthand("path"), json_schema_input_type=Output | str)]] = {}
    """Name to URL. What tasks write into $YARNML_OUTPUT_<NAME> is published there on success."""
    checkpoints: (
        Annotated[Checkpoints, BeforeValidator(shorthand("path"), json_schema_input_type=Checkpoints | str)] | None
    ) = None
    """Where `yarnml.checkpoint` keeps what tasks save."""
    tensorboard: Filled | None = None
    """A folder's URL. What tasks write into $YARNML_TENSORBOARD_DIR goes there, and a sidecar shows it. A role named
    tensorboard with no command sets the sidecar's `memory` or `python`."""
    tune: Tune | None = None
    """What `yarnml tune` searches. The roles are then the shape of one trial."""
    restarts: Restarts = Restarts.model_construct()
    """How many failures are forgiven."""
    preload: Modules = []
    """Modules that each container imports once, so that a restart forks from a warm interpreter."""
    queue: Filled = "default"
    """The YARN queue."""
    tags: Annotated[list[Tag], BeforeValidator(one_or_many, json_schema_input_type=list[Tag] | str)] = []
    """Up to 5 of YARN's application tags, which it puts in lower case. yarnml adds yarnml and yarnml:FRAMEWORK."""
    acls: Acls | None = None
    """Who besides its owner may see the job, or kill it."""
    user: Annotated[Text, matching(r"[\w][\w.$-]*", "give a user's short name")] | None = None
    """A proxy user to run as. The cluster must let the submitter act for them."""
    security: Security = Security.model_construct()
    """For a cluster with Kerberos."""
    node_label: Text = ""
    """The YARN partition for the master and every role."""
    timeouts: Timeouts = Timeouts.model_construct()
    """Each is a duration such as 30s, 15m or 1h30m, or none."""
    network: Network = Network.model_construct()
    """For hosts with several interfaces, and for firewalls."""
    master: Master = Master.model_construct()
    """The container that supervises the job."""

    if not TYPE_CHECKING:

        def __init__(self, /, **keys: Any) -> None:
            try:
                super().__init__(**keys)
            except ValidationError as error:
                raise SpecError(explain(error, Spec)) from None


class Limits(Section):
    gpus: Count | None = None
    """In one job, all roles together."""
    tasks: Positive | None = None
    """In one job, all roles together."""
    run_time: Duration = None
    """The longest timeouts.run, and its default."""
    queues: Names | None = None
    """The queues that jobs may use."""
    cache: Memory | None = None
    """The size of a job's cache on a node, and of a user's."""


class Driver(Section):
    java_options: Names = []
    """For the JVM that submits."""
    keep: bool = True
    """Leave that JVM running for ten minutes, so that the next submission starts sooner."""


class Site(Section):
    """The keys that only a site file may hold."""

    history: Filled | None = None
    """Where job records and logs go, in a folder for each user."""
    launcher: Filled | None = None
    """A bundle made by `yarnml launcher`, to use in place of one built from the submitter's Python."""
    limits: Limits = Limits.model_construct()
    """What a job may ask for. A later file can only tighten them."""
    driver: Driver = Driver.model_construct()
    """The JVM that submits."""
