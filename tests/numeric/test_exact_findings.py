"""Findings on numbers that have no noise of their own, which leave other numbers at exact values."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LIVES = {"a": "exponential(1)", "b": "exponential(3)"}
LOSSES = dict.fromkeys("ab", "exponential(1) if bernoulli(0.5) else 0")
BY_PLAN = 3 / math.exp(1.5) / (3 / math.exp(1.5) + 4 / math.exp(2))


@pytest.mark.parametrize(
    ("formulas", "seen", "value", "at_value", "below"),
    [
        ({**LIVES, "s": "min(a, b)"}, 2, 2, 0.75, 0),
        ({"a": "normal(0.5, 1)", "s": "abs(a)"}, 1, 1, stats.logistic.cdf(1), stats.logistic.cdf(-1)),
        ({"a": "normal(0.5, 1)", "s": "a ** 2"}, 4, 2, stats.logistic.cdf(2), stats.logistic.cdf(-2)),
        ({"a": "gamma(2, 1)", "s": "min(max(a - 1, 0), 9)"}, 2, 3, 1, 0),
        ({"a": "gamma(2, 2)", "k": "bernoulli(0.5)", "s": "max(a - 1 - k, 0)"}, 2, 3, BY_PLAN, 0),
        (
            {"a": "gamma(2, 2)", "k": (["x", "y"], [0.5, 0.5]), "s": "max(a - (1 if k == 'x' else 2), 0)"},
            2,
            3,
            BY_PLAN,
            0,
        ),
        ({**LOSSES, "s": "a + b"}, 3, 3, 0.2, 0.8),
        ({"a": "gamma(4, 1)", "b": "gamma(2, 1)", "c": "gamma(2, 1)", "s": "max(a, b + c)"}, 5, 5, 0.5, 0.5),
        (
            {**dict.fromkeys("abc", "exponential(1)"), "s": "max(max(a, b) + 1, max(a, c) + 1)"},
            3,
            2,
            1 / 3,
            2 / 3,
        ),
    ],
)
def test_a_threshold_right_at_such_a_value(formulas, seen, value, at_value, below):
    tests = {"is_at": f"a == {value}", "is_below": f"a < {value}", "is_at_most": f"a <= {value}"}
    post = db.Engine(network(**formulas, **tests)).query({"s": seen})
    found = [post[v]["yes"] for v in tests]
    assert found == pytest.approx([at_value, below, below + at_value], abs=1e-3)
    alone = db.Engine(network(**formulas)).query({"s": seen})
    assert alone.cdf("a", value) == pytest.approx(below + at_value, abs=1e-3)


def test_an_observed_sum_that_is_written_again():
    post = db.Engine(network(**LIVES, reaches="2 * a >= 8 - 2 * b", s="a + b")).query({"s": 4})
    assert post["reaches"]["yes"] == 1


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 9), min_size=2, max_size=5), st.integers(1, 20), st.sampled_from([-2, 0.5, 3]))
def test_the_first_failure_of_a_series(means, tenths, factor):
    lives = {f"x{at}": f"exponential({mean})" for at, mean in enumerate(means)}
    time = tenths / 10
    net = network(**lives, s=f"{factor} * min({', '.join(lives)}) + 1")
    post = db.Engine(net).query({"s": factor * time + 1}, targets="x0")
    rate = sum(1 / mean for mean in means)
    assert post.mean("x0") == pytest.approx(time + means[0] - 1 / rate, abs=0.005 * means[0])
    assert post.log_evidence == pytest.approx(math.log(rate / abs(factor)) - rate * time, abs=1e-3)


def test_draws_and_the_other_world_given_the_first_failure():
    net = network(**LIVES, s="min(a, b)")
    rows = db.Engine(net).sample(4000, evidence={"s": 2}, seed=0)
    assert (rows[["a", "b"]].min(axis=1) == 2).all()
    assert (rows["a"] == 2).mean() == pytest.approx(0.75, abs=0.03)
    other = db.counterfactual(net, {"s": 2}, do={"a": 1000}, targets=["s"])
    assert other.summary("s").value["mean"] == pytest.approx(2 + 0.75 * 3, abs=0.05)


def test_a_decision_given_the_first_failure():
    builder = db.NetworkBuilder()
    for name, formula in {**LIVES, "s": "min(a, b)"}.items():
        builder.add(name, formula=formula)
    builder.add_decision("replaces_a", ["no", "yes"])
    builder.add_utility("gain", formula="(10 if a <= 2 else -10) if replaces_a else 0")
    assert db.decide(builder.build(), {"s": 2}).expected_utility == pytest.approx(5, abs=0.01)


def test_a_tie_that_a_count_of_zero_makes():
    post = db.Engine(network(n="bernoulli(0.5)", x="uniform(0, 2)", d="abs(n - x)", holds="x >= d")).query()
    assert post["holds"]["yes"] == pytest.approx(0.5 + 0.5 * 0.75, abs=1e-3)


def test_the_logarithm_of_a_number_whose_density_has_a_pole():
    post = db.Engine(network(x="gamma(0.05, 100)", y="log(x)")).query(targets="y")
    truth = stats.loggamma(0.05, math.log(100))
    assert post.mean("y") == pytest.approx(truth.mean(), abs=0.001 * truth.std())
    assert post.std("y") == pytest.approx(truth.std(), rel=0.005)


@pytest.mark.parametrize(("test", "expected"), [("t == a", 0.75), ("t < a", 0.25), ("a - t >= 0", 1)])
def test_a_discretized_network_keeps_its_ties(test, expected):
    coarse = network(**LIVES, t="min(a, b)", holds=test).discretized()
    assert set(coarse.parents["holds"]) == {"a", "t"}
    assert db.Engine(coarse).query()["holds"]["yes"] == pytest.approx(expected, abs=0.01)


def test_a_discretized_network_keeps_an_arc_that_a_query_spells_out():
    net = network(price="uniform(10, 40)", demand="100 - 2 * price", revenue="price * demand")
    post = db.Engine(net.discretized()).query(do={"demand": 41})
    assert post.mean("revenue") == pytest.approx(25 * 41, rel=0.05)
