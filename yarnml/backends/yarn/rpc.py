"""skein's gRPC protocol, which its Java driver and its Java master both serve.

We use its generated stubs and not its Python client, whose calls have no deadlines and obey proxy variables, and
whose import needs distutils, which Python 3.12 removed.
"""

import importlib
import os
import sys
import types
from typing import Any

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its core logs to our stderr
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc
from google.protobuf import json_format

from yarnml.backends.yarn import skein_folder
from yarnml.errors import ClusterError

_CALL_SECONDS = 60


def _generated(name: str) -> Any:
    """Imports a module of skein.proto without running skein/__init__.py."""
    if "_skein" not in sys.modules:
        package = sys.modules["_skein"] = types.ModuleType("_skein")
        package.__path__ = [str(skein_folder())]
    return importlib.import_module(f"_skein.proto.{name}")


_messages = _generated("skein_pb2")
_services = _generated("skein_pb2_grpc")


class Unavailable(ClusterError):
    """The call got no answer, so it may or may not have taken effect."""


class Gone(Unavailable):
    """Its connection broke, so the call at least is not still under way."""


class Skein:
    def __init__(self, service: str, port: int, certificate: bytes, key: bytes) -> None:
        options = {
            "grpc.ssl_target_name_override": "skein-internal",
            "grpc.default_authority": "skein-internal",
            "grpc.enable_http_proxy": 0,
            "grpc.max_receive_message_length": -1,
        }
        credentials = grpc.ssl_channel_credentials(certificate, key, certificate)
        self._channel = grpc.secure_channel(f"ipv4:127.0.0.1:{port}", credentials, list(options.items()))
        self._stub = getattr(_services, f"{service}Stub")(self._channel)

    def call(self, method: str, message: str, fields: dict[str, Any], timeout: float = _CALL_SECONDS) -> Any:
        request = json_format.ParseDict(fields, getattr(_messages, message)())
        try:
            reply = getattr(self._stub, method)(request, timeout=timeout)
        except grpc.RpcError as error:
            kinds = {grpc.StatusCode.UNAVAILABLE: Gone, grpc.StatusCode.DEADLINE_EXCEEDED: Unavailable}
            raise kinds.get(error.code(), ClusterError)(error.details()) from None
        return json_format.MessageToDict(reply, preserving_proto_field_name=True)

    def close(self) -> None:
        self._channel.close()
