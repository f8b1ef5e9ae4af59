"""`rank_observations` on networks with numeric nodes, against closed forms and quadrature."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

import diffbayes as db


def network(**formulas):
    b = db.NetworkBuilder()
    b.add("kind", ["a", "b"], table=[0.7, 0.3])
    for name, formula in formulas.items():
        b.add(name, formula=formula)
    return b.build()


def entropy(density, low, high):
    return integrate.quad(lambda x: -density(x) * math.log2(density(x)), low, high, limit=200)[0]


def test_normal_numbers_share_their_squared_correlation():
    net = network(
        x="normal(3, 2)", near="normal(x, 0.1)", far="normal(-x, 4)", twice="2 * x", seen="normal(x, 2)"
    )
    ranked = db.rank_observations(net, "x", {"seen": 1.0})
    assert list(ranked.index) == ["twice", "near", "far", "kind"]
    assert ranked["share"].tolist() == pytest.approx([1, 2 / 2.01, 2 / 18, 0], rel=3e-3)
    assert ranked["bits"].tolist() == pytest.approx(
        [math.inf, math.log2(201) / 2, math.log2(9 / 8) / 2, 0], rel=3e-3
    )


def test_a_state_and_a_number_tell_each_other_as_much():
    net = network(x="normal(0 if kind == 'a' else 2, 1)")
    mixed = entropy(lambda x: 0.7 * stats.norm.pdf(x) + 0.3 * stats.norm.pdf(x, 2), -9, 11)
    expected = mixed - stats.norm.entropy() / math.log(2)
    assert db.rank_observations(net, "kind").loc["x", "bits"] == pytest.approx(expected, rel=3e-3)
    assert db.rank_observations(net, "x").loc["kind", "bits"] == pytest.approx(expected, rel=3e-3)


def test_skewed_numbers_and_a_rare_condition():
    net = network(x="lognormal(0, 1)", y="lognormal(log(x), 0.5)", high="x > 12")
    rare = stats.norm.sf(math.log(12))
    bits = db.rank_observations(net, "x")["bits"]
    assert bits["y"] == pytest.approx(math.log2(5) / 2, rel=0.01)
    assert bits["high"] == pytest.approx(stats.entropy([rare, 1 - rare], base=2), rel=0.01)
    assert db.rank_observations(net, "high").loc["x", "share"] == pytest.approx(1, rel=0.01)


def test_counts():
    net = network(n="poisson(1 if kind == 'a' else 3)", found="binomial(n, 0.5)")
    counts = np.arange(40)
    prior = 0.7 * stats.poisson.pmf(counts, 1) + 0.3 * stats.poisson.pmf(counts, 3)
    joint = stats.binom.pmf(counts[:, None], counts, 0.5) * prior
    expected = sum(stats.entropy(p, base=2) for p in (prior, joint.sum(axis=1)))
    expected -= stats.entropy(joint.ravel(), base=2)
    assert db.rank_observations(net, "n").loc["found", "bits"] == pytest.approx(expected, rel=0.01)


def test_a_number_is_the_only_target():
    with pytest.raises(ValueError, match="'x' is a number"):
        db.rank_observations(network(x="normal(0, 1)"), ["x", "kind"])
