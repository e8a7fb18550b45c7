"""A thread that keeps asking where the topic ends, and shows the consumer group how far the job has come."""

import threading
import time

from yarnml.data.kafka.mirroring import Mirror
from yarnml.data.kafka.patience import Patience
from yarnml.data.kafka.topic import Extent, Topic, Unavailable
from yarnml.protocol.offsets import Marks

_MIRROR_SECONDS = 1


class Watch:
    def __init__(self, topic: Topic, extent: Extent, interval: float, *, follows: bool) -> None:
        self._topic, self._extent, self._interval, self._follows = topic, extent, interval, follows
        self.firsts: Marks | None = None  # to be mirrored
        self._mirror = Mirror(topic, topic.plan.group) if topic.plan.group else None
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
        if self._mirror:
            self._mirror.close()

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
                if self._mirror and time.monotonic() - mirrored_at >= _MIRROR_SECONDS:
                    mirrored_at = time.monotonic()
                    self._mirror.show(self.firsts)
            if self._mirror and patience is None:
                self._mirror.show(self.firsts)
        except Exception as error:
            self._failure = error
