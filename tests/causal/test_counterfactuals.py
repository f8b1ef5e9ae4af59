"""Counterfactuals against enumeration of the noise, linear programs, closed forms and rejection sampling."""

import json
import math
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import diffbayes as db
from diffbayes.causal.worlds import twin
from diffbayes.causal.worlds.coupling import coupled
from tests.helpers import run_cli


def random_net(rng, count=4, sizes=(2, 3)):
    """Its states are numbers, so their order counts."""
    size = rng.choice(sizes, count)
    parents = {v: [u for u in range(v) if rng.random() < 0.7][-2:] for v in range(count)}
    tables = {}
    for v, own in parents.items():
        table = rng.dirichlet(np.ones(size[v]), size[own].tolist())
        tables[v] = np.moveaxis(
            table == table.max(axis=-1, keepdims=True) if own and rng.random() < 0.2 else table, -1, 0
        )
    return db.BayesNet(parents, tables)


def ranked_responses(table):
    """Each function from the parents to the state that one uniform noise gives, with its probability."""
    below = table.cumsum(axis=0)
    edges = np.unique(np.append(below.round(14), 0))
    return [((below <= (a + b) / 2).sum(axis=0), b - a) for a, b in pairwise(edges)]


def shuffled_responses(table, rng):
    """Another noise behind the same table: each column takes its states in an order of its own."""
    orders = np.argsort(rng.random(table.shape), axis=0)
    found = ranked_responses(np.take_along_axis(table, orders, 0))
    return [(np.take_along_axis(orders, np.asarray(ranks)[None], 0)[0], mass) for ranks, mass in found]


def enumerated(net, responses, evidence, do, likelihoods=None):
    totals = {v: np.zeros(len(net.states[v])) for v in net.variables}
    for noise in product(*(responses[v] for v in net.dag.order)):
        actual, other = {}, {}
        for v, (function, _) in zip(net.dag.order, noise, strict=True):
            actual[v] = function[tuple(actual[u] for u in net.parents[v])]
            other[v] = do.get(v, function[tuple(other[u] for u in net.parents[v])])
        if all(actual[v] == state for v, state in evidence.items()):
            weight = math.prod(mass for _, mass in noise)
            weight *= math.prod(own[actual[v]] for v, own in (likelihoods or {}).items())
            for v in totals:
                totals[v][other[v]] += weight
    return {v: own / own.sum() for v, own in totals.items()}


def random_question(net, rng):
    row = db.Engine(net).sample(1, seed=rng).iloc[0]
    evidence = {v: int(row[v]) for v in net.variables if rng.random() < 0.6}
    causes = rng.choice(len(net.variables) - 1, rng.integers(1, 3), replace=False).tolist()
    return evidence, {v: int(rng.integers(len(net.states[v]))) for v in causes}


@pytest.mark.parametrize("seed", range(15))
def test_tables_agree_with_enumeration_of_the_noise(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    net = random_net(rng)
    evidence, do = random_question(net, rng)
    likelihoods = {3: rng.random(len(net.states[3]))}
    responses = {v: ranked_responses(net.tables[v]) for v in net.variables}
    expected = enumerated(net, responses, evidence, do, likelihoods)
    found = db.counterfactual(net, evidence, do, likelihoods=likelihoods)
    monkeypatch.setattr(twin, "_MOST_ENTRIES", 0)
    drawn = db.counterfactual(net, evidence, do, [3], likelihoods=likelihoods)
    assert found.exact
    assert found.log_evidence == pytest.approx(db.Engine(net).query(evidence, [], likelihoods).log_evidence)
    for v in net.variables:
        assert found.array(v) == pytest.approx(expected[v], abs=1e-9)
    assert (abs(drawn.array(3) - expected[3]) <= 1.5 * np.array([*drawn.error(3).values()]) + 1e-9).all()


@pytest.mark.parametrize("seed", range(15))
def test_bounds_hold_for_other_noise(seed):
    rng = np.random.default_rng(100 + seed)
    net = random_net(rng, sizes=(2, 2, 3))
    evidence, do = random_question(net, rng)
    found = db.counterfactual(net, evidence, do)
    bounds = {v: np.transpose([*found.bounds(v).values()]) for v in net.variables}
    for _ in range(3):
        responses = {v: shuffled_responses(net.tables[v], rng) for v in net.variables}
        for v, chances in enumerated(net, responses, evidence, do).items():
            assert (bounds[v][0] - 1e-9 <= chances).all()
            assert (chances <= bounds[v][1] + 1e-9).all()


@pytest.mark.parametrize("seed", range(6))
def test_bounds_of_one_table_are_those_of_a_linear_program(seed):
    """z confounds x and y, and s is a symptom of y. The program ranges over all functions for y."""
    rng = np.random.default_rng(seed)
    shapes = {"z": (2,), "x": (2, 2), "y": (2, 2, 3), "s": (3, 2)}
    tables = {v: np.moveaxis(rng.dirichlet(np.ones(own[-1]), own[:-1]), -1, 0) for v, own in shapes.items()}
    net = db.BayesNet({"z": [], "x": ["z"], "y": ["z", "x"], "s": ["y"]}, tables)
    evidence = [{"s": 1}, {"y": 2}, {"x": 0, "s": 0}][seed % 3]
    functions = np.array(list(product(range(3), repeat=4))).reshape(-1, 2, 2)
    margins = [functions[:, z, x] == y for y, z, x in np.ndindex(3, 2, 2)]
    found = db.counterfactual(net, evidence, {"x": 1})
    for state in range(3):
        gains = np.zeros(len(functions))
        for z, x, s in np.ndindex(2, 2, 2):
            y = functions[:, z, x]
            agrees = math.prod({"x": x, "y": y, "s": s}[v] == own for v, own in evidence.items())
            gains += (
                tables["z"][z]
                * tables["x"][x, z]
                * tables["s"][s, y]
                * agrees
                * (functions[:, z, 1] == state)
            )
        ends = [
            way * optimize.linprog(way * gains, A_eq=margins, b_eq=tables["y"].ravel()).fun for way in (1, -1)
        ]
        assert found.bounds("y")[state] == pytest.approx(
            np.array(ends) / math.exp(found.log_evidence), abs=1e-7
        )


def test_an_observed_mediator_narrows_the_bounds():
    """Without x, m would have lasted in 2/9 to 3/9 of such cases; without m, y would have in 0 to 1/8."""
    tables = {"x": [0.5, 0.5], "m": [[0.7, 0.1], [0.3, 0.9]], "y": [[0.9, 0.2], [0.1, 0.8]]}
    net = db.BayesNet({"x": [], "m": ["x"], "y": ["m"]}, tables)
    found = db.counterfactual(net, {"x": 1, "m": 1, "y": 1}, {"x": 0})
    assert found.bounds("y")[1] == pytest.approx((2 / 9, 3 / 9 + 6 / 9 / 8))


def test_unordered_states_follow_a_race_whatever_their_order():
    rng = np.random.default_rng(0)
    p, q = np.array([0.1, 0.4, 0.3, 0.2, 0.0]), np.array([0.3, 0.1, 0.0, 0.2, 0.4])
    times = rng.exponential(size=(400_000, 5))
    with np.errstate(divide="ignore"):
        pairs = 5 * (times / p).argmin(axis=1) + (times / q).argmin(axis=1)
    joint = p * coupled(p[:, None], q[:, None], np.arange(5), None)
    assert joint.T.ravel() == pytest.approx(np.bincount(pairs, minlength=25) / len(pairs), abs=0.003)
    assert joint.sum(axis=1) == pytest.approx(q)
    for order in ([0, 1, 2, 3, 4], [3, 0, 4, 2, 1]):
        table = np.transpose([p, q])[order]
        net = db.BayesNet(
            {"x": [], "y": ["x"]}, {"x": [0.5, 0.5], "y": table}, {"y": ["abcde"[at] for at in order]}
        )
        found = db.counterfactual(net, {"x": 0, "y": "b"}, {"x": 1})
        assert [found["y"][s] for s in "abcde"] == pytest.approx(joint[:, 1] / p[1])
        assert "Gumbel-max" in found.assumptions[0]


@pytest.mark.parametrize("order", [None, [0, 1, 2]])
def test_rare_states_keep_their_digits(order):
    p, q = np.array([0.5, 0.5, 1e-30]), np.array([0.5, 0.5, 1e-33])
    assert coupled(p, q, np.array(2), order)[2] == pytest.approx(1e-3)


def test_noisy_nodes_keep_the_noise_of_each_cause():
    b = db.NetworkBuilder()
    for cause in "abc":
        b.add(cause, ["no", "yes"], table=[0.5, 0.5])
    strengths = {"a": 0.8, "b": 0.5, "c": 0.3}
    b.add("y", ["no", "yes"], parents=list("abc"), table=db.noisy_or(strengths, leak=0.1))
    totals = np.zeros(2)
    for c, leak, *fires in product([0, 1], repeat=5):
        weight = math.prod(
            p if own else 1 - p for p, own in zip([0.1, *strengths.values()], [leak, *fires], strict=True)
        )
        if leak or fires[0] or (c and fires[2]):
            totals[int(leak or fires[1] or (c and fires[2]))] += weight
    found = db.counterfactual(b.build(), {"a": "yes", "b": "no", "y": "yes"}, {"a": "no", "b": "yes"})
    assert found.array("y") == pytest.approx(totals / totals.sum())
    assert found.bounds("y")["yes"] == pytest.approx((found["y"]["yes"],) * 2)
    assert found.exact
    assert not found.assumptions


def formulas(**texts):
    b = db.NetworkBuilder()
    for name, text in texts.items():
        b.add(
            name,
            **({"states": ["no", "yes"]} if "bernoulli" in text and "*" not in text else {}),
            formula=text,
        )
    return b.build()


def test_homework_of_the_primer():
    """Pearl, Glymour and Jewell (2016), section 4.2.3."""
    net = formulas(x="normal(0, 1)", h="0.5 * x + normal(0, 1)", y="normal(0.7 * x + 0.4 * h, 1)")
    found = db.counterfactual(net, {"x": 0.5, "h": 1, "y": 1.5}, {"h": 2})
    assert found.exact
    assert [found.mean(v) for v in "xhy"] == pytest.approx([0.5, 2, 1.9])
    partly = db.counterfactual(net, {"y": 1.5}, {"h": 2})
    mean, error = partly.summary("y").loc["mean"]
    assert abs(mean - (1.5 + 0.4 * (2 - 1.5 * 0.85 / 1.97))) < error < 0.01


@pytest.mark.parametrize(
    ("formula", "seen", "expected"),
    [
        ("x * lognormal(0, 1)", 3, 6),
        ("exp(normal(x, 1))", 3, 3 * math.e),
        ("max(0, 1 - x * normal(0, 1))", 0.5, 0),
        ("min(9, sqrt(gamma(2, x)))", 3, math.sqrt(18)),
        ("x / uniform(1, 2) + log(x)", 0.75, 1.5 + math.log(2)),
        ("-log(exponential(x)) / 2", 1, 1 - math.log(2) / 2),
        ("normal(x, 1)", 500, 501),
        ("normal(0, x) if x > 0 else uniform(0, 1)", -1.5, -3),
    ],
)
def test_one_draw_is_recovered_exactly(formula, seen, expected):
    found = db.counterfactual(formulas(x="uniform(0.5, 3)", y=formula), {"x": 1, "y": seen}, {"x": 2})
    assert found.mean("y") == pytest.approx(expected)
    assert found.std("y") == 0


def quantiles(family, level, *arguments):
    return getattr(stats, family).ppf(level, *arguments)


@pytest.mark.parametrize(
    ("formula", "function", "seen"),
    [
        ("poisson(2 * x) + 1", lambda x, u, w: quantiles("poisson", u, 2 * x) + 1, 3),
        ("max(0, normal(x - 1, 1))", lambda x, u, w: np.maximum(0, quantiles("norm", u, x - 1)), 0),
        ("normal(x, 1) > 1.5", lambda x, u, w: quantiles("norm", u, x) > 1.5, "no"),
        ("bernoulli(x / 4)", lambda x, u, w: u < x / 4, "no"),
        ("abs(normal(x, 1))", lambda x, u, w: abs(quantiles("norm", u, x)), (0.2, 0.6)),
        ("x * uniform(0, 1) + normal(0, 1)", lambda x, u, w: x * u + quantiles("norm", w), (1.5, 2.5)),
        ("bernoulli(x / 4) * exponential(x)", lambda x, u, w: (u < x / 4) * -x * np.log(w), (0, 0.3)),
        (
            "normal(x, 1) if x > 1 else uniform(0, 1)",
            lambda x, u, w: np.where(x > 1, quantiles("norm", u, x), w),
            (0.5, 1),
        ),
    ],
)
def test_formulas_agree_with_rejection_of_the_noise(formula, function, seen):
    x, *noise = np.random.default_rng(0).random((3, 200_000))
    y = function(0.5 + x, *noise)
    low, high = seen if isinstance(seen, tuple) else (0, 0) if seen == "no" else (seen, seen)
    expected = function(2.0, *(own[(low <= y) & (y <= high)] for own in noise))
    net = formulas(x="uniform(0.5, 1.5)", y=formula)
    found = db.counterfactual(net, {"y": db.between(*seen) if isinstance(seen, tuple) else seen}, {"x": 2})
    value, error = (
        (found["y"]["yes"], found.error("y")["yes"]) if seen == "no" else found.summary("y").loc["mean"]
    )
    assert abs(value - expected.mean()) < error + 4 * stats.sem(expected) < 0.06


def test_formulas_among_states_are_exact():
    net = formulas(a="bernoulli(0.5)", b="bernoulli(0.9) if a else bernoulli(0.2)", c="b and bernoulli(0.5)")
    found = db.counterfactual(net, {"a": "yes", "c": "no"}, {"a": "no"})
    assert found.exact
    assert found["c"]["yes"] == pytest.approx(0.1 * 0.2 * 0.5 / 0.55)


@pytest.fixture(scope="module")
def learned():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, 3000)
    dose = 0.1 * age + rng.normal(0, 1, 3000)
    pressure = 100 + 0.5 * age - 3 * dose + rng.normal(0, 4, 3000)
    stroke = np.where(rng.logistic(size=3000) < (pressure - 112) / 3, "yes", "no")
    frame = pd.DataFrame({"age": age, "dose": dose, "pressure": pressure, "stroke": stroke})
    return frame, db.learn_network(frame, tiers=[[v] for v in frame])


def test_a_row_of_a_learned_network_keeps_its_residual(learned):
    _, net = learned
    row = {"age": 60, "dose": 4, "pressure": 121.5, "stroke": "yes"}
    found = db.counterfactual(net, row, {"dose": 7})
    assert found.exact
    assert found.mean("pressure") == pytest.approx(121.5 - 9, abs=0.5)
    assert found["stroke"]["yes"] == pytest.approx(
        stats.logistic.cdf(0.5 / 3) / stats.logistic.cdf(9.5 / 3), abs=0.06
    )
    assert "'pressure', 'stroke'" in found.assumptions[0]
    assert db.counterfactual(net, row, {"dose": 4}).mean("pressure") == 121.5


@pytest.mark.parametrize("bins", [None, 6])
def test_without_findings_below_it_is_an_intervention(learned, bins):
    frame, net = learned
    net = db.learn_network(frame, tiers=[[v] for v in frame], bins=bins) if bins else net
    found = db.counterfactual(net, {"age": 60}, {"dose": 7})
    expected = db.Engine(net).query({"age": 60}, do={"dose": 7})
    assert found.mean("pressure") == pytest.approx(expected.mean("pressure"), abs=0.1)
    assert found.bounds("stroke")["yes"] == pytest.approx([expected["stroke"]["yes"]] * 2, abs=0.01)
    assert not found.assumptions


def test_a_number_keeps_its_place_within_its_interval():
    table = [[0.5, 0.2], [0.5, 0.8]]
    net = db.BayesNet(
        {"x": [], "y": ["x"]}, {"x": [0.5, 0.5], "y": table}, cuts={"y": db.Intervals([1], 0, 2)}
    )
    found = db.counterfactual(net, {"x": 0, "y": 0.8}, {"x": 1})
    assert found.mean("y") == pytest.approx(1.25, abs=1e-3)
    assert found.bounds("y")["<1"] == pytest.approx((0, 0.4))
    assert db.counterfactual(net, {"x": 0, "y": 0.8}, {"x": 0}).mean("y") == 0.8


def test_an_engine_serves_as_its_network():
    other = db.counterfactual(db.Engine(db.examples.asia()), {"smoke": "yes", "lung": "yes"}, {"smoke": "no"})
    assert other["lung"]["yes"] == pytest.approx(0.1)


def test_errors():
    net = db.examples.asia()
    with pytest.raises(db.ImpossibleEvidenceError, match="use `counterfactual`"):
        db.Engine(net).query({"smoke": "yes"}, do={"smoke": "no"})
    with pytest.raises(db.ImpossibleEvidenceError):
        db.counterfactual(net, {"lung": "yes", "either": "no"}, {"smoke": "no"})
    with pytest.raises(ValueError, match="needs `do`"):
        db.counterfactual(net, {"lung": "yes"}, {})
    with pytest.raises(db.NetworkError, match="the formula of 'y' has no value"):
        db.counterfactual(formulas(x="uniform(1, 2)", y="abs(normal(0, x))"), {"x": 1.5}, {"x": -1})


def test_the_command_gives_figures_bounds_and_assumptions():
    words = ["query", "asia", "--counterfactual", "-e", "smoke=yes", "-e", "lung=yes", "-t", "lung"]
    found = json.loads(run_cli(*words, "--do", "smoke=no", "--json").out)
    assert found["marginals"]["lung"]["yes"] == pytest.approx(0.1)
    assert found["bounds"]["lung"]["no"] == pytest.approx([0.9, 1])
    assert "monotonicity" in found["assumptions"][0]
    assert "needs --do" in run_cli(*words).err
