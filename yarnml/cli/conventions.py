"""What every command does alike: JSON, errors, signals and exit codes."""

import signal
import sys
from types import FrameType
from typing import Any

import click

from yarnml.errors import SpecError, UsageError, YarnmlError
from yarnml.protocol.units import parse_duration
from yarnml.startup import spare_the_collector


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Interrupted(number)


class Commands(click.Group):
    """Lists its commands by what they are for. Only a bug of ours gets a traceback."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.sections: dict[str, list[click.Command]] = {}

    def add_section(self, title: str, *commands: click.Command) -> None:
        self.sections[title] = [command for command in commands if not command.hidden]
        for command in commands:
            self.add_command(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(len(str(command.name)) for commands in self.sections.values() for command in commands)
        for title, commands in self.sections.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:{width}}", each.get_short_help_str(200)) for each in commands])

    def main(self, *arguments: Any, **options: Any) -> Any:
        spare_the_collector()
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, _interrupt)
        wants_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if wants_json:
                print_json({"error": error.format_message(), "exit_code": error.exit_code, "problems": []})
            raise
        except BrokenPipeError:
            raise  # click ends quietly on it
        except (YarnmlError, OSError) as error:
            failure = error if isinstance(error, YarnmlError) else _in_our_words(error)
            click.echo(str(failure), err=True)
            if wants_json:
                problems = failure.problems if isinstance(failure, SpecError) else []
                listed = [{"where": each.where, "key": each.dotted_key, "message": each.message} for each in problems]
                print_json({"error": str(failure), "exit_code": failure.exit_code, "problems": listed})
            sys.exit(failure.exit_code)
        except Interrupted as interruption:
            sys.exit(interruption.exit_code)


def _in_our_words(error: OSError) -> UsageError:
    if error.filename is None:
        return UsageError(f"This machine refused: {error.strerror or error}. `yarnml doctor` may say why.")
    return UsageError(f"Cannot use {error.filename}: {error.strerror}. Check the path, and your rights and room there.")


def print_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=2))


def assignments(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if any(not name or not equals for name, equals, _ in (value.partition("=") for value in values)):
        raise click.BadParameter(f"write it as {option.metavar}")
    return {name: value for name, _, value in (value.partition("=") for value in values)}


def duration(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else parse_duration(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON document, and nothing else, on stdout."
)
until_option = click.option(
    "--until",
    type=click.Choice(["end", "serving"]),
    default="end",
    help="With serving, return once every replica is healthy on the newest model, and leave the job running.",
)
