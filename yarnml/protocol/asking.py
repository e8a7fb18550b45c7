"""How a task's process asks something of its agent: a line of JSON on a Unix socket, and a line in answer."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from yarnml.errors import YarnmlError
from yarnml.protocol.variables import AGENT_SOCKET

_PATIENCE_SECONDS = 60


def has_agent() -> bool:
    return AGENT_SOCKET in os.environ


def ask(order: dict[str, Any], waiting_for: str, failure: type[YarnmlError]) -> dict[str, Any]:
    path, reply = Path(os.environ[AGENT_SOCKET]), bytearray()
    folder = os.open(path.parent, os.O_PATH)  # a container's path is longer than a socket's may be
    try:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(f"/proc/self/fd/{folder}/{path.name}")
            agent.sendall(json.dumps(order).encode() + b"\n")
            agent.settimeout(_PATIENCE_SECONDS)
            while not reply.endswith(b"\n"):
                try:
                    piece = agent.recv(65536)
                except TimeoutError:
                    print(f"yarnml: still waiting for {waiting_for}", file=sys.stderr, flush=True)
                    continue
                if not piece:
                    raise ConnectionError("it hung up")
                reply += piece
    except OSError as error:
        raise failure(f"The task's agent does not answer ({error}), so this run is over.") from None
    finally:
        os.close(folder)
    answer: dict[str, Any] = json.loads(reply)
    if "error" in answer:
        raise failure(answer["error"])
    return answer
