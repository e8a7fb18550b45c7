"""What becomes of records that cannot be decoded."""

import base64
import json
import logging
from collections import defaultdict
from typing import NamedTuple

from yarnml.data.errors import DataError
from yarnml.data.kafka.topic import Topic
from yarnml.hadoop.storage import Location

_MOST_TOLD = 5

log = logging.getLogger("yarnml")


class Reject(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    why: str


class Rejects:
    def __init__(self, topic: Topic) -> None:
        self._topic, self._policy = topic, topic.plan.bad_records
        self._told = 0

    def handle(self, rejects: list[Reject]) -> None:
        """They are set aside before their offsets count as read, so a kill can repeat one but never lose it."""
        for reject in rejects[: _MOST_TOLD - self._told]:
            where = f"at offset {reject.offset} of partition {reject.partition}"
            text = f"{self._topic.label} has a bad record {where}: {reject.why}."
            if self._policy == "fail":
                raise DataError(f"{text} To go on without such records, set `bad_records` to skip, or to a folder.")
            self._told += 1
            fate = "skipped" if self._policy == "skip" else f"set aside in {self._policy}"
            log.warning("%s It is %s.%s", text, fate, " Later ones are only counted." * (self._told == _MOST_TOLD))
        if rejects and self._policy != "skip":
            self._set_aside(rejects)

    def _set_aside(self, rejects: list[Reject]) -> None:
        by_partition = defaultdict(list)
        for reject in rejects:
            entry = {"topic": self._topic.plan.topic, "partition": reject.partition, "offset": reject.offset}
            entry |= {"error": reject.why, "key": _text(reject.key), "value": _text(reject.value)}
            by_partition[reject.partition].append(entry)
        for partition, entries in by_partition.items():
            name = f"{self._topic.plan.topic}-{partition}-{entries[0]['offset']}-{entries[-1]['offset']}.jsonl"
            lines = (json.dumps(entry).encode() + b"\n" for entry in entries)
            (Location.parse(self._policy) / name).write_atomically(lines)


def _text(data: bytes | None) -> str | None:
    return None if data is None else base64.b64encode(data).decode()
