"""`explain`, `sensitivity`, the tornado and `validate` with numeric nodes, against closed forms."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import diffbayes as db
from diffbayes.analysis.numeric import partials
from diffbayes.analysis.tornado import tornado_bars


@pytest.fixture(scope="module")
def gauge():
    b = db.NetworkBuilder()
    b.add_parameter("offset", 2)
    b.add_parameter("noise", 1.5)
    b.add_parameter("unused", 1)
    b.add("site", ["north", "south"], table=[0.6, 0.4])
    b.add("kind", ["a", "b"], parents=["site"], table={"north": [0.7, 0.3], "south": [0.2, 0.8]})
    b.add("x", formula="normal(0 if kind == 'a' else offset, 1)")
    b.add("first", formula="normal(x, noise)")
    b.add("second", formula="normal(x, 1)")
    return db.Engine(b.build())


def by_hand(first=None, second=None, north=0.6, a_if_north=0.7, offset=2, noise=1.5):
    """P(kind = b), and the mean of x."""
    a = north * a_if_north + (1 - north) * 0.2
    x = np.linspace(-12, 14, 5201)
    joint = np.array([a * stats.norm.pdf(x), (1 - a) * stats.norm.pdf(x, offset)])
    for seen, spread in ((first, noise), (second, 1)):
        joint *= 1 if seen is None else stats.norm.pdf(seen, x, spread)
    joint /= joint.sum()
    return joint[1].sum(), joint.sum(axis=0) @ x


def slope(function, at):
    return (function(at + 1e-5) - function(at - 1e-5)) / 2e-5


@pytest.fixture(scope="module")
def beam():
    b = db.NetworkBuilder()
    b.add_parameter("spread", 8)
    b.add("grade", ["a", "b"], table=[0.7, 0.3])
    b.add("load", formula="gumbel(100, spread)")
    b.add("strength", formula="lognormal(log(230 if grade == 'a' else 200), 0.08)")
    b.add("fails", formula="load > strength")
    return db.Engine(b.build())


def failure(spread=8, a=0.7):
    def given(median):
        def density(z):
            return stats.norm.pdf(z) * -math.expm1(-math.exp((100 - median * math.exp(0.08 * z)) / spread))

        return integrate.quad(density, -9, 9, epsabs=0)[0]

    return a * given(230) + (1 - a) * given(200)


def test_findings_shift_a_mean(gauge):
    why = db.explain(gauge, "x", {"first": 1.0, "second": 3.0})
    mean = by_hand(1, 3)[1]
    assert why.attrs["mean"] == pytest.approx(mean)
    assert why["shift"].to_dict() == pytest.approx(
        {"second": mean - by_hand(first=1)[1], "first": mean - by_hand(second=3)[1]}
    )
    assert list(why.index) == ["second", "first"]


def test_numbers_weigh_for_a_state(gauge):
    why = db.explain(gauge, "kind", {"first": 1.0, "second": 3.0, "site": "north"}, state="b")
    with_all, without = by_hand(1, 3, north=1)[0], by_hand(1, north=1)[0]
    assert why.loc["second", "without:b"] == pytest.approx(without)
    assert why.loc["second", "weight"] == pytest.approx(
        math.log(with_all / (1 - with_all) * (1 - without) / without)
    )
    north = gauge.query({"first": 1.0, "second": 3.0})["site"]["north"]
    assert why.loc["site", "surprise"] == pytest.approx(-math.log(north))


def test_a_range_as_a_finding_and_as_the_state(beam):
    why = db.explain(beam, "fails", {"load": db.between(150, None)}, state="yes")
    assert why.loc["load", "value"] == "at least 150"
    assert why.loc["load", "without:yes"] == pytest.approx(failure(), rel=0.02)
    assert why.loc["load", "surprise"] == pytest.approx(-stats.gumbel_r.logsf(150, 100, 8), abs=0.02)
    why = db.explain(beam, "strength", {"grade": "b"}, state=db.between(None, 200))
    weak = 0.15 + 0.7 * stats.norm.cdf(math.log(200 / 230) / 0.08)
    assert why.attrs["posterior"]["at most 200"] == pytest.approx(0.5, rel=0.01)
    assert why.loc["grade", "without:at most 200"] == pytest.approx(weak, rel=0.01)


def test_an_intervention_stays_and_culprits_are_named(beam):
    why = db.explain(beam, "fails", {"grade": "b"}, do={"load": 200.0}, state="yes")
    assert list(why.index) == ["grade"]
    assert why.attrs["posterior"]["yes"] == pytest.approx(0.5, rel=0.01)
    with pytest.raises(db.ImpossibleEvidenceError, match="possible: load, strength, fails"):
        db.explain(beam, "grade", {"load": 100.0, "strength": 200.0, "fails": "yes"})


@pytest.mark.parametrize(("target", "state", "at"), [("kind", "b", 0), ("x", None, 1)])
def test_derivatives_and_goals_in_closed_form(gauge, target, state, at):
    goal = by_hand(1, 3)[at] + 0.02
    frame = db.sensitivity(gauge, target, state, {"first": 1.0, "second": 3.0}, goal=goal)
    rows = frame.set_index(["variable", "state", "given"]).sort_index()
    for row, name, value in [
        (("offset", "", "parameter"), "offset", 2),
        (("noise", "", "parameter"), "noise", 1.5),
        (("site", "north", ""), "north", 0.6),
        (("kind", "a", "site=north"), "a_if_north", 0.7),
    ]:

        def answer(x, name=name):
            return by_hand(1, 3, **{name: x})[at]

        assert rows.loc[row, "derivative"] == pytest.approx(slope(answer, value), rel=1e-5)
        if not math.isnan(new_value := rows.loc[row, "new_value"]) or name in ("north", "a_if_north"):
            assert answer(new_value) == pytest.approx(goal)
    assert rows.loc[("unused", "", "parameter"), "derivative"] == 0
    assert set(frame["given"][:3]) == {"parameter"}


def test_a_rare_failure(beam):
    frame = db.sensitivity(beam, "fails", "yes", goal=1e-6).set_index("variable")
    assert frame.loc["spread", "derivative"] == pytest.approx(slope(failure, 8), rel=0.01)
    needed = optimize.brentq(lambda spread: failure(spread) - 1e-6, 4, 9)
    assert frame.loc["spread", "new_value"] == pytest.approx(needed, rel=0.002)
    by_grade = frame.query("state == 'a'")["derivative"].item()
    assert by_grade == pytest.approx(failure(a=1) - failure(a=0), rel=0.01)


def test_tornado_with_numbers(gauge):
    found = tornado_bars(gauge, "x", None, {"first": 2.0}, 2, 10)
    assert found.answer == pytest.approx(by_hand(2)[1])
    assert {bar.name for bar in found.parameters} == {"offset", "noise"}
    for bar in found.parameters:
        assert bar.raised == pytest.approx(by_hand(2, **{bar.name: 1.1 * bar.value})[1])
    (bar,) = (bar for bar in found.widest if bar.variable == "site")
    assert (bar.state, bar.raised) == ("north", pytest.approx(by_hand(2, north=0.75)[1]))


def test_many_entries_are_taken_from_the_discretized_network(gauge, monkeypatch):
    asked = db.sensitivity(gauge, "x", evidence={"first": 1.0}).set_index(["variable", "state", "given"])
    monkeypatch.setitem(partials._MOST_QUERIES, True, 2)
    with pytest.warns(UserWarning, match="discretized"):
        rough = db.sensitivity(gauge, "x", evidence={"first": 1.0}).set_index(["variable", "state", "given"])
    assert rough["derivative"].to_dict() == pytest.approx(asked["derivative"].to_dict(), rel=0.05)


def test_parameters_that_are_whole_or_at_an_end_or_at_a_jump():
    named = {"n": 10, "p": 1, "needed": 3}
    tables = {"hits": "binomial(n, 0.3 * p)", "sure": "bernoulli(p)", "enough": "hits * sure >= needed"}
    net = db.BayesNet({"hits": [], "sure": [], "enough": ["hits", "sure"]}, tables, named_parameters=named)
    slopes = db.sensitivity(net, "hits").set_index("variable")["derivative"]
    assert slopes.to_dict() == pytest.approx({"n": 0.3, "p": 3, "needed": 0}, rel=0.01, abs=1e-6)
    slopes = db.sensitivity(net, "enough", "yes").set_index("variable")["derivative"]
    assert slopes["needed"] == pytest.approx(-stats.binom.pmf([2, 3], 10, 0.3).mean(), rel=0.01)


def test_a_parameter_that_tables_share():
    tables = {"a": ["1 - p", "p"], "b": [[1, "1 - p"], [0, "p"]]}
    net = db.BayesNet({"a": [], "b": ["a"]}, tables, named_parameters={"p": 0.3})
    top = db.sensitivity(net, "b", 1, goal=0.25).iloc[0]
    assert (top["variable"], top["derivative"], top["new_value"]) == (
        "p",
        pytest.approx(0.6),
        pytest.approx(0.5),
    )


def test_the_mean_and_a_range_of_an_interval_variable():
    cuts = {"age": db.Intervals([20, 60], 0, 100)}
    net = db.BayesNet({"age": []}, {"age": [0.25, 0.5, 0.25]}, cuts=cuts)
    frame = db.sensitivity(net, "age")
    assert frame.attrs["mean"] == pytest.approx(42.5)
    assert frame["derivative"].iloc[0] == pytest.approx(80 - 30)
    assert db.sensitivity(net, "age", db.between(40, None)).attrs["probability"] == pytest.approx(0.5)
    with pytest.raises(ValueError, match="'lung' is no number"):
        db.sensitivity(db.examples.asia(), "lung")


def test_validation_sees_what_numbers_tell(gauge):
    scores = db.validate(gauge, gauge.sample(60, seed=0))
    assert (scores["rows"] == 60).all()
    assert scores.loc["x", "log_loss"] < scores.loc["x", "marginal_log_loss"] - 0.3


def test_a_noisy_node_above_a_number_is_as_above_a_table():
    def slopes(**reading):
        b = db.NetworkBuilder()
        b.add("cause", ["no", "yes"], table=[0.8, 0.2])
        b.add("fault", ["no", "yes"], parents=["cause"], table=db.noisy_or({"cause": 0.7}, leak=0.1))
        b.add("high", ["no", "yes"], **reading)
        frame = db.sensitivity(b.build(), "cause", "yes", {"high": "yes"}, goal=0.4).query(
            "variable != 'high'"
        )
        return frame.set_index(["variable", "state", "given"]).sort_index().to_numpy()

    rows = {"no": stats.norm.cdf([1, -1]), "yes": stats.norm.cdf([-1, 1])}
    expected = slopes(parents=["fault"], table=rows)
    found = slopes(formula="normal(2 if fault == 'yes' else 0, 1) > 1")
    assert found == pytest.approx(expected, rel=0.005, nan_ok=True)
