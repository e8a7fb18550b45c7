"""Which checkpoints are whole. Only the master commits one, so a run that it has given up on cannot."""

from dataclasses import replace

from yarnml.coordinator import ending, faults, gangs
from yarnml.coordinator.events import CheckpointCommitted, CheckpointsOpened
from yarnml.coordinator.instructions import CommitCheckpoint, RemoveCheckpoints
from yarnml.coordinator.state import Fault, Phase, Stage, State, Task
from yarnml.coordinator.turn import Turn
from yarnml.protocol.checkpoints import Checkpoint, Part
from yarnml.protocol.messages import Damaged, Latest
from yarnml.protocol.status import Cause

_MOST_UNFINISHED = 8


def latest(state: State) -> Checkpoint | None:
    return next((each for each in reversed(state.saves.committed) if each.usable), None)


def opened(turn: Turn, event: CheckpointsOpened) -> None:
    saves = turn.state.saves
    if not saves.is_open:
        damaged = {each.name for each in saves.committed if not each.usable}  # as an earlier master found
        saves.committed = [replace(each, usable=False) if each.name in damaged else each for each in event.found]
        saves.is_open = True
        for warning in event.warnings:
            turn.warn(warning)


def part_saved(turn: Turn, task: Task, part: Part) -> None:
    state, saves, name = turn.state, turn.state.saves, part.checkpoint
    if name not in saves.parts and _is_of_mixed_attempts(turn, task, part):
        turn.warn(f"{task.role} saves in parts, which must be of one attempt, so all its tasks start again.")
        gangs.halt(turn, state.gangs[task.gang], saving=False)
    if name in saves.committing or any(each.name == name for each in saves.committed):
        return
    parts = saves.parts.setdefault(name, [])
    parts.append(part)
    if len(parts) >= part.count and len(whole := _without_repeats(parts)) == part.count:
        saves.committing.add(name)
        del saves.parts[name]
        turn.instructions.append(CommitCheckpoint(whole))
    elif len(saves.parts) > _MOST_UNFINISHED * part.count:
        _give_up_on(turn, next(iter(saves.parts)))


def give_up_on_unfinished(turn: Turn) -> None:
    """Once no run is left that could send their other parts."""
    state = turn.state
    could_send = (task.draining and task.role not in state.services for task in state.tasks.values())
    if state.saves.parts and not any(could_send):
        for name in list(state.saves.parts):
            _give_up_on(turn, name)


def save_failed(turn: Turn, step: int, reason: str) -> None:
    state, saves = turn.state, turn.state.saves
    if saves.error and step == saves.lost_step:
        return  # another of its parts
    state.warnings = [each for each in state.warnings if not (saves.error and saves.error[1:] in each)]
    saves.lost_step, saves.lost_in_a_row = step, saves.lost_in_a_row + 1
    others = f", the last of {saves.lost_in_a_row} in a row" if saves.lost_in_a_row > 1 else ""
    saves.error = f"the checkpoint of step {step} was not saved{others}: {reason.removesuffix('.')}"
    turn.warn(f"T{saves.error[1:]}.")


def committed(turn: Turn, event: CheckpointCommitted) -> None:
    saves, plan = turn.state.saves, turn.plan.checkpoints
    if plan is None or event.checkpoint.name not in saves.committing:
        return
    saves.committing.remove(event.checkpoint.name)
    if event.error:
        save_failed(turn, event.checkpoint.step or 0, event.error)
        return
    saves.committed.append(event.checkpoint)
    if (event.checkpoint.step or 0) >= saves.lost_step:
        saves.error, saves.lost_in_a_row = None, 0
    kept = [each for each in saves.committed if each.usable][-plan.keep :]
    if len(kept) == plan.keep and (obsolete := [each.name for each in saves.committed if each not in kept]):
        saves.committed = kept
        turn.instructions.append(RemoveCheckpoints(obsolete))


def tell_latest(turn: Turn) -> None:
    """A gang may start while its last checkpoint is being committed, but every rank must find that one."""
    state = turn.state
    for task in state.tasks.values():
        if task.awaits_latest and state.gangs[task.gang].inherited.isdisjoint(state.saves.committing):
            task.awaits_latest = False
            if task.run and task.draining:
                turn.send(task, Latest(task.run, latest(state)))


def found_damaged(turn: Turn, task: Task, damaged: Damaged) -> None:
    """Other ranks may have loaded their own parts of it, so all start again from the one before."""
    state = turn.state
    checkpoint = next((each for each in state.saves.committed if each.name == damaged.checkpoint), None)
    if checkpoint is None:
        task.awaits_latest = True
        return
    state.saves.committed = [replace(c, usable=False) if c is checkpoint else c for c in state.saves.committed]
    message = f"the checkpoint of step {checkpoint.step} is damaged: {damaged.reason}"
    if checkpoint.usable:
        turn.warn(f"T{message[1:]}. It is skipped.")
    fault = Fault(Cause("checkpoint", message), state.now, free=True)
    gang = state.gangs[task.gang]
    gang.is_saving = False
    if state.phase is Phase.SAVING:
        ending.fail(turn, fault)
    elif state.phase is Phase.RUNNING and gang.stage is Stage.RUNNING:
        faults.gang_failed(turn, task.gang, fault)


def _is_of_mixed_attempts(turn: Turn, task: Task, part: Part) -> bool:
    if part.count <= turn.plan.roles[task.role].processes or turn.state.phase is not Phase.RUNNING:
        return False
    return len({each.run.generation for each in turn.state.tasks_of(task.role) if each.run}) > 1


def _without_repeats(parts: list[Part]) -> list[Part]:
    return list({part.index: part for part in parts}.values())


def _give_up_on(turn: Turn, name: str) -> None:
    parts, state = _without_repeats(turn.state.saves.parts.pop(name)), turn.state
    turn.instructions.append(RemoveCheckpoints([name]))
    whole = latest(state)
    was_interrupted = state.fatal or state.faults or any(gang.stage is Stage.HALTING for gang in state.gangs)
    if not was_interrupted and (whole is None or (whole.step or 0) < parts[0].step):
        save_failed(turn, parts[0].step, f"only {len(parts)} of its {parts[0].count} parts were written")
