"""How the hot loops are declared. Numba is imported only when one of them has to run compiled.

Kernels release the GIL and are spread over `runtime.threads`. Numba's own `parallel=True` is not used: each
threading layer that installs by default breaks either under fork or under callers' threads.
"""

import os
import time
from collections.abc import Callable
from functools import cache, partial, update_wrapper
from importlib import import_module
from operator import attrgetter
from typing import Any, TypeVar, cast

import numpy as np

from diffbayes.kernels.arrays import conformed
from diffbayes.runtime import warmup

Function = TypeVar("Function", bound=Callable[..., Any])

_COMPILER = "diffbayes.kernels.compiler"
_COMPILE_COST = 1e9  # of a small kernel, in nanoseconds


def last_edits(folder: str) -> dict[str, int]:
    """When each module was last changed on which a kernel in this folder can depend."""
    entries = (*os.scandir(folder), *os.scandir(os.path.dirname(__file__)))
    modules = (entry for entry in entries if entry.name.endswith(".py") and entry.name[0] != ".")
    return {entry.path: entry.stat().st_mtime_ns for entry in modules}


_imported_edits = cache(last_edits)


class Subroutine:
    """A function that Numba compiles when a kernel needs it. Called from Python, it runs as Python."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        update_wrapper(self, function)
        self.function = function
        self.options = options

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> str:
        return self.function.__name__

    @property
    def dispatcher(self) -> Any:
        if "_dispatcher" not in vars(self):
            with warmup.loading():
                vars(self).setdefault("_dispatcher", self._new_dispatcher())
        return vars(self)["_dispatcher"]

    def _new_dispatcher(self) -> Any:
        return import_module(_COMPILER).subroutine_dispatcher(self.function, self.options)

    @property
    def _numba_type_(self) -> Any:
        return import_module(_COMPILER).type_of(self.dispatcher)


class Kernel(Subroutine):
    """A function that Python calls. It is compiled for its annotations alone, and kept on disk."""

    def __init__(
        self,
        function: Callable[..., Any],
        cost: Callable[..., float] | None = None,
        compile_cost: float = _COMPILE_COST,
        **options: Any,
    ) -> None:
        super().__init__(function, **options)
        self.parameters = [kind for name, kind in function.__annotations__.items() if name != "return"]
        self._cost = cost
        self._run = self._run_first
        self._allowance = warmup.Allowance(compile_cost, self.is_on_disk)
        self._folder = os.path.dirname(function.__code__.co_filename)
        self._edits = _imported_edits(self._folder)

    __call__ = property(attrgetter("_run"))  # a method would take as long as a small kernel

    def _run_first(self, *arguments: Any) -> Any:
        if self._cost and self._allowance.covers(self._cost(*arguments)):
            start = time.thread_time()
            with warmup.loading():
                result = self.interpreted(*arguments)
            self._allowance.spent += 1e9 * (time.thread_time() - start)
            return result
        self._run = self.dispatcher
        return self._run(*arguments)

    def interpreted(self, *arguments: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.run_conformed(self.function, *arguments)

    def run_conformed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        write_backs: list[Callable[[], None]] = []
        result = function(
            *(conformed(*pair, write_backs) for pair in zip(arguments, self.parameters, strict=True))
        )
        for write_back in write_backs:
            write_back()
        return result

    def _new_dispatcher(self) -> Any:
        return import_module(_COMPILER).kernel_dispatcher(self)

    def load(self) -> None:
        """Have it ready for all of its signatures."""
        with warmup.loading():
            import_module(_COMPILER).load(self)
        self._run = self.dispatcher

    def is_outdated(self) -> bool:
        """Whether its sources were edited while this process ran, so that it may be of either version."""
        return last_edits(self._folder) != self._edits

    def is_on_disk(self) -> bool:
        from diffbayes.kernels.cache import KernelFiles

        return KernelFiles(self.function).exist()


class _Intrinsic(Subroutine):
    def _new_dispatcher(self) -> Any:
        return getattr(import_module(self.options["module"]), self.function.__name__)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use. See `arrays` for its annotations."""
    return cast(Function, Kernel(function))


def in_place_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so need not count references to its arrays."""
    return cast(Function, Kernel(function, allocates=False))


def deferred_kernel(
    cost: Callable[..., float], allocates: bool = True, compile_cost: float = _COMPILE_COST
) -> Callable[[Function], Function]:
    """A `kernel` that runs as Python while that is quicker than loading it. Both must give the same result.

    `cost` takes its arguments, and foresees the nanoseconds that Python would need.
    """
    return cast(
        Callable[[Function], Function],
        partial(Kernel, cost=cost, compile_cost=compile_cost, allocates=allocates),
    )


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call and that allocates nothing."""
    return cast(Function, Subroutine(function))


def inlined(function: Function) -> Function:
    """A `subroutine` that is merged into its caller. A call would copy seven words for each array."""
    return cast(Function, Subroutine(function, forceinline=True))


def intrinsic(module: str) -> Callable[[Function], Function]:
    """A function that says in Python what its namesake in `module` emits as LLVM code."""
    return cast(Callable[[Function], Function], partial(_Intrinsic, module=module))


@intrinsic(_COMPILER)
def short_loops() -> None:
    """Call this in a function whose loops take few turns. Unrolling those would only slow its compiling."""


@intrinsic(_COMPILER)
def popcount(word: np.uint64) -> int:
    return int(word).bit_count()


def kernels_in(module: str) -> list[Kernel]:
    """Those that a module of this package defines."""
    found = import_module(f"diffbayes.kernels.{module}")
    kernels = (each for each in vars(found).values() if isinstance(each, Kernel))
    return [each for each in kernels if each.function.__module__ == found.__name__]
