"""Running a tape on numbers that each have an integer exponent of their own, and so cannot underflow."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from diffbayes.autodiff.tape import Tape
from diffbayes.kernels.contraction.factor_graph import UNIT_FACTORS

_LAST_RESORT = 2**30
_HEADROOM = 28  # powers of two left between the derivative by a zero entry and overflow


class _Scaled(NamedTuple):
    """Stands for `mantissa * 2**exponent`, as (entries, cases). Only the mantissa carries derivatives."""

    mantissa: jax.Array
    exponent: jax.Array
    # The mantissa or, where that is zero, what it would be if its zero factors were ones. Scaling by this
    # keeps the derivatives by zero entries in range too.
    size: jax.Array


@functools.partial(jax.jit, static_argnums=1)
def log_total(
    tape: Tape, pool_size: int, entries: jax.Array, weights: jax.Array, exponents: tuple[jax.Array, jax.Array]
) -> jax.Array:
    """The logarithm of the tape's result for each case, from flat tables and (..., states) flat vectors.

    `exponents` are the powers of two by which the entries and the weights are to be multiplied.
    """
    shape = weights.shape[:-1]
    room = tape.lefts.shape[1]
    cases = math.prod(shape)
    dtype = jnp.result_type(jnp.float32, entries, weights)

    def pooled(of_tables: jax.Array, unit: int, of_vectors: jax.Array, dtype: Any) -> jax.Array:
        parts = [jnp.broadcast_to(of_tables, (cases, len(entries))), jnp.full((cases, UNIT_FACTORS), unit)]
        parts.append(jnp.broadcast_to(of_vectors, weights.shape).reshape(cases, weights.shape[-1]))
        leaves = jnp.concatenate(parts, 1, dtype).T
        return jnp.pad(leaves, [(0, pool_size + room - len(leaves)), (0, 0)])

    pool = _normalised(pooled(entries, 1, weights, dtype), pooled(exponents[0], 0, exponents[1], "int32"), 1)
    pool, _ = lax.scan(_turn, pool, tape)
    mantissa, exponent, _ = (array[pool_size - 1].reshape(shape) for array in pool)
    logarithm = jnp.log(jnp.where(mantissa != 0, mantissa, 1)) + exponent.astype(dtype) * math.log(2)
    return jnp.where(mantissa != 0, logarithm, -jnp.inf)


def _turn(pool: _Scaled, turn: Tape) -> tuple[_Scaled, None]:
    def by_output(reduce: Any, terms: jax.Array) -> jax.Array:
        return reduce(terms, turn.outputs, len(turn.outputs), indices_are_sorted=True)

    a, b = (_Scaled(*(array[at] for array in pool)) for at in (turn.lefts, turn.rights))
    terms = a.mantissa * b.mantissa
    exponents = a.exponent + b.exponent
    kind = jnp.finfo(a.mantissa.dtype)
    # Zero terms set the scale only if there is no other.
    top = by_output(jax.ops.segment_max, jnp.where(terms != 0, exponents, exponents - _LAST_RESORT))
    top = jnp.where(top < -_LAST_RESORT // 2, top + _LAST_RESORT, top)
    shifts = jnp.minimum(exponents - top.at[turn.outputs].get(mode="clip"), kind.maxexp - _HEADROOM)
    scales = _power_of_two(shifts, terms.dtype)
    sums, sizes = (by_output(jax.ops.segment_sum, values * scales) for values in (terms, a.size * b.size))
    # The unused rest of the turn lands on entries that later turns write again.
    results = zip(pool, _normalised(sums, top, sizes), strict=True)
    return _Scaled(*(lax.dynamic_update_slice_in_dim(old, new, turn.starts, 0) for old, new in results)), None


def _normalised(values: jax.Array, exponents: Any, size_of_zeros: Any) -> _Scaled:
    kind = jnp.finfo(values.dtype)
    size = jnp.where(values != 0, jnp.abs(lax.stop_gradient(values)), size_of_zeros)
    biased = (lax.bitcast_convert_type(size, f"int{kind.bits}") >> kind.nmant).astype(jnp.int32)
    exponent = jnp.minimum(biased - (kind.maxexp - 1), kind.maxexp - 2)
    scale = _power_of_two(-exponent, values.dtype)
    return _Scaled(values * scale, exponents + exponent, size * scale)


def _power_of_two(exponent: jax.Array, dtype: Any) -> jax.Array:
    """Exactly, from its bits; 0 below the normal range."""
    kind = jnp.finfo(dtype)
    biased = jnp.maximum(exponent + (kind.maxexp - 1), 0)
    return lax.bitcast_convert_type(biased.astype(f"int{kind.bits}") << kind.nmant, dtype)
