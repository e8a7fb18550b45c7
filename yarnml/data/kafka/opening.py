"""What `yarnml.data.open` does for a topic."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from yarnml.data.dataset import Dealing
from yarnml.data.filters import Filter
from yarnml.data.kafka.decoding import Decoder, Decoding
from yarnml.data.kafka.intake import ENVELOPE, Recipe
from yarnml.data.kafka.stream import Stream
from yarnml.data.kafka.topic import Topic
from yarnml.data.positions import Position
from yarnml.errors import UsageError, suggestion
from yarnml.protocol.inputs import KAFKA_FORMATS, KAFKA_SCHEME, InputPlan, KafkaPlan
from yarnml.protocol.kafka import OWN_SETTINGS, checked_policy, checked_servers, checked_topic, parse_start

_OPTIONS = ("start", "group", "bad_records", "lost_offsets", "settings")


def open_stream(
    name: str,
    declared: InputPlan,
    options: Mapping[str, Any],
    format: str | None,
    decoder: Decoder | None,
    columns: Sequence[str] | None,
    row_filter: Filter,
    types: dict[str, pa.DataType],
    dealing: Dealing,
    position: Position | None,
) -> Stream:
    if (format := format or declared.format or "json") not in KAFKA_FORMATS:
        raise UsageError(f'A topic has no format "{format}"; {suggestion(str(format), KAFKA_FORMATS)}')
    if decoder is not None and not callable(decoder):
        raise UsageError("`decoder` is a function from a record's bytes to a dict of its columns.")
    if dealing.ranks > 1 and not dealing.has_master:
        raise UsageError("Several ranks share a topic through their job's master. Use `yarnml submit`, or its --local.")
    try:
        plan = _with_options(declared.kafka or _plan_of(declared.url), options)
    except ValueError as error:
        raise UsageError(f"Cannot open the topic: {error}.") from None
    wanted = (
        [each for each in dict.fromkeys([*columns, *row_filter.columns]) if each not in ENVELOPE] if columns else []
    )
    recipe = Recipe(Decoding(format, decoder, wanted, types), list(columns or ()), row_filter, dealing.seed)
    return Stream(Topic(plan), recipe, dealing, name, position)


def _plan_of(url: str) -> KafkaPlan:
    servers, _, topic = url.removeprefix(KAFKA_SCHEME).partition("/")
    return KafkaPlan(checked_servers(servers), checked_topic(topic))


def _with_options(plan: KafkaPlan, options: Mapping[str, Any]) -> KafkaPlan:
    for key in options.keys() - _OPTIONS:
        raise UsageError(f'`kafka` has no option "{key}"; {suggestion(key, _OPTIONS)}')
    for key in OWN_SETTINGS.keys() & options.get("settings", {}):
        raise ValueError(f"{key}: {OWN_SETTINGS[key]}")
    if options.get("lost_offsets", "fail") not in ("fail", "skip"):
        raise ValueError("lost_offsets is fail or skip")
    return replace(
        plan,
        group=options.get("group", plan.group),
        since=parse_start(str(options["start"]), time.time()) if "start" in options else plan.since,
        bad_records=checked_policy(str(options.get("bad_records", plan.bad_records))),
        lost_offsets=options.get("lost_offsets", plan.lost_offsets),
        settings=plan.settings | dict(options.get("settings", {})),
    )
