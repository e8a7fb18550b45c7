"""An input that is a Kafka topic, and a role whose size follows it."""

import re
from collections.abc import Collection, Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator

from yarnml.errors import Key
from yarnml.protocol.kafka import OWN_SETTINGS, checked_policy, checked_servers, checked_topic, parse_start
from yarnml.spec.fields import Duration, Filled, Text, lower_case
from yarnml.spec.secret import TextOrSecret, undeclared
from yarnml.spec.section import Section

_IS_SECRET = re.compile(r"(?i)password$|secret$|passphrase$|key\.pem$|jaas")


def _joined(value: Any) -> Any:
    return ",".join(str(each) for each in value if each is not None) if isinstance(value, list) else value


def _checked_start(text: str) -> str:
    parse_start(text, now=0)
    return text


class Kafka(Section):
    servers: Annotated[
        Filled, AfterValidator(checked_servers), BeforeValidator(_joined, json_schema_input_type=list[str] | str)
    ]
    """Brokers to ask first, each as host:port."""
    topic: Annotated[Filled, AfterValidator(checked_topic), BeforeValidator(_joined, json_schema_input_type=Text)]
    """All of its partitions are read."""
    format: Annotated[Literal["json", "arrow", "raw"], BeforeValidator(lower_case)] = "json"
    """Of each record's value. A `decoder` in the script takes its place."""
    start: Annotated[Text, AfterValidator(_checked_start)] = "earliest"
    """Where a run with no checkpoint begins: earliest, latest, or a time such as 2026-12-25T05:00:00Z."""
    group: Filled | None = None
    """The consumer group that shows the job's offsets. The default is yarnml.JOB.INPUT."""
    bad_records: Annotated[Filled, AfterValidator(checked_policy)] = "fail"
    """fail, skip, or the URL of a folder in which to set them aside."""
    lost_offsets: Annotated[Literal["fail", "skip"], BeforeValidator(lower_case)] = "fail"
    """What to do when retention has removed records that were yet to be read."""
    settings: dict[Filled, TextOrSecret] = {}
    """librdkafka's, such as security.protocol. Give a password as {secret: NAME}."""

    def mistakes(self, key: Key, secrets: Collection[str]) -> Iterator[tuple[Key, str]]:
        yield from undeclared((*key, "settings"), self.settings, secrets)
        for name, value in self.settings.items():
            if name in OWN_SETTINGS:
                yield (*key, "settings", name), OWN_SETTINGS[name]
            elif _IS_SECRET.search(name) and not value.secret:
                yield (
                    (*key, "settings", name),
                    "would be stored with the job; put it in `secrets`, and write {secret: NAME}",
                )


class Autoscale(Section):
    _null_is_a_value: ClassVar[bool] = True

    grow_after: Duration = "10s"
    """How long the role must have too few tasks."""
    shrink_after: Duration = "5m"
    """How long it must have more than it needs. With none it never shrinks."""

    @property
    def is_on(self) -> bool:
        return bool(self.grow_after or self.shrink_after)
