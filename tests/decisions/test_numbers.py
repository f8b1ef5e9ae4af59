"""Decisions with formulas, against closed forms and simulation."""

import math

import numpy as np
import pytest
from scipy import stats

import diffbayes as db

NORMAL = stats.norm
GO = ["no", "yes"]


def diagram(**nodes):
    """Text is a formula, which is a utility if its name starts with u. A tuple is a decision."""
    b = db.NetworkBuilder()
    for name, given in nodes.items():
        if isinstance(given, tuple):
            b.add_decision(name, *given)
        else:
            (b.add_utility if name.startswith("u") else b.add)(name, formula=given)
    return b.build()


def loss(z):
    return NORMAL.pdf(z) - z * NORMAL.sf(z)


def launch(sees=(), **more):
    return diagram(x="normal(1, 4)", y="normal(x, 3)", **more, d=(GO, sees), u="x if d else 0")


def test_the_newsvendor():
    orders = range(80, 141, 5)
    best = db.decide(diagram(x="normal(100, 20)", q=(orders,), u="5 * min(x, q)", u2="-2 * q"))
    truth = np.array([5 * (100 - 20 * loss((q - 100) / 20)) - 2 * q for q in orders])
    assert best.choices == {"q": 105}
    assert abs(best.expected_utility - truth.max()) <= best.error < 0.05
    assert best.options["q"].loc["now"].to_numpy() == pytest.approx(truth, rel=1e-5)
    assert best.utilities == pytest.approx({"u": truth.max() + 210, "u2": -210})
    assert (best.exact, best.settled, best.too_close) == (False, True, [])


BETA_BINOMIAL = sum(stats.betabinom(10, 2, 3).pmf(n) * max((2 + n) / 15 - 0.45, 0) for n in range(11))
TWO = 16 / math.sqrt(16 + 9 / 2)
SUM = {f"x{at}": "exponential(1)" for at in range(12)}
CLOSED_FORMS = {
    "a signal": (lambda: launch(["y"]), 1 + 3.2 * loss(1 / 3.2)),
    "two signals": (lambda: launch(["y", "z"], z="normal(x, 3)"), 1 + TWO * loss(1 / TWO)),
    "a test with a price": (
        lambda: diagram(
            x="normal(1, 4)", t=(GO,), y="normal(x, 3) if t else 0", d=(GO, ["t", "y"]), u="x * d - 0.2 * t"
        ),
        0.8 + 3.2 * loss(1 / 3.2),
    ),
    "a count": (
        lambda: diagram(p="beta(2, 3)", n="binomial(10, p)", d=(GO, ["n"]), u="(p - 0.45) * d"),
        BETA_BINOMIAL,
    ),
    "a rare disaster": (
        lambda: diagram(x="normal(0, 1)", z="normal(0, 1)", d=(GO,), u="-1 if d else -1e7 * (x - z > 7.5)"),
        -1e7 * NORMAL.sf(7.5 / math.sqrt(2)),
    ),
    "a heavy tail": (lambda: diagram(x="lognormal(0, 2)", d=(GO,), u="-9 if d else -x"), -math.exp(2)),
    "aversion to risk": (
        lambda: diagram(x="normal(1, 2)", d=([0, 0.25, 0.5, 1],), u="-exp(-d * x)"),
        -math.exp(-0.125),
    ),
    "a utility that draws": (lambda: diagram(d=(GO,), u="gamma(3, 2) if d else uniform(0, 10)"), 6),
    "a long sum": (lambda: diagram(**SUM, s=" + ".join(SUM), d=(GO,), u="-min(s, 14) - 2 if d else -s"), -12),
}


@pytest.mark.parametrize(("make", "truth"), CLOSED_FORMS.values(), ids=CLOSED_FORMS)
def test_the_stated_error_covers_the_real_one(make, truth):
    best = db.decide(make())
    assert abs(best.expected_utility - truth) <= best.error < 0.01 * abs(truth)


def test_linear_gaussian_diagrams_are_exact():
    b = db.NetworkBuilder()
    b.add("market", ["weak", "strong"], table=[0.6, 0.4])
    b.add("news", ["bad", "good"], ["market"], [[0.8, 0.3], [0.2, 0.7]])
    b.add("x", formula="normal(3 if market == 'strong' else -2, 2)")
    b.add("y", formula="normal(x, 1)")
    b.add_decision("study", GO)
    b.add_decision("d", GO, ["news", "study"])
    b.add_utility("u", formula="x + 0.1 * study if d else 0")
    b.add_utility("fee", ["study", "market"], [[0, 0], [1, -1]])
    best = db.decide(b.build(), {"y": 0.5})
    market = np.array([0.6, 0.4]) * NORMAL.pdf(0.5, [-2, 3], math.sqrt(5))
    market /= market.sum()
    means = np.array([-2, 3]) * 0.2 + 0.5 * 0.8
    joint = np.array([[0.8, 0.3], [0.2, 0.7]]) * market
    truth = [np.maximum(joint @ (means + 0.1 * s), 0).sum() + s * market @ [1, -1] for s in (0, 1)]
    assert (best.exact, best.error) == (True, 0)
    assert best.options["study"].loc["now"].tolist() == pytest.approx(truth, abs=1e-12)


def test_a_range_is_a_finding():
    best = db.decide(launch(), {"y": db.between(3, None)})
    assert abs(best.expected_utility - 1 - 3.2 * NORMAL.pdf(0.4) / NORMAL.sf(0.4)) <= best.error < 0.005


def test_a_policy_over_a_number_turns_at_the_right_value():
    best = db.decide(launch(["y"]))
    low, high = best.rows("d")
    assert (low.choice, high.choice) == ("no", "yes")
    assert float(high.given["y"][1:].split(",")[0]) == pytest.approx(1 - 25 / 16, abs=0.005)
    assert high.probability == pytest.approx(NORMAL.cdf(25 / 16 / 5), abs=1e-3)
    assert best.posterior()["d"]["yes"] == pytest.approx(high.probability, abs=1e-3)
    assert db.decide(launch(["y"]), {"y": -0.6}).choices == {"d": "no"}


def test_a_single_value_can_have_a_choice_of_its_own():
    best = db.decide(
        diagram(x="normal(0, 1)", y="x if abs(x) > 1 else 0", d=(GO, ["y"]), u="(x * x - 0.5) * d")
    )
    assert best.policy["d"]["choice"].tolist() == ["yes", "no", "yes"]
    assert best.posterior("d")["d"]["yes"] == pytest.approx(2 * NORMAL.sf(1), abs=1e-3)
    best = db.decide(diagram(x="normal(0, 1)", y="max(x, 0)", d=(GO, ["y"]), u="(x + 0.1) * d"))
    assert best.policy["d"]["choice"].to_dict() == {"(-inf, 0]": "no", "(0, inf)": "yes"}
    assert best.posterior("d")["d"]["no"] == pytest.approx(0.5, abs=1e-3)


def test_a_number_that_cannot_matter_leaves_the_answer_exact():
    best = db.decide(launch(["z"], z="gamma(2, 1)"))
    assert (best.exact, best.choices) == (True, {"d": "yes"})


def test_a_variable_with_intervals_is_seen_as_the_number_that_a_formula_reads():
    b = db.NetworkBuilder()
    b.add("x", cuts=db.Intervals([4], 0, 10), table=[0.5, 0.5])
    b.add_decision("d", GO, ["x"])
    b.add_utility("u", formula="(x - 7) * d")
    model = b.build()
    assert db.decide(model).expected_utility == pytest.approx(0.5 * 0.5 * 1.5, rel=1e-4)
    assert db.decide(model, {"x": model.states["x"][1]}).expected_utility == pytest.approx(0.75, rel=1e-4)
    assert db.decide(model, {"x": 8}).expected_utility == pytest.approx(1)


def test_the_value_of_information_is_the_normal_loss():
    for sees, known in (((), 0), (["y"], 3.2 * loss(1 / 3.2))):
        worth = db.value_of_information(launch(sees, z="normal(x, 3)"))
        spreads = {"x": 4, "z": TWO if sees else 3.2}
        for v, spread in spreads.items():
            assert (
                abs(worth.loc[v, "value"] - (spread * loss(1 / spread) - known))
                <= worth.loc[v, "error"]
                < 0.002
            )


def test_a_choice_within_the_error_says_so():
    best = db.decide(
        diagram(x="gamma(2, 1)", d=(["sure", "risky", "poor"],), u="x if d == 'risky' else 2 * (d == 'sure')")
    )
    ((decision, given, choice, rivals),) = best.too_close
    assert (decision, given, {choice, *rivals}) == ("d", {}, {"sure", "risky"})
    assert "too_close" in repr(best)


def test_a_utility_without_a_mean_does_not_settle():
    with pytest.warns(RuntimeWarning, match="may not exist"):
        best = db.decide(diagram(x="standard_t(1)", d=(GO,), u="0.1 if d else x"))
    assert best.error == math.inf
    assert best.too_close


def test_a_policy_earns_its_expected_utility_in_a_simulation():
    b = db.NetworkBuilder()
    b.add("grade", ["a", "b"], table=[0.7, 0.3])
    b.add("strength", formula="lognormal(log(230 if grade == 'a' else 170), 0.1)")
    b.add_decision("inspect", GO)
    b.add("reading", formula="normal(strength, 15) if inspect else 0")
    b.add_decision("action", ["leave", "brace", "replace"], ["inspect", "reading"])
    b.add("load", formula="gumbel(120, 15)")
    b.add("fails", formula="load > (260 if action == 'replace' else strength + 25 * (action == 'brace'))")
    b.add_utility("damage", ["fails"], [0, -1000])
    b.add_utility("work", ["action"], [0, -15, -45])
    b.add_utility("fee", ["inspect"], [0, -2])
    best = db.decide(b.build())
    assert best.choices == {"inspect": "yes"}
    rows = [row for row in best.rows("action") if row.given["inspect"] == "yes"]
    starts = [float(row.given["reading"][1:].split(",")[0]) for row in rows]
    assert list(dict.fromkeys(row.choice for row in rows)) == ["replace", "brace", "leave"]
    rng = np.random.default_rng(1)
    strength = rng.lognormal(np.log(np.where(rng.random(10**6) < 0.7, 230, 170)), 0.1)
    action = np.array([row.choice for row in rows])[np.searchsorted(starts, rng.normal(strength, 15)) - 1]
    holds = np.where(action == "replace", 260, strength + 25 * (action == "brace"))
    earned = (
        -1000 * stats.gumbel_r(120, 15).sf(holds) - 15 * (action == "brace") - 45 * (action == "replace") - 2
    )
    assert best.expected_utility == pytest.approx(earned.mean(), abs=4 * earned.std() / 1000 + best.error)


def test_formulas_too_entangled_for_grids_are_simulated():
    nodes = {f"x{i}": f"normal({' + '.join(['0', *(f'0.3 * x{j}' for j in range(i))])}, 1)" for i in range(8)}
    root = np.linalg.inv(np.eye(8) - 0.3 * np.tri(8, k=-1))
    spread = root.sum(axis=0) @ root[3] / np.linalg.norm(root[3])
    best = db.decide(diagram(**nodes, d=(GO, ["x3"]), u=f"{' + '.join(nodes)} if d else 3"))
    assert abs(best.expected_utility - 3 - spread * loss(3 / spread)) <= best.error < 0.05
    with pytest.raises(db.TooLargeError, match="too many cases to simulate"):
        db.decide(diagram(**nodes, d=(GO, ["x1", "x3", "x5"]), u=f"{' + '.join(nodes)} if d else 3"))


@pytest.mark.parametrize("event", ["normal(0, 1) > 5.2", "bernoulli(1e-7)"])
def test_a_simulation_sees_a_rare_disaster(event):
    model = diagram(x=event, day="uniform(0, 9) % 3", d=(GO,), u="day - (5 if d else 1e9 * x)")
    best = db.decide(model)
    assert best.choices == {"d": "yes"}
    assert abs(best.expected_utility + 3.5) <= best.error < 0.05
    assert best.options["d"]["no"].item() == pytest.approx(1.5 - 100, rel=0.2)


def test_impossible_and_premature_findings_are_refused():
    model = diagram(x="uniform(0, 1)", d=(GO,), y="normal(x + d, 1)", u="y")
    with pytest.raises(db.ImpossibleEvidenceError):
        db.decide(model, {"x": 2})
    with pytest.raises(ValueError, match="cannot be known yet"):
        db.decide(model, {"y": db.between(0, 1)})
    assert db.decide(model, {"d": "yes"}, do={"x": 5}).expected_utility == pytest.approx(6)


def test_a_cut_that_a_table_has_is_the_policys_too():
    b = db.NetworkBuilder()
    b.add("x", formula="normal(0.3, 1)", cuts=[0])
    b.add_decision("d", GO, ["x"])
    b.add_utility("u", ["d", "x"], [[0, 0], [-1, 2]])
    assert db.decide(b.build()).policy["d"]["choice"].to_dict() == {"(-inf, 0)": "no", "[0, inf)": "yes"}
