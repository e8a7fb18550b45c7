"""Fetching a NameNode's delegation token with no JVM. hdfs-native has no call for it."""

import json
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from yarnml.errors import ClusterError
from yarnml.hadoop import http, tokens
from yarnml.hadoop.config import HadoopConfig


def fetch_token(config: HadoopConfig, service: str, user: str) -> tuple[tokens.Token, float]:
    """With the time at which it expires, which is well before its end unless it is renewed."""
    failures = []
    for url in config.name_node_urls(service):
        try:
            text = _ask(url, "GET", op="GETDELEGATIONTOKEN", renewer=user)["Token"]["urlString"]
            expiry = _ask(url, "PUT", op="RENEWDELEGATIONTOKEN", token=text)["long"] / 1000
            return replace(tokens.Token.from_text(text), kind=tokens.HDFS, service=service), expiry
        except http.Unreachable as error:
            failures.append(f"{url} ({error})")
    way_out = "Check the keytab, and that WebHDFS is on and within reach"
    raise ClusterError(f"Cannot get a token for {service} from {' or '.join(failures)}. {way_out}.")


def _ask(url: str, method: str, **query: str) -> Any:
    reply = http.request(f"{url}/webhdfs/v1/?{urlencode(query)}", method=method)
    try:
        answer = json.loads(reply.body)
        if reply.status != 200:
            raise http.Unreachable(answer["RemoteException"]["exception"])  # its message may quote the token
    except (ValueError, LookupError, TypeError):
        raise http.Unreachable(f"HTTP {reply.status}") from None
    return answer
