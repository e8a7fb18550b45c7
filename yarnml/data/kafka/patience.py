"""A wait that may rightly last for ever, and so says what it is for."""

import logging
import time

from yarnml.protocol.units import format_duration

_FIRST_WORD_SECONDS = 10
_LONGEST_SILENCE_SECONDS = 600

log = logging.getLogger("yarnml")


class Patience:
    def __init__(self, first_word: float = _FIRST_WORD_SECONDS) -> None:
        self._began, self._next_word = time.monotonic(), first_word

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def tell(self, what: str) -> None:
        """Less and less often."""
        if (seconds := self.seconds) >= self._next_word:
            self._next_word = seconds + min(2 * seconds, _LONGEST_SILENCE_SECONDS)
            log.warning("After %s, still waiting for %s", format_duration(seconds), what)
