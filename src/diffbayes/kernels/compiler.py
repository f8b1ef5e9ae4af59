"""From a declared kernel to machine code. This is the one module that leans on Numba's private names."""

import gc
import itertools
import logging
import pickle
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

import numba
import numpy as np
from numba import types
from numba.core import compiler
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic

from diffbayes.kernels.arrays import SCALARS, members_of
from diffbayes.kernels.cache import KernelFiles
from diffbayes.runtime import warmup

if TYPE_CHECKING:
    from diffbayes.kernels.jit import Kernel

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CONFIG = vars(numba.config)


def signatures(kernel: "Kernel") -> list[tuple[Any, ...]]:
    return list(itertools.product(*map(_types_of, kernel.parameters)))


def _types_of(annotation: Any) -> list[Any]:
    if (members := members_of(annotation)) is not None:
        named = annotation if hasattr(annotation, "_fields") else None
        return [
            types.BaseTuple.from_types(each, named) for each in itertools.product(*map(_types_of, members))
        ]
    if get_origin(annotation) is Annotated:
        _, declared, axes = get_args(annotation)
        dtypes = declared if isinstance(declared, tuple) else (declared,)
        return [types.Array(numba.from_dtype(np.dtype(dtype)), axes, "C") for dtype in dtypes]
    if annotation in SCALARS:
        return [numba.from_dtype(np.dtype(SCALARS[annotation]))]
    if annotation == "np.random.Generator":  # by name, so that declaring it imports nothing
        return [numba.typeof(np.random.default_rng(0))]
    raise TypeError(f"a kernel cannot take {annotation}; `kernels.arrays` has the annotations for arrays")


def load(kernel: "Kernel") -> None:
    for signature in [] if _CONFIG["DISABLE_JIT"] else signatures(kernel):
        kernel.dispatcher.compile(signature)


def kernel_dispatcher(kernel: "Kernel") -> Any:
    """It compiles the declared signatures alone, each when it is first met, and converts other arguments."""
    if _CONFIG["DISABLE_JIT"]:
        return kernel.interpreted
    dispatcher = _dispatcher(
        kernel.function, _nrt=kernel.options.get("allocates", True), pipeline_class=_ForCalling
    )
    declared = signatures(kernel)

    def run_declared(*arguments: Any) -> Any:
        signature = tuple(map(numba.typeof, arguments))
        if signature not in declared:
            raise TypeError(f"{kernel.function.__name__} is not declared for {signature}")
        if signature not in dispatcher.overloads:
            with global_compiler_lock, warmup.loading():
                dispatcher.compile(signature)
        return dispatcher.overloads[signature].entry_point(*arguments)

    dispatcher._compile_for_args = lambda *_: partial(kernel.run_conformed, run_declared)
    dispatcher._cache = _Cache(kernel)
    return dispatcher


def subroutine_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Leaving out the Python wrapper and reference counts makes it quicker to compile and to call."""
    return _dispatcher(function, no_cpython_wrapper=True, _nrt=False, pipeline_class=_ForLinking, **options)


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Numba would compile a callee anew for each constant that an argument has, or starts out with."""
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    for_types = dispatcher.get_call_template
    dispatcher.get_call_template = lambda given, named: for_types(tuple(map(types.unliteral, given)), named)
    return dispatcher


def type_of(dispatcher: Any) -> Any:
    cpu_target.typing_context.refresh()  # an intrinsic may be new to it
    return cpu_target.typing_context.resolve_value_type(dispatcher)


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do all that those over each function would."""
        module.data_layout = self._codegen._data_layout


class _LinkedOnly(_Library):
    """A subroutine is optimised and made machine code as part of each kernel, so not by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ForCalling(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # it would take a sixth of the time, and find little
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class _ForLinking(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _LinkedOnly(context.codegen(), function.__name__)
        result = super().compile_extra(function)
        key = [None].copy  # callers find it by its entry point, which has to be some new built-in function
        context.insert_user_function(key, result.fndesc, [result.library])
        return result._replace(entry_point=key)


class _Cache(NullCache):
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel = kernel
        self._files = KernelFiles(kernel.function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = None if self._kernel.is_outdated() else self._files.load(_variant(signature))
        if content is None:
            _tell_of_wait()
            return None
        rtsys.initialize(context)  # Numba's own cache would import its whole compiler here, and SciPy's BLAS
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not (self._kernel.is_outdated() or result.library.has_dynamic_globals):
            self._files.save(_variant(signature), dumps(result._reduce()))


def _variant(signature: Any) -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = numba.__version__, np.__version__.split(".")[0], sys.implementation.cache_tag
    return repr((tuple(signature), processor, versions, bool(_CONFIG["BOUNDSCHECK"])))


@cache
def _tell_of_wait() -> None:
    logging.getLogger("diffbayes.kernels").warning(
        "Compiling the kernels that this needs: up to a quarter of a minute, the first time only. "
        "The command 'diffbayes compile' does it ahead of time."
    )


def _for_size(typing_context: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.void(), generate


def _count_bits(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


short_loops = intrinsic(_for_size)
popcount = intrinsic(_count_bits)
