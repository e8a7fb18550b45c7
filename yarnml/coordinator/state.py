"""All that the coordinator remembers. It is plain data, so `protocol.codec` can save it and load it."""

import enum
from dataclasses import dataclass, field

from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.messages import Ready, Run, Urgency
from yarnml.protocol.metrics import Span, Usage, Values
from yarnml.protocol.plan import JobPlan
from yarnml.protocol.service import Refusal, Version
from yarnml.protocol.status import Cause, Restarted, TaskState


class Phase(enum.Enum):
    RUNNING = "running"
    SAVING = "saving"  # `yarnml stop`: tasks end in their own time, and nothing starts again
    STOPPING = "stopping"  # the outcome is known, unless a last word from a task changes it for the worse
    PUBLISHING = "publishing"
    DONE = "done"


class Stage(enum.Enum):
    """A gang goes round the last three, once for each generation."""

    WAITING = "waiting"  # for the roles that it comes after
    FORMING = "forming"
    RUNNING = "running"
    HALTING = "halting"


@dataclass
class Task:
    role: str
    index: int
    gang: int
    active: bool = True  # not beyond its role's present size, nor one that the job goes on without
    state: TaskState = TaskState.PENDING
    container: str | None = None
    run: Run | None = None  # its latest
    address: Ready | None = None  # of that run
    home: str | None = None  # by which its shards find it
    started_at: float = 0  # that run
    outliving_since: float | None = None
    exit_code: int | None = None
    asked: Urgency | None = None  # to stop
    draining: bool = False  # started, and its logs and checkpoints are not all here
    saving: bool = False  # it has exited, and its last checkpoint, or what it hands on, is not here yet
    uploading: bool = False
    uploaded: bool = False
    overdue: bool = False  # told to stop because it outlived the chief
    interrupted: bool = False  # asked to save, it died of SIGTERM, or of a peer that did
    awaits_latest: bool = False
    owes_stacks: bool = False
    usage: Usage | None = None
    step: int | None = None
    progress: float | None = None
    metrics: Values = field(default_factory=dict)  # the latest that it has reported of each
    loads: dict[str, float] = field(default_factory=dict)  # those of them that tell of its present run's load

    @property
    def name(self) -> str:
        return f"{self.role}:{self.index}"

    @property
    def busy(self) -> bool:
        return self.draining or self.uploading


@dataclass
class Container:
    role: str
    host: str
    granted_at: float
    task: str | None = None
    heard_at: float | None = None  # None until its agent connects
    ready: Ready | None = None  # with the port for its next run
    doomed: bool = False  # it runs nothing more
    released_at: float | None = None
    is_crowding: bool = False  # its role is to be spread, and has another on this host


@dataclass
class Trend:
    """An autoscaled role has had too few tasks, or too many, ever since."""

    grows: bool
    since: float
    size: int


@dataclass
class Supply:
    """One role's dealings with the backend."""

    size: int  # how many tasks the role should have
    granted: int = 0  # to this master
    requested: int = 0  # the granted among them
    duds: int = 0  # containers in a row that never became ready
    trend: Trend | None = None
    shrank_at: float | None = None  # if that was its last change
    regrets: int = 0  # how often in a row it had to grow again soon after
    held_until: float = 0


@dataclass
class Gang:
    """Tasks that start together, and only once all of them are ready."""

    after: list[str]
    roles: list[str] = field(default_factory=list)
    stage: Stage = Stage.WAITING
    generation: int = 0
    formation: int = 0  # how often it has started whole
    started_at: float | None = None  # for the first time
    recovering_until: float = 0
    inherited: set[str] = field(default_factory=set)  # the checkpoints that were being committed at its last start
    active_at: float = 0  # when a task last printed or made progress
    chief_ended_at: float | None = None
    lacking_since: float | None = None
    granted_at: float = 0  # its latest container, or when it began to ask
    give_backs: int = 0
    paused_until: float = 0
    lacked: dict[str, int] = field(default_factory=dict)  # by role, when it last gave its containers back
    picky_until: float = 0  # holding out for containers on other nodes than the failing ones
    gathering_until: float | None = None  # waiting for more containers, so as to grow once rather than often
    is_saving: bool = False  # while halting: its tasks may take their time
    halted_at: float = 0


@dataclass
class Fault:
    """A first failure. Who is to blame can change until all that it set off has been seen."""

    cause: Cause
    at: float
    container: str | None = None
    gangs: list[int] = field(default_factory=list)  # that must start again
    alone: str | None = None  # or the one task that must
    explain_by: float | None = None  # set while the backend may yet say why the container vanished
    dispensable: bool = False  # the job can do without that container, or had nothing running in it
    free: bool = False  # it spends no restart, whatever its kind
    forgiven: bool = False
    untried: Version | None = None  # the model that a replica was changing to


@dataclass
class Replica:
    """What a service's task has besides."""

    model: Version | None = None  # of its latest run
    healthy_since: float | None = None  # that run
    proven: Version | None = None  # the last on which it was healthy
    next: Version | None = None  # chosen for its next run
    stumbles: int = 0  # failures in a row, with no steady health between them
    start_at: float = 0
    container: str | None = None  # that the rest is about
    fetched: list[Version] = field(default_factory=list)
    fetching: Version | None = None
    failed_fetches: int = 0  # in a row
    fetch_at: float = 0
    siblings: list[str] = field(default_factory=list)  # as it was last told


@dataclass
class Service:
    has_model: bool
    replicas: dict[str, Replica]  # by task
    has_served: bool = False  # some replica has been healthy
    versions: list[Version] = field(default_factory=list)  # as last listed, oldest first
    listing_error: str | None = None
    refused: list[Refusal] = field(default_factory=list)


@dataclass
class Saves:
    is_open: bool = False
    committed: list[Checkpoint] = field(default_factory=list)  # oldest first
    parts: dict[str, list[Part]] = field(default_factory=dict)  # of those that are not whole yet
    committing: set[str] = field(default_factory=set)
    error: str | None = None  # why the last save was lost
    lost_step: int = 0
    lost_in_a_row: int = 0


@dataclass
class State:
    job_id: str
    master_attempt: int
    has_one_node: bool = False
    trial: int | None = None  # if this job is one of a search
    tasks: dict[str, Task] = field(default_factory=dict)
    gangs: list[Gang] = field(default_factory=list)
    supplies: dict[str, Supply] = field(default_factory=dict)
    services: dict[str, Service] = field(default_factory=dict)  # by role
    containers: dict[str, Container] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)  # the containers not yet released
    finished_roles: set[str] = field(default_factory=set)
    laggards: dict[str, int] = field(default_factory=dict)  # by role, the index of a task that was last seen unfinished
    handed_on: dict[str, str] = field(default_factory=dict)  # variables from earlier roles, for later ones
    phase: Phase = Phase.RUNNING
    now: float = 0
    unanswered: int = 0  # events since the last pass
    faults: list[Fault] = field(default_factory=list)  # not yet paid for
    fatal: Fault | None = None
    restarts: list[Restarted] = field(default_factory=list)
    spent: dict[str, int] = field(default_factory=dict)  # by key of `restarts`
    strikes: dict[str, list[float]] = field(default_factory=dict)  # by host, when it may have been at fault
    saves: Saves = field(default_factory=Saves)
    stop_is_due: bool = False  # ordered, and waiting for a gang that is halting
    stop_ordered: bool = False
    work_is_done: bool = False  # every task succeeded, so whatever happens next, the uploads are worth keeping
    has_stopped_any: bool = False
    warnings: list[str] = field(default_factory=list)
    partial_logs: set[str] = field(default_factory=set)  # tasks that may have lost lines with a container
    timeline: list[Span] = field(default_factory=list)

    @classmethod
    def initial(cls, plan: JobPlan, job_id: str, master_attempt: int, *, has_one_node: bool = False) -> "State":
        """Roles that wait for the same roles form one gang, and each service has its own."""
        state = cls(job_id, master_attempt, has_one_node)
        for name, role in plan.roles.items():
            shared = (
                n for n, gang in enumerate(state.gangs) if gang.after == role.after and not state.is_service(gang)
            )
            number = len(state.gangs) if role.service else next(shared, len(state.gangs))
            if number == len(state.gangs):
                state.gangs.append(Gang(role.after))
            state.gangs[number].roles.append(name)
            state.supplies[name] = Supply(size=role.instances if role.autoscale else role.most)
            tasks = (Task(name, index, number, active=index < role.instances) for index in range(role.most))
            state.tasks.update((task.name, task) for task in tasks)
            if role.service:
                replicas = {f"{name}:{index}": Replica() for index in range(role.most)}
                state.services[name] = Service(role.service.model is not None, replicas)
        return state

    @property
    def cause(self) -> Cause | None:
        return self.fatal.cause if self.fatal else None

    @property
    def started_at(self) -> float | None:
        return min((gang.started_at for gang in self.gangs if gang.started_at is not None), default=None)

    def tasks_of(self, *roles: str) -> list[Task]:
        return [task for task in self.tasks.values() if task.active and task.role in roles]

    def held_containers(self) -> list[tuple[str, Container]]:
        """In the order of their grants. That is also their order in memory, which tells at 10,000 of them."""
        return [(name, each) for name, each in self.containers.items() if name in self.held]

    def is_service(self, gang: Gang) -> bool:
        return gang.roles[0] in self.services

    def host_of(self, task: Task) -> str | None:
        return self.containers[task.container].host if task.container else None

    def task_in(self, container: str) -> Task | None:
        name = self.containers[container].task if container in self.containers else None
        return self.tasks[name] if name else None

    def can_use(self, container: str | None) -> bool:
        return container in self.held and not self.containers[container].doomed

    def is_ready(self, task: Task) -> bool:
        return task.container in self.held and self.containers[task.container].ready is not None
