"""Posteriors as the gradient of the polynomial."""

import functools
import itertools
import operator
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from diffbayes.autodiff.noisy import Arrays, unfolded, without_regressions
from diffbayes.autodiff.order import Order, compute_elim_order, plan_steps
from diffbayes.autodiff.polynomial import flat_operands
from diffbayes.autodiff.scaled import log_total
from diffbayes.autodiff.tape import Tape, make_tape
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.labels import is_missing
from diffbayes.network import DAG, BayesNet, Label, Labels, Structure
from diffbayes.network.nodes.noisy import NoisyNode


def make_evidence_vectors(cardinality: Mapping[Label, int], evidence: Arrays) -> dict[Label, jax.Array]:
    """For each variable, a one-hot vector if it is observed and ones if not. The indices may be traced."""
    return {name: jnp.asarray(vector) for name, vector in _indicators(cardinality, evidence).items()}


def _indicators(cardinality: Mapping[Label, int], evidence: Arrays) -> dict[Label, Any]:
    names = Labels(cardinality, "variable")
    known = {name: at for name, at in evidence.items() if isinstance(at, jax.Array) or not is_missing(at)}
    given = {names.spelled(name): index for name, index in known.items()}
    vectors = {}
    for name, states in cardinality.items():
        index = given.get(name, -1)
        if not isinstance(index, jax.core.Tracer) and not (
            hasattr(index, "__index__") and -1 <= operator.index(index) < states
        ):
            raise ValueError(
                f"the evidence on {name!r} must be an index from -1 to {states - 1}, not {index!r}"
            )
        vectors[name] = ((index == np.arange(states)) | (index == -1)).astype(float)
    return vectors


def marginal_probs(
    dag: Structure,
    params: Arrays,
    evidence: Arrays,
    elim_order: Order | None = None,
    *,
    likelihoods: Arrays | None = None,
) -> tuple[jax.Array, dict[Label, jax.Array]]:
    """P(evidence), and each variable's posterior, which is right even where P(evidence) underflows.

    `likelihoods` has a weight for each state of some variables.
    Impossible evidence raises ImpossibleEvidenceError; under `jit` or `vmap` it gives 0 and NaN.
    """
    variables = DAG(dag)
    dag, params = unfolded(variables, params)
    tape = make_tape(plan_steps(dag, params, elim_order))
    sizes = {name: len(params[name]) for name in dag}
    owners = np.arange(len(sizes)).repeat(list(sizes.values()))
    vectors = _indicators(sizes, evidence)
    names = Labels(dag, "variable")
    for name, likelihood in (likelihoods or {}).items():
        if likelihood is not None:
            v = names.spelled(name)
            vector = np.asarray(likelihood) if isinstance(likelihood, list | tuple) else likelihood
            if np.shape(vector) != (sizes[v],):
                raise ValueError(
                    f"{v!r} has {sizes[v]} states, but its likelihood has shape {np.shape(vector)}"
                )
            vectors[v] = vectors[v] * vector
    logarithm, flat = _posteriors(*tape, *flat_operands(dag, params, vectors), owners)
    if not isinstance(logarithm, jax.core.Tracer) and logarithm == -jnp.inf:
        raise ImpossibleEvidenceError("the evidence is impossible (it has probability zero)")
    starts = zip(variables, itertools.accumulate(sizes.values(), initial=0), strict=False)
    return jnp.exp(logarithm), {name: lax.dynamic_slice_in_dim(flat, at, sizes[name]) for name, at in starts}


@functools.partial(jax.jit, static_argnums=1)
def _posteriors(
    tape: Tape, pool_size: int, entries: Any, weights: Any, exponents: Any, owners: Any
) -> tuple[jax.Array, jax.Array]:
    logarithm, derivatives = jax.value_and_grad(log_total, 3)(tape, pool_size, entries, weights, exponents)
    shares = weights * derivatives
    return logarithm, shares / jax.ops.segment_sum(shares, owners, len(owners))[owners]


class BayesNetInfAutoDiff:
    """Checks the network and plans once; the first call of `infer_marginals` compiles, for any evidence.

    >>> tables = {"A": [0.5, 0.5], "B": [[0.75, 0.25], [0.25, 0.75]]}
    >>> model = BayesNetInfAutoDiff({"A": [], "B": ["A"]}, tables)
    >>> model.infer_marginals({"B": 0})["A"].tolist()
    [0.75, 0.25]
    """

    def __init__(self, dag: Structure, params: Arrays) -> None:
        nodes = [table for table in params.values() if isinstance(table, NoisyNode)]
        states = {p: cause.states for node in nodes for p, cause in node.causes.items()}
        self._net = BayesNet(dag, without_regressions(params), states)
        self._order = compute_elim_order(dag, self._net.definitions)

    def infer_marginals(self, evidence: Arrays, likelihoods: Arrays | None = None) -> dict[Label, jax.Array]:
        """Each variable's posterior."""
        return marginal_probs(
            self._net, self._net.definitions, evidence, self._order, likelihoods=likelihoods
        )[1]
