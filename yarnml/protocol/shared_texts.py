"""The long texts in tasks' variables, such as the list of all addresses.

They grow with the job and are the same for all its tasks. So they are built and compressed once, and a variable holds a
mark in their place until its agent fills it in.
"""

import binascii
import json
import zlib

from yarnml.protocol.variables import LISTS

_MARK = "\0"  # which no variable can hold


class SharedTexts:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def mark(self, value: object) -> str:
        """Stands for this text, or for any other value's JSON."""
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return f"{_MARK}{self._numbers.setdefault(text, len(self._numbers))}{_MARK}"

    def packed(self) -> str:
        return binascii.b2a_base64(zlib.compress(json.dumps(list(self._numbers)).encode()), newline=False).decode()


def filled_in(variables: dict[str, str], packed: str) -> dict[str, str]:
    """Those of the variables that may have marks."""
    texts = json.loads(zlib.decompress(binascii.a2b_base64(packed))) if packed else []
    return {
        name: "".join(texts[int(part)] if place % 2 else part for place, part in enumerate(value.split(_MARK)))
        for name, value in variables.items()
        if name in LISTS
    }
