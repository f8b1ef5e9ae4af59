"""Circuits against one dense product."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from diffbayes.contraction import paths, sums
from diffbayes.contraction.batch import Batch
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.kernels.contraction.terms import evaluate, unroll
from tests.contraction.dense import Dense

seeds, LIMITS = st.integers(0, 100_000), Limits(1e9, 600, 1)


def circuit_of(problem):
    return paths.circuit_of(problem.graph, problem.tree, problem.entries, problem.limits.memory)


def circuit_marginals(circuit, weights):
    log_total = evaluate(*circuit, states := weights.copy())
    return None if math.isnan(log_total) else sums.ContractionResult(log_total, states, None)


@given(seeds, st.sampled_from([0, 20]))
def test_marginals_are_shares_of_the_dense_product(seed, spread):
    dense = Dense(seed, spread)
    problem, product = dense.problem(), dense.product()
    unrolled = unroll(problem.graph, problem.tree, problem.entries)
    result = circuit_marginals(unrolled, dense.weights)
    if not product.any():
        assert result is None or result.log_total == -math.inf
        return
    assert result.log_total == pytest.approx(math.log(product.sum()) + dense.log_scale, abs=1e-11)
    shares = [dense.onto(leaf, product) for leaf in range(len(dense.scopes), len(dense.leaves))]
    np.testing.assert_allclose(result.states, np.concatenate(shares) / product.sum(), rtol=1e-10)


@given(seeds)
def test_entries_that_are_weights_get_their_marginals(seed):
    dense = Dense(seed, least_size=500)
    problem, product = dense.problem(), dense.product()
    assume(product.any())
    unrolled = unroll(problem.graph, problem.tree, np.empty(0))
    log_total, found, _ = circuit_marginals(unrolled, np.append(dense.weights, problem.entries))
    result = sums.ContractionResult(log_total, *np.split(found, [len(dense.weights)]))
    dense.check(result, [dense.onto(leaf, product) / product.sum() for leaf in range(len(dense.leaves))])


@given(seeds, st.sampled_from([1, 17, 70]))
def test_rows_are_shares_of_the_dense_product(seed, count):
    dense = Dense(seed)
    problem, rng, factors = dense.problem(threads=2), dense.rng, len(dense.scopes)
    observed, targets = np.flatnonzero(rng.random(len(dense.sizes)) < 0.6), rng.random(len(dense.sizes)) < 0.7
    indices = rng.integers(-1, problem.graph.sizes[observed], (count, len(observed)))
    batch = Batch(problem, observed, indices, problem.leaves(False, targets), None)
    batch.circuit = lambda: unroll(problem.graph, problem.tree, problem.entries)
    with mock.patch.object(paths, "CHOICE_COST", math.inf):
        result = batch.sums()
    for row in {0, count // 2, count - 1}:
        given = dict(zip(observed, indices[row], strict=True))
        dense.values[factors:] = [
            (np.arange(n) == given.get(v)) | (given.get(v, -1) < 0) for v, n in enumerate(dense.sizes)
        ]
        product = dense.product()
        shares = [dense.onto(factors + v, product) for v in np.flatnonzero(targets)]
        assert math.exp(result.log_totals[row]) == pytest.approx(product.sum(), rel=1e-11, abs=0)
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(result.states[:, row], np.concatenate([[], *shares]) / product.sum())


def test_zeros_have_no_terms():
    dense, sparse = (Problem([9, 9], [[0, 1]], [table], LIMITS) for table in (np.ones((9, 9)), np.eye(9)))
    assert len(circuit_of(sparse).terms) <= 19 < 81 <= len(circuit_of(dense).terms)


@pytest.mark.parametrize("extreme", [1e-200, 1e200])
def test_numbers_that_could_leave_the_range_are_left_to_the_sweeps(extreme):
    table = np.array([extreme, 1.0])
    assert circuit_of(Problem([2], [[0], [0]], [table, table], LIMITS)) is None
    assert circuit_of(Problem([2, 2], [[0], [1]], [table, table], LIMITS)) is None
    unrolled = circuit_of(Problem([2], [[0]], [table], LIMITS))
    assert circuit_marginals(unrolled, np.ones(2)).states == pytest.approx(table / table.sum(), abs=0)
    assert circuit_marginals(unrolled, table) is None
