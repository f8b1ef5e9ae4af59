import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from diffbayes.analysis.tornado import tornado_bars
from tests.helpers import enumerate_joint, expanded, marginal, possible_evidence, random_noisy_network


def question(seed):
    net = random_noisy_network(seed, 5)
    target = max(net.variables, key=lambda v: (len(net.states[v]) > 1, len(net.parents[v])))
    evidence = {v: s for v, s in possible_evidence(net, seed, 0.5).items() if v != target}
    return net, target, evidence


def answer_with(net, variable, state, given, value, target, evidence):
    """By enumeration, with one parameter of a noisy node moved and the rest of its column in proportion."""
    node = net.noisy[variable]
    tables = {scope[1:]: table.copy() for scope, table in node.parameters}
    column = tables[tuple(given)][(slice(None), *(net.states[p].index(s) for p, s in given.items()))]
    at = node.states.index(state)
    column *= (1 - value) / (1 - column[at])
    column[at] = value
    changed = net.replace(tables=net.definitions | {variable: node.with_parameters(list(tables.values()))})
    shares = marginal(net, enumerate_joint(changed, evidence), target)
    return shares[0] / shares.sum()


@pytest.mark.parametrize("seed", range(10))
def test_sensitivity_is_to_a_noisy_nodes_own_parameters(seed):
    net, target, evidence = question(seed)
    frame = db.sensitivity(db.Engine(net), target, "s0", evidence, goal=0.5)
    for v, node in net.noisy.items():
        names = {f"{p}={s} alone": {p: s} for p, c in node.causes.items() for s in c.states if s != c.off}
        names["leak"], rows = {}, frame[frame["variable"] == v]
        assert sorted(rows["given"]) == sorted([*names] * len(node.states))
        for row in rows[rows["value"].between(1e-3, 0.999)].itertuples():
            entry = (net, v, row.state, names[row.given])
            low, high = (answer_with(*entry, row.value + step, target, evidence) for step in (-1e-6, 1e-6))
            assert_allclose(row.derivative, (high - low) / 2e-6, atol=1e-7)
            if 0 < row.new_value < 1:
                assert_allclose(answer_with(*entry, row.new_value, target, evidence), 0.5)


def test_a_tornado_swings_a_noisy_nodes_own_parameters():
    checked = 0
    for net, target, evidence in map(question, range(20)):
        for bar in tornado_bars(db.Engine(net), target, "s0", evidence, 2, 10).widest:
            if bar.variable in net.noisy:
                assert bar.phrase == ("from {} alone" if bar.given else "from other causes")
                raised, checked = 2 * bar.value / (1 + bar.value), checked + 1
                assert_allclose(answer_with(net, *bar[:3], raised, target, evidence), bar.raised)
    assert checked > 10


@pytest.mark.parametrize("seed", range(10))
def test_explanations_and_advice_agree_with_the_expanded_tables(seed):
    net, target, evidence = question(seed)
    for analysis in (db.explain, db.rank_observations):
        ours, theirs = (
            analysis(db.Engine(each), target, evidence).select_dtypes(float).sort_index()
            for each in (net, expanded(net))
        )
        assert_allclose(ours.to_numpy(), theirs.to_numpy(), atol=1e-9)


def test_several_targets_are_ranked_for_by_their_joint_states():
    for seed in range(15):
        net = random_noisy_network(seed)
        targets, candidates = list(net.variables[:2]), net.variables[1:5]
        evidence = {v: s for v, s in possible_evidence(net, seed, 0.3).items() if v not in targets}
        joint = enumerate_joint(net, evidence)

        def entropy(*variables, net=net, joint=joint):
            shares = marginal(net, joint / joint.sum(), *variables)
            return -np.sum(shares * np.log2(np.where(shares > 0, shares, 1)))

        frame = db.rank_observations(db.Engine(net), targets, evidence, candidates=candidates)
        assert set(frame.index) == set(candidates) - {*targets, *evidence}
        assert_allclose(frame.attrs["entropy"], entropy(*targets), atol=1e-12)
        expected = [entropy(v) + entropy(*targets) - entropy(v, *targets) for v in frame.index]
        assert_allclose(frame["bits"], expected, atol=1e-12)


def test_advice_that_cannot_be_given():
    engine = db.Engine(db.BayesNet(dict.fromkeys(range(30), ()), dict.fromkeys(range(30), (0.5, 0.5))))
    assert db.rank_observations(engine, 0, candidates=[]).empty
    assert db.rank_observations(engine, range(29))["bits"].to_dict() == {29: 0}
    with pytest.raises(ValueError, match="at least one target"):
        db.rank_observations(engine, [])
    with pytest.raises(ValueError, match="unknown variable 31"):
        db.rank_observations(engine, 0, candidates=[31])
