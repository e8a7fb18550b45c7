"""`yarnml init`, which copies a folder of `templates` and writes a spec for it."""

import os
from typing import TYPE_CHECKING, NamedTuple

import click

from yarnml.errors import UsageError

if TYPE_CHECKING:
    from pathlib import Path

_LOOKING_SECONDS = 30


class _Template(NamedTuple):
    module: str | None = None  # that the script imports
    python: str = "{requirements: requirements.txt}"  # where the current one lacks that module
    recipe: str = "requirements.txt"  # the file that is needed only then
    first: str | None = None  # what the user must then run


_TEMPLATES = {
    "generic": _Template(),
    "horovod": _Template("horovod", "{conda: ~/horovod}", "build.sh", first="sh build.sh ~/horovod"),
    "jax": _Template("jax"),
    "mxnet": _Template("mxnet", '{requirements: requirements.txt, version: "3.11"}'),
    "pytorch": _Template("torch"),
    "tensorflow": _Template("tensorflow"),
}


@click.command()
@click.argument("framework", type=click.Choice(list(_TEMPLATES), case_sensitive=False), metavar="FRAMEWORK")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False))
@click.option("--overwrite", is_flag=True, help="Replace the files that are in the way.")
def init(framework: str, folder: str, overwrite: bool) -> None:
    """Write a spec and a script that train as they are, into DIR or else here.

    FRAMEWORK is pytorch, tensorflow, jax, horovod, mxnet or generic. If the current Python has it, the tasks use that
    one. Otherwise the spec names an environment to build.

    \b
    Example:
      yarnml init pytorch my-job
    """
    import shlex
    from pathlib import Path

    template, home = _TEMPLATES[framework], Path(folder)
    is_installed = template.module is None or _current_python_has(template.module)
    files = _files(framework, _job_name(home) or framework, is_installed)
    if not overwrite and (in_the_way := [name for name in files if os.path.lexists(home / name)]):
        raise UsageError(
            f"{home.absolute()} already has {_listed(in_the_way)}. Name another folder, or add --overwrite."
        )
    try:
        home.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (home / name).unlink(missing_ok=True)  # a link's target is not ours to change
            (home / name).write_text(text, "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename or home}: {error.strerror}. Name another folder.") from None

    click.echo(f"Wrote {_listed(list(files))}. To run it:")
    if home != Path():
        click.echo(f"  cd {shlex.quote(str(home))}")
    if template.first and not is_installed:
        click.echo(f"  {template.first}")
    click.echo("  yarnml submit spec.yaml --local    # on this machine")
    click.echo("  yarnml submit spec.yaml            # on the cluster")


def _files(framework: str, name: str, is_installed: bool) -> dict[str, str]:
    from importlib import resources
    from string import Template

    template, templates = _TEMPLATES[framework], resources.files("yarnml.cli") / "templates"
    python = "current  # the activated environment, shipped to the nodes" if is_installed else template.python
    spec = Template((templates / "spec.yaml").read_text("utf-8"))
    copied = ["train.py"] if is_installed else ["train.py", template.recipe]
    return {"spec.yaml": spec.substitute(name=name, framework=framework, python=python)} | {
        file: (templates / framework / file).read_text("utf-8") for file in copied
    }


def _job_name(folder: "Path") -> str:
    """The folder's own, in characters that mean nothing to YAML or in a URL."""
    import re

    return "-".join(re.findall(r"[A-Za-z0-9_]+", folder.resolve().name))


def _current_python_has(module: str) -> bool:
    import subprocess

    from yarnml.shipping.python.installation import current_interpreter

    look = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    python = current_interpreter().absolute()
    try:
        # From the root, so that a folder of that name here is not taken for the package.
        return subprocess.run([python, "-c", look], cwd="/", timeout=_LOOKING_SECONDS).returncode == 0
    except subprocess.TimeoutExpired:
        raise UsageError(f"{python} did not start in {_LOOKING_SECONDS}s. Activate another environment.") from None


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
