"""The frameworks' templates are trained in tests/services, beside their examples."""

import re

import pytest

from tests.support.environments import venv, wheel
from tests.support.templates import assert_template_trains
from yarnml.cli import main
from yarnml.client.validation import validate
from yarnml.frameworks import FRAMEWORKS
from yarnml.spec.load import Flags


def init(*arguments):
    main.commands["init"].main([*map(str, arguments)], standalone_mode=False)


def test_what_it_writes_trains(yarnml):
    assert_template_trains(yarnml, "generic")


@pytest.mark.parametrize("framework", [name for name in FRAMEWORKS if not name.startswith("tony-")])
def test_each_framework_gets_a_valid_spec_and_the_files_that_it_names(framework, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv(tmp_path / "bare")))
    init(framework, folder := tmp_path / "my job: {2}")
    text = (folder / "spec.yaml").read_text()
    named = re.findall(r"train\.py|requirements\.txt|build\.sh", text + capsys.readouterr().out.partition("\n")[2])
    assert {file.name for file in folder.iterdir()} == {"spec.yaml", *named}

    (folder / "spec.yaml").write_text(re.sub(r"(?m)^# (?!`)", "", text))
    job = validate(folder / "spec.yaml", Flags())
    assert (job.name, job.spec.framework) == ("my-job-2", framework)
    assert (list(job.spec.inputs), job.spec.outputs["model"].path) == (["train"], "hdfs:///models/my-job-2")


def test_the_current_python_is_used_if_it_has_the_framework(tmp_path, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(venv(tmp_path / "env", wheel(tmp_path, "torch"))))
    monkeypatch.chdir(tmp_path)
    init("pytorch", "pytorch")
    (tmp_path / "jax").mkdir()
    init("jax", "jax")
    assert validate("pytorch/spec.yaml", Flags()).spec.python == "current"
    assert validate("jax/spec.yaml", Flags()).spec.python.requirements == "requirements.txt"


def test_nothing_is_written_while_a_file_is_in_the_way_unless_asked(yarnml, write, tmp_path):
    (tmp_path / "train.py").symlink_to(mine := write("elsewhere/train.py", "mine"))
    assert "already has train.py. Name another folder, or add --overwrite" in yarnml("init", "generic", code=2).stderr
    assert not (tmp_path / "spec.yaml").exists()
    yarnml("init", "generic", "--overwrite")
    assert ("yarnml.task.report" in (tmp_path / "train.py").read_text(), mine.read_text()) == (True, "mine")


def test_a_folder_that_cannot_be_made_is_named(yarnml, write):
    write("file")
    assert "Cannot write file/job: Not a directory" in yarnml("init", "generic", "file/job", code=2).stderr
