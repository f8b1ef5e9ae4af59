import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.analysis.tornado import tornado_bars
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_network


def answer_with(net, variable, entry, factor, target, evidence):
    """By enumeration, on a copy of the network in which the entry's odds are multiplied."""
    table = net.tables[variable].copy()
    table[entry] *= factor
    changed = db.BayesNet(net.parents, {**net.tables, variable: table / table.sum(axis=0)}, net.states)
    joint = enumerate_joint(changed, evidence)
    return marginal(net, joint, target)[0] / joint.sum()


@settings(max_examples=20)
@given(st.integers(0, 1000), st.sampled_from([1.5, 2, 10]))
def test_swings_are_the_widest_that_changing_the_network_gives(seed, factor):
    net = random_network(seed, variables=4, most_parents=2)
    evidence, target = possible_evidence(net, seed), net.variables[0]
    evidence.pop(target, None)
    ends, widest = {}, {}
    for v, table in net.tables.items():
        for entry in np.ndindex(table.shape):
            ends[v, entry] = [answer_with(net, v, entry, by, target, evidence) for by in (1 / factor, factor)]
            widest[v, entry[1:]] = max(widest.get((v, entry[1:]), 0), np.ptp(ends[v, entry]))
    found = tornado_bars(db.Engine(net), target, "s0", evidence, factor, 5).widest
    expected = sorted((width for width in widest.values() if width > 1e-11), reverse=True)[:5]
    assert [abs(bar.raised - bar.lowered) for bar in found] == pytest.approx(expected)
    for bar in found:
        entry = tuple(net.states[v].index(s) for v, s in {bar.variable: bar.state, **bar.given}.items())
        assert bar.value == net.tables[bar.variable][entry]
        assert [bar.lowered, bar.raised] == pytest.approx(ends[bar.variable, entry])


@pytest.mark.parametrize("state", ["yes", "no"])
def test_what_is_certain_does_not_swing(state):
    assert tornado_bars(db.Engine(db.examples.asia()), "either", state, {"lung": "yes"}, 2, 5).widest == []
