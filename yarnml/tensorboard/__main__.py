"""The sidecar's command, run by its own Python. It listens on a Unix socket, which only its agent can reach."""

import logging
import os
import signal
import socket
import sys
import types
from pathlib import Path
from typing import Any

from tensorboard import program
from werkzeug.serving import make_server

from yarnml.protocol.tensorboard import DIRECTORY, SOCKET_NAME
from yarnml.protocol.variables import AGENT_SOCKET
from yarnml.tensorboard.adapter import behind_the_proxy


class _Server(program.TensorBoardServer):  # type: ignore[misc]
    def __init__(self, application: Any, flags: object) -> None:
        os.chdir(Path(os.environ[AGENT_SOCKET]).parent)  # the whole path is too long for a socket
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(SOCKET_NAME)
            listener.listen(128)
            self._server = make_server("unix://", 0, behind_the_proxy(application), True, fd=listener.fileno())

    def serve_forever(self) -> None:
        self._server.serve_forever()

    def get_url(self) -> str:
        return ""


def main() -> None:
    sys.modules["tensorboard.compat.notf"] = types.ModuleType("notf")  # or it loads TensorFlow, at 500 MiB
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    tensorboard = program.TensorBoard(server_class=_Server)
    # Its fast loader would serve the events on a port, to every user of the node.
    flags = ["--logdir", os.environ[DIRECTORY], "--load_fast=false", "--reload_multifile=true"]
    tensorboard.configure(["", *flags, "--reload_multifile_inactive_secs=-1"])
    tensorboard.launch()
    signal.pause()


main()
