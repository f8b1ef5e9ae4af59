"""Running a job's slices: on threads, in reused memory, with progress, and open to Ctrl-C."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from diffbayes.contraction.paths import UNWATCHED_COST
from diffbayes.contraction.planning.slicing import Job
from diffbayes.kernels.contraction.sweep import PROGRESS, STOP
from diffbayes.runtime.cancelling import checkpoint
from diffbayes.runtime.memory import machine_memory

Result = TypeVar("Result")
Progress = Callable[[float, float], None]
"""Called with the work done and the work in all."""

_REPORT_SECONDS = 0.1
_KEPT_SHARE = 1 / 64  # of the machine's memory. Fresh memory takes longer to touch than to compute in


class Workspaces:
    """Working memory that is kept between queries, one block for each that runs at the same time."""

    def __init__(self) -> None:
        self._free: list[np.ndarray] = []  # pop and append are atomic: no lock for a fork to leave held

    @contextmanager
    def borrowed(self, size: int) -> Iterator[np.ndarray]:
        try:
            work = self._free.pop()
        except IndexError:
            work = np.empty(0)
        if len(work) < size:
            del work  # or both would be held at once
            work = np.empty(size + 8)
            work = work[-work.ctypes.data % 64 // 8 :]  # vectors that straddle cache lines load at half speed
        yield work
        if work.nbytes <= _KEPT_SHARE * machine_memory():
            self._free.append(work)


def new_control() -> np.ndarray:
    return np.zeros(8, np.int64)  # a cache line of its own


def fold_slices(
    job: Job,
    run: Callable[[int, np.ndarray], Result | None],
    merge: Callable[[Result, Result], Result],
    progress: Progress | None,
) -> Result | None:
    """Merge `run(number, control)` over the job's slices, in a fixed order. None is an empty slice."""

    def combine(total: Result | None, part: Result | None) -> Result | None:
        return part if total is None else total if part is None else merge(total, part)

    def run_share(thread: int) -> Result | None:
        total = None
        for number in range(thread, 2 ** len(job.halved), job.threads):
            if not controls[thread][STOP]:
                total = combine(total, run(number, controls[thread]))
        return total

    cost = job.tree.cost * job.slices
    checkpoint(cost / 1e9)
    controls = [new_control() for _ in range(job.threads)]
    if job.threads == 1 and cost < UNWATCHED_COST:
        return run_share(0)

    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    # Python sees Ctrl-C only between kernels, so this thread stays outside them.
    work = 3 * job.tree.multiplies.sum() * job.slices
    with ThreadPoolExecutor(job.threads) as pool:
        try:
            shares = [pool.submit(run_share, thread) for thread in range(job.threads)]
            while wait(shares, _REPORT_SECONDS, FIRST_EXCEPTION).not_done:
                checkpoint(cost / 1e9)
                for share in shares:
                    if share.done():
                        share.result()  # raises if the thread did
                if progress:
                    progress(min(work, sum(float(control[PROGRESS]) for control in controls)), work)
        finally:
            for control in controls:
                control[STOP] = 1
    total = None
    for share in shares:
        total = combine(total, share.result())
    return total
