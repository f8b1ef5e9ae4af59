"""Every way of running a plan, on tables large enough to fill vectors, against one dense product."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from diffbayes.contraction import batch, paths, plain, sums
from diffbayes.contraction.assignments import largest_terms
from diffbayes.contraction.paths import memory_of
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.contraction.problem import Problem
from diffbayes.errors import TooLargeError
from diffbayes.runtime import warmup
from tests.contraction.dense import Dense

seeds = st.integers(0, 100_000)


@pytest.fixture(params=["linear", "logs", "sliced", "numpy", "numpy in logs"], scope="module")
def make(request):
    """Gives the problem of a `Dense`, set up to run in one of five ways."""

    def build(dense):
        warmup.is_over = not request.param.startswith("numpy")  # until the test ends
        paths.allowance.covers = lambda cost: True
        if request.param != "sliced":
            return dense.problem()
        tree = dense.problem().tree
        return dense.problem(memory_of(tree) - 12 * tree.entries.sum() + 4000, threads=2)

    with (
        mock.patch.object(sums, "sweep", (lambda *_: False) if request.param == "logs" else sums.sweep),
        mock.patch.object(
            plain, "NUMBERS", plain.LOGS if request.param == "numpy in logs" else plain.NUMBERS
        ),
    ):
        yield build


@given(seeds, st.sampled_from([0, 250]))
def test_marginals_are_shares_of_the_dense_product(make, seed, spread):
    dense = Dense(seed, spread)
    problem, product = make(dense), dense.product()
    result = sums.marginals(problem, dense.weights, None, problem.leaves(True, True))
    if not product.any():
        assert result.log_total == -math.inf
        return
    assert result.log_total == pytest.approx(math.log(product.sum()) + dense.log_scale, abs=1e-11)
    dense.check(result, [dense.onto(leaf, product) / product.sum() for leaf in range(len(dense.leaves))])


@given(seeds, st.sampled_from([0, 100]), st.sampled_from([2, 4]), st.booleans())
def test_one_call_gives_the_marginals_of_what_it_peels_reads_off_and_anneals(seed, spread, widest, anneals):
    dense = Dense(seed, spread, widest=widest)
    factors, rng = len(dense.scopes), dense.rng
    dense.values[factors:] = [np.ceil(own) if rng.random() < 0.8 else own for own in dense.values[factors:]]
    problem, product = dense.problem(), dense.product()
    assume(product.any())
    planned, _ = problem.cheap_cases
    problem.cheap_cases = planned._replace(least_annealed=0.0 if anneals else math.inf), 1 << 21
    weights, targets = np.concatenate(dense.values[factors:]), rng.random(len(dense.sizes)) < 0.7
    (log_total,), (states,) = sums.cheap_marginals(
        problem, weights[None], problem.all_leaves[None].copy(), problem.leaves(False, targets)
    )
    assert log_total == pytest.approx(math.log(product.sum()) + dense.log_scale, abs=1e-11)
    shares = np.concatenate([dense.onto(factors + v, product) for v in range(len(targets))]) / product.sum()
    asked = targets.repeat(dense.sizes)
    np.testing.assert_allclose(states[asked], shares[asked], rtol=1e-10)


@given(seeds, st.sampled_from([0, 250]))
def test_derivatives_are_the_product_of_the_other_leaves_even_if_the_sum_is_zero(make, seed, spread):
    dense = Dense(seed, spread)
    problem = make(dense)
    logs = sums.log_derivatives(problem, dense.weights, None, problem.leaves(True, True))
    own = np.repeat(dense.powers, [table.size for table in dense.values[: len(dense.scopes)]]) * math.log(10)
    states, entries = logs.states - dense.log_scale, logs.entries[: len(own)] - dense.log_scale + own
    expected = [dense.onto(leaf, dense.product(without=leaf)) for leaf in range(len(dense.leaves))]
    dense.check(sums.ContractionResult(0, np.exp(states), np.exp(entries)), expected)


@given(seeds)
def test_derivatives_by_findings_are_the_same_in_parts(seed):
    dense = Dense(seed)
    problem, wanted = dense.problem(), dense.problem().leaves(False, True)
    problem.tree = problem.tree._replace(reducible=problem.tree.cost)
    falling = [(1e12, 1e12), (1e10, 1e10), (1e8, 0)]
    with mock.patch.object(problem, "cut_cost", side_effect=falling):
        logs = sums.log_derivatives(problem, dense.weights, None, wanted)
    indicators = range(len(dense.scopes), len(dense.leaves))
    expected = np.concatenate([dense.onto(leaf, dense.product(without=leaf)) for leaf in indicators])
    np.testing.assert_allclose(np.exp(logs.states), expected, rtol=1e-10)
    assert math.exp(logs.log_total) == pytest.approx(dense.product().sum())


@given(seeds)
def test_the_largest_term_is_found(make, seed):
    dense = Dense(seed)
    product, best = dense.product(), largest_terms(make(dense), dense.weights, None, None, 1)
    if product.any():
        assert math.exp(best[0][0]) == pytest.approx(product.max()) == product[tuple(best[0][1])]
    else:
        assert best == []


@pytest.mark.parametrize("lane_cost", [1.0, 1e30], ids=["lanes", "one by one"])
@given(seeds, st.sampled_from([0, 250]), st.sampled_from([1, 17, 70]), st.booleans())
def test_rows_give_what_single_cases_do(lane_cost, seed, spread, count, with_tables):
    dense = Dense(seed, spread)
    problem, rng = dense.problem(threads=2), dense.rng
    observed = np.flatnonzero(rng.random(len(dense.sizes)) < 0.6)
    indices = rng.integers(-1, problem.graph.sizes[observed], (count, len(observed)))
    targets, shares = rng.random(len(dense.sizes)) < 0.5, rng.random(count)
    wanted = problem.leaves(with_tables, targets)
    with mock.patch.object(paths, "_lane_cost", return_value=lane_cost):
        result = batch.Batch(problem, observed, indices, wanted, None, shares).sums()
    entries = np.zeros(len(problem.entries) if with_tables else 0)
    for row, cells in enumerate(indices):
        given = dict(zip(observed, cells, strict=True))
        parts = [(np.arange(n) == given.get(v)) | (given.get(v, -1) < 0) for v, n in enumerate(dense.sizes)]
        single = sums.marginals(problem, np.concatenate(parts).astype(float), None, wanted)
        assert result.log_totals[row] == pytest.approx(single.log_total, abs=1e-11)
        states = single.states[np.repeat(targets, dense.sizes)] if single.log_total > -math.inf else np.nan
        np.testing.assert_allclose(result.states[:, row], states, atol=1e-12)
        entries += shares[row] * single.entries[: len(entries)]
    np.testing.assert_allclose(result.entries, entries, atol=1e-11)


@given(seeds)
def test_steps_of_many_tiles_give_the_dense_products_shares_and_its_largest_term(seed):
    dense = Dense(seed, least_size=60_000, widest=9)
    problem, product = dense.problem(), dense.product()
    assume(product.any())
    result = sums.marginals(problem, dense.weights, None, problem.leaves(True, True))
    dense.check(result, [dense.onto(leaf, product) / product.sum() for leaf in range(len(dense.leaves))])
    assert product[tuple(largest_terms(problem, dense.weights, None, None, 1)[0][1])] == pytest.approx(
        product.max()
    )


def test_one_table_may_span_more_than_float64_can_rescale():
    tables = [np.array([1e300, 1e-300]), np.array([5e-324, 1e300])]
    problem = Problem([2], [[0], [0]], tables, Limits(1e9, 600, 1))
    result = sums.marginals(problem, np.ones(2), None, problem.leaves(False, True))
    assert result.states == pytest.approx([5e-324 * 1e300, 1], rel=1e-9, abs=0)


def test_a_limit_that_no_slice_meets_is_refused():
    dense = Dense(1)
    with pytest.raises(TooLargeError, match=r"needs .* of memory \(memory_limit is 100 bytes\)"):
        dense.problem(memory=100).job(np.ones(len(dense.weights)), keep_zeros=True)
