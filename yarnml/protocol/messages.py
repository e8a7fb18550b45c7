"""What an agent and its master say to each other, in the order that they say it."""

import enum
from dataclasses import dataclass, field
from typing import Any

from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.inputs import InputPlan
from yarnml.protocol.metrics import Readings, Usage
from yarnml.protocol.plan import Network, Payload
from yarnml.protocol.ports import PortUse
from yarnml.protocol.search import trial_name
from yarnml.protocol.service import ServicePlan, Version
from yarnml.protocol.shared_texts import filled_in

WARNING = "warning: "  # starts a line that an agent's helper has for the user


@dataclass(frozen=True)
class Run:
    """One execution of one task. A message that names any other run than the current one is stale, and is dropped."""

    task: str
    master_attempt: int
    gang: int
    generation: int
    trial: int | None = None

    @property
    def name(self) -> str:
        """Its task's, in the whole job."""
        return self.task if self.trial is None else f"{trial_name(self.trial)}/{self.task}"

    @property
    def label(self) -> str:
        """Names what it uploads, so that no other run of the task can write there."""
        is_first = self.master_attempt == self.generation == 1
        return self.task if is_first else f"{self.task}.{self.master_attempt}.{self.generation}"


@dataclass(frozen=True)
class Hello:
    container: str
    role: str
    host: str
    master_attempt: int


@dataclass(frozen=True)
class Tokens:
    """On a secure cluster this comes first, and again whenever they have been replaced."""

    file: str = field(repr=False)  # in base64


@dataclass(frozen=True)
class Prepare:
    """Get ready to run any task of the container's role, but do not run its command."""

    payloads: list[Payload]
    python: str | None
    network: Network
    heartbeat_seconds: float
    gpus: int
    env: dict[str, str]  # for the probe and the warm interpreter
    probe: str | None  # Python source that must run without error
    docker_image: str | None
    preload: list[str] = field(default_factory=list)
    checkpoints: str | None = None  # their URL
    will_restore: bool = False  # so the courier should be up before it is needed
    watch_for_stalls: bool = False
    inputs: dict[str, InputPlan] = field(default_factory=dict)
    cache_mib: int | None = None
    wants_second_port: bool = False
    service: ServicePlan | None = None  # whose front listens on the second port
    secrets: dict[str, str] = field(default_factory=dict, repr=False)  # as in `Start`, to copy or mount inputs with


@dataclass(frozen=True)
class Ready:
    host: str  # the address that peers can reach
    port: int
    interface: str | None = None
    warning: str | None = None
    cache: str = ""  # the same for containers that share one
    second_port: int | None = None


@dataclass(frozen=True)
class Unfit:
    """The container cannot be prepared, its task cannot be started, or it has lost an input."""

    kind: str
    reason: str


@dataclass(frozen=True)
class Start:
    run: Run
    argv: list[str]
    env: dict[str, str]
    outputs: list[str]
    processes: list[dict[str, str]]  # each one's own variables, which `env` overrides
    port_use: PortUse
    split_gpus: bool  # among the processes; otherwise each sees them all
    port: int = 0  # the one that the agent offered last, or the one that its last run had
    delay_seconds: float = 0
    marker: str | None = None  # what follows it, in the first line of stdout that has it, is wanted
    metric: str | None = None  # a trial's, which it may report by printing it
    writes_events: bool = False  # for TensorBoard
    shows_events: str | None = None  # their URL, for TensorBoard's sidecar
    model: Version | None = None  # a service's, which the agent has fetched
    shared_texts: str = field(default="", repr=False)  # packed, for the marks in the variables
    # Filled in on the way out, so that the coordinator, its state and its instructions never hold one.
    secrets: dict[str, str] = field(default_factory=dict, repr=False)

    def variables(self, local_rank: int = 0) -> dict[str, str]:
        marked = self.processes[local_rank] | self.env
        return marked | filled_in(marked, self.shared_texts)


@dataclass(frozen=True)
class Heartbeat:
    active: bool = False  # since the last one, the task has printed or made progress


@dataclass(frozen=True)
class Printed:
    """The bytes that follow this message are the next part of a task's output."""

    run: Run
    stream: str


@dataclass(frozen=True)
class EventBytes:
    """The bytes that follow this message are part of a file for TensorBoard. At offset 0 the file begins anew."""

    run: Run
    path: str
    offset: int


@dataclass(frozen=True)
class AskTensorBoard:
    ticket: int
    target: str  # a path with its query, quoted
    body: str  # of a PUT; empty for a GET


@dataclass(frozen=True)
class TensorBoardSaid:
    """The bytes that follow this message are the next part of its HTTP answer. There are none at its end."""

    ticket: int


@dataclass(frozen=True)
class Measured:
    """A run's last comes between `Exited` and `Drained`."""

    run: Run
    readings: dict[str, Readings]
    usage: Usage | None = None


@dataclass(frozen=True)
class PartSaved:
    run: Run
    part: Part


@dataclass(frozen=True)
class SaveFailed:
    run: Run
    step: int
    reason: str


@dataclass(frozen=True)
class AskLatest:
    run: Run


@dataclass(frozen=True)
class Latest:
    run: Run
    checkpoint: Checkpoint | None


@dataclass(frozen=True)
class Damaged:
    """Answered by `Latest` if that checkpoint has merely been pruned, and otherwise by a restart."""

    run: Run
    checkpoint: str
    reason: str


@dataclass(frozen=True)
class AskDealer:
    """From `yarnml.data` in a task, which the agent only passes on."""

    run: Run
    ticket: int
    order: dict[str, Any]


@dataclass(frozen=True)
class Dealt:
    run: Run
    ticket: int
    answer: dict[str, Any]


@dataclass(frozen=True)
class AskStacks:
    run: Run


@dataclass(frozen=True)
class Stacks:
    run: Run
    text: str


@dataclass(frozen=True)
class FetchModel:
    version: Version
    keep: list[Version]  # the container's others are removed


@dataclass(frozen=True)
class ModelFetched:
    version: Version
    error: str | None = None


@dataclass(frozen=True)
class Siblings:
    """The fronts of other replicas that are healthy, for while this one's server is away."""

    addresses: list[str]


@dataclass(frozen=True)
class Healthy:
    run: Run


@dataclass(frozen=True)
class Unhealthy:
    """For good: the run gets no more requests."""

    run: Run
    reason: str
    hint: str | None = None


class Urgency(enum.IntEnum):
    SAVE = 1  # the task takes the time that it needs
    END = 2  # it has a few seconds, and what it has saved is still uploaded
    DISCARD = 3  # it has a few seconds, and nothing more is uploaded


@dataclass(frozen=True)
class Stop:
    run: Run
    urgency: Urgency = Urgency.END


@dataclass(frozen=True)
class Evicted:
    """The agent got SIGTERM: its container is being taken away, and whatever its task does next is not its fault."""


@dataclass(frozen=True)
class Exited:
    """Sent the moment the process ends, ahead of its logs, so that failures arrive in their true order."""

    run: Run
    exit_code: int | None
    signal: str | None = None
    stopped: bool = False  # it was still running when it was told to stop
    local_rank: int | None = None  # of several processes, the first that failed
    peak_mib: int = 0
    out_of_memory: bool = False  # the kernel has killed something in the container for its memory
    disk_is_full: bool = False
    is_saving: bool = False  # a checkpoint is still on its way

    @property
    def by_sigterm(self) -> bool:
        return self.signal == "SIGTERM" or self.exit_code == 143


@dataclass(frozen=True)
class Drained:
    """No process of the run is left, and all that it printed and saved has been sent."""

    run: Run
    stderr_tail: str = ""
    port: int | None = None  # for the next run, so that a peer of this one that wakes up finds nobody
    marked: str | None = None  # what followed the marker


@dataclass(frozen=True)
class Upload:
    run: Run
    urls: dict[str, str]  # by output


@dataclass(frozen=True)
class Uploaded:
    run: Run
    error: str | None = None
    warning: str | None = None


# There is no goodbye: the master releases a container by closing its connection.
RunMessage = (
    Measured | PartSaved | SaveFailed | AskLatest | Damaged | Stacks | Exited | Drained | Uploaded | Healthy | Unhealthy
)
AgentMessage = Ready | Unfit | Heartbeat | Evicted | ModelFetched | RunMessage
Parcel = Printed | EventBytes | TensorBoardSaid  # these come with bytes, and are not for the coordinator
MasterMessage = (
    Tokens | Prepare | Start | Latest | Dealt | AskStacks | AskTensorBoard | Stop | Upload | FetchModel | Siblings
)
Message = Hello | Parcel | AskDealer | AgentMessage | MasterMessage
