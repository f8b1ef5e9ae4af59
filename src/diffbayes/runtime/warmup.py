"""When a process stops computing in Python and NumPy, and loads its kernels.

Loading takes longer than most scripts compute, and compiling far longer. So work is done without kernels
until what it has cost, with what it is about to cost, would have paid for them. A process then takes at most
twice as long as if it had known its future. Costs are rough nanoseconds.
"""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

IMPORT_COST = 4e8  # of Numba
LOAD_SHARE = 0.01  # what reading a kernel from disk takes, beside compiling it
_STARTED_SHARE = 0.1  # a process that needs other kernels is no quick script, and had better fill the cache

_JIT_IS_DISABLED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")

is_over = False
"""Whether all queries go to the kernels from now on."""
loading_seconds = 0.0
"""The time that this process has spent on compiling and loading them, or on running them as Python."""


def end() -> None:
    global is_over
    is_over = not _JIT_IS_DISABLED


class Allowance:
    """What may still be spent on doing without some kernels."""

    def __init__(self, compile_cost: float, is_on_disk: Callable[[], bool]) -> None:
        self._compile_cost = compile_cost
        self._is_on_disk = is_on_disk
        self.spent = 0.0

    def covers(self, cost: float) -> bool:
        if _JIT_IS_DISABLED:
            return cost < math.inf
        total = self.spent + cost
        has_numba = is_over or "numba" in sys.modules
        if total <= LOAD_SHARE * self._compile_cost + (0 if has_numba else IMPORT_COST):
            return True
        return total <= self._compile_cost * (_STARTED_SHARE if has_numba else 1) and not self._is_on_disk()


@contextmanager
def loading() -> Iterator[None]:
    global loading_seconds
    before = loading_seconds
    start = time.monotonic()
    try:
        yield
    finally:
        loading_seconds = before + time.monotonic() - start
