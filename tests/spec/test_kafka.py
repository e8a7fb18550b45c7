import json

import pytest

from yarnml.client.planning import build_plan
from yarnml.client.validation import validate
from yarnml.errors import SpecError
from yarnml.protocol.plan import Autoscale
from yarnml.spec.load import Flags

ELASTIC = {"min_instances": 1, "max_instances": 4}


def planned(spec, kafka=None, **keys):
    inputs = {"events": {"kafka": {"servers": ["a:9092", "b:9092"], "topic": "clicks", **(kafka or {})}}}
    return build_plan(validate(spec(command="train", inputs=inputs, **keys), Flags()), "/history", {}, local=True)


@pytest.mark.parametrize(
    ("kafka", "words"),
    [
        ({"servers": "SASL_SSL://ana:hunter2@a:9092"}, "no scheme or user"),
        ({"topic": "clicks,views"}, "name one topic"),
        ({"servers": ["a:9092", "b:90920"]}, "at most 65535"),
        ({"servers": 9092}, "a port with no host"),
        ({"brokers": "a:9092"}, 'did you mean "servers"'),
        ({"topic": ["clicks", "views"]}, "name one topic"),
        ({"bad_records": "hdfs:///rejected "}, "a space before or after its URL"),
        ({"settings": {"sasl.username": "{secret: hunter2}"}}, "remove the quotes"),
        ({"start": "2026-12-25 05:00"}, "does not say in which time zone"),
        ({"bad_records": "ignore"}, "write fail, skip, or a folder"),
        ({"settings": {"sasl.password": "hunter2"}}, "would be stored with the job"),
        ({"settings": {"sasl.password": {"secret": "hunter2"}}}, "names nothing under `secrets`"),
        ({"settings": {"group.id": "mine"}}, "give it as `group`"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_quoted(spec, kafka, words):
    with pytest.raises(SpecError, match=words) as refusal:
        planned(spec, kafka)
    assert "hunter2" not in str(refusal.value)


def test_the_plan_names_a_secret_and_does_not_hold_it(spec, monkeypatch):
    monkeypatch.setenv("WORD", "hunter2")
    settings = {"sasl.username": "ana", "sasl.password": {"secret": "WORD"}}
    plan = planned(spec, {"settings": settings}, secrets={"WORD": {"env": "WORD"}})
    topic = plan.inputs["events"].kafka
    assert (topic.url, topic.group) == ("kafka://a:9092,b:9092/clicks", "yarnml.spec.events")
    assert (topic.settings, topic.secrets) == ({"sasl.username": "ana"}, {"sasl.password": "WORD"})
    assert "hunter2" not in json.dumps(plan.spec)


def test_a_flag_sets_one_setting_whose_name_has_dots(load):
    text = "command: train\nsecrets: {WORD: {env: PATH}}\ninputs: {events: {kafka: {servers: [a, null], topic: b}}}"
    given = {"security.protocol": "SSL", "sasl.password": "{secret: WORD}"}
    job = load(text, overrides={f"inputs.events.kafka.settings.{name}": value for name, value in given.items()})
    kafka = job.spec.inputs["events"].kafka.model_dump()
    assert (kafka["servers"], kafka["settings"]) == ("a", given | {"sasl.password": {"secret": "WORD"}})


def test_elastic_roles_follow_a_topic_unless_told_not_to(spec):
    roles = {"a": ELASTIC, "b": ELASTIC | {"autoscale": False}, "c": ELASTIC | {"autoscale": {"shrink_after": "none"}}}
    plan = planned(spec, roles=roles | {"d": {}})
    assert [role.autoscale for role in plan.roles.values()] == [Autoscale(10, 300), None, Autoscale(10, None), None]
