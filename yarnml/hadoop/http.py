"""HTTP requests to a cluster's own servers: never through a proxy variable, and never without a deadline."""

import base64
import http.client
import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, quote, urlsplit

from yarnml.hadoop import tokens
from yarnml.hadoop.config import HadoopConfig
from yarnml.hadoop.identity import Identity, NoCredentials, identity, ticket_problem

if TYPE_CHECKING:
    import ssl

_trusted: set[str] = set()
_passes: dict[tuple[str, str], dict[str, str]] = {}  # by server and user: the headers that were last let in


class Unreachable(Exception):
    pass


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    content_type: str


def trust(certificates: str) -> None:
    """In PEM, beside this machine's own."""
    _trusted.update(filter(None, [certificates]))


def request(
    url: str,
    *,
    method: str = "GET",
    body: bytes | None = None,
    accept: str = "application/json",
    cookie: str = "",
    timeout: float = 10,
) -> Reply:
    """Redirects are returned, not followed: YARN uses them to say "not me" and "not any more".

    Credentials go only to a server that has asked for Kerberos. Raises NoCredentials if there are none.
    """
    parts = urlsplit(url)
    headers = {"Accept": accept, "Content-Type": "application/json", "X-XSRF-Header": "yarnml"}

    def send(who: Identity | None, proof: dict[str, str]) -> tuple[Reply, http.client.HTTPMessage]:
        acting = f"doAs={quote(who.user)}" if who and who.is_proxy else ""
        target = parts._replace(query="&".join(filter(None, [parts.query, acting])))
        cookies = "; ".join(filter(None, [proof.get("Cookie"), cookie]))
        return _exchange(target, method, body, headers | proof | ({"Cookie": cookies} if cookies else {}), timeout)

    who = identity(HadoopConfig.find()) if any(server == parts.netloc for server, _ in list(_passes)) else None
    reply, answered = send(who, _passes.get((parts.netloc, str(who)), {}))
    if reply.status != 401 or "negotiate" not in answered.get("WWW-Authenticate", "").lower():
        return reply
    who = identity(HadoopConfig.find())
    reply, answered = send(who, proof := _proof(who, parts.hostname or ""))
    if who.token_file:
        _passes[parts.netloc, str(who)] = proof
    elif ticket := re.search(r'hadoop\.auth=("[^"]+"|[^;\s"]+)', " ".join(answered.get_all("Set-Cookie", []))):
        _passes[parts.netloc, str(who)] = {"Cookie": ticket[0]}
    return reply


def _proof(who: Identity, host: str) -> dict[str, str]:
    if who.token_file:
        if token := next((token for token in who.delegated if token.kind == tokens.YARN), None):
            return {"X-Hadoop-Delegation-Token": token.as_text()}
        raise NoCredentials(f"{who.token_file} has no token for YARN ({tokens.YARN}). Fetch one too, or use `kinit`.")
    from yarnml.hadoop import gss

    try:
        return {"Authorization": f"Negotiate {base64.b64encode(gss.negotiation_token(host)).decode()}"}
    except gss.GssError as error:
        if "not found in Kerberos database" in str(error):
            raise Unreachable(f"{error}; name the server as its HTTP principal does") from None
        raise ticket_problem(str(error)) from None


def _exchange(
    url: SplitResult, method: str, body: bytes | None, headers: dict[str, str], timeout: float
) -> tuple[Reply, http.client.HTTPMessage]:
    try:
        connection = (
            http.client.HTTPSConnection(url.netloc, timeout=timeout, context=_tls(frozenset(_trusted)))
            if url.scheme == "https"
            else http.client.HTTPConnection(url.netloc, timeout=timeout)
        )
        try:
            connection.request(method, f"{url.path}?{url.query}".removesuffix("?"), body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), response.getheader("Content-Type", "")), response.headers
        finally:
            connection.close()
    except TimeoutError:
        raise Unreachable(f"no answer in {timeout:g}s") from None
    except (OSError, http.client.HTTPException) as error:
        if why := getattr(error, "verify_message", None):
            way_out = "name its truststore in ssl-client.xml, or a PEM file in SSL_CERT_FILE"
            raise Unreachable(f"its certificate is not trusted: {why}; {way_out}") from None
        raise Unreachable(getattr(error, "strerror", None) or repr(error)) from None


@cache
def _tls(trusted: frozenset[str]) -> "ssl.SSLContext":
    import ssl

    context = ssl.create_default_context()
    for certificates in trusted:
        context.load_verify_locations(cadata=certificates)
    return context
