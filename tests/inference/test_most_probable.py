import numpy as np
import pytest
from numpy.testing import assert_allclose

import diffbayes as db
from tests.helpers import (
    enumerate_joint,
    grid,
    marginal,
    possible_evidence,
    random_network,
    random_noisy_network,
)


def check(net, ranked, table, k):
    expected = np.sort(table[table > 0])[::-1][:k]
    places = [tuple(net.states[v].index(s) for v, s in each.assignment.items()) for each in ranked]
    assert len(set(places)) == len(expected)
    assert_allclose([table[at] for at in places], expected)
    assert_allclose([each.log_probability for each in ranked], np.log(expected), atol=1e-12)


@pytest.mark.parametrize("make", [random_network, random_noisy_network])
@pytest.mark.parametrize("seed", range(25))
def test_the_k_best_agree_with_enumeration(make, seed):
    net = make(seed, 7)
    engine, evidence = db.Engine(net), possible_evidence(net, seed, 0.25)
    joint, some = enumerate_joint(net, evidence), list(net.variables[::-2])
    for k in (1, 7, 200):
        check(net, engine.mpe(evidence, k=k), joint, k)
        check(net, engine.map(some, evidence, k=k), marginal(net, joint, *some), k)
    assert engine.mpe(evidence, k=1) == [engine.mpe(evidence)]


@pytest.mark.both_sweeps
def test_ties_give_each_state_once():
    net = db.BayesNet(
        {"a": [], "b": ["a"], "c": []}, {"a": [0.5] * 2, "b": np.full((3, 2), 1 / 3), "c": [0.5] * 2}
    )
    check(net, db.Engine(net).mpe(k=20), enumerate_joint(net), 20)


def test_the_k_best_of_a_query_in_parts():
    net = grid(3, states=4)
    engine = db.Engine(net, 0.7 * db.Engine(net).plan.memory)
    check(net, engine.mpe(k=30), enumerate_joint(net), 30)


def test_refusals():
    engine = db.Engine(db.examples.asia())
    with pytest.raises(ValueError, match="`k` must be at least 1"):
        engine.mpe(k=0)
    with pytest.raises(db.TooLargeError, match="can be listed"):
        engine.mpe(k=10**9)
    with pytest.raises(db.ImpossibleEvidenceError):
        engine.mpe({"lung": "yes", "either": "no"}, k=3)
