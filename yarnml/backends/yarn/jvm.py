"""The process of skein's Java driver: what it is started with, and starting it."""

import os
import select
import shlex
import shutil
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from yarnml.backends.yarn import QUICK_JVM, keeping, skein_jar
from yarnml.backends.yarn.keeping import Endpoint
from yarnml.backends.yarn.settings import settings_jar
from yarnml.errors import ClusterError, UsageError
from yarnml.hadoop.config import SANDBOX_MARKER, HadoopConfig
from yarnml.hadoop.identity import PROXY_USER, identity
from yarnml.protocol.plan import TOKEN_FILE

_START_SECONDS = 120
_NOISE = ("at ", "... ", "SLF4J")
_OF_OUR_SETTINGS = ("hadoop-site.xml", "override final parameter")
_VARIABLES_THAT_MATTER = ("HADOOP_", "YARN_", "KRB5", "SKEIN_", "JAVA_", "_JAVA_", "JDK_", "LD_", "LANG", "USER")
_NO_YARN = "Put Hadoop's bin folder first on PATH, or set HADOOP_HOME."


class Recipe:
    def __init__(self, config: HadoopConfig, java_options: list[str]) -> None:
        self._config = config
        self.java, self._yarn = _find_java(), _find_yarn(config)
        self.who = who = identity(config)
        self.env = {**os.environ, "HADOOP_CONF_DIR": str(config.folder)}
        self.env.pop(PROXY_USER, None)  # skein would find no ticket, so each request names the proxy user
        if who.token_file:  # or Java would take the name of this machine's user, and stage in that one's home
            self.env |= {TOKEN_FILE: who.token_file, PROXY_USER: who.user}
        if sandbox := config.running_sandbox:  # so that `sandbox down` ends a driver that was kept
            self.env[SANDBOX_MARKER] = str(sandbox)
        options = [*QUICK_JVM, "-Xmx512m", *java_options, *shlex.split(self.env.get("SKEIN_DRIVER_JAVA_OPTIONS", ""))]
        if settings := os.environ.get("KRB5_CONFIG"):  # which Java does not read
            options.insert(0, f"-Djava.security.krb5.conf={settings.partition(':')[0]}")
        if "HADOOP_HOME" in os.environ:
            options.insert(0, f"-Djava.library.path={os.environ['HADOOP_HOME']}/lib/native")
        self._settings = str(settings_jar(config))
        login = ["--keytab", who.keytab, "--principal", str(who.principal)] if who.keytab else []
        program = ["-Dskein.log.level=WARN", "com.anaconda.skein.Driver", "--jar", self._settings, *login]
        self.argv = [self.java, *options, *program]
        files = [Path(self.java), Path(self._yarn), skein_jar(), *sorted(config.folder.glob("*"))]
        self._versions = {str(file): _version_of(file) for file in files}

    def class_path(self) -> str:
        return f"{skein_jar()}:{self._settings}:{self._config.folder}:{_hadoop_class_path(self._yarn, self.env)}"

    def facts(self) -> object:
        """All that a driver reads as it starts. One that was kept serves only a command for which these are equal."""
        # The ticket is looked at anew, since a command's first requests add to its file.
        ticket = self.env.get("KRB5CCNAME", f"/tmp/krb5cc_{os.getuid()}").removeprefix("FILE:")
        login = self.who.principal and (self.who.principal, _version_of(Path(self.who.keytab or ticket)))
        variables = sorted(item for item in self.env.items() if item[0].startswith(_VARIABLES_THAT_MATTER))
        sees = [_version_of(Path("/proc/self/ns", kind))[:1] for kind in ("mnt", "user")]  # it reads our files
        return self.argv, login, variables, sees, self._versions, self._config.contents()


class Jvm:
    """Starts at once and in the background, so that the caller can pack and upload meanwhile."""

    def __init__(self, recipe: Recipe, certificate: str, key: str) -> None:
        self._recipe = recipe
        self._credentials = certificate, key
        class_path = recipe.class_path()
        self._callback = socket.create_server(("127.0.0.1", 0))
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the driver)
        self._process = subprocess.Popen(
            recipe.argv,
            env={
                **recipe.env,
                "CLASSPATH": class_path,
                "SKEIN_CERTIFICATE": certificate,
                "SKEIN_KEY": key,
                "SKEIN_CALLBACK_PORT": str(self._callback.getsockname()[1]),
            },
            stdin=subprocess.PIPE,  # it exits when this closes, so it outlives us only if a keeper holds it too
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C must not cut a submission in half
        )
        self._port: int | None = None

    @property
    def java(self) -> str:
        """Its path and its version."""
        report = subprocess.run([self._recipe.java, "-version"], capture_output=True, text=True, timeout=30).stderr
        version = next((line for line in report.splitlines() if "version" in line), "version unknown")
        return f"{self._recipe.java} ({version})"

    def close(self, *, keep: bool = False) -> None:
        assert self._process.stdin is not None
        if not (keep and keeping.leave(self._recipe.facts(), self._process, self.endpoint(), self._recipe.env)):
            self._process.kill()
            self._process.wait()
        for resource in (self._process.stdin, self._callback, self._log):
            resource.close()

    def endpoint(self) -> Endpoint:
        """Waits until it listens."""
        deadline = time.monotonic() + _START_SECONDS
        while self._port is None:
            if select.select([self._callback], [], [], 0.05)[0]:
                with self._callback.accept()[0] as connection:
                    connection.settimeout(_START_SECONDS)
                    reply = connection.makefile("rb").read(4)
                self._port = struct.unpack("!i", reply)[0] if len(reply) == 4 else None
            elif self._process.poll() is not None:
                raise self.failure("stopped as it started")
            elif time.monotonic() > deadline:
                raise self.failure(f"did not start in {_START_SECONDS}s")
        return Endpoint(self._port, *self._credentials)

    def failure(self, what: str) -> ClusterError:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        telling = [line for line in lines if line.strip() and not line.lstrip().startswith(_NOISE)]
        telling = [line for line in telling if not any(sign in line for sign in _OF_OUR_SETTINGS)]
        telling = telling if len(telling) <= 8 else [*telling[:4], "...", *telling[-3:]]
        return ClusterError(
            "\n".join([f"skein's Java driver {what}:", *(f"  | {line.strip()[:300]}" for line in telling)])
            + f"\nJava is {self.java}. Check that `yarn application -list` works here, that JAVA_HOME is "
            "the cluster's Java, and that this is x86-64 Linux with a /tmp from which libraries can be loaded."
        )


def _version_of(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return ()


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    if java is None:
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise UsageError(f"Submitting to YARN needs Java, and there is none {place}. Set JAVA_HOME to the cluster's.")
    return java


def _find_yarn(config: HadoopConfig) -> str:
    # In Hadoop's own layout, which the sandbox shares, bin lies beside etc/hadoop.
    beside = config.folder.parent.parent / "bin" if config.folder.parts[-2:] == ("etc", "hadoop") else None
    home = os.environ.get("HADOOP_HOME")
    yarn = shutil.which(
        "yarn", path=os.pathsep.join(map(str, filter(None, [beside, home and f"{home}/bin", os.environ.get("PATH")])))
    )
    if yarn is None:
        raise UsageError(f"Submitting needs Hadoop's `yarn` command, to find Hadoop's jars. {_NO_YARN}")
    return yarn


def _hadoop_class_path(yarn: str, environment: dict[str, str]) -> str:
    try:
        # Without --glob it starts no JVM, and Java expands the wildcards itself.
        done = subprocess.run([yarn, "classpath"], env=environment, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"`{yarn} classpath` did not run: {error}. {_NO_YARN}") from None
    if done.returncode != 0 or not done.stdout.strip():
        raise UsageError(f"`{yarn} classpath` failed: {done.stderr.strip()[-500:]}\nIs that Hadoop's yarn? {_NO_YARN}")
    return done.stdout.strip().splitlines()[-1]
