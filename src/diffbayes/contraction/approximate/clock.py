"""The time that one approximate answer has."""

import time
from typing import NamedTuple

from diffbayes.contraction.running import Progress

_RESERVE = 0.03  # of the time, for putting the answer together


class Clock(NamedTuple):
    started: float  # by `time.monotonic`
    seconds: float
    progress: Progress | None = None

    @property
    def left(self) -> float:
        return self.started + self.seconds * (1 - _RESERVE) - time.monotonic()

    def report(self) -> None:
        if self.progress:
            self.progress(min(time.monotonic() - self.started, self.seconds), self.seconds)
