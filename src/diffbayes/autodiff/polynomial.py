"""Running the planner's steps in JAX."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from diffbayes.autodiff.order import Dag, Order, Step, plan_steps
from diffbayes.contraction.graph import UNIT_FACTORS
from diffbayes.network import Label, Labels

Arrays = Mapping[Label, Any]
Tensor = TypeVar("Tensor")

_NO_EXPONENT = -(2**30)
_HEADROOM = 28  # powers of two left between a derivative at a zero entry and overflow


def network_poly(dag: Dag, params: Arrays, evectors: Arrays, elim_order: Order | None = None) -> jax.Array:
    """P(evidence), a scalar, from one evidence vector for each variable; an absent one is all ones.

    It is not rescaled, so it underflows with many findings; `log_evidence` does not.
    """
    steps = plan_steps(dag, params, elim_order)
    tables, vectors = _operands(dag, params, evectors)
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("network_poly takes one case; for several, use jax.vmap or log_evidence")
    return _contract(steps, _leaves(tables, vectors), _plain_step)


def log_evidence(dag: Dag, params: Arrays, likelihoods: Arrays, elim_order: Order | None = None) -> jax.Array:
    """log P(evidence) for each case. `likelihoods[name]` is (..., states); an absent variable is unobserved.

    The leading axes broadcast and give the result's shape. Every intermediate entry has an integer exponent
    of its own, so nothing underflows, in float32 either, and derivatives by zero entries are right (in float32,
    up to 1e30). An impossible case gives -inf and a zero gradient.
    """
    steps = plan_steps(dag, params, elim_order)
    tables, vectors = _operands(dag, params, likelihoods)

    def one_case(*case: jax.Array) -> jax.Array:
        total = _contract(steps, [_split(leaf) for leaf in _leaves(tables, case)], _scaled_step)
        possible = total.mantissa != 0
        logarithm = jnp.log(jnp.where(possible, total.mantissa, 1))
        return jnp.where(
            possible, logarithm + total.exponent.astype(logarithm.dtype) * float(np.log(2)), -jnp.inf
        )

    shape = jnp.broadcast_shapes(*(vector.shape[:-1] for vector in vectors))
    if not shape:
        return one_case(*vectors)
    # What no batched vector reaches is computed once.
    axes = [0 if vector.ndim > 1 else None for vector in vectors]
    flat = [
        jnp.broadcast_to(v, (*shape, v.shape[-1])).reshape(-1, v.shape[-1]) if v.ndim > 1 else v
        for v in vectors
    ]
    return jax.vmap(one_case, axes)(*flat).reshape(shape)


def _operands(dag: Dag, params: Arrays, given: Arrays) -> tuple[list[jax.Array], list[jax.Array]]:
    """The tables and one vector a variable, in the order of `dag` and of one floating type."""
    names = Labels(dag, "variable")
    tables = [jnp.asarray(params[name]) for name in dag]
    vectors = {names.index(name): jnp.asarray(vector) for name, vector in given.items()}
    for at, vector in vectors.items():
        if vector.shape[-1:] != tables[at].shape[:1]:
            raise ValueError(
                f"{names.labels[at]!r} has {len(tables[at])} states, but its vector has shape {vector.shape}"
            )
    dtype = jnp.result_type(jnp.float32, *{array.dtype for array in (*tables, *vectors.values())})
    return [table.astype(dtype) for table in tables], [
        vectors[at].astype(dtype) if at in vectors else jnp.ones(len(table), dtype)
        for at, table in enumerate(tables)
    ]


def _leaves(tables: Sequence[jax.Array], vectors: Sequence[jax.Array]) -> list[jax.Array]:
    units = [jnp.ones((), tables[0].dtype if tables else None)] * UNIT_FACTORS
    return [jnp.squeeze(leaf) for leaf in (*tables, *units, *vectors)]


def _contract(steps: Sequence[Step], tensors: list[Tensor], multiply: Callable[..., Tensor]) -> Tensor:
    for step in steps:
        tensors.append(multiply(tensors[step.left], tensors[step.right], step.axes))
    return tensors[-1]


def _plain_step(left: jax.Array, right: jax.Array, axes: Any) -> jax.Array:
    # By default a GPU multiplies float32 with ten bits of precision.
    return jnp.einsum(left, axes[0], right, axes[1], axes[2], precision=lax.Precision.HIGHEST)


class _Scaled(NamedTuple):
    """Stands for `mantissa * 2**exponent`, entry by entry. Only the mantissa carries derivatives."""

    mantissa: jax.Array
    exponent: jax.Array


def _power_of_two(exponent: jax.Array, dtype: Any) -> jax.Array:
    """Exactly, from its bits; 0 below the normal range."""
    kind = jnp.finfo(dtype)
    biased = jnp.maximum(jnp.minimum(exponent, kind.maxexp - 1) + kind.maxexp - 1, 0)
    return lax.bitcast_convert_type(biased.astype(f"int{kind.bits}") << kind.nmant, dtype)


@jax.jit
def _split(values: jax.Array) -> _Scaled:
    kind = jnp.finfo(values.dtype)
    bits = lax.bitcast_convert_type(lax.stop_gradient(values), f"int{kind.bits}")
    biased = ((bits >> kind.nmant) & (2 * kind.maxexp - 1)).astype(jnp.int32)
    exponent = jnp.where(biased == 0, 0, jnp.minimum(biased - kind.maxexp + 1, kind.maxexp - 2))
    return _Scaled(values * _power_of_two(-exponent, values.dtype), exponent)


@functools.partial(jax.jit, static_argnums=2)
def _scaled_step(left: _Scaled, right: _Scaled, axes: Any) -> _Scaled:
    order = [*axes[2], *sorted({*axes[0], *axes[1]} - set(axes[2]))]
    summed = tuple(range(len(axes[2]), len(order)))

    def aligned(array: jax.Array, own: tuple[int, ...]) -> jax.Array:
        array = array.transpose([own.index(axis) for axis in order if axis in own])
        return jnp.expand_dims(array, [at for at, axis in enumerate(order) if axis not in own])

    terms = aligned(left.mantissa, axes[0]) * aligned(right.mantissa, axes[1])
    exponents = aligned(left.exponent, axes[0]) + aligned(right.exponent, axes[1])
    if summed:
        # Zero terms do not set the scale, but keep theirs: they have derivatives.
        top = jnp.max(jnp.where(terms != 0, exponents, _NO_EXPONENT), summed, keepdims=True)
        top = jnp.where(top == _NO_EXPONENT, jnp.max(exponents, summed, keepdims=True), top)
        shift = jnp.minimum(exponents - top, jnp.finfo(terms.dtype).maxexp - _HEADROOM)
        terms, exponents = jnp.sum(terms * _power_of_two(shift, terms.dtype), summed), top.squeeze(summed)
    result = _split(terms)
    return _Scaled(result.mantissa, result.exponent + exponents)
