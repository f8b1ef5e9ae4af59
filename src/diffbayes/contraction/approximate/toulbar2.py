"""The largest term by toulbar2's branch and bound, as far as it gets in the time."""

import importlib.util
import math
import pickle
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from diffbayes.contraction.approximate.clock import Clock
from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.errors import TooLargeError

_DIGITS = 7  # toulbar2's costs are integers, in units of 10 ** -_DIGITS
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 5.0  # for an interrupted search to hand over what it has
_LONGEST_TIMER = 10**6


class Found(NamedTuple):
    states: dict[int, int]
    log_term: float
    gap: float  # no term's logarithm is larger by more than this; 0 if the search was complete


def largest_term(case: Reduced, clock: Clock, seed: int) -> Found | None:
    """The best term found before the `clock` runs out, or None if every term is proven to be zero."""
    if importlib.util.find_spec("pytoulbar2") is None:
        raise ImportError(
            'this search needs toulbar2: install the extra "toulbar2", as in pip install ".[toulbar2]"'
        )
    sizes = case.sizes
    tops = [table.max() for table in case.tables.values()]
    if -math.inf in tops:
        return None
    numbers = {v: at for at, v in enumerate(sizes)}
    costs = [
        ([numbers[v] for v in scope], np.ascontiguousarray(top - table).tobytes())
        for (scope, table), top in zip(case.tables.items(), tops, strict=True)
    ]
    timer = math.ceil(min(clock.seconds, _LONGEST_TIMER) + _GRACE_SECONDS)
    request = pickle.dumps((list(sizes.values()), costs, _DIGITS, seed % 2**31, timer))
    positions, least_cost, is_complete = _ask(request, clock) if sizes else ([], 0.0, True)
    if positions is None:
        if is_complete:
            return None
        raise TooLargeError(
            f"the search found no possible joint state in {clock.seconds:g} s; raise `time_limit`"
        )
    choice = dict(zip(sizes, positions, strict=True))
    log_term = case.log_term(choice)
    rounding = (len(costs) + 1) * 10.0**-_DIGITS
    bound = case.constant + math.fsum(tops) - max(least_cost, 0.0)
    gap = 0.0 if is_complete else max(bound - log_term, 0.0) + rounding
    return Found({v: int(kept[choice.get(v, 0)]) for v, kept in case.states.items()}, log_term, gap)


def _ask(request: bytes, clock: Clock) -> tuple[list[int] | None, float, bool]:
    """The best states, a lower bound on the cost, and whether the search was complete."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("toulbar2_process.py"))]
    with TemporaryFile() as given, TemporaryFile() as answer, TemporaryFile() as printed:
        given.write(request)
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=answer, stderr=printed) as process:
            try:
                is_late = not _wait(process, clock)
            finally:
                process.kill()
        answer.seek(0)
        if content := answer.read():
            return pickle.loads(content)
        if is_late:
            return None, 0.0, False
        printed.seek(0)
        reason = printed.read().decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"toulbar2 ended with status {process.returncode}: {reason}")


def _wait(process: "subprocess.Popen[bytes]", clock: Clock) -> bool:
    """Whether the process ended in time. If not, it is interrupted."""
    while clock.left > 0:
        if process.poll() is not None:
            return True
        time.sleep(min(_POLL_SECONDS, max(clock.left, 0)))
        clock.report()
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    return False
