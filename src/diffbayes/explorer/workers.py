"""Threads for a server's requests, so that costly ones keep no other waiting."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from diffbayes.runtime.cancelling import CancelledError, Watch

Result = TypeVar("Result")

SLOTS = 4  # for new requests, and as many again for those that turn out costly
_PATIENCE = 0.25  # seconds
_MAX_THREADS = 64  # beyond the slots, they hold work that has not yet reached a checkpoint


class Workers:
    """A request that is not soon done moves to a slot for costly ones, or starts anew once one is free."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._pool = ThreadPoolExecutor(_MAX_THREADS)
        self._new = asyncio.Semaphore(SLOTS)
        self._costly = asyncio.Semaphore(SLOTS)

    async def run(self, work: Callable[[], Result]) -> Result:
        """`work` must change nothing. Cancelling the task stops it at its next checkpoint."""
        watch = Watch(self._seconds)
        outcome = None
        try:
            async with self._new:
                outcome = asyncio.wrap_future(self._pool.submit(watch.run, work))
                await asyncio.wait([outcome], timeout=_PATIENCE)
            if outcome.done():
                return outcome.result()
            if self._costly.locked():
                watch.allowance = _PATIENCE  # one that was only held up by the others still ends
                with suppress(CancelledError):
                    return await outcome
                watch = Watch(self._seconds)
                outcome = None
            async with self._costly:
                outcome = outcome or asyncio.wrap_future(self._pool.submit(watch.run, work))
                return await outcome
        finally:
            watch.cancel()
            if outcome:
                outcome.cancel()
