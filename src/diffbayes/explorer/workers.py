"""Threads for a server's requests, so that costly ones keep no other waiting."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from diffbayes.runtime.cancelling import watched

Result = TypeVar("Result")

SLOTS = 4  # for new requests, and as many again for those that turn out costly
_PATIENCE = 0.25  # seconds
_MAX_THREADS = 64  # beyond the slots, they hold cancelled work that has not yet reached a checkpoint


class _Attempt(Generic[Result]):
    def __init__(self, pool: ThreadPoolExecutor, work: Callable[[], Result], seconds: float) -> None:
        self.cancelled = threading.Event()
        self.outcome = asyncio.wrap_future(pool.submit(self._run, work, seconds))

    def _run(self, work: Callable[[], Result], seconds: float) -> Result:
        with watched(self.cancelled, seconds):
            return work()

    def cancel(self) -> None:
        self.cancelled.set()
        self.outcome.cancel()


class Workers:
    """A request that is not soon done moves to a slot for costly ones, or starts anew once one is free."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._pool = ThreadPoolExecutor(_MAX_THREADS)
        self._new = asyncio.Semaphore(SLOTS)
        self._costly = asyncio.Semaphore(SLOTS)

    async def run(self, work: Callable[[], Result]) -> Result:
        """`work` must change nothing. Cancelling the task stops it at its next checkpoint."""
        attempt = None
        try:
            async with self._new:
                attempt = _Attempt(self._pool, work, self._seconds)
                done, _ = await asyncio.wait([attempt.outcome], timeout=_PATIENCE)
            if done:
                return attempt.outcome.result()
            if self._costly.locked():
                attempt.cancel()
            async with self._costly:
                if attempt.cancelled.is_set():
                    attempt = _Attempt(self._pool, work, self._seconds)
                return await attempt.outcome
        finally:
            if attempt:
                attempt.cancel()
