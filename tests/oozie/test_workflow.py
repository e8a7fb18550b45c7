import json
from contextlib import nullcontext
from xml.etree import ElementTree

import pytest
import yaml

from tests.support.examples import SPECS
from tests.support.oozie import read_properties
from yarnml.client.schedulers.base import Report
from yarnml.client.validation import validate
from yarnml.errors import SpecError
from yarnml.hadoop.storage import Location
from yarnml.history.keys import Turn
from yarnml.oozie import action
from yarnml.oozie.action import captured_output
from yarnml.oozie.relocation import relocate
from yarnml.oozie.workflow import workflow_xml
from yarnml.progress import Progress
from yarnml.protocol.service import ReplicaStatus, ServiceStatus
from yarnml.protocol.status import JobState, JobStatus
from yarnml.spec.load import Flags


@pytest.fixture
def relocated(spec, tmp_path):
    return lambda **keys: relocate(validate(spec(command="true", python="none", **keys), Flags()), tmp_path, Progress())


def test_a_secrets_variable_need_not_be_set_where_the_workflow_is_written(yarnml, spec):
    file = spec(command="true", secrets={"TOKEN": {"env": "SET_NOWHERE"}})
    assert "SET_NOWHERE is unset" in yarnml("validate", file, code=2).stderr
    assert "HADOOP_CONF_DIR" in yarnml("oozie", file, code=2).stderr  # the next thing that it needs


def test_local_files_are_packed_and_secrets_and_parameters_are_left_open(relocated, write):
    for name in ("code/train.py", "code/password", "tables/a.csv"):
        write(name, "text")
    result = relocated(
        code="code",
        params={"date": "today"},
        secrets={"PASSWORD": {"file": "code/password"}},
        roles={"worker": {"files": {"t": "tables", "remote": "hdfs:///files/{date}"}}},
    )
    keys = json.loads(result.members["spec.json"].start)
    files = keys["roles"]["worker"]["files"]
    assert "code/train.py" in result.members
    assert "code/password" not in result.members
    assert result.private == [keys["secrets"]["PASSWORD"]["file"]] == ["yarnml.secret.PASSWORD"]
    assert f"{files['t'].removeprefix('yarnml-job/')}/a.csv" in result.members
    assert files["remote"] == "hdfs:///files/{date}"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"code": "{folder}", "params": {"folder": "."}}, "code: is packed now"),
        ({"files": [{"f": None}], "params": {"f": "spec.json"}}, r"files\[0\]: is packed now"),
        ({"files": {"all": "."}, "secrets": {"S": {"file": "spec.json"}}}, "files.all: it would ship"),
        ({"outputs": {"model": "model"}}, "outputs.model: is a path on this machine"),
    ],
)
def test_what_could_not_work_on_a_node_is_refused_by_its_key(relocated, keys, words):
    with pytest.raises(SpecError, match=words):
        relocated(**keys)


def test_a_name_stays_text_and_a_parameter_with_no_default_stays_required(spec):
    job = validate(spec(name="<a> & ${b}", command="echo {day}", params={"day": None}), Flags({"day": "1"}))
    root = ElementTree.fromstring(workflow_xml(job, {"day": None}, [], []))
    assert root.get("name") == "<a> & ${'$'}{b}"
    assert [child.tag.rpartition("}")[2] for child in root.find("{*}parameters/{*}property")] == ["name"]


def test_captured_output_is_ascii_and_fits_oozies_limit():
    metrics = {"précision = top:1": 0.5, **{f"class-{n}": 0.123456789 for n in range(500)}}
    text = captured_output(JobStatus("application_1_1", "a", JobState.SUCCEEDED, metrics=metrics), Progress())
    assert 2000 < len(text.encode("ascii")) <= 2048
    assert text.splitlines()[2] == r"metrics.pr\u00e9cision\u0020\u003d\u0020top\u003a1=0.5"
    assert read_properties(text)["id"] == "application_1_1"


def test_every_run_of_a_services_workflow_asks_for_one_job_that_oozie_will_not_kill(spec, configured, monkeypatch):
    file = spec("yarnml-job/spec.json", name="digits", command="serve", roles={"serve": {"kind": "service"}})
    monkeypatch.chdir(file.parents[1])
    monkeypatch.setattr(action, "started", lambda job, _, **options: nullcontext((job.spec.tags, options)))
    for run in range(2):
        given = configured({"oozie.child.mapreduce.job.tags": f"oozie-{run}", "oozie.action.id": f"{run}-W@yarnml"})
        monkeypatch.setenv("OOZIE_ACTION_CONF_XML", str(given.folder / "yarn-site.xml"))
        tags, options = action.start(run, {}, Progress(), is_service=True)
        assert (list(tags), options) == ([], {"local": False, "key": "oozie-service:digits", "rerun": True})

    root = ElementTree.fromstring(workflow_xml(validate(file, Flags()), {}, [], [], "serving"))
    assert root.findtext(".//{*}argument") == "--until=serving"
    services = {"serve": ServiceStatus(replicas=[ReplicaStatus(f"serve:{n}", f"http://n{n}:1") for n in range(2)])}
    text = captured_output(JobStatus("application_1_1", "a", JobState.RUNNING, services=services), Progress())
    assert read_properties(text)["urls.serve"] == "http://n0:1,http://n1:1"


def test_an_action_kills_only_an_earlier_runs_job_and_takes_one_of_yarns_ten_tags(spec, configured, monkeypatch):
    monkeypatch.chdir(spec("yarnml-job/spec.json", command="train").parents[1])
    given = configured({"oozie.child.mapreduce.job.tags": "oozie-1", "oozie.action.id": "1-W@yarnml"})
    monkeypatch.setenv("OOZIE_ACTION_CONF_XML", str(given.folder / "yarn-site.xml"))
    monkeypatch.setenv("HADOOP_CONF_DIR", str(given.folder))
    keys = [Turn.latest(Location.parse(str(given.folder)), f"oozie:1-W@yarnml:{run}").following.tag for run in range(2)]
    tags = {"earlier": ["oozie-1", keys[0]], "own": ["oozie-1", keys[1]], "a stranger's": ["oozie-2"]}
    live, killed = [Report(JobStatus(name, "", JobState.RUNNING, tags=each)) for name, each in tags.items()], []
    monkeypatch.setattr(action.YarnScheduler, "reports", lambda *_, **__: live)
    monkeypatch.setattr(action.Job, "kill", lambda job: killed.append(job.id))
    monkeypatch.setattr(action, "started", lambda job, _, **options: nullcontext(job.spec.tags))
    assert (action.start(1, {}, Progress(), is_service=False), killed) == (["oozie-1"], ["earlier"])


def test_a_workflow_cannot_wait_for_a_service_that_its_spec_lacks(yarnml, spec):
    assert "no role of `kind: service`" in yarnml("oozie", spec(command="true"), "--until=serving", code=2).stderr


@pytest.mark.parametrize("name", ["end-to-end/train.yaml", "end-to-end/score.yaml", "serve/spec.yaml"])
def test_the_examples_workflow_has_every_property_that_its_steps_need(name):
    root = ElementTree.parse(SPECS / "end-to-end/workflow.xml")
    step = yaml.safe_load((SPECS / name).read_text())
    needed = {*step["params"], *(f"yarnml.secret.{secret}" for secret in step.get("secrets", ()))}
    assert needed <= {each.text for each in root.iterfind("{*}parameters/{*}property/{*}name")}
