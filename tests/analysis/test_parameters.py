import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_network


def answer_with(net, evidence, row, value):
    """P(v0 = s0 | evidence) with one entry set to `value` and the rest of its column scaled."""
    table = net.tables[row.variable].copy()
    given = dict(part.split("=") for part in row.given.split(", ") if part)
    column = table[(slice(None), *(net.states[p].index(given[p]) for p in net.parents[row.variable]))]
    own = np.array(net.states[row.variable]) == row.state
    assert column[own] == row.value
    rest = column[~own] if column[~own].any() else np.ones(len(column) - 1)
    column[~own], column[own] = rest / rest.sum() * (1 - value), value
    changed = db.BayesNet(net.parents, {**net.tables, row.variable: table}, net.states)
    weights = marginal(net, enumerate_joint(changed, evidence), "v0")
    return weights[0] / weights.sum()


def case(seed):
    net = random_network(seed, 4, most_parents=2)
    return net, {v: s for v, s in possible_evidence(net, seed).items() if v != "v0"}


@settings(max_examples=30)
@given(st.integers(0, 100_000))
def test_derivatives_agree_with_finite_differences_at_zeros_and_ones_too(seed):
    net, evidence = case(seed)
    frame = db.sensitivity(db.Engine(net), "v0", "s0", evidence)
    assert len(frame) == sum(table.size for table in net.tables.values())
    assert frame["derivative"].abs().is_monotonic_decreasing
    for row in frame.itertuples():
        if len(net.states[row.variable]) == 1:
            assert row.derivative == 0
            continue
        step = 1e-8 if row.value < 0.5 else -1e-8
        change = answer_with(net, evidence, row, row.value + step) - frame.attrs["probability"]
        assert row.derivative == pytest.approx(change / step, rel=1e-3, abs=1e-6)


@settings(max_examples=30)
@given(st.integers(0, 100_000), st.sampled_from([0.13, 0.5, 0.87]))
def test_a_change_is_offered_exactly_when_it_reaches_the_goal(seed, goal):
    net, evidence = case(seed)
    frame = db.sensitivity(db.Engine(net), "v0", "s0", evidence, goal=goal)
    assert frame["change"].abs().dropna().is_monotonic_increasing
    for row in frame.itertuples():
        if not np.isnan(row.change):
            assert answer_with(net, evidence, row, row.new_value) == pytest.approx(goal)
        elif len(net.states[row.variable]) > 1:
            ends = [answer_with(net, evidence, row, value) for value in (1e-7, 1 - 1e-7)]
            assert not min(ends) < goal < max(ends)


def test_an_entry_next_to_one_keeps_its_digits():
    net = db.BayesNet({"a": []}, {"a": [1 - 4e-15, 1e-15, 3e-15]})
    assert db.sensitivity(db.Engine(net), "a", 2).set_index("state")["derivative"][0] == pytest.approx(-0.75)


def test_a_goal_must_be_a_probability():
    with pytest.raises(ValueError, match="probability"):
        db.sensitivity(db.Engine(db.examples.asia()), "lung", "yes", goal=1.5)


def test_a_ruled_out_state_that_is_far_likelier_leaves_every_derivative_finite():
    tables = {"t": [0.5, 0.5], "x": np.eye(2)} | dict.fromkeys(range(170), ((0.01, 0.9), (0.99, 0.1)))
    engine = db.Engine(db.BayesNet({v: [] if v == "t" else ["t"] for v in tables}, tables))
    frame = db.sensitivity(engine, "t", 0, dict.fromkeys(["x", *range(170)], 0))
    assert np.isfinite(frame["derivative"]).all()
    assert frame[frame["derivative"] != 0][["variable", "given"]].to_numpy().tolist() == [["x", "t=1"]] * 2


@pytest.mark.parametrize("tiny", [1e-5, 1e-20, 1e-200])
def test_tiny_entries_get_the_values_that_reach_the_goal(tiny):
    net = db.BayesNet({"t": [], "x": ["t"]}, {"t": [tiny, 1 - tiny], "x": [[1, 2 * tiny], [0, 1 - 2 * tiny]]})
    frame = db.sensitivity(db.Engine(net), "t", 0, {"x": 0}, goal=0.9).dropna()
    assert (frame["change"] != 0).all()
    found = frame[frame["state"] == 0].set_index(["variable", "given"])["new_value"] / tiny
    assert found.to_dict() == pytest.approx({("t", ""): 18, ("x", "t=1"): 1 / 9}, rel=1e-3)


def test_a_huge_table_takes_little_more_memory_than_its_rows():
    table = np.random.default_rng(0).random([2] * 16)
    net = db.BayesNet(
        {at: range(15 * (at == 15)) for at in range(16)},
        dict.fromkeys(range(15), (0.5, 0.5)) | {15: table / table.sum(0)},
    )
    engine = db.Engine(net)
    db.sensitivity(engine, 0, 0, {15: 0})
    tracemalloc.start()
    frame = db.sensitivity(engine, 0, 0, {15: 0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * frame.memory_usage(deep=True).sum()


@given(st.integers(0, 100_000))
def test_derivatives_in_plain_numbers_are_those_in_logarithms_which_a_goal_takes(seed):
    net, evidence = case(seed)
    plain, in_logs = (
        db.sensitivity(db.Engine(net), "v0", "s0", evidence, goal=goal)
        .set_index(["variable", "state", "given"])["derivative"]
        .to_dict()
        for goal in (None, 0.5)
    )
    assert plain == pytest.approx(in_logs, rel=1e-9, abs=1e-14)
