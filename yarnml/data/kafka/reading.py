"""What both ways of sharing a topic have to work with, for one loop over it."""

import time
from concurrent.futures import Future, wait
from dataclasses import dataclass

from yarnml.checkpoint import stop_requested
from yarnml.data.kafka.gauge import Gauge
from yarnml.data.kafka.hauling import Haul, Hauler
from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.watching import Watch

_REST_SECONDS = 0.1
_IDLE_WORD_SECONDS = 60


@dataclass
class Reading:
    size: int
    linger: float
    follows: bool
    hauler: Hauler
    gauge: Gauge
    watch: Watch | None  # of ranks in step, the first has it
    topic: str
    _idle: Patience | None = None

    @property
    def is_due(self) -> bool:
        """Whether to make do with less than a whole batch."""
        return not self.follows or (self._idle is not None and self._idle.seconds >= self.linger)

    def rest(self) -> None:
        self._idle = self._idle or Patience(_IDLE_WORD_SECONDS)
        self._idle.tell(f'records in "{self.topic}"')
        self.gauge.rest(_REST_SECONDS)

    def wake(self) -> None:
        self._idle = None

    def arrival(self, coming: "Future[Haul]") -> Haul | None:
        """None if the task is asked to stop first, as the brokers may be away for long."""
        began = time.monotonic()
        while not wait([coming], _REST_SECONDS).done:
            if self.watch:
                self.watch.news()  # which raises if the topic is gone for good
            if stop_requested():
                return None
        self.gauge.note_wait(time.monotonic() - began)
        return coming.result()
