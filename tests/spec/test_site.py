import os
from pathlib import Path

import pytest


@pytest.fixture
def personal():
    def personal(text):
        path = Path(os.environ["XDG_CONFIG_HOME"], "yarnml/yarnml.yaml")
        path.parent.mkdir(parents=True)
        path.write_text(text)

    return personal


def test_each_layer_overrides_those_below_it_and_keeps_the_rest(load, site, personal, write, monkeypatch):
    monkeypatch.setenv(
        "HADOOP_CONF_DIR", str(write("hadoop/yarnml.yaml", "env: {A: 0, B: 0, C: 0, D: 0, E: 0}").parent)
    )
    personal("env: {B: 1, C: 1, D: 1, E: 1}")
    site("env: {C: 2, D: 2, E: 2}")
    assert load("command: x\nenv: {D: 3, E: 3}", env={"E": "4"}).spec.env == dict(zip("ABCDE", "01234", strict=True))


def test_a_sites_settings_for_a_role_add_that_role_to_no_job(load, site):
    site("roles: {ps: {memory: 8g}, worker: {memory: 4g}}")
    assert {name: role.memory for name, role in load("command: x").roles.items()} == {"worker": 4096}
    assert {name: role.memory for name, role in load("command: x\nroles:\n  chief:\n  ps:").roles.items()} == {
        "chief": 2048,
        "ps": 8192,
    }


def test_an_empty_key_in_the_spec_leaves_the_sites_value(load, site):
    site("env: {A: 1}\nqueue: ml")
    job = load("command: x\nenv:\nqueue:")
    assert (job.spec.env, job.spec.queue) == ({"A": "1"}, "ml")


def test_a_path_in_a_site_file_is_relative_to_that_file(load, site, write, tmp_path):
    write("site/ca.pem")
    site("files: {ca.pem: ca.pem}")
    job = load("command: x")
    key, file = job.files_of("worker")["ca.pem"]
    assert job.path(key, file.source) == tmp_path / "site/ca.pem"


def test_a_later_file_can_only_tighten_a_limit(mistakes, site, personal):
    personal("limits: {gpus: 2, tasks: 100, run_time: 1h, queues: [a, b]}")
    site("limits: {gpus: 100, tasks: 2, run_time: 2d, queues: [root.b, c]}")
    assert mistakes("command: x\nroles: {worker: {instances: 3, gpus: 1}}\nqueue: c\ntimeouts: {run: 2h}") == [
        "spec.yaml:2: roles: 3 tasks is above this site's limit of 2 (limits.tasks); ask for fewer",
        "spec.yaml:2: roles: 3 gpus is above this site's limit of 2 (limits.gpus); ask for fewer",
        'spec.yaml:3: queue: this site does not allow "c" (limits.queues); choose from b',
        "spec.yaml:4: timeouts.run: 2h is above this site's limit of 1h (limits.run_time); lower it",
    ]


def test_a_mistake_in_a_site_file_names_that_file(mistakes, site, tmp_path):
    site("qeue: ml\nlimits: {gpu: 1}")
    assert mistakes("command: x") == [
        f'{tmp_path}/site/yarnml.yaml:1: qeue: unknown key; did you mean "queue"?',
        f'{tmp_path}/site/yarnml.yaml:2: limits.gpu: unknown key; did you mean "gpus"?',
    ]


def test_a_user_who_keeps_no_driver_still_has_the_sites_java_options(load, site, personal):
    personal("driver: {java_options: [-Dx=1]}")
    site("driver: {keep: false}")
    assert load("command: x").site.driver.model_dump() == {"java_options": ["-Dx=1"], "keep": False}
