"""P(evidence) and its logarithm as functions of the tables and the evidence vectors."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffbayes.autodiff.noisy import Arrays, unfolded
from diffbayes.autodiff.order import Order, plan_steps
from diffbayes.autodiff.scaled import log_total
from diffbayes.autodiff.tape import make_tape
from diffbayes.kernels.contraction.factor_graph import UNIT_FACTORS
from diffbayes.network import DAG, Labels, Structure


def network_poly(
    dag: Structure, params: Arrays, evectors: Arrays, elim_order: Order | None = None
) -> jax.Array:
    """P(evidence), a scalar, from one evidence vector for each variable; an absent one is all ones.

    It is one einsum a step and is not rescaled, so it underflows with many findings; `log_evidence` does not.
    """
    dag, params = unfolded(dag, params)
    steps = plan_steps(dag, params, elim_order).steps
    tables, vectors = _operands(dag, params, evectors)
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("network_poly takes one case; for several, use jax.vmap or log_evidence")
    tensors = [jnp.squeeze(leaf) for leaf in (*tables, *[jnp.ones((), jnp.float32)] * UNIT_FACTORS, *vectors)]
    for left, right, (a, b, out), _ in steps:
        # By default a GPU multiplies float32 with ten bits of precision.
        tensors.append(jnp.einsum(tensors[left], a, tensors[right], b, out, precision="highest"))
    return tensors[-1]


def log_evidence(
    dag: Structure, params: Arrays, likelihoods: Arrays, elim_order: Order | None = None
) -> jax.Array:
    """log P(evidence) for each case. `likelihoods[name]` is (..., states); an absent variable is unobserved.

    The leading axes broadcast and give the result's shape. No product underflows, in float32 either, and
    derivatives by zero entries are right (in float32, up to 1e30). NumPy arrays keep their whole range,
    unless `jit` or `grad` has made them float32 before this sees them. An impossible case gives -inf and a
    zero gradient.
    """
    dag, params = unfolded(dag, params)
    return log_total(
        *make_tape(plan_steps(dag, params, elim_order)), *flat_operands(dag, params, likelihoods)
    )


def flat_operands(dag: DAG, params: Arrays, given: Arrays) -> tuple[Any, Any, tuple[Any, Any]]:
    """All table entries in one array, all vectors side by side in another, and the exponents of the two."""
    tables, vectors = _operands(dag, params, given)
    entries, entry_exponents = _split_and_join([table.ravel() for table in tables])
    weights, weight_exponents = _split_and_join(vectors)
    return entries, weights, (entry_exponents, weight_exponents)


def _split_and_join(arrays: list[Any]) -> tuple[Any, Any]:
    """Mantissas and exponents, taken apart while NumPy still has them: in float32, 1e-50 would be 0."""
    mantissas, exponents = zip(
        *(
            np.frexp(array)
            if isinstance(array, np.ndarray) and array.dtype.kind == "f"
            else (array, np.zeros(array.shape[-1], np.int32))
            for array in arrays
        ),
        strict=True,
    )
    return _side_by_side(mantissas), _side_by_side(exponents)


def _side_by_side(arrays: Sequence[Any]) -> Any:
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    arrays = [_library(array).broadcast_to(array, (*shape, array.shape[-1])) for array in arrays]
    return _library(*arrays).concatenate(arrays, axis=-1)


def _library(*arrays: Any) -> Any:
    """NumPy where it will do: XLA takes seconds to compile the joining of hundreds of arrays."""
    return np if all(isinstance(array, np.ndarray) for array in arrays) else jnp


def _operands(dag: DAG, params: Arrays, given: Arrays) -> tuple[list[Any], list[Any]]:
    """The tables and one vector a variable, in the order of `dag`."""
    names = Labels(dag, "variable")
    tables = [_array(params[name]) for name in dag]
    vectors = [np.ones(len(table), np.float32) for table in tables]
    for name, vector in given.items():
        at = names.index(name)
        vectors[at] = _array(vector)
        if vectors[at].shape[-1:] != tables[at].shape[:1]:
            raise ValueError(
                f"{name!r} has {len(tables[at])} states, but its vector has shape {vectors[at].shape}"
            )
    return tables, vectors


def _array(values: Any) -> Any:
    """NumPy's unless it is traced, so that nothing is narrowed yet."""
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))
    return jnp.asarray(values) if traced or isinstance(values, jax.Array) else np.asarray(values)
