import re
import shlex
import subprocess
import sys

import click
import pytest

from docs.reference import commands
from yarnml.cli import main
from yarnml.tony.flags import parse_flags


def examples_of(command):
    """Each use of yarnml in them, up to what the shell would take for itself."""
    lines = (command.help or "").partition("Example:")[2]
    return [shlex.split(words) for words in re.findall(r"\byarnml ([^\n>|&)]*)", lines)]


def parse(words):
    command, path = main, ["yarnml"]
    while isinstance(command, click.Group):
        path.append(words[0])
        command, words = command.commands[words[0]], words[1:]
    if left_alone := command.make_context(path[-1], words).args:
        parse_flags(left_alone, ())
    return " ".join(path)


@pytest.mark.parametrize(("name", "command"), commands().items(), ids=list(commands()))
def test_every_command_has_examples_of_itself_that_parse(name, command):
    assert any(path.startswith(name) for path in list(map(parse, examples_of(command))))


def test_every_option_says_what_it_does():
    options = ((name, each) for name, command in commands().items() for each in command.params)
    assert [(name, each.name) for name, each in options if isinstance(each, click.Option) and not each.help] == []


def test_the_list_of_commands_has_each_once_with_a_whole_sentence(yarnml):
    text = yarnml("--help").stdout.partition("Running a job:")[2]
    listed = re.findall(r"(?m)^  (\w+) ", text)
    assert sorted(listed) == sorted(name for name, command in main.commands.items() if not command.hidden)
    assert "..." not in text


@pytest.mark.parametrize(
    ("words", "libraries"),
    [
        ("--help", "click"),
        ("submit --help", "click"),
        ("validate spec.json", "click, yaml, pydantic.fields, pydantic.main"),
    ],
)
def test_a_quick_command_loads_only_the_libraries_that_it_needs(words, libraries, spec, tmp_path):
    spec(command="true")
    code = f"""
import sys, {libraries}
known = {{name.partition(".")[0] for name in sys.modules}} | sys.stdlib_module_names
from yarnml.cli import main
main({words.split()}, standalone_mode=False)
print(*{{name.partition(".")[0] for name in sys.modules if name[0] != "_"}} - known, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.split() == ["yarnml"]
