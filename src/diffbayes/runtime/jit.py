"""How the hot loops are compiled.

Kernels release the GIL and are spread over `runtime.threads`. Numba's own `parallel=True` is not used: each
threading layer that installs by default breaks either under fork or under callers' threads.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the user's cache folder can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing.

    Leaving out the Python wrapper and reference counts makes it quicker to compile and to call.
    """
    return cast(Function, numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function))
