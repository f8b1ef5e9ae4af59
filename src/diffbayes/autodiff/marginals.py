"""Posteriors as the gradient of the polynomial."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from diffbayes.autodiff.order import Dag, Order, compute_elim_order
from diffbayes.autodiff.polynomial import Arrays, log_evidence
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.network import BayesNet, Label, Labels


def make_evidence_vectors(cardinality: Mapping[Label, int], evidence: Arrays) -> dict[Label, jax.Array]:
    """For each variable, a one-hot vector if it is observed and ones if not. The indices may be traced."""
    names = Labels(cardinality, "variable")
    given = {names.labels[names.index(name)]: index for name, index in evidence.items()}
    vectors = {}
    for name, states in cardinality.items():
        index = given.get(name, -1)
        if not isinstance(index, jax.core.Tracer) and not (
            hasattr(index, "__index__") and -1 <= operator.index(index) < states
        ):
            raise ValueError(
                f"the evidence on {name!r} must be an index from -1 to {states - 1}, not {index!r}"
            )
        vectors[name] = ((jnp.arange(states) == index) | (index == -1)).astype(float)
    return vectors


def marginal_probs(
    dag: Dag, params: Arrays, evidence: Arrays, elim_order: Order | None = None
) -> tuple[jax.Array, dict[Label, jax.Array]]:
    """P(evidence), and each variable's posterior, which is right even where P(evidence) underflows.

    Impossible evidence raises ImpossibleEvidenceError; under `jit` or `vmap` it gives 0 and NaN.
    """
    order = compute_elim_order(dag, params) if elim_order is None else elim_order
    vectors = make_evidence_vectors({name: len(params[name]) for name in dag}, evidence)
    return _labelled(dag, *_posteriors(dag, order, [params[name] for name in dag], list(vectors.values())))


class BayesNetInfAutoDiff:
    """Checks the network and plans once; the first call of `infer_marginals` compiles, for any evidence.

    >>> model = BayesNetInfAutoDiff({"A": [], "B": ["A"]}, {"A": [0.5, 0.5], "B": [[0.75, 0.25], [0.25, 0.75]]})
    >>> model.infer_marginals({"B": 0})["A"].tolist()
    [0.75, 0.25]
    """

    def __init__(self, dag: Dag, params: Arrays) -> None:
        net = BayesNet({name: list(parents) for name, parents in dag.items()}, params)
        self._dag, self._tables = net.parents, [jnp.asarray(table) for table in net.tables.values()]
        self._infer = jax.jit(
            functools.partial(_posteriors, net.parents, compute_elim_order(dag, net.tables))
        )

    def infer_marginals(self, evidence: Arrays) -> dict[Label, jax.Array]:
        vectors = make_evidence_vectors(dict(zip(self._dag, map(len, self._tables), strict=True)), evidence)
        return _labelled(self._dag, *self._infer(self._tables, list(vectors.values())))[1]


def _posteriors(
    dag: Dag, order: Order, tables: list[Any], vectors: list[jax.Array]
) -> tuple[jax.Array, list[Any]]:
    """On lists, since JAX sorts the keys of dictionaries and names need not be comparable."""

    def of_vectors(given: list[jax.Array]) -> jax.Array:
        return log_evidence(
            dag, dict(zip(dag, tables, strict=True)), dict(zip(dag, given, strict=True)), order
        )

    logarithm, derivatives = jax.value_and_grad(of_vectors)(vectors)
    shares = [vector * derivative for vector, derivative in zip(vectors, derivatives, strict=True)]
    return logarithm, [share / share.sum() for share in shares]


def _labelled(
    dag: Dag, logarithm: jax.Array, posteriors: list[Any]
) -> tuple[jax.Array, dict[Label, jax.Array]]:
    if not isinstance(logarithm, jax.core.Tracer) and logarithm == -jnp.inf:
        raise ImpossibleEvidenceError("the evidence is impossible (it has probability zero)")
    return jnp.exp(logarithm), dict(zip(dag, posteriors, strict=True))
