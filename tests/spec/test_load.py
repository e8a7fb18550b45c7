import pytest

import yarnml
from yarnml.client.validation import validate
from yarnml.spec.load import Flags


def test_the_smallest_spec_is_one_worker_named_after_the_file(load):
    job = load("command: nvidia-smi")
    worker = job.roles["worker"]
    assert (job.name, list(job.roles), worker.instances, worker.memory, worker.gpus) == ("spec", ["worker"], 1, 2048, 0)


def test_all_mistakes_come_at_once_in_reading_order_each_with_its_line_key_and_way_out(mistakes, tmp_path):
    assert mistakes(
        "framework: tensorflw\n"
        "command: python train.py\n"
        "code: missing\n"
        "params: {date: null}\n"
        "roles:\n"
        "  chief: {gpu: 1}\n"
        "  worker:\n"
        "    memory: lots\n"
        "    instances: two\n"
        "    after: [cheif]\n"
        "timeouts: {run: 30}\n"
    ) == [
        'spec.yaml:1: framework: "tensorflw" is not known; did you mean "tensorflow"?',
        f"spec.yaml:3: code: {tmp_path}/missing does not exist; check the path",
        "spec.yaml:4: params.date: has no default; give it with -p date=VALUE",
        'spec.yaml:6: roles.chief.gpu: unknown key; did you mean "gpus"?',
        'spec.yaml:8: roles.worker.memory: "lots" is not an amount of memory; write it like 512m, 4g or 1.5 GiB',
        'spec.yaml:9: roles.worker.instances: expected a whole number, not "two"',
        'spec.yaml:10: roles.worker.after: there is no role "cheif"; did you mean "chief"?',
        "spec.yaml:11: timeouts.run: 30 has no unit; write 30s, 30m or 30h",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("gpus: 1", "gpus: belongs to a role"),
        ("limits: {gpus: 100}", "limits: belongs in a site file"),
        ("checkpoints: s3://bucket/x", "use an hdfs://"),
        ("checkpoints: {path: x, resume: yes}", "checkpoints.resume"),
        ("checkpoints: {path: x, keep: 0}", "checkpoints.keep"),
        ("restarts: 3", "on_failure"),
        ("preload: torch, numpy", "name modules as they are imported, in a list"),
        ("roles: {worker: {min_instances: 3, max_instances: 2}}", "3 is above max_instances, 2"),
        ("roles: {worker: {instances: 9, min_instances: 1, max_instances: 2}}", "is not from 1 to 2"),
        ("roles: {worker: {}, board: {kind: sidecar, spares: 1}}", "a sidecar is never restarted"),
        ("Queue: ml", 'did you mean "queue"?'),
        ("roles: {worker: {cpus: 2}}", 'did you mean "vcores"?'),
        ("roles: {worker: {memory: 4}}", "did you mean 4g?"),
        ("roles: {worker: {instances: -1}}", "must be at least 0, not -1"),
        ("roles: {worker: {instances: 0}}", "0 tasks are asked for"),
        ("roles: {Worker: {}}", "use lower-case letters"),
        ("roles: {ps: {}}", "none is of kind task"),
        ("roles: {ps: {}, worker: {after: ps}}", "ps is a server, which never ends"),
        ("roles: {a: {after: a}}", "goes in a circle through a"),
        ("roles: {a: {command: [x, [y]]}}", "roles.a.command[1]: expected one value"),
        ("env: {YARNML_ROLE: x}", "env.YARNML_ROLE: names that start with YARNML_"),
        ("env: {A: }", "env.A: has no value"),
        ("tags: ['a,b']", "tags[0]"),
        ("python: /usr/bin/python3", "write {path: /usr/bin/python3}"),
        ("python: {path: venv/bin/python}", "give an absolute path"),
        ("files: {../up: spec.yaml}", "must lie inside the working directory"),
        ("files: [a/x, b/x]", "two sources would both become x"),
        ("files: [spec.yml]", 'does not exist; did you mean "spec.yaml"?'),
        ("files: [{source: spec.yaml, unpack: true}]", "the known kinds are .tar.gz, .tgz"),
        ("outputs: {m: 's3://bucket/m'}", "cannot publish to s3://bucket/m"),
        ("outputs: {m: {path: x, overwite: true}}", 'outputs.m.overwite: unknown key; did you mean "overwrite"?'),
        ("params: {d: ''}\noutputs: {m: 'hdfs:///m/{d}'}", 'the parameter d is "", so this would be another folder'),
        ("params: {epochs: 3}\nname: run {epoch}", '{epoch} is no parameter; did you mean "epochs"?'),
        ("python: {conda: a, path: /b}", "give exactly one of"),
        (
            "python: {archive: 'hdfs:///env.rar'}",
            "the accepted ones are .tar.gz, .tgz, .tar.bz2, .tar.xz, .tar, .zip, .jar, .pex",
        ),
        ("python: {requirements: absent.txt}", "python.requirements"),
        ("docker: {image: a, mounts: ['/a,/b']}", "write it like /data:/data:ro"),
        ("roles: {worker: {gpus: 3, processes: 2}}", "3 GPUs cannot be split evenly among 2"),
        ("framework: pytorch\nroles: {trainer: {}}", "name one chief or worker"),
        ("framework: pytorch\nroles: {master: {}, worker: {}}", 'did you mean "chief"?'),
        ("framework: tensorflow\nroles: {worker: {processes: 2}}", "one TensorFlow process uses all"),
        ("framework: mxnet\nroles: {worker: {}, scheduler: {instances: 2}}", "MXNet takes exactly one"),
        ("outputs: {a-b: x, a_b: y}", "shares YARNML_OUTPUT_A_B"),
        ("secrets: {T: {env: SURELY_NOT_SET}}", "SURELY_NOT_SET is unset or empty"),
        ("network: {master_ports: 5-1}", "write it like 40000-40100"),
        ("framework: tensorflow\nroles: {chief: {instances: 2}}", "TensorFlow takes one chief"),
        ("framework: tensorflow\nroles: {workers: {}}", 'did you mean "worker"?'),
    ],
)
def test_one_mistake_gives_one_message(mistakes, keys, message):
    [only] = mistakes(f"command: run\n{keys}")
    assert message in only


def test_a_misspelt_command_is_not_also_reported_as_missing(mistakes):
    assert mistakes("comand: x") == ['spec.yaml:1: comand: unknown key; did you mean "command"?']


def test_a_secret_written_into_the_spec_is_refused_and_not_repeated(mistakes):
    [only] = mistakes("command: x\nsecrets: {TOKEN: hunter2}")
    assert "{env: NAME}" in only
    assert "hunter2" not in only


@pytest.mark.parametrize("command", ["python train.py", "./train.py;true", "[python, train.py]", "python -m train"])
def test_a_command_that_names_an_unshipped_file_is_refused(mistakes, load, write, command):
    write("train.py")
    assert "add `code: .`" in mistakes(f"command: {command}")[0]
    assert load(f"command: {command}\ncode: .").spec.code == "."
    assert list(load(f"command: {command}\nfiles: [train.py]").spec.files) == ["train.py"]


def test_set_changes_creates_and_replaces_keys(load):
    overrides = {"roles.worker.instances": "4", "env.my.option": "[1]", "tags": "[a, b]", "command": "echo a: b"}
    job = load("command: x\ntags: [c]\nroles: {worker: {gpus: 1}}", overrides=overrides, env={"B": "null"})
    assert (job.roles["worker"].instances, job.roles["worker"].gpus) == (4, 1)
    assert (job.spec.env, job.spec.tags, job.spec.command) == (
        {"my.option": "[1]", "B": "null"},
        ["a", "b"],
        "echo a: b",
    )


def test_a_mistake_in_a_flag_names_the_flag(mistakes):
    assert mistakes("command: x\nparams: {date: 1}", overrides={"roles.worker.gpu": "1"}, params={"dat": "2"}) == [
        '--set roles.worker.gpu: unknown key; did you mean "gpus"?',
        '-p dat: the spec has no such parameter; did you mean "date"?',
    ]


def test_set_on_a_misspelt_role_does_not_quietly_add_one(mistakes):
    [only] = mistakes("command: x\nroles: {worker: {}}", overrides={"roles.workers.instances": "4"})
    assert 'did you mean "worker"?' in only


def test_a_role_with_no_instances_is_left_out_and_so_is_waiting_for_it(load):
    job = load("command: x\nroles: {a: {}, b: {instances: 0, after: a}, c: {after: b}}")
    assert (list(job.roles), job.roles_before("c")) == (["a", "c"], {"a"})


def test_a_spec_built_in_python_goes_the_same_way():
    spec = yarnml.Spec(
        command=["echo", "{n}"], params={"n": None}, roles={"worker": {"memory": "4g"}}, timeouts={"run": "1h"}
    )
    job = validate(spec, Flags(params={"n": 3}))
    assert (job.spec.command, job.roles["worker"].memory, job.spec.timeouts.run) == (["echo", "3"], 4096, "1h")
    with pytest.raises(yarnml.SpecError, match='did you mean "gpus"'):
        yarnml.Spec(roles={"worker": {"gpu": 1}})


@pytest.mark.parametrize(
    ("role", "key"),
    [
        ("{kind: servce, model: 'hdfs:///models', health: {path: /}, requests: {hold: 1s}}", "kind"),
        ("{kind: service, health: {path: health, headers: {Accept: text/plain}}}", "health.path"),
        ("{max_instances: many, autoscale: true}", "max_instances"),
    ],
)
def test_the_keys_that_need_a_mistaken_one_are_not_blamed(mistakes, role, key):
    assert [line.split(": ")[1] for line in mistakes(f"command: run\nroles: {{web: {role}}}")] == [f"roles.web.{key}"]
