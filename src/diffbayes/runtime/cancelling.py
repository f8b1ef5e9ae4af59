"""Stopping work that runs on another thread, as Ctrl-C stops the main one."""

import math
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

Result = TypeVar("Result")


class CancelledError(Exception):
    """Nobody waits for the answer any longer."""


class Watch:
    """Over one piece of work, which may use `limit` seconds of a core. Other threads may stop it sooner."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.allowance = math.inf
        """The work is cancelled as soon as it is seen to need so many seconds."""
        self.start = 0.0

    def run(self, work: Callable[[], Result]) -> Result:
        self.start = time.thread_time()
        token = _watch.set(self)
        try:
            return work()
        finally:
            _watch.reset(token)

    def cancel(self) -> None:
        self.allowance = 0


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


def checkpoint(ahead: float = 0.0) -> None:
    """Raise if this thread's work is to stop. The next step is estimated to take `ahead` seconds."""
    if watch := _watch.get():
        spent = time.thread_time() - watch.start
        if spent + ahead >= watch.allowance:
            raise CancelledError
        if spent > watch.limit:
            raise TimeoutError(f"this takes longer than the limit of {watch.limit:g} s")
