"""Leaving a driver with a keeper, and borrowing it in a later command.

They meet at an abstract Unix socket, which goes with its process. So nothing stale is ever left to be found.
"""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from yarnml.backends.yarn import keeper

SWITCH = "YARNML_KEEP_DRIVER"
IDLE_SECONDS = 600
ANSWER_SECONDS = 3  # about what a new driver takes to start

# A scheduler takes a process that outlives its task for a leak, and may serve many people under one account.
_SCHEDULERS_SIGNS = ("AIRFLOW_CTX_DAG_ID", "CONTAINER_ID", "OOZIE_ACTION_CONF_XML", "SLURM_JOB_ID")


@dataclass(frozen=True)
class Endpoint:
    """Where a driver listens, and the key to it, which is no job's."""

    port: int
    certificate: str
    key: str = field(repr=False)


@dataclass(frozen=True)
class Loan:
    """The driver stays at least until this is closed."""

    endpoint: Endpoint
    _keeper: socket.socket

    def close(self) -> None:
        self._keeper.close()

    def reject(self) -> None:
        """The driver is ended once its other borrowers have done."""
        with self._keeper, suppress(OSError):
            self._keeper.send(b"!", socket.MSG_NOSIGNAL)


def is_allowed() -> bool:
    is_off = os.environ.get(SWITCH, "").lower() in ("0", "false", "no", "off")
    return sys.platform == "linux" and not is_off and not any(sign in os.environ for sign in _SCHEDULERS_SIGNS)


def borrow(facts: object) -> Loan | None:
    """The driver that was left with the same facts, if its keeper answers."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(ANSWER_SECONDS)
    with suppress(OSError, ValueError, TypeError):
        connection.connect(_address(facts))
        if keeper.is_own(connection):
            with connection.makefile("rb") as offer:
                return Loan(Endpoint(**json.loads(offer.readline())), connection)
    connection.close()
    return None


def leave(facts: object, jvm: "subprocess.Popen[bytes]", endpoint: Endpoint, env: dict[str, str]) -> bool:
    """False if there is a keeper for these facts already, or none can be started."""
    assert jvm.stdin is not None
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(_address(facts))
            listener.listen(128)
            descriptors = listener.fileno(), jvm.stdin.fileno()
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper.__file__, *map(str, (*descriptors, jvm.pid, IDLE_SECONDS))],
                cwd="/",
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,
            )
        assert process.stdin is not None
        with process.stdin:
            process.stdin.write(f"{json.dumps(asdict(endpoint))}\n".encode())
    except OSError:
        return False
    for child in (jvm, process):
        threading.Thread(target=child.wait, daemon=True).start()  # a long-lived caller collects no zombies
    return True


def _address(facts: object) -> str:
    return f"\0yarnml-driver-{os.getuid()}-{hashlib.sha256(repr(facts).encode(errors='replace')).hexdigest()[:32]}"
