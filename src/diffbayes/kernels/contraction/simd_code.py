"""The operations of `simd` as LLVM code, which is lowered to whatever the processor offers.

Bounds are checked only when Numba checks its own.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from diffbayes.kernels.contraction.simd import WIDTH

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_ZEROS = _FLOATS([0.0] * WIDTH)
_ALIGNMENT = _INT32(8)


class _VectorType(types.Type):
    pass


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_VECTOR = _VectorType("diffbayes.vector")
_DATA = types.float64[::1]
_AT = types.int64


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM code from (builder, *arguments) into one that kernels can call."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            if signature.args[0] == _DATA:
                array = context.make_array(_DATA)(context, builder, values[0])
                values[0] = array.data
                if context.enable_boundscheck:
                    _check_bounds(context, builder, array.nitems, *values[1:3])
            result = emit(builder, *values)
            return context.get_dummy_value() if signature.return_type == types.void else result

        def declare(typing_context: Any, *arguments: Any) -> Any:
            return signature.return_type(types.StarArgTuple(signature.args)), generate

        declare.__name__ = declare.__qualname__ = emit.__name__
        return intrinsic(declare)

    return decorate


def _check_bounds(context: Any, builder: Any, length: Any, at: Any, count: Any = None) -> None:
    count = _INT64(1) if count is None else _at_most_width(builder, count)
    with builder.if_then(builder.icmp_signed(">", count, _INT64(0))):
        for place in (at, builder.add(at, builder.sub(count, _INT64(1)))):
            cgutils.do_boundscheck(context, builder, place, length)


def _at_most_width(builder: Any, count: Any) -> Any:
    return builder.select(builder.icmp_signed("<", count, _INT64(WIDTH)), count, _INT64(WIDTH))


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, fastmath=fastmath)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, WIDTH)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)([0] * WIDTH))


def _mask(builder: Any, count: Any) -> Any:
    count = _at_most_width(builder, count)
    lanes = ir.VectorType(_INT32, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", lanes, _repeat(builder, builder.trunc(count, _INT32)))


def _address(builder: Any, data: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), _FLOATS.as_pointer())


@_operation(_VECTOR(types.float64))
def splat(builder: Any, value: Any) -> Any:
    return _repeat(builder, value)


@_operation(_VECTOR(_DATA, _AT))
def spread(builder: Any, data: Any, at: Any) -> Any:
    return _repeat(builder, builder.load(builder.gep(data, [at])))


@_operation(_VECTOR(_DATA, _AT, _AT))
def load(builder: Any, data: Any, at: Any, count: Any) -> Any:
    pointer = _address(builder, data, at)
    mask = _mask(builder, count)
    return _call(builder, f"masked.load.v{WIDTH}f64.p0", _FLOATS, pointer, _ALIGNMENT, mask, _ZEROS)


@_operation(types.void(_DATA, _AT, _AT, _VECTOR))
def store(builder: Any, data: Any, at: Any, count: Any, vector: Any) -> None:
    pointer = _address(builder, data, at)
    mask = _mask(builder, count)
    _call(builder, f"masked.store.v{WIDTH}f64.p0", ir.VoidType(), vector, pointer, _ALIGNMENT, mask)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def multiply(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def divide(builder: Any, a: Any, b: Any) -> Any:
    return builder.fdiv(a, b)


@_operation(_VECTOR(_VECTOR, _VECTOR, _VECTOR))
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return _call(builder, f"fmuladd.v{WIDTH}f64", _FLOATS, a, b, c)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_operation(_VECTOR(_VECTOR, _VECTOR))
def smaller_unless_zero(builder: Any, a: Any, b: Any) -> Any:
    take = builder.and_(builder.fcmp_ordered("<", a, b), builder.fcmp_ordered(">", a, _ZEROS))
    return builder.select(take, a, b)


@_operation(types.float64(_VECTOR))
def lane_sum(builder: Any, a: Any) -> Any:
    zero = ir.DoubleType()(-0.0)
    return _call(builder, f"vector.reduce.fadd.v{WIDTH}f64", zero.type, zero, a, fastmath=("reassoc",))


@_operation(types.float64(_VECTOR))
def lane_max(builder: Any, a: Any) -> Any:
    return _call(builder, f"vector.reduce.fmax.v{WIDTH}f64", ir.DoubleType(), a, fastmath=("nnan",))


@_operation(types.float64(_VECTOR))
def lane_min(builder: Any, a: Any) -> Any:
    return _call(builder, f"vector.reduce.fmin.v{WIDTH}f64", ir.DoubleType(), a, fastmath=("nnan",))
