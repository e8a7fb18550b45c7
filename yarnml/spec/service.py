"""The keys of a role of `kind: service`."""

from typing import Annotated

from pydantic import AfterValidator

from yarnml.spec.fields import Duration, Positive, Text, matching
from yarnml.spec.secret import TextOrSecret, Value
from yarnml.spec.section import Section


def _bounded(duration: str | None) -> str | None:
    if duration is None:
        raise ValueError("cannot be without limit; give a duration, such as 30s")
    return duration


def _one_line(value: Value) -> Value:
    if value.text and not value.text.isprintable():
        raise ValueError("a header's value is one line; remove the line break or tab")
    return value


_Bounded = Annotated[Duration, AfterValidator(_bounded)]
_Path = Annotated[Text, matching(r"/[!-~]*", "write it like /health, with no host, and %20 for a space")]
_HeaderName = Annotated[str, matching(r"[A-Za-z0-9_.-]+", "a header's name has letters, digits and -")]


class Health(Section):
    path: _Path | None = None
    """A GET of this must give a 2xx status. Without it, the check is a TCP connect."""
    headers: dict[_HeaderName, Annotated[TextOrSecret, AfterValidator(_one_line)]] = {}
    """For that request. Each value is text, or {secret: NAME}."""
    interval: _Bounded = "5s"
    """Between checks."""
    timeout: _Bounded = "5s"
    """How long one check may take."""
    failures: Positive = 3
    """After this many in a row, the replica is restarted."""
    start: Duration = "5m"
    """From the command's start to its first good check."""


class Requests(Section):
    drain: _Bounded = "30s"
    """How long the requests under way may take to finish, before their server is stopped."""
    hold: _Bounded = "1m"
    """How long a request waits while no replica is healthy, before it is answered with 503."""
