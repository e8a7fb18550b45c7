"""A topic as its brokers describe it: its partitions, and where they begin and end."""

import os
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from yarnml.data.errors import DataError
from yarnml.data.kafka.patience import Patience
from yarnml.protocol.inputs import KafkaPlan
from yarnml.protocol.offsets import Marks
from yarnml.protocol.units import format_duration

T = TypeVar("T")

_REQUEST_SECONDS = 4
_QUIET = {"log_level": "2"}  # librdkafka would print every attempt to connect
_QUICK_TO_RECOVER = {"reconnect.backoff.max.ms": "2000"}


class Refused(DataError):
    """The brokers have answered, and no other machine would fare better."""


class Unavailable(Exception):
    """It may pass, as when a broker restarts."""


@dataclass(frozen=True)
class Extent:
    lows: Marks
    ends: Marks  # not beyond a transaction that is still open


class Topic:
    def __init__(self, plan: KafkaPlan, variables: Mapping[str, str] = os.environ) -> None:
        self.plan, self.label = plan, f'The topic "{plan.topic}" at {plan.servers}'
        self._secrets = {setting: variables[name] for setting, name in plan.secrets.items()}
        self.trouble: KafkaError | None = None  # the latest that any client has had with a broker
        self.id = ""
        self._admin = self.client(AdminClient)

    def client(self, kind: Any, defaults: Mapping[str, str] | None = None) -> Any:
        settings = {"client.id": "yarnml", **_QUIET, **_QUICK_TO_RECOVER, **(defaults or {})}
        settings |= {**self.plan.settings, **self._secrets, "bootstrap.servers": self.plan.servers}
        try:
            return kind({**settings, "error_cb": self._note_trouble})
        except KafkaException as error:
            is_misspelt = "No such configuration property" in (why := self.words(error.args[0]))
            advice = "Java's names differ from librdkafka's" if is_misspelt else "Check its `settings`"
            raise (Refused if is_misspelt else DataError)(f"{self.label} cannot be used: {why}. {advice}.") from None

    def meet(self, seconds: float) -> Extent:
        """The first contact, at which a wrong name, address or password ends the wait."""
        patience = Patience()
        while True:
            try:
                return self.extent(is_first=True)
            except Unavailable as error:
                if patience.seconds >= seconds:
                    advice = "Check `servers`, and that security.protocol in `settings` is the brokers'"
                    waited = format_duration(seconds)
                    raise DataError(f"{self.label} did not answer in {waited}: {error}. {advice}.") from None
                patience.tell(f"Kafka at {self.plan.servers}: {error}")
                time.sleep(0.2)

    def extent(self, *, is_first: bool = False) -> Extent:
        """Later on, a partition that has no leader is left out, so that it holds up no other."""
        name = self.plan.topic
        asked = self._admin.describe_topics(TopicCollection([name]), request_timeout=_REQUEST_SECONDS)[name]
        described = self._answer(asked, is_first)
        if self.id not in ("", str(described.topic_id)):
            raise Refused(f"{self.label} was deleted and made again. Start a new run, with another checkpoint folder.")
        self.id, partitions = str(described.topic_id), [each.id for each in described.partitions]
        lows = self._offsets(partitions, OffsetSpec.earliest(), is_first)
        return Extent(lows, self._offsets(partitions, OffsetSpec.latest(), is_first))

    def beginning(self, extent: Extent) -> Marks:
        """Where a run with no position starts."""
        if self.plan.since is None:
            return dict(extent.lows)
        try:
            found = self._offsets(extent.ends, OffsetSpec.for_timestamp(int(self.plan.since * 1000)), is_first=True)
        except Unavailable as error:
            raise DataError(f"{self.label} cannot be searched by time: {error}. Try again.") from None
        return {partition: end if found[partition] < 0 else found[partition] for partition, end in extent.ends.items()}

    def words(self, error: KafkaError) -> str:
        """A timeout says less than the trouble behind it."""
        is_timeout = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT)
        text = str((self.trouble if is_timeout and self.trouble else error).str())
        for secret in filter(None, self._secrets.values()):
            text = text.replace(secret, "***")
        return text.removesuffix(".")

    def _offsets(self, partitions: Iterable[int], which: OffsetSpec, is_first: bool) -> Marks:
        is_careless = self.plan.settings.get("isolation.level") == "read_uncommitted"
        asked = self._admin.list_offsets(
            {TopicPartition(self.plan.topic, partition): which for partition in partitions},
            isolation_level=IsolationLevel.READ_UNCOMMITTED if is_careless else IsolationLevel.READ_COMMITTED,
            request_timeout=_REQUEST_SECONDS,
        )
        found = {}
        for place, future in asked.items():
            try:
                found[place.partition] = self._answer(future, is_first).offset
            except Unavailable:
                if is_first:
                    raise
        return found

    def _answer(self, future: "Future[T]", is_first: bool) -> T:
        while not wait([future], 0.1).done:
            self._admin.poll(0)
            if is_first and self.trouble and self.trouble.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL):
                advice = "Check its SASL and TLS `settings`, and their secrets"
                raise DataError(f"{self.label} refused the connection: {self.words(self.trouble)}. {advice}.")
        try:
            return future.result()
        except KafkaException as failure:
            error = failure.args[0]
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Refused(f"{self.label} may not be read by this user. Ask for the Read and Describe rights on it.")
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and not self.id:
            raise Refused(f"{self.label} does not exist. Check its name, or create it.")
        raise Unavailable(self.words(error))

    def _note_trouble(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # which follows the one that says why
            self.trouble = error
