"""Choosing who answers: NumPy, as at the start of a process, or the kernels."""

from contextlib import contextmanager
from unittest import mock

from diffbayes.contraction import paths
from diffbayes.runtime import warmup

SWEEPS = ("numpy", "kernels")


@contextmanager
def sweeping(way):
    """With "numpy" it takes any number of cases of up to a second. With "first" it acts as a new process."""
    allowance = warmup.Allowance(paths.COMPILE_COST, lambda: True)
    if way == "numpy":
        allowance.covers = lambda cost: cost < 1e9
    elif way == "first":
        allowance.covers = lambda cost: allowance.spent + cost < warmup.IMPORT_COST
    with (
        mock.patch.object(warmup, "is_over", way == "kernels"),
        mock.patch.object(paths, "allowance", allowance),
    ):
        yield
