"""The time that one approximate answer has."""

import time
from typing import NamedTuple

from diffbayes.contraction.running import Progress

_RESERVE = 0.03  # of the time, for putting the answer together


class Clock(NamedTuple):
    started: float  # by `time.monotonic`
    seconds: float
    progress: Progress | None = None
    kept: float = 0.0  # seconds, for what comes after

    @property
    def left(self) -> float:
        return self.started + self.seconds * (1 - _RESERVE) - self.kept - time.monotonic()

    def until(self, share: float) -> "Clock":
        """One that runs out after this share of the time that is left."""
        return self._replace(kept=self.kept + (1 - share) * max(self.left, 0))

    def report(self) -> None:
        if self.progress:
            self.progress(min(time.monotonic() - self.started, self.seconds), self.seconds)
