"""A thread that keeps asking where the topic ends, and shows the consumer group how far the job has come."""

import logging
import threading
import time

from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.topic import Extent, Topic, Unavailable
from yarnml.protocol.offsets import Marks

_MIRROR_SECONDS = 1
_MIRROR_FAILURES_TO_TELL = 5  # a group's coordinator takes a moment to come up

log = logging.getLogger("yarnml")


class Watch:
    def __init__(self, topic: Topic, extent: Extent, interval: float, *, follows: bool) -> None:
        self._topic, self._extent, self._interval, self._follows = topic, extent, interval, follows
        self.firsts: Marks | None = None  # to be mirrored
        self._mirrored: Marks | None = None
        self._mirror_failures = 0
        self._failure: Exception | None = None
        self._is_over = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, name="yarnml-kafka-watch", daemon=True)
        self._thread.start()

    def news(self) -> dict[str, Marks]:
        """For the ledger, which may give up on what retention has removed only if the user allows it."""
        if self._failure:
            raise self._failure
        extent = self._extent
        return {"ends": extent.ends, "lows": extent.lows if self._topic.plan.lost_offsets == "skip" else {}}

    def close(self) -> None:
        self._is_over.set()
        self._thread.join()  # each request has a deadline

    def _keep_watch(self) -> None:
        patience, mirrored_at = None, 0.0
        try:
            while not self._is_over.wait(self._interval):
                try:
                    latest, patience = self._topic.extent(), None
                except Unavailable as error:
                    (patience := patience or Patience()).tell(f"Kafka at {self._topic.plan.servers}: {error}")
                    continue
                self._extent = latest if self._follows else self._extent
                if time.monotonic() - mirrored_at >= _MIRROR_SECONDS:
                    mirrored_at = time.monotonic()
                    self._mirror()
            if patience is None:
                self._mirror()
        except Exception as error:
            self._failure = error

    def _mirror(self) -> None:
        if not self._topic.plan.group or not (firsts := self.firsts) or firsts == self._mirrored:
            return
        try:
            self._topic.mirror(firsts)
            self._mirrored, self._mirror_failures = firsts, 0
        except Unavailable as error:
            self._mirror_failures += 1
            if self._mirror_failures == _MIRROR_FAILURES_TO_TELL:
                advice = "Training is not affected. The group must be allowed, and have no other consumer"
                log.warning('The group "%s" does not take the offsets: %s. %s.', self._topic.plan.group, error, advice)
