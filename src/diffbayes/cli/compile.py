"""`diffbayes compile`: every kernel for its declared signatures, on all cores."""

import atexit
import gc
import logging
import signal
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from diffbayes.cli.terminal import note
from diffbayes.errors import listed
from diffbayes.runtime.kernel_groups import PARTS


def compile_kernels(
    parts: Annotated[
        list[str] | None,
        typer.Argument(help="Any of queries, time, learning and classifiers. The default is all."),
    ] = None,
) -> None:
    """Compile the kernels now, so that no later run waits for them."""
    if unknown := [part for part in parts or () if part not in PARTS]:
        raise ValueError(f"there is no part {listed(unknown)}; the parts are {listed(list(PARTS))}")
    groups = list(dict.fromkeys(tuple(group) for part in parts or PARTS for group in PARTS[part]))
    start = time.perf_counter()
    for done, _ in enumerate(_side_by_side(groups), 1):
        note(f"{done} of {len(groups)} groups of kernels ready after {time.perf_counter() - start:.1f} s")


def _side_by_side(groups: list[tuple[str, ...]]) -> Iterator[None]:
    """Numba compiles one function at a time in a process, so each core gets a process."""
    from concurrent.futures import ProcessPoolExecutor, as_completed
    from multiprocessing import get_context

    from diffbayes.runtime.threads import thread_count

    if (workers := min(thread_count(), len(groups))) == 1:
        yield from map(_compile, groups)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"), _set_up_worker)
    try:
        yield from (each.result() for each in as_completed([pool.submit(_compile, own) for own in groups]))
    finally:
        pool.shutdown(cancel_futures=True)


def _set_up_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the command itself tells of Ctrl-C
    gc.disable()
    atexit.register(gc.freeze)  # or leaving would take seconds


def _compile(modules: tuple[str, ...]) -> None:
    from diffbayes.kernels.jit import kernels_in

    notices = logging.getLogger("diffbayes.kernels")
    notices.disabled = True  # this wait was asked for
    try:
        for each in (each for module in modules for each in kernels_in(module)):
            each.load()
            if not each.is_on_disk():
                raise ValueError(
                    "the kernels could not be saved; name a folder that can be written in NUMBA_CACHE_DIR, "
                    "and leave NUMBA_DISABLE_JIT unset"
                )
    finally:
        notices.disabled = False
