"""Writes the manual's two reference pages from the code. `make docs` runs it, and a test fails while they are stale."""

import inspect
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import click
from pydantic.fields import FieldInfo

from yarnml.cli import main
from yarnml.protocol.units import format_memory
from yarnml.spec.model import Site, Spec
from yarnml.spec.schema import descriptions
from yarnml.spec.section import Section

_NOTICE = "<!-- `make docs` writes this page from {source}. Change that, and not this. -->"

# The page that tells more of a key, or of a command.
_KEY_TOPICS = {
    "frameworks.md": ["framework"],
    "spec.md#code-and-files": ["code", "files"],
    "spec.md#secrets": ["secrets"],
    "spec.md#parameters": ["params"],
    "spec.md#roles": ["roles", "roles.NAME.kind", "roles.NAME.after"],
    "spec.md#outputs": ["outputs"],
    "environments.md": ["python"],
    "docker.md": ["docker"],
    "data.md#inputs": ["inputs"],
    "kafka.md": ["inputs.NAME.kafka"],
    "kafka.md#size-follows-the-load": ["roles.NAME.autoscale"],
    "checkpoints.md": ["checkpoints"],
    "tensorboard.md": ["tensorboard"],
    "tuning.md": ["tune"],
    "recovery.md#who-pays": ["restarts"],
    "recovery.md#preload": ["preload"],
    "recovery.md#elastic-size": ["roles.NAME.min_instances", "roles.NAME.max_instances"],
    "recovery.md#spares": ["roles.NAME.spares"],
    "recovery.md#what-restarts": ["roles.NAME.restart"],
    "recovery.md#stalls": ["timeouts.stall"],
    "recovery.md#waiting-for-a-gang": ["timeouts.hold"],
    "gpus.md": ["roles.NAME.gpus"],
    "serving.md": ["roles.NAME.health", "roles.NAME.model", "roles.NAME.requests"],
    "placement.md": ["roles.NAME.nodes", "roles.NAME.racks", "roles.NAME.placement"],
    "kerberos.md": ["user", "security"],
    "site.md#networks": ["network"],
    "site.md#the-launcher": ["launcher"],
}
_COMMAND_TOPICS = {
    "commands.md#starting-a-project": ["init"],
    "commands.md#submit": ["submit"],
    "commands.md#completion": ["completion"],
    "commands.md#doctor": ["doctor"],
    "commands.md#clean": ["clean"],
    "spec.md": ["validate", "schema"],
    "tuning.md": ["tune"],
    "checkpoints.md#being-asked-to-stop": ["stop"],
    "recovery.md#elastic-size": ["scale"],
    "pages.md": ["ui"],
    "scaling.md": ["scaling"],
    "pipelines.md#planning-ahead": ["plan"],
    "tony.md": ["tony", "convert"],
    "oozie.md": ["oozie"],
    "site.md#the-launcher": ["launcher"],
    "sandbox.md": ["sandbox"],
}


def pages() -> dict[Path, str]:
    here = Path(__file__).parent
    return {here / "spec-reference.md": _page(_of_keys()), here / "command-reference.md": _page(_of_commands())}


def commands(command: click.Command = main, name: str = "yarnml") -> dict[str, click.Command]:
    """All that users are told of, by what they type."""
    found = {name: command}
    for each in getattr(command, "commands", {}).values():
        found |= {} if each.hidden else commands(each, f"{name} {each.name}")
    return found


def sections(root: type[Section]) -> dict[type[Section], str]:
    """Each mapping below this one, with the first key at which it stands."""
    found = {root: ""}
    for section in (queue := [root]):
        for name, field in section.model_fields.items():
            if (inner := _section_in(field)) and inner not in found:
                found[inner] = _dotted(found[section], name) + ".NAME" * (typing.get_origin(field.annotation) is dict)
                queue.append(inner)
    return found


def default_of(section: type[Section], name: str) -> str:
    field = section.model_fields[name]
    if field.is_required():
        return "required"
    if field.default is None and section._null_is_a_value:
        return "`none`"
    if field.default in (None, "", [], {}) or isinstance(field.default, Section):
        return ""
    return f"`{format_memory(field.default) if name == 'memory' else str(field.default).lower()}`"


def choices_of(field: FieldInfo) -> list[str]:
    literals = (each for each in _within(field.annotation) if typing.get_origin(each) is Literal)
    return [choice for literal in literals for choice in typing.get_args(literal)]


def _of_keys() -> Iterator[str]:
    yield "# Spec reference"
    yield _NOTICE.format(source="the models in yarnml/spec")
    yield "Every key of [a spec](spec.md), and of [a site file](site.md). `NAME` stands for a name of your own."
    for root, title in ((Spec, "A job"), (Site, "Only in a site file")):
        places = sections(root)
        for section, place in places.items():
            yield f"### {place}" if place else f"## {title}"
            rows = (_key_row(section, name, places) for name in section.model_fields)
            yield _table(("Key", "Default", "Meaning"), *rows)


def _key_row(section: type[Section], name: str, places: dict[type[Section], str]) -> tuple[str, str, str]:
    field, key = section.model_fields[name], f"`{name}`"
    if inner := _section_in(field):
        key = f"[{key}](#{places[inner].replace('.', '').lower()})"
    values = ", ".join(f"`{choice}`" for choice in choices_of(field))
    meaning = [_prose(descriptions(section)[name]), values and f"Values: {values}."]
    meaning.append(_more(_KEY_TOPICS, _dotted(places[section], name)))
    return key, default_of(section, name), " ".join(filter(None, meaning))


def _of_commands() -> Iterator[str]:
    yield "# Command reference"
    yield _NOTICE.format(source="the commands in yarnml/cli")
    yield "What each `--help` says. [Commands](commands.md) has their output, exit codes and causes."
    for title, listed in main.sections.items():
        yield f"## {title}"
        for each in listed:
            for name, command in commands(each, f"yarnml {each.name}").items():
                yield from _of_command(name, command)


def _of_command(name: str, command: click.Command) -> Iterator[str]:
    context = click.Context(command)
    text, _, example = inspect.cleandoc(command.help or "").partition("\n\n\b\nExample:")
    yield f"### {name}"
    yield f"`{' '.join([name, *command.collect_usage_pieces(context)])}`"
    yield from map(_prose, text.split("\n\n"))
    if more := _more(_COMMAND_TOPICS, name.removeprefix("yarnml ")):
        yield more
    if options := list(filter(None, (each.get_help_record(context) for each in _options(command)))):
        yield _table(("Option", "Meaning"), *((f"`{flags}`", _prose(meaning)) for flags, meaning in options))
    if command.epilog:
        yield f"```text\n{command.epilog.removeprefix(chr(8)).strip()}\n```"
    yield f"```sh\n{inspect.cleandoc(example)}\n```"


def _options(command: click.Command) -> list[click.Option]:
    return [each for each in command.params if isinstance(each, click.Option)]


def _within(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in typing.get_args(annotation):
        yield from _within(argument)


def _section_in(field: FieldInfo) -> type[Section] | None:
    classes = (each for each in _within(field.annotation) if typing.get_origin(each) is None and inspect.isclass(each))
    return next((each for each in classes if issubclass(each, Section)), None)


def _dotted(place: str, name: str) -> str:
    return f"{place}.{name}".removeprefix(".")


def _more(topics: dict[str, list[str]], name: str) -> str:
    return next((f"See [{page.partition('#')[0]}]({page})." for page, names in topics.items() if name in names), "")


def _prose(text: str) -> str:
    """On one line, and with nothing outside backticks that Markdown would act on."""
    return re.sub(r"`[^`]*`|([<*$])", lambda found: f"\\{found[1]}" if found[1] else found[0], " ".join(text.split()))


def _table(heading: tuple[str, ...], *rows: tuple[str, ...]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def _page(paragraphs: Iterator[str]) -> str:
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
