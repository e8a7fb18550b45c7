"""What a spec and a script may say of a topic. Each check raises ValueError with the way out."""

import re
from datetime import datetime

_OFFSETS = "yarnml keeps the offsets, with the checkpoint; remove it"

# librdkafka's settings that are not the user's to give.
OWN_SETTINGS = {
    "bootstrap.servers": "give it as `servers`",
    "metadata.broker.list": "give it as `servers`",
    "group.id": "give it as `group`",
    "auto.offset.reset": "say it with `start` and `lost_offsets`",
    "enable.auto.commit": _OFFSETS,
    "enable.auto.offset.store": _OFFSETS,
    "enable.partition.eof": _OFFSETS,
    "sasl.jaas.config": "is for Java's client; give sasl.username, and sasl.password as a secret",
}


def checked_servers(text: str) -> str:
    servers = [server.strip() for server in text.split(",") if server.strip()]
    if not servers or not all(re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?", each) for each in servers):
        # They are not quoted back, since one may hold a password.
        raise ValueError("write each as host:port, with no scheme or user; the protocol goes in `settings`")
    if any(int(port) > 65535 for port in re.findall(r":(\d+)(?:,|$)", ",".join(servers))):
        raise ValueError("a port is at most 65535; check each host:port")
    if any(each.isdecimal() for each in servers):
        raise ValueError("has a port with no host; write each as host:port")
    return ",".join(servers)


def checked_topic(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text):
        raise ValueError("name one topic, in letters, digits, dots, _ and -; another topic needs an input of its own")
    return text


def checked_policy(text: str) -> str:
    """For bad records."""
    if text.lower() in ("fail", "skip"):
        return text.lower()
    if not text.startswith(("hdfs:/", "viewfs:/", "file:/")):
        raise ValueError("write fail, skip, or a folder to set bad records aside in, as in hdfs:///data/rejected")
    return text


def parse_start(text: str, now: float) -> float | None:
    """The time of the first records to read. None for the earliest."""
    if text.lower() in ("earliest", "latest"):
        return None if text.lower() == "earliest" else now
    try:
        moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
    except ValueError:
        raise ValueError(f'"{text}" is not earliest, latest, or a time such as 2026-12-25T05:00:00Z') from None
    if moment.tzinfo is None:
        raise ValueError(f'"{text}" does not say in which time zone; write it like 2026-12-25T05:00:00Z')
    return moment.timestamp()
