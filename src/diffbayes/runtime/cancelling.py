"""Stopping work that runs on another thread, as Ctrl-C stops the main one."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from diffbayes.errors import TooLargeError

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


_deadline: ContextVar[tuple[float, float] | None] = ContextVar("deadline", default=None)


@contextmanager
def limited(seconds: float) -> Iterator[None]:
    """An engine's `time_limit`, for work whose length cannot be foreseen. `checkpoint` enforces it."""
    token = _deadline.set((seconds, time.thread_time() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


def checkpoint(ahead: float = 0.0) -> None:
    """Raise if this thread's work is to stop. The next step is estimated to take `ahead` seconds."""
    if watch := _watch.get():
        spent = time.thread_time() - watch.start
        if spent + ahead >= watch.allowance:
            raise CancelledError
        if spent > watch.limit:
            raise TimeoutError(f"this takes longer than the limit of {watch.limit:g} s")
    if (deadline := _deadline.get()) and time.thread_time() > deadline[1]:
        raise TooLargeError(
            f"this takes longer than {deadline[0]:g} s", "Ask for fewer targets, or raise `time_limit`."
        )
