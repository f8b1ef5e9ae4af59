"""How the hot loops are compiled.

Kernels release the GIL and are spread over `runtime.threads`. Numba's own `parallel=True` is not used: each
threading layer that installs by default breaks either under fork or under callers' threads.
"""

import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    # Numba notices changes to the kernel's own file only; the name makes those to its imports count too.
    function.__qualname__ += f"_{_imports_checksum(function.__module__):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the user's cache folder can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing.

    Leaving out the Python wrapper and reference counts makes it quicker to compile and to call.
    """
    return cast(Function, numba.njit(**_SUBROUTINE_OPTIONS)(function))


@cache
def _imports_checksum(module: str) -> int:
    """A checksum of the package's files from which `module` imports definitions, directly or not."""
    seen, pending = {module}, [module]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            home = getattr(value, "__module__", None)
            if isinstance(home, str) and home.startswith("diffbayes.") and home not in seen:
                seen.add(home)
                pending.append(home)
    files = sorted(str(sys.modules[name].__file__) for name in seen - {module})
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files))
