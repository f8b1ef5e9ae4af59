import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax
from sklearn.tree import DecisionTreeRegressor

from diffbayes.classifiers.fitted.networks import tree_network
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.sample import Sample
from diffbayes.classifiers.training.trees import fit_boosted, fit_forest
from diffbayes.data.schema import Column, Schema
from diffbayes.kernels.classifiers.splitting import CHILD, FEATURE, HIGH, TreeRows, TreeSpec, grow_tree
from tests.helpers import enumerate_joint, marginal


def fine_data(X, y, categories=None):
    categories = categories or [None] * X.shape[1]
    fine = FineData.of(Sample(X, categories, y.astype(np.int32), int(y.max()) + 1, np.ones(len(y))))
    return fine.with_rows(fine.data)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from([fit_forest, fit_boosted]))
def test_missing_values_are_summed_out_of_a_tree_as_by_enumeration(seed, classes, fit):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (80, 3)).astype(float)
    y = (X.sum(axis=1) + rng.integers(0, 2, 80)) % classes
    fine = fine_data(np.where(rng.random(X.shape) < 0.1, np.nan, X), y, [None, 4, None])
    trees = fit(fine, 2, rng).members
    schema = Schema(tuple(Column(name, "category", (0, 1, 2, 3)) for name in "abc"), None)
    net = tree_network(trees, 1, schema, "y", range(classes), fine.prior)
    states = np.where(np.arange(16)[:, None] >> np.arange(3) & 1, -1, X[:16]).astype(np.int32)
    found = softmax(trees.scores(states, np.array([0.0, 1.0])) + np.log(fine.prior), axis=1)
    for row, posterior in zip(states.tolist(), found, strict=True):
        findings = {name: state for name, state in zip("abc", row, strict=True) if state >= 0}
        expected = marginal(net, enumerate_joint(net, findings), "y")
        np.testing.assert_allclose(posterior, expected / expected.sum(), rtol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_a_full_search_splits_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(0, 12, (300, 4)), rng.uniform(1, 2, 300)
    y = np.sin(X[:, :3] / 3) * X[:, 1:] + rng.normal(size=(300, 3))
    targets = (np.column_stack([np.ones(300), y]) * weights[:, None]).astype(np.float32)
    rows, gains = TreeRows(X.T.astype(np.int8, order="C"), np.zeros(4, bool), targets, 3), np.zeros(4)
    nodes = grow_tree(rows, TreeSpec(3, 8, 4, 100, 0.5, 0.0), np.ones(1, np.uint64), gains)
    peer = DecisionTreeRegressor(max_depth=3).fit(X, y, weights)
    assert (nodes[0, FEATURE], nodes[0, HIGH] + 0.5) == (peer.tree_.feature[0], peer.tree_.threshold[0])
    assert (nodes[:, CHILD] == 0).sum() == peer.get_n_leaves()
    np.testing.assert_allclose(gains / gains.sum(), peer.feature_importances_, atol=1e-5)


def test_boosted_networks_and_their_offsets_multiply_to_the_odds_that_were_fitted():
    counts = np.array([[900, 60, 40], [100, 300, 600]])
    X, y = np.repeat([0.0, 1.0], 1000)[:, None], np.repeat(np.tile(range(3), 2), counts.ravel())
    fine = fine_data(X, y)
    trees, offsets, _ = fit_boosted(fine, 60, np.random.default_rng(0))
    scores = trees.scores(np.array([[0], [1]], np.int32), np.ones(60)) + offsets + np.log(fine.class_shares)
    np.testing.assert_allclose(log_softmax(scores, axis=1), np.log(counts / 1000), atol=0.01)


@pytest.mark.parametrize("fit", [fit_forest, fit_boosted])
def test_a_tree_learns_nothing_from_which_values_are_missing(fit):
    rng, y = np.random.default_rng(0), np.arange(4000) % 2
    X = np.column_stack([rng.integers(0, 4, 4000), rng.normal(size=4000)])
    X[(y == 1) & (rng.random(4000) < 0.8), 0] = np.nan
    fine = fine_data(X, y)
    trees, offsets, _ = fit(fine, 20, rng)
    for first in (np.nan, 0, 1, 2, 3):
        states = fine.bins.states(np.column_stack([np.full(500, first), X[:500, 1]]))
        scores = trees.scores(states, np.full(20, 1 / 20 if fit is fit_forest else 1.0)) + offsets
        assert softmax(scores, axis=1)[:, 1].mean() == pytest.approx(0.5, abs=0.15)
