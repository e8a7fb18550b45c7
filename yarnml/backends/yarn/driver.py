"""skein's Java driver, on the submitter's machine: the one JVM that a submission needs, and a later one may borrow."""

import re
from collections.abc import Callable
from contextlib import closing
from typing import Any

from yarnml.backends.yarn import keeping
from yarnml.backends.yarn.jvm import Jvm, Recipe
from yarnml.backends.yarn.keeping import Endpoint, Loan
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.identity import NoCredentials

_SUBMIT_SECONDS = 300


class DriverDied(ClusterError):
    """In the midst of a call, which may have taken effect. The next call starts another driver."""


class Driver:
    def __init__(self, recipe: Recipe, new_key: Callable[[], tuple[str, str]], *, keep: bool) -> None:
        """`new_key` gives a certificate and its key. Unless `keep`, no driver is borrowed or left behind."""
        self._recipe = recipe
        self._new_key = new_key
        self._keeps = keep and keeping.is_allowed() and not recipe.who.token_file
        self._has_submitted = False
        self._source: Loan | Jvm | None = (keeping.borrow(recipe.facts()) if self._keeps else None) or self._start()

    def close(self) -> None:
        if isinstance(self._source, Loan):
            self._source.close()
        elif self._source:
            self._source.close(keep=self._keeps and self._has_submitted)  # only one that has shown that it works

    def wait_until_ready(self) -> Endpoint:
        import yarnml.backends.yarn.rpc  # noqa: F401 (gRPC loads while the JVM starts)

        if isinstance(self._source, Loan):
            try:
                _ask(self._source.endpoint, "ping", "Empty", {}, keeping.ANSWER_SECONDS)
                return self._source.endpoint
            except ClusterError:
                self._give_up()
        self._source = self._source or self._start()
        assert isinstance(self._source, Jvm)
        return self._source.endpoint()

    def submit(self, request: dict[str, Any]) -> str:
        doubt = " It may have submitted the job: check `yarnml list` before you submit again."
        job_id = str(self._call("submit", "ApplicationSpec", request, doubt)["id"])
        self._has_submitted = True
        return job_id

    def kill(self, job_id: str) -> None:
        request = {"id": job_id, "user": self._recipe.who.user if self._recipe.who.is_proxy else ""}
        self._call("kill", "KillRequest", request, f" {job_id} may still be running.")

    def _start(self) -> Jvm:
        return Jvm(self._recipe, *self._new_key())

    def _give_up(self) -> None:
        if isinstance(self._source, Loan):
            self._source.reject()
        elif self._source:
            self._source.close()
        self._source = None

    def _call(self, method: str, message: str, fields: dict[str, Any], doubt: str) -> Any:
        from yarnml.backends.yarn.rpc import Gone, Unavailable

        endpoint = self.wait_until_ready()
        try:
            return _ask(endpoint, method, message, fields, _SUBMIT_SECONDS)
        except Unavailable as error:
            kind, what = DriverDied if isinstance(error, Gone) else ClusterError, f"did not answer ({error})"
            failure = self._source.failure(what) if isinstance(self._source, Jvm) else f"skein's Java driver {what}."
            self._give_up()
            raise kind(f"{failure}{doubt}") from None
        except ClusterError as error:
            refusal = _refusal(str(error))
            if isinstance(self._source, Jvm) or isinstance(refusal, UsageError):
                raise refusal from None
        # The driver's age may be to blame: its ticket may have run out, or Hadoop's jars been replaced under it.
        self._give_up()
        return self._call(method, message, fields, doubt)


def _ask(endpoint: Endpoint, method: str, message: str, fields: dict[str, Any], timeout: float) -> Any:
    from yarnml.backends.yarn.rpc import Skein

    with closing(Skein("Driver", endpoint.port, endpoint.certificate.encode(), endpoint.key.encode())) as skein:
        return skein.call(method, message, fields, timeout)


def _refusal(details: str) -> ClusterError | UsageError:
    lines = [line for line in details.splitlines() if line.strip() and not line.lstrip().startswith("at ")]
    reason = " ".join(lines[1:3] or lines)  # the first line is skein's "Failed to …, exception:"
    if "please kinit" in reason:
        return NoCredentials(
            "Java finds no valid ticket, and it reads only those in a file. "
            "Run `export KRB5CCNAME=FILE:/tmp/krb5cc_$(id -u)`, and then `kinit`."
        )
    if "Failed to renew token" in reason:
        return _renewal_refusal(" ".join(lines))
    if any(sign in reason for sign in ("InvalidResourceRequest", "InvalidLabelResourceRequest", " queue")):
        return UsageError(f"YARN refused the job: {reason}\nChange the spec's queue, node_label or resources.")
    return ClusterError(f"YARN refused: {reason}\n`yarnml doctor` checks your credentials, the queue and the nodes.")


def _renewal_refusal(details: str) -> ClusterError:
    service, renewer = (re.search(pattern, details) for pattern in (r"Service: ([^,]+)", r"renewer=([^,]*)"))
    return ClusterError(
        f"The ResourceManager cannot renew the token for {service[1] if service else 'a file system'}, whose renewer "
        f'is "{renewer[1] if renewer else "unknown"}". That must be its own user, and it must know that file system. '
        "Otherwise name the host in mapreduce.job.hdfs-servers.token-renewal.exclude, in your yarn-site.xml."
    )
