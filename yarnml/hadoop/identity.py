"""Who this process is to the cluster, and how it proves that.

It all follows from Hadoop's own variables, which hdfs-native and libkrb5 read too. So a process has one identity.
"""

import atexit
import getpass
import os
import pwd
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop import tokens
from yarnml.hadoop.config import SANDBOX_KERBEROS, HadoopConfig
from yarnml.hadoop.principals import short_name
from yarnml.protocol.plan import TOKEN_FILE
from yarnml.protocol.status import to_timestamp

KEYTAB, PRINCIPAL, PROXY_USER, USER_NAME = "KRB5KEYTAB", "KRB5PRINCIPAL", "HADOOP_PROXY_USER", "HADOOP_USER_NAME"

_VARIABLES = (KEYTAB, PRINCIPAL, PROXY_USER, USER_NAME, TOKEN_FILE, "KRB5CCNAME", "KRB5_CONFIG", "USER", "LOGNAME")

_lock = threading.RLock()
os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
_known: dict[object, "Identity"] = {}
_assumed: list[dict[str, str]] = []  # by this process's first submission


class NoCredentials(ClusterError):
    pass


@dataclass(frozen=True)
class Identity:
    user: str
    principal: str | None = None  # of a ticket or a keytab
    keytab: str | None = None
    token_file: str | None = None  # as it was given, and only if it is all that there is
    delegated: list[tokens.Token] = field(default_factory=list)
    is_proxy: bool = False

    def __str__(self) -> str:
        proof = f"the tokens in {self.token_file}" if self.token_file else "no authentication"
        if self.principal:
            proof = f"{f'the keytab {self.keytab}' if self.keytab else 'a ticket'} of {self.principal}"
        return f"{self.user}{', as a proxy user' * self.is_proxy}, with {proof}"


def current_user() -> str:
    """Also without credentials, for what needs none."""
    try:
        return identity(HadoopConfig.find()).user
    except ClusterError:
        return _claimed_user()


def identity(config: HadoopConfig | None) -> Identity:
    """Raises NoCredentials."""
    with _lock:
        if (known := _known.get(_facts(config))) is None:
            known = _secure_identity(config) if config and config.is_secure else _simple_identity()
            _known[_facts(config)] = known
        return known


def assume(user: str | None, principal: str | None, keytab: Path | None) -> None:
    """Makes this process what a spec asks for. Connections that are open would not follow a second change."""
    wanted = {
        name: str(value) for name, value in {PROXY_USER: user, PRINCIPAL: principal, KEYTAB: keytab}.items() if value
    }
    with _lock:
        if _assumed and _assumed[0] != wanted:
            raise UsageError(
                "This process has submitted a job with another `user` or `security.keytab`, and a process has one "
                "identity. Submit this job from a process of its own."
            )
        _assumed[:] = [wanted]
        os.environ.update(wanted)


def prepare_for(config: HadoopConfig, file_system: str) -> None:
    """Sees to it that hdfs-native finds this process's credentials for that file system."""
    with _lock:
        who = identity(config)
        if not who.token_file:
            return
        present = _read_tokens(os.environ[TOKEN_FILE])
        if len(complete := tokens.with_aliases(present, config.token_services(file_system))) > len(present):
            descriptor, path = tempfile.mkstemp(prefix="yarnml-tokens-")
            with os.fdopen(descriptor, "wb") as file:
                file.write(tokens.serialise(complete))
            atexit.register(Path(path).unlink, missing_ok=True)
            os.environ[TOKEN_FILE] = path
            _known[_facts(config)] = who


def refusal(config: HadoopConfig | None, file_system: str, reason: str) -> str | None:
    """The cause and the way out, if hdfs-native's error is about credentials. Its own words mislead."""
    if not config or not any(sign in reason for sign in ("GSSAPI", "GSS_S_", "InvalidToken", "SASL", "Sasl")):
        return None
    if not (path := os.environ.get(TOKEN_FILE)) or os.environ.get(KEYTAB):
        try:
            principal = _principal()
        except NoCredentials as error:
            return str(error)
        return f"it does not accept {principal} ({reason}). Run `kinit` again, and check this machine's clock."
    held = {token.service: token for token in _read_tokens(path) if token.kind == tokens.HDFS}
    services = config.token_services(file_system)
    if missing := [service for service in services if service not in held]:
        return f"there is no token for {', '.join(missing)} in {path}. For a job, name it in security.file_systems."
    end = min((held[service].ends_at for service in services), default=0) - tokens.MARGIN_SECONDS
    when = f"expired at {to_timestamp(end)}" if end < time.time() else "has expired or been cancelled"
    return f"its delegation token {when}. A job that is to outlive its tokens needs security.keytab."


def ticket_problem(reason: str) -> NoCredentials:
    if keytab := os.environ.get(KEYTAB):
        way_out = f"Check the principal against `klist -k {keytab}`"
        return NoCredentials(f"The keytab {keytab} gives no Kerberos ticket: {reason}. {way_out}.")
    return NoCredentials(f"The cluster asks for Kerberos, and there is no valid ticket: {reason}. Run `kinit`.")


def _facts(config: HadoopConfig | None) -> object:
    return config, tuple(map(os.environ.get, _VARIABLES))


def _claimed_user() -> str:
    return os.environ.get(PROXY_USER) or os.environ.get(USER_NAME) or _account()


def _account() -> str:
    """Java and hdfs-native ask the system, whereas getpass believes a USER that `su` or `sudo -E` has left."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container that runs under a bare number
        return getpass.getuser()


def _simple_identity() -> Identity:
    if user := os.environ.pop(PROXY_USER, None):  # hdfs-native has no proxies here, and the cluster takes any name
        os.environ[USER_NAME] = user
    return Identity(_claimed_user())


def _secure_identity(config: HadoopConfig) -> Identity:
    rules, proxy = config.get("hadoop.security.auth_to_local"), os.environ.get(PROXY_USER)
    if config.is_sandbox:
        for name, file in SANDBOX_KERBEROS.items():
            os.environ.setdefault(name, str(config.folder / file))
    if keytab := os.environ.get(KEYTAB):
        os.environ.pop(TOKEN_FILE, None)
        os.environ.update(KRB5_CLIENT_KTNAME=keytab, KRB5CCNAME="MEMORY:yarnml")  # the user's own ticket is left alone
    path = os.environ.get(TOKEN_FILE)
    if held := [token for token in (_read_tokens(path) if path else ()) if token.kind in (tokens.HDFS, tokens.YARN)]:
        owner = short_name(held[0].owner, rules)
        if proxy not in (None, owner):
            raise UsageError(f"The tokens in {path} are {owner}'s, and cannot act as {proxy}. Remove `user`.")
        return Identity(owner, token_file=path, delegated=held)
    principal = _principal()
    user = short_name(principal, rules)
    if proxy == user:
        del os.environ[PROXY_USER]
    return Identity(proxy or user, principal, keytab, is_proxy=proxy not in (None, user))


def _principal() -> str:
    from yarnml.hadoop import gss

    try:
        return gss.principal(os.environ.get(PRINCIPAL))
    except gss.GssError as error:
        raise ticket_problem(str(error)) from None


def _read_tokens(path: str) -> list[tokens.Token]:
    try:
        return tokens.parse(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise NoCredentials(
            f"Cannot read {path}, which {TOKEN_FILE} names: {why}. Fetch it again, or unset that."
        ) from None
