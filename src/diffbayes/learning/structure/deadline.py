"""The clock that ends a search."""

import math
import time
from typing import Any

from diffbayes.runtime import warmup


class Deadline:
    """So many `seconds` from now. The clock stands still while kernels are compiled."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self.was_reached = False
        """Whether any work has been cut short."""
        self._end = _now() + seconds

    @property
    def left(self) -> float:
        return self._end - _now()

    def is_past(self) -> bool:
        """Ask only where work is left, and leave that out if the answer is yes."""
        self.was_reached = self.was_reached or self.left < 0
        return self.was_reached

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.left,)  # another process has another clock


def _now() -> float:
    return time.monotonic() - warmup.loading_seconds
