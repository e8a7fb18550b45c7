"""`yarnml sandbox`."""

import re
import sys
from typing import TYPE_CHECKING

import click

from yarnml.cli.conventions import assignments, json_option, print_json
from yarnml.errors import ClusterError

if TYPE_CHECKING:
    from yarnml.sandbox.sandbox import SandboxStatus


def _version(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"3\.[0-9]{1,2}\.[0-9]{1,2}", text):
        raise click.BadParameter("write it like 3.3.6")
    return text


@click.group()
def sandbox() -> None:
    """A real one-machine Hadoop, in $YARNML_SANDBOX or else in your cache.

    \b
    Example:
      yarnml sandbox up && eval "$(yarnml sandbox env)"
    """


@sandbox.command()
@click.option("--nodes", metavar="N", type=click.IntRange(1, 32), help="How many NodeManagers.  [default: 2]")
@click.option(
    "--gpus", metavar="N", type=click.IntRange(0, 1024), help="Counted GPUs on each node; 0 defines none.  [default: 2]"
)
@click.option(
    "--set", "settings", metavar="HADOOP_KEY=VALUE", multiple=True, callback=assignments, help="Give Hadoop a setting."
)
@click.option("--secure", is_flag=True, help="With Kerberos, from a KDC of its own, and HTTPS.")
@click.option("--ha", is_flag=True, help="With two NameNodes, two ResourceManagers, a second namespace and viewfs.")
@click.option("--kafka", is_flag=True, help="With a Kafka broker. --set kafka.KEY=VALUE gives it a setting.")
@click.option("--hadoop", metavar="VERSION", callback=_version, help="Another release of Hadoop 3, as in 3.3.6.")
@json_option
def up(
    nodes: int | None,
    gpus: int | None,
    settings: dict[str, str],
    secure: bool,
    ha: bool,
    kafka: bool,
    hadoop: str | None,
    as_json: bool,
) -> None:
    """Start HDFS and YARN. Safe to repeat: with no options, a sandbox that is up or has crashed keeps its own.

    \b
    Example:
      yarnml sandbox up --nodes 3 --gpus 4 --set yarn.nodemanager.resource.memory-mb=4096
    """
    from yarnml.cli.display import new_display
    from yarnml.sandbox.layout import Shape
    from yarnml.sandbox.sandbox import Sandbox

    shape = None
    if nodes is not None or gpus is not None or settings or secure or ha or kafka or hadoop:
        gpus = Shape.gpus if gpus is None else gpus
        shape = Shape(nodes or Shape.nodes, gpus, settings, secure, ha, hadoop or Shape.hadoop, kafka)
    box = Sandbox()
    box.up(shape, new_display())
    _show(box.status(), as_json)


@sandbox.command()
def down() -> None:
    """End the sandbox's jobs and daemons. Its HDFS keeps its files for the next `up`.

    \b
    Example:
      yarnml sandbox down
    """
    from yarnml.cli.display import new_display
    from yarnml.sandbox.sandbox import Sandbox

    box = Sandbox()
    box.down(new_display())
    _show(box.status(), as_json=False)


@sandbox.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the sandbox is up, and where. Exits 4 if it is not.

    \b
    Example:
      yarnml sandbox status
    """
    from yarnml.sandbox.sandbox import Sandbox

    current = Sandbox().status()
    _show(current, as_json)
    sys.exit(0 if current.state == "up" else ClusterError.exit_code)


@sandbox.command()
def env() -> None:
    """Print the lines that point `hadoop`, `hdfs`, `yarn` and fsspec at the sandbox.

    \b
    Example:
      eval "$(yarnml sandbox env)"
    """
    from yarnml.sandbox.sandbox import Sandbox

    click.echo(Sandbox().exports())


def _show(current: "SandboxStatus", as_json: bool) -> None:
    from yarnml.protocol.codec import encode
    from yarnml.protocol.units import counted

    if as_json:
        print_json(encode(current))
        return
    click.echo(f"The sandbox in {current.folder} is {current.state}.")
    if current.state == "up":
        click.echo(f"  Nodes:   {current.nodes}, each with {counted(current.gpus, 'counted GPU')}")
        click.echo(f"  HDFS:    {current.hdfs}\n  YARN UI: {current.yarn_ui}")
        if current.kafka:
            click.echo(f"  Kafka:   {current.kafka}")
        if current.keytabs:
            click.echo(f"  Keytabs: {current.keytabs}")
    elif current.state == "broken":
        stopped = ", ".join(name for name, pid in current.daemons.items() if not pid) or "none, but it never came up"
        click.echo(f"  Stopped daemons: {stopped}. `yarnml sandbox up` starts it again.")
