"""`yarnml ui`."""

import signal

import click

from yarnml.cli.completion import job_ids
from yarnml.errors import UsageError


@click.command()
@click.argument("job_id", metavar="[ID]", required=False, shell_complete=job_ids)
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), default=0, help="By default, any that is free.")
@click.option("--host", metavar="ADDRESS", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--no-token", is_flag=True, help="Let in anyone who can reach the port.")
@click.option("--all-users", is_flag=True, help="Add other users' jobs.")
@click.option("--local", is_flag=True, help="The jobs that ran under --local, in place of the cluster's.")
def ui(job_id: str | None, port: int, host: str, no_token: bool, all_users: bool, local: bool) -> None:
    """Serve the pages of your jobs, past and live, until Ctrl-C. Prints the address of the list, or of one job.

    \b
    Example:
      yarnml ui --port 8765
    """
    from yarnml.client.job import attach
    from yarnml.client.reading.browsing import HistorySite, only_by_loopback_names
    from yarnml.client.reading.listing import find_scheduler
    from yarnml.client.schedulers.local import ID_PREFIX
    from yarnml.hadoop.identity import current_user
    from yarnml.protocol.ports import is_loopback_name
    from yarnml.web.server import Site, serve

    if not host:
        raise UsageError("--host is empty. Name an address, or 0.0.0.0 for all of this machine's.")
    if job_id:
        attach(job_id).status()  # so that a wrong id is an error here, and not in the browser
        local = job_id.startswith(ID_PREFIX)
    site: Site = HistorySite(find_scheduler(local=local), None if all_users else current_user())
    is_loopback = host == "::1" or is_loopback_name(host)
    if no_token and is_loopback:
        site = only_by_loopback_names(site)
    try:
        url = serve(site, host, port, needs_token=not no_token)
    except (OSError, TypeError) as error:  # the latter for a name that cannot be encoded
        why = error.strerror if isinstance(error, OSError) else "That is no host's name"
        raise UsageError(f"Cannot listen on {host}:{port}: {why}. Try another --port or --host.") from None
    click.echo(f"{url}/{job_id}/" if job_id else f"{url}/")
    if no_token:
        click.echo("Warning: whoever can reach this port can read your jobs and their logs.", err=True)
    elif not is_loopback:
        click.echo("Warning: the token and your logs cross the network unencrypted. An SSH tunnel is safer.", err=True)
    if is_loopback:
        number = url.split("/")[2].rpartition(":")[2]
        click.echo(f"From another machine, first run: ssh -L {number}:{url.split('/')[2]} THIS_HOST", err=True)
    click.echo("Ctrl-C stops it.", err=True)
    while True:
        signal.pause()
