"""Threads for kernels that release the GIL."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_local = threading.local()


def thread_count(requested: int | None = None) -> int:
    """How many threads a job may use: `requested` if positive, else the caller's share of the cores.

    That is `OMP_NUM_THREADS`, which joblib and Dask set for their workers, or else all the cores that the
    CPU quota allows. But a caller on a thread or child process of its own is taken for one of many, and gets
    one.
    """
    if getattr(_local, "is_worker", False):
        return 1
    if requested is not None and requested > 0:
        return requested
    if threading.current_thread() is not threading.main_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = min(cores, _quota_cores() or cores)
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdecimal() and int(share) > 0:
        return min(cores, int(share))
    multiprocessing = sys.modules.get("multiprocessing")  # which any child of its has imported
    return 1 if multiprocessing and multiprocessing.parent_process() else cores


@cache
def _quota_cores() -> int | None:
    """The CPU quota of the process's container or cgroup, rounded up so that all of it can be used."""
    import proclimits

    quota = proclimits.get_cpu_limit()
    return None if quota is None else math.ceil(quota)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Mark this thread as one of many workers, so that nothing it calls starts more threads."""
    before = getattr(_local, "is_worker", False)
    _local.is_worker = True
    try:
        yield
    finally:
        _local.is_worker = before


def thread_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int | None = None,
    stopped: threading.Event | None = None,
) -> list[Result]:
    """`function` of each item, in order. The threads end with the call, so a later fork is safe.

    `stopped` is set when the wait ends, on Ctrl-C too, so that long items can give up early.
    """
    items = list(items)
    threads = min(thread_count(threads), len(items))
    if threads <= 1:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(single_threaded()(function), items))
        finally:
            if stopped:
                stopped.set()
