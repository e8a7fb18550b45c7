"""The `yarnml` command. Each subcommand imports what it needs when it runs, so that all of them start quickly."""

import click

import yarnml
from yarnml.cli import clean, completion, doctor, init, jobs, oozie, plan, sandbox, scaling, submit, tony, ui
from yarnml.cli.conventions import Commands


@click.group("yarnml", cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(yarnml.__version__, prog_name="yarnml")
def main() -> None:
    """Distributed deep learning on the Hadoop cluster you already have.

    \b
    Example:
      yarnml init pytorch
      yarnml submit spec.yaml --local
    """


main.add_section("Running a job", init.init, submit.validate, submit.submit, submit.tune)
main.add_section("A job that runs or has run", *jobs.COMMANDS, ui.ui)
main.add_section("Sizing a job", scaling.scaling, plan.plan)
main.add_section("With other tools", *tony.COMMANDS, *oozie.COMMANDS, submit.schema, completion.completion)
main.add_section("The cluster", doctor.doctor, clean.clean, submit.launcher, sandbox.sandbox)
