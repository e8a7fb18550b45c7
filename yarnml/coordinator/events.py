"""What happened. `at` is in seconds since the epoch, and never goes back."""

from dataclasses import dataclass, field

from yarnml.protocol.checkpoints import Checkpoint
from yarnml.protocol.messages import AgentMessage, Hello
from yarnml.protocol.search import Params
from yarnml.protocol.service import Version
from yarnml.protocol.status import Cause, Trial


@dataclass(frozen=True)
class Began:
    at: float


@dataclass(frozen=True)
class TookOver:
    """In place of `Began`: the state is the last that an earlier master saved, and its containers died with it."""

    at: float
    master_attempt: int


@dataclass(frozen=True)
class Tick:
    at: float


@dataclass(frozen=True)
class ContainerGranted:
    at: float
    container: str
    role: str
    host: str


@dataclass(frozen=True)
class ContainerEnded:
    """The backend's word on a container, which can come seconds after its agent has vanished."""

    at: float
    container: str
    kind: str  # a kind of cause
    detail: str
    log_tail: str = ""  # of the agent itself


@dataclass(frozen=True)
class AgentConnected:
    """May come before the backend has told of the grant."""

    at: float
    hello: Hello


@dataclass(frozen=True)
class AgentSaid:
    at: float
    container: str
    message: AgentMessage


@dataclass(frozen=True)
class AgentDisconnected:
    at: float
    container: str


@dataclass(frozen=True)
class Aborted:
    """The owner killed the job, or the master cannot go on."""

    at: float
    cause: Cause


@dataclass(frozen=True)
class StopOrdered:
    at: float


@dataclass(frozen=True)
class ScaleOrdered:
    at: float
    role: str
    size: int


@dataclass(frozen=True)
class CheckpointsOpened:
    at: float
    found: list[Checkpoint]  # oldest first
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CheckpointCommitted:
    at: float
    checkpoint: Checkpoint
    error: str | None = None


@dataclass(frozen=True)
class OutputsPublished:
    at: float
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    is_incomplete: bool = False  # the error is that there was nothing fit to publish


@dataclass(frozen=True)
class ModelsListed:
    at: float
    role: str
    versions: list[Version]  # oldest first
    error: str | None = None


# Of a search alone


@dataclass(frozen=True)
class StudyOpened:
    at: float
    trials: list[Trial]
    checkpoints: dict[int, list[Checkpoint]] = field(default_factory=dict)  # of those that are to run again


@dataclass(frozen=True)
class Suggested:
    at: float
    trial: int
    params: Params


@dataclass(frozen=True)
class Hopeless:
    """The pruner's word on a trial."""

    at: float
    trial: int


@dataclass(frozen=True)
class OfTrial:
    at: float
    trial: int
    event: CheckpointCommitted | OutputsPublished


Event = (
    Began
    | TookOver
    | Tick
    | ContainerGranted
    | ContainerEnded
    | AgentConnected
    | AgentSaid
    | AgentDisconnected
    | Aborted
    | StopOrdered
    | ScaleOrdered
    | CheckpointsOpened
    | CheckpointCommitted
    | OutputsPublished
    | ModelsListed
    | StudyOpened
    | Suggested
    | Hopeless
    | OfTrial
)
