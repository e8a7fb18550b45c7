"""The search's state machine. As in a job's, events are recorded, and then one pass closes the gap."""

from collections import Counter, deque
from dataclasses import replace

from yarnml.coordinator import causes, deadlines, events, faults, instructions, pool, runs, takeover, timeline
from yarnml.coordinator.coordinator import is_routine
from yarnml.coordinator.search.attempt import Attempt
from yarnml.coordinator.search.results import Results
from yarnml.coordinator.search.stock import Shape, Stock
from yarnml.coordinator.search.suspects import Suspects
from yarnml.coordinator.search.tenant import Tenant
from yarnml.coordinator.state import Fault, Phase, State
from yarnml.coordinator.turn import Turn
from yarnml.protocol import tensorboard
from yarnml.protocol.checkpoints import Checkpoint
from yarnml.protocol.messages import Measured
from yarnml.protocol.plan import CheckpointPlan, JobPlan
from yarnml.protocol.roles import Kind
from yarnml.protocol.search import Curve
from yarnml.protocol.status import Cause, Trial, TrialState

_DISMISSED = Cause("killed", "the search has no more use for it")
_PASSED_ON = instructions.CommitCheckpoint | instructions.RemoveCheckpoints | instructions.PublishOutputs


class Search:
    """Its `state` is of the containers and the verdict alone. The study is what a next master goes on from."""

    def __init__(self, plan: JobPlan, state: State) -> None:
        assert plan.search is not None
        self.search, self.state = plan.search, state
        checkpoints = CheckpointPlan(plan.search.study or "", plan.search.keep) if plan.search.keep else None
        self.plan = replace(plan, checkpoints=checkpoints)
        state.tasks.clear()
        self.stock = Stock(plan, state)
        self.results = Results(plan.search, state.job_id)
        self.attempts: dict[int, Attempt] = {}
        self.board: Tenant | None = None
        self.wants_board = len(plan.trial_roles) < len(plan.roles)
        self.is_open = False
        self._owes_results = False  # an earlier master's, which the verdict must not go without
        self._suspects = Suspects(self.stock)
        self._turn = Turn(self.plan, state)
        self._waiting: deque[Trial] = deque()  # those that are to run again come first
        self._next_number = self._unanswered = 0
        self._checkpoints: dict[int, list[Checkpoint]] = {}  # of the trials that are to run again
        self._spent: Counter[tuple[int, str]] = Counter()  # by trial, and by key of `restarts`

    def handle(self, *batch: events.Event) -> list[instructions.Instruction]:
        self._turn = Turn(self.plan, self.state)
        for event in batch:
            if self.state.phase is not Phase.DONE:
                self._record(event)
        if self.state.phase is not Phase.DONE and not all(map(is_routine, batch)):
            self._reconcile()
        return self._turn.instructions

    @property
    def busy(self) -> int:
        """How many trials hold containers."""
        return sum(bool(attempt.state.held) for attempt in self.attempts.values())

    @property
    def unstarted(self) -> int:
        again = len(self.results.unfinished) - len(self.attempts)
        return max(0, self.search.trials - self.results.count) + again if self.state.phase is Phase.RUNNING else 0

    def _record(self, event: events.Event) -> None:
        turn, state = self._turn, self.state
        before, state.now = state.now, event.at
        match event:
            case events.Began():
                timeline.begin(turn)
                self._begin(since=min(self.plan.submitted_at, state.now))
            case events.TookOver():
                takeover.forget_containers(turn, event.master_attempt, last_saved_at=before)
                state.phase = Phase.STOPPING if state.fatal else Phase.RUNNING
                faults.note_restart(state, Fault(takeover.LOST_MASTER, state.now), "on_cluster_fault")
                self._owes_results = True
                self._begin(since=state.now)
            case events.StudyOpened():
                self._open(event)
            case events.Tick():
                self._enforce_deadlines(event)
            case events.ContainerGranted():
                pool.admit(turn, event.container, event.role, event.host)
            case events.AgentConnected():
                runs.greet(turn, event.hello)
            case events.AgentSaid() | events.AgentDisconnected() | events.ContainerEnded():
                self._hear(event)
            case events.Suggested():
                self._unanswered -= 1
                self._waiting.append(Trial(event.trial, event.params))
            case events.Hopeless() if (attempt := self.attempts.get(event.trial)) and attempt.can_be_pruned:
                attempt.is_pruned = True
                self._pass_on(attempt, events.Aborted(state.now, _DISMISSED))
            case events.OfTrial() if attempt := self.attempts.get(event.trial):
                self._pass_on(attempt, replace(event.event, at=state.now))
                if not attempt.is_done:
                    self._remember(attempt.so_far())
            case events.Aborted():
                self._owes_results &= event.cause.kind != "study"
                self._end(event.cause)
            case events.StopOrdered() if state.phase is Phase.RUNNING:
                state.phase, state.stop_ordered = Phase.SAVING, True
                for attempt in list(self.attempts.values()):
                    self._pass_on(attempt, event)

    def _begin(self, since: float) -> None:
        gang = self.state.gangs[0]
        gang.lacking_since, gang.granted_at, gang.paused_until = since, self.state.now, 0
        self._turn.instructions.append(instructions.OpenStudy())

    def _open(self, event: events.StudyOpened) -> None:
        for trial in event.trials:
            if not trial.state.is_final:
                self._waiting.append(trial := replace(trial, state=TrialState.STOPPED))
            self.results.add(trial)
        self._next_number = 1 + max((trial.number for trial in event.trials), default=-1)
        self._checkpoints, self.is_open, self._owes_results = dict(event.checkpoints), True, False

    def _hear(self, event: events.AgentSaid | events.AgentDisconnected | events.ContainerEnded) -> None:
        tenant = self.stock.tenants.get(event.container)
        if isinstance(tenant, Attempt) and isinstance(event, events.AgentSaid) and isinstance(event.message, Measured):
            self._judge(tenant, tenant.hear(event.message))
        self.stock.hear(self._turn, event)
        if tenant:
            self._pass_on(tenant, event)

    def _judge(self, attempt: Attempt, news: Curve) -> None:
        self.results.add(attempt.so_far())
        if news.steps:
            self._turn.instructions.append(instructions.Judge(attempt.trial.number, news))

    def _enforce_deadlines(self, tick: events.Tick) -> None:
        state, timeouts = self.state, self.plan.timeouts
        self.stock.enforce_deadlines(self._turn)
        for tenant in self._tenants():
            if isinstance(tenant, Attempt) and timeouts.stall is None and timeouts.task is None:
                limits = replace(tenant.plan.timeouts, stall=self.results.longest_silence)
                tenant.plan = replace(tenant.plan, timeouts=limits)
            self._pass_on(tenant, tick)
        if limit := deadlines.spent(state, state.started_at, timeouts.run):
            self._end(causes.of_overrun(limit))
        if limit := deadlines.spent(state, state.gangs[0].lacking_since, timeouts.queue):
            message = f"after {limit} in queue {self.plan.queue} it had too few containers for a trial (timeouts.queue)"
            self._end(Cause("queue_timeout", message, hint="Ask for less, try another queue, or wait longer."))

    def _reconcile(self) -> None:
        turn, state = self._turn, self.state
        for role, cause in self.stock.hopeless.items():
            if role in self.stock.shape:
                self._end(cause)
            else:
                self._do_without_board(cause)
        if state.phase is Phase.RUNNING and self.is_open:
            self._start_trials()
            self._start_board()
        if state.phase is not Phase.STOPPING and self.is_open and not (self.attempts or self.unstarted):
            if self.results.is_a_tie():
                turn.warn(f"Every trial had the same {self.search.question.metric}. Does the script use its values?")
            too_soon = None if self.results.best else Cause("killed", "it was asked to stop before it had a result")
            self._end(too_soon if state.stop_ordered else self.results.failure())
        sets = min(self.search.parallel, self.busy + self.unstarted)
        self.stock.balance(turn, sets, self._board_shape() if self.wants_board else {})
        gang, is_lacking = state.gangs[0], sets > 0 and not self.stock.whole_sets()
        gang.lacking_since = (state.now if gang.lacking_since is None else gang.lacking_since) if is_lacking else None
        if state.phase is Phase.STOPPING and not (state.held or self._tenants() or self._owes_results):
            state.phase = Phase.DONE
            turn.instructions.append(instructions.Finish(discard_uploads=False))
        self._draw_timeline()

    def _start_trials(self) -> None:
        stock, parallel = self.stock, self.search.parallel
        while self._waiting and self.busy < parallel and (containers := stock.pick(stock.shape)):
            trial, now = self._waiting.popleft(), self.state.now
            number, saved = trial.number, self._checkpoints.pop(trial.number, [])
            if not any(each.usable for each in saved):  # otherwise it may have nothing left to do, or to report
                trial = replace(trial, value=None, step=None, checkpoint=None)
            attempt = Attempt(self.plan, self.search, trial, self.state, containers)
            self.attempts[number] = attempt
            self._remember(attempt.trial)
            stock.lend(attempt)
            self._pass_on(attempt, events.Began(now), events.CheckpointsOpened(now, saved))
            if self.state.gangs[0].started_at is None:
                self.state.gangs[0].started_at = now
        # One more than there is room for, so that a container never waits for the sampler.
        wanted = min(self.unstarted, 1 + min(stock.free_sets(), parallel - self.busy))
        while len(self._waiting) + self._unanswered < wanted:
            self._turn.instructions.append(instructions.Suggest(self._next_number))
            self._next_number, self._unanswered = self._next_number + 1, self._unanswered + 1

    def _board_shape(self) -> Shape:
        return {tensorboard.ROLE: self.plan.roles[tensorboard.ROLE].instances}

    def _start_board(self) -> None:
        if self.wants_board and not self.board and (containers := self.stock.pick(self._board_shape())):
            roles = {tensorboard.ROLE: replace(self.plan.roles[tensorboard.ROLE], kind=Kind.TASK, starts_alone=False)}
            timeouts = replace(self.plan.timeouts, stall=None, task=None)
            plan = replace(self.plan, roles=roles, timeouts=timeouts, checkpoints=None, search=None)
            self.board = Tenant(plan, self.state, containers)
            self.stock.lend(self.board)
            self._pass_on(self.board, events.Began(self.state.now))

    def _do_without_board(self, cause: Cause | None) -> None:
        if self.wants_board and cause:
            self._turn.warn(f"{cause.message}. It is a sidecar, so the search goes on.")
        self.wants_board = False

    def _pass_on(self, tenant: Tenant, *batch: events.Event) -> None:
        if tenant.is_done:
            return
        for instruction in tenant.handle(*batch):
            if isinstance(instruction, instructions.Send):
                self._turn.instructions.append(instruction)
            elif isinstance(instruction, _PASSED_ON) and isinstance(tenant, Attempt):
                self._turn.instructions.append(instructions.ForTrial(tenant.trial, instruction))
        self.stock.take_back(self._turn, tenant)
        if isinstance(tenant, Attempt):
            if not tenant.state.held and tenant.trial.end is None:
                tenant.trial = replace(tenant.trial, end=self.state.now)
            if tenant.is_done:
                self._conclude(tenant)
        elif tenant.is_done:
            self.board = None
            self._do_without_board(tenant.state.cause)

    def _conclude(self, attempt: Attempt) -> None:
        trial = attempt.outcome()
        del self.attempts[trial.number]
        self._judge(attempt, attempt.last_point())
        self.state.partial_logs |= set(map(attempt.full_name, attempt.state.partial_logs))
        if attempt.state.saves.error and not attempt.is_pruned:
            self._turn.warn(f"In trial {trial.number}, {attempt.state.saves.error}.")
        is_in_doubt = self._suspects.wants_second_opinion(self._turn, attempt, trial)
        if is_in_doubt or (trial.cause and self._forgives(trial.number, trial.cause)):
            trial = replace(trial, state=TrialState.STOPPED, cause=None)
            self._checkpoints[trial.number] = attempt.state.saves.committed
            self._waiting.appendleft(trial)
        self._remember(trial)
        if cause := self.results.early_failure():
            self._end(cause)

    def _forgives(self, number: int, cause: Cause) -> bool:
        """Each trial has the spec's `restarts` to itself."""
        key = "on_cluster_fault" if cause.is_clusters else "on_failure"
        if not faults.is_worth_retrying(cause) or self._spent[number, key] >= getattr(self.plan.restarts, key):
            return False
        self._spent[number, key] += 1
        told = replace(cause, message=f"in trial {number}, {cause.message}")
        faults.note_restart(self.state, Fault(told, self.state.now), key)
        return True

    def _remember(self, trial: Trial) -> None:
        self.results.add(trial)
        self._turn.instructions.append(instructions.Remember(trial))

    def _end(self, cause: Cause | None) -> None:
        """The first word stands."""
        state = self.state
        if state.phase is not Phase.STOPPING:
            state.phase, state.fatal = Phase.STOPPING, Fault(cause, state.now) if cause else None
            self.wants_board = False
            for tenant in self._tenants():
                self._pass_on(tenant, events.Aborted(state.now, _DISMISSED))

    def _tenants(self) -> list[Tenant]:
        return [*self.attempts.values(), *filter(None, [self.board])]

    def _draw_timeline(self) -> None:
        phase, stock = self.state.phase, self.stock
        kind = "running" if stock.whole_sets(ready=True) else "localisation" if stock.whole_sets() else "queueing"
        is_at_work = phase in (Phase.RUNNING, Phase.SAVING) and (self.busy or self.unstarted)
        timeline.enter(self._turn, list(stock.shape), kind if is_at_work else None, "")
        timeline.enter(self._turn, [], None if is_at_work or phase is Phase.DONE else "finishing", "")
