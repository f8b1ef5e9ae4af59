"""Stopping work that runs on another thread, as Ctrl-C stops the main one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from diffbayes.errors import TooLargeError


class CancelledError(Exception):
    """Nobody waits for the answer any longer."""


_watch: ContextVar[tuple[threading.Event, float, float] | None] = ContextVar("watch", default=None)


@contextmanager
def watched(cancelled: threading.Event, seconds: float) -> Iterator[None]:
    """Within the block, `checkpoint` raises once the work is cancelled or has used so much of a core."""
    token = _watch.set((cancelled, seconds, time.thread_time() + seconds))
    try:
        yield
    finally:
        _watch.reset(token)


def checkpoint() -> None:
    if watch := _watch.get():
        cancelled, seconds, deadline = watch
        if cancelled.is_set():
            raise CancelledError
        if time.thread_time() > deadline:
            raise TooLargeError(f"this takes longer than the limit of {seconds:g} s")
