"""How the hot loops are compiled.

Kernels release the GIL and are spread over `runtime.threads`. Numba's own `parallel=True` is not used: each
threading layer that installs by default breaks either under fork or under callers' threads.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.types import unliteral
from numba.extending import intrinsic

from diffbayes.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep the machine code on disk."""
    return _cached(function, _OPTIONS)


def in_place_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so need not count references to its arrays."""
    return _cached(function, _OPTIONS | {"_nrt": False})


def _dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Numba would compile a callee anew for each constant that an argument has, or starts out with."""
    dispatcher: Any = numba.njit(**options)(function)
    for_types = dispatcher.get_call_template
    dispatcher.get_call_template = lambda types, named: for_types(tuple(map(unliteral, types)), named)
    return dispatcher


def _cached(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = _dispatcher(function, options)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder can be written
        dispatcher._cache = KernelCache(function)  # where cache=True would put Numba's own
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing.

    Leaving out the Python wrapper and reference counts makes it quicker to compile and to call.
    """
    return cast(Function, _dispatcher(function, _SUBROUTINE_OPTIONS))


def inlined(function: Function) -> Function:
    """A `subroutine` that is merged into its caller. A call would copy seven words for each array."""
    return cast(Function, _dispatcher(function, _SUBROUTINE_OPTIONS | {"forceinline": True}))


def _for_size(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return numba.void(), generate


short_loops = cast(Callable[[], None], intrinsic(_for_size))
"""Call this in a function whose loops take few turns. Unrolling those would only slow its compiling."""
