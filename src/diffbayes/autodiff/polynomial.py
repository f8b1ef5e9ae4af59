"""P(evidence) and its logarithm as functions of the tables and the evidence vectors."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from diffbayes.autodiff.order import Order, plan_steps
from diffbayes.autodiff.scaled import log_total
from diffbayes.autodiff.tape import make_tape
from diffbayes.contraction.factor_graph import UNIT_FACTORS
from diffbayes.network import DAG, Label, Labels, Structure

Arrays = Mapping[Label, Any]


def network_poly(
    dag: Structure, params: Arrays, evectors: Arrays, elim_order: Order | None = None
) -> jax.Array:
    """P(evidence), a scalar, from one evidence vector for each variable; an absent one is all ones.

    It is one einsum a step and is not rescaled, so it underflows with many findings; `log_evidence` does not.
    """
    dag = DAG(dag)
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

    The leading axes broadcast and give the result's shape. Nothing underflows, in float32 either, and
    derivatives by zero entries are right (in float32, up to 1e30). An impossible case gives -inf and a zero
    gradient.
    """
    dag = DAG(dag)
    return log_total(
        *make_tape(plan_steps(dag, params, elim_order)), *flat_operands(dag, params, likelihoods)
    )


def flat_operands(dag: DAG, params: Arrays, given: Arrays) -> tuple[Any, Any]:
    """All table entries in one array, and all vectors side by side along the last axis of another."""
    tables, vectors = _operands(dag, params, given)
    shape = np.broadcast_shapes(*(vector.shape[:-1] for vector in vectors))
    vectors = [_library(v).broadcast_to(v, (*shape, v.shape[-1])) for v in vectors]
    entries = _library(*tables).concatenate([table.ravel() for table in tables])
    return entries, _library(*vectors).concatenate(vectors, axis=-1)


def _library(*arrays: Any) -> Any:
    """NumPy where it will do: XLA takes seconds to compile the joining of hundreds of arrays."""
    return np if all(isinstance(array, np.ndarray) for array in arrays) else jnp


def _operands(dag: DAG, params: Arrays, given: Arrays) -> tuple[list[Any], list[Any]]:
    """The tables and one vector a variable, in the order of `dag`."""
    names, tables = Labels(dag, "variable"), [_array(params[name]) for name in dag]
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
    return values if isinstance(values, np.ndarray) else jnp.asarray(values)
