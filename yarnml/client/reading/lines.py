"""From the journal's entries to the text that users read."""

from collections.abc import Iterable, Iterator

from yarnml.errors import UsageError, suggestion
from yarnml.history.journal import Entry
from yarnml.protocol.search import trial_name
from yarnml.protocol.status import JobStatus

_LONGEST_LINE_BYTES = 4 << 20


class Lines:
    """One task's output comes exactly as it was written. That of several comes in whole lines, each with its task."""

    def __init__(self, selection: str | None = None) -> None:
        self._selection = selection  # a task, a role, a trial, or None for all
        self._unfinished: dict[tuple[str, str], bytes] = {}

    def check_selection(self, status: JobStatus) -> None:
        names = dict.fromkeys(name for task in status.tasks for name in (task.task.partition(":")[0], task.task))
        names |= dict.fromkeys(trial_name(trial.number) for trial in status.trials)
        if self._selection and names and self._selection.partition("/")[0] not in names:
            raise UsageError(
                f'{status.id} has no task or role "{self._selection}"; {suggestion(self._selection, names)}'
            )

    def feed(self, entries: Iterable[Entry]) -> Iterator[tuple[str, bytes]]:
        """Pairs of a stream's name and text."""
        for entry in entries:
            if entry.task == self._selection:
                yield entry.stream, entry.data
            elif self._selection in (None, entry.task.partition(":")[0], entry.task.partition("/")[0]):
                source = entry.task, entry.stream
                data = self._unfinished.pop(source, b"") + entry.data
                end = (
                    len(data)
                    if len(data) > _LONGEST_LINE_BYTES
                    else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
                )
                if data[end:]:
                    self._unfinished[source] = data[end:]
                if end:
                    yield entry.stream, _labelled(entry.task, data[:end])

    def flush(self) -> Iterator[tuple[str, bytes]]:
        unfinished, self._unfinished = self._unfinished, {}
        return ((stream, _labelled(task, data)) for (task, stream), data in unfinished.items())


def _labelled(task: str, text: bytes) -> bytes:
    label = f"[{task}] ".encode()
    if b"\r" in text:  # of a line that a progress bar has drawn over, the last version
        text = b"\n".join(line.rstrip(b"\r").rpartition(b"\r")[2] for line in text.split(b"\n"))
    return label + text.removesuffix(b"\n").replace(b"\n", b"\n" + label) + b"\n"
