"""`joint`, `mpe`, `map`, `sample` and `gradients`."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from tests.helpers import enumerate_joint, grid, marginal, naive_bayes, possible_evidence, random_network

seeds = st.integers(0, 100_000)


def case(seed, **shape):
    net = random_network(seed, **shape)
    evidence, rng = possible_evidence(net, seed, 0.3), np.random.default_rng(seed)
    asked = rng.permutation(net.variables)[: rng.integers(0, 5)].tolist()
    return net, evidence, enumerate_joint(net, evidence), asked


@given(seeds)
def test_the_joint_has_its_axes_in_the_order_asked(seed):
    net, evidence, joint, asked = case(seed, variables=7)
    np.testing.assert_allclose(
        db.Engine(net).joint(asked, evidence), marginal(net, joint, *asked) / joint.sum(), 0, 1e-12
    )


@given(seeds)
def test_mpe_and_map_are_the_largest_and_have_the_probability_reported(seed):
    net, evidence, joint, asked = case(seed, variables=8, most_states=4)
    engine = db.Engine(net)
    for best, variables in [(engine.mpe(evidence), net.variables), (engine.map(asked, evidence), asked)]:
        assert list(best.assignment) == list(variables)
        table = marginal(net, joint, *variables)
        own = table[tuple(net.states[v].index(state) for v, state in best.assignment.items())]
        assert math.exp(best.log_probability) == pytest.approx(table.max(), rel=1e-12) == own


def test_tied_assignments_are_consistent():
    parents = {at: [at - 1] if at else [] for at in range(30)}
    net = db.BayesNet(parents, {at: [[0, 1], [1, 0]] if at else [0.5, 0.5] for at in parents})
    states = list(db.Engine(net).mpe().assignment.values())
    assert states in ([0, 1] * 15, [1, 0] * 15)


def test_map_in_slices_is_the_same():
    net, asked = grid(6), [(row, column) for row in (1, 4) for column in range(6)]
    expected = db.Engine(net).joint(asked, {(5, 5): 0})
    best = db.Engine(net, 250_000).map(asked, {(5, 5): 0})
    assert tuple(best.assignment.values()) == np.unravel_index(expected.argmax(), expected.shape)


def test_what_cannot_fit_is_refused():
    engine = db.Engine(naive_bayes(80))
    for query in (engine.map, engine.joint):
        with pytest.raises(db.TooLargeError, match="memory"):
            query(range(80))


def assert_frequencies(draws, net, joint):
    counts = np.zeros(joint.shape)
    np.add.at(counts, tuple(draws[v].map(net.states[v].index).to_numpy(int) for v in net.variables), 1)
    expected = len(draws) * joint / joint.sum()
    assert not counts[expected == 0].any()
    assert (np.abs(counts - expected) <= 5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize("seed", range(12))
def test_draws_have_the_posterior_frequencies(seed):
    net, evidence, joint, _ = case(seed, variables=5)
    assert_frequencies(db.Engine(net).sample(20_000, evidence, seed), net, joint)


def test_draws_from_slices_have_the_posterior_frequencies():
    table = np.random.default_rng(0).random((12, 12, 12)) ** 4
    net = db.MarkovNet(dict.fromkeys("abc", range(12)), [(list("abc"), table)])
    engine = db.Engine(net, 12_000)
    assert engine._compiled.problem.job(np.ones(engine.net._state_count)).halved
    assert_frequencies(engine.sample(200_000, seed=0), net, table)


def test_draws_are_right_under_thousands_of_findings():
    draws = db.Engine(naive_bayes(2000)).sample(3000, {at: at // 1000 for at in range(2000)}, seed=0)
    assert draws["c"].mean() == pytest.approx(0.7, abs=0.04)


def test_a_seed_repeats_the_draws_and_any_width_can_be_sampled():
    engine = db.Engine(grid(70))
    first, again, other = (engine.sample(5, {(1, 1): 0}, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@given(seeds)
def test_gradients_agree_with_finite_differences(seed):
    net, evidence, joint, _ = case(seed, variables=4)
    gradients = db.Engine(net).gradients(evidence)
    for at, v in enumerate(net.variables):
        others = {u: state for u, state in evidence.items() if u != v}
        expected = marginal(net, enumerate_joint(net, others), v) / joint.sum()
        np.testing.assert_allclose(gradients.indicators[v], expected, 1e-11, 1e-12)
        for entry in np.ndindex(net.tables[v].shape):
            moved = net.tables[v].copy()
            moved[entry] += 1  # P(e) is linear in each entry, so any step is exact
            factors = [*net.factors[:at], (net.factors[at][0], moved), *net.factors[at + 1 :]]
            change = enumerate_joint(db.MarkovNet(net.states, factors), evidence).sum() / joint.sum() - 1
            assert gradients.tables[v][entry] == pytest.approx(change, rel=1e-10, abs=1e-12)


@pytest.mark.parametrize(
    "ask",
    [
        lambda engine, evidence: engine.joint(["smoke"], evidence),
        lambda engine, evidence: engine.map(["smoke"], evidence),
        lambda engine, evidence: engine.sample(1, evidence),
        db.Engine.mpe,
        db.Engine.gradients,
    ],
)
def test_every_query_refuses_impossible_evidence(ask):
    with pytest.raises(db.ImpossibleEvidenceError):
        ask(db.Engine(db.examples.asia()), {"either": "yes", "lung": "no", "tub": "no"})
