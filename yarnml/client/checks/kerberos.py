"""What a job on a secure cluster will have in place of a ticket, and for how long."""

import os
import time
from collections.abc import Iterator

from yarnml.hadoop import tokens
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import Identity, NoCredentials
from yarnml.hadoop.truststore import trusted_certificates
from yarnml.protocol.plan import JobPlan, Kerberos
from yarnml.protocol.units import format_duration
from yarnml.spec.resolved import ResolvedSpec

_USUAL_LIFETIME_MILLISECONDS = "604800000"


def kerberos_plan(job: ResolvedSpec, config: HadoopConfig, who: Identity) -> Kerberos | None:
    """A keytab that may act for others never goes to a container of one of them."""
    if not config.is_secure:
        return None
    keeps_keytab = job.spec.security.keytab and not who.is_proxy
    return Kerberos(who.principal, trusted_certificates(config)) if keeps_keytab else Kerberos()


def require_tokens(plan: JobPlan, config: HadoopConfig, who: Identity) -> None:
    """A token cannot be used to fetch another."""
    if who.token_file:
        needed = [service for each in plan.file_systems for service in config.token_services(each)]
        held = {token.service for token in tokens.with_aliases(who.delegated, needed)}
        if missing := [service for service in dict.fromkeys(needed) if service not in held]:
            way_out = "Fetch one too. Under Oozie, add the file system to the property yarnml.fileSystems."
            raise NoCredentials(
                f"The job needs {', '.join(missing)}, and {who.token_file} has no token for that. {way_out}"
            )


def lifetime_warnings(plan: JobPlan, config: HadoopConfig, who: Identity) -> Iterator[str]:
    if plan.kerberos is None or plan.kerberos.principal:
        return
    is_held_by_a_launcher = "CONTAINER_ID" in os.environ  # as under Oozie
    if not is_held_by_a_launcher and any(token.kind == tokens.HDFS and token.renewer for token in who.delegated):
        yield (
            f"YARN cancels the tokens in {who.token_file} when this job ends, and then they cannot read its verdict "
            "or logs. To keep them, fetch them with an empty renewer."
        )
    configured = int(config.get("dfs.namenode.delegation.token.max-lifetime", _USUAL_LIFETIME_MILLISECONDS)) / 1000
    given = [token.ends_at - time.time() for token in who.delegated if token.kind == tokens.HDFS]
    lifetime = max(0, min(given, default=configured) - tokens.MARGIN_SECONDS)
    if plan.timeouts.run is None or plan.timeouts.run > lifetime:
        way_out = "Submit it as that user, with" if who.is_proxy else "For a longer job, give"
        yield (
            f"The job's HDFS tokens last {format_duration(lifetime)}, and after that it cannot reach HDFS. "
            f"{way_out} security.principal and security.keytab. A shorter timeouts.run ends this warning."
        )
