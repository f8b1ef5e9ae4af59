"""The clock that ends a search."""

import math
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from diffbayes.runtime import warmup

_SHARE_FOR_THE_FIT = 0.25  # of the time limit, even if the search has used it all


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

    @contextmanager
    def for_the_fit(self) -> Iterator["Deadline"]:
        """That of the tables and regressions, once the search is over."""
        deadline = Deadline(max(self.left, _SHARE_FOR_THE_FIT * self.seconds))
        yield deadline
        if deadline.was_reached:
            warnings.warn(
                "EM, or the choice of curves, stopped at `time_limit`; `fit_tables` has no such limit",
                stacklevel=5,
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.left,)  # another process has another clock


def _now() -> float:
    return time.monotonic() - warmup.loading_seconds
