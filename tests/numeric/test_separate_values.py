"""Numbers that have separate values: rare losses, rounded numbers and multiples of counts."""

import math

import numpy as np
import pytest
from scipy import stats

import diffbayes as db
from benchmarks.formula_models import network

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    "formula", ["lognormal(3, 0.8) if x > 3.6 else 0", "50 * max(x - 3.6, 0)", "poisson(30) * (x > 3.6)"]
)
def test_a_rare_loss_keeps_its_intervals_and_its_cause(formula):
    net = network(x="normal(0, 1)", loss=formula)
    assert len(net.states["loss"]) > 10
    coarse = db.Engine(net.discretized())
    assert 1 - coarse.query().array("loss")[0] == pytest.approx(stats.norm.sf(3.6), rel=0.01)
    assert coarse.query({"loss": 25})["x"][">=3.6"] == pytest.approx(1)
    found = db.Engine(net).query().summary("loss", [0.5])
    assert found.error["mean"] < 0.02 * found.value["mean"]
    assert tuple(found.loc["quantile 0.5"]) == (0, 0)


@pytest.mark.parametrize(
    ("test", "cuts"),
    [
        ("n > 21", [22]),
        ("n >= 21", [21]),
        ("n == 30", [30, 31]),
        ("2 * n < (41 if g == 'a' else 60)", [21, 30]),
    ],
)
def test_a_threshold_on_a_count_is_a_cut(test, cuts):
    own = network(n="poisson(3)", g=(["a", "b"], [0.5, 0.5]), holds=test).cuts["n"]
    assert own[own > 15].tolist() == cuts


def test_no_cut_is_a_negative_zero():
    assert not any("-0)" in state or "-0," in state for state in network(x="student(1.5, 0.2)").states["x"])


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("floor(x)", np.floor),
        ("100 * ceil(x / 5)", lambda x: 100 * np.ceil(x / 5)),
        ("round(x, 1)", lambda x: x.round(1)),
        ("round(100 * x, -2)", lambda x: (100 * x).round(-2)),
        ("x // 3", lambda x: x // 3),
        ("x % 7", lambda x: x % 7),
    ],
)
def test_rounding_and_remainders(formula, function):
    x = (np.arange(300_000) + 0.5) / 2000
    weights = stats.gamma.pdf(x, 3, scale=4) / 2000
    mean = weights @ function(x)
    net = network(x="gamma(3, 4)", y=formula)
    found = db.Engine(net).query(targets="y").summary("y", [])
    assert (abs(found.value - [mean, math.sqrt(weights @ (function(x) - mean) ** 2)]) <= found.error).all()
    assert db.Engine(net.discretized()).query().mean("y") == pytest.approx(mean, rel=0.01)


def test_a_rounded_finding_is_a_range():
    posterior = db.Engine(network(x="normal(0, 1000)", shown="round(x, 1)")).query({"shown": 0.3})
    assert [posterior.quantile("x", level) for level in (0.1, 0.9)] == pytest.approx([0.26, 0.34], abs=1e-3)


@pytest.mark.parametrize("formula", ["x % x", "round(x, x)"])
def test_a_divisor_and_digits_must_be_fixed(formula):
    with pytest.raises(db.NetworkError, match="must be a fixed number"):
        network(x="poisson(3)", y=formula)


@pytest.mark.parametrize(("price", "rate"), [(0.7, 10000), (500, 400), (2.5, 40)])
def test_the_errors_cover_the_gaps_between_multiples(price, rate):
    levels = [0.05, 0.2, 0.5, 0.9, 0.999]
    counts = stats.poisson.ppf(levels, rate)
    posterior = db.Engine(network(cost=f"{price} * poisson({rate})")).query()
    found = posterior.summary("cost", levels, price * (counts + 0.01)).iloc[2:]
    truth = [*(price * counts), *stats.poisson.cdf(counts, rate)]
    assert (abs(found.value - truth) <= found.error + 1e-9).all()


@pytest.mark.parametrize("paid", [0, 12, 40])
def test_a_sample_given_a_limited_loss(paid):
    net = network(
        size="uniform(1, 3)",
        loss="size * gamma(2, 10) if bernoulli(size / 4) else 0",
        paid="min(max(loss - 5, 0), 40)",
    )
    engine = db.Engine(net)
    rows = engine.sample(4000, evidence={"paid": paid}, seed=0)
    assert (rows["loss"] - 5).clip(0, 40).to_numpy() == pytest.approx(paid)
    assert rows["size"].mean() == pytest.approx(engine.query({"paid": paid}, "size").mean("size"), abs=0.04)


LIVES = {"a": "exponential(1)", "b": "exponential(3)"}


@pytest.mark.parametrize(
    ("formulas", "evidence", "expected"),
    [
        ({**LIVES, "t": "min(a, b)", "holds": "t == a"}, {}, 0.75),
        ({**LIVES, "t": "min(a, b)", "holds": "t == a"}, {"t": 2}, 0.75),
        ({**LIVES, "t": "max(a, b)", "holds": "t == a"}, {"t": 2}, 0.307964),
        ({**LIVES, "c": "exponential(2)", "t": "max(a, b) + c", "holds": "a + c >= t"}, {}, 0.25),
        ({**LIVES, "t": "min(a, max(b, 1e-4))", "left": "a - t", "holds": "left > 0"}, {}, 0.25),
        ({**LIVES, "filled": "min(a, b) / a", "holds": "filled < 1"}, {}, 0.25),
        ({**LIVES, "t": "a if bernoulli(0.3) else b", "holds": "t == a"}, {}, 0.3),
        (
            {"start": "weibull(2, 1000)", "end": "start + exponential(5)", "holds": "end > start + 3"},
            {"start": db.between(800, None)},
            math.exp(-0.6),
        ),
        (
            {"k": "binomial(1000, 0.3)", "x": "k / 1000", "holds": "x == 0.25"},
            {},
            stats.binom.pmf(250, 1000, 0.3),
        ),
        (
            {"k": "binomial(1000, 0.3)", "x": "k / 1000", "holds": "k == 300"},
            {"x": db.between(0.3, None)},
            stats.binom.pmf(300, 1000, 0.3) / stats.binom.sf(299, 1000, 0.3),
        ),
        ({**LIVES, "n": "bernoulli(0.5)", "t": "min(b, n)", "holds": "b > 2"}, {"t": 1}, math.exp(-1 / 3)),
        ({"x": "uniform(0, 200 * pi)", "holds": "sin(x) > 0.9"}, {}, math.acos(0.9) / math.pi),
        (
            {"x": "uniform(-1, 1)", "y": "uniform(-1, 1)", "holds": "(x - 0.3) ** 2 + (y - 0.2) ** 2 < 1e-6"},
            {},
            math.pi * 1e-6 / 4,
        ),
    ],
)
def test_what_is_finer_than_a_cell(formulas, evidence, expected):
    post = db.Engine(network(**formulas)).query(evidence, targets="holds")
    assert abs(post["holds"]["yes"] - expected) <= post.error("holds")["yes"] <= 0.02 * expected


def test_a_vague_prior_on_a_precision():
    post = db.Engine(network(t="gamma(0.001, 1000)", y="normal(0, t ** -0.5)")).query({"y": 2})
    assert post.mean("t") == pytest.approx(0.501 / 2.001, rel=0.005)


def test_a_stock_runs_out_after_many_periods():
    formulas = {"s0": "uniform(5, 15)"}
    rng = np.random.default_rng(0)
    stock = rng.uniform(5, 15, 200_000)
    for i in range(25):
        formulas |= {f"d{i}": "gamma(3, 3)", f"q{i}": f"min(s{i}, d{i})", f"s{i + 1}": f"s{i} - q{i} + 8"}
        stock = np.maximum(stock - rng.gamma(3, 3, len(stock)), 0) + 8
    post = db.Engine(network(**formulas, out="s25 <= 8")).query(targets="out")
    assert post["out"]["yes"] == pytest.approx((stock == 8).mean(), abs=0.005)
