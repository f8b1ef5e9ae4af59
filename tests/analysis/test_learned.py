"""What is built on the engine, tried on networks with regressions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import diffbayes as db
from diffbayes.analysis.dependence import Dependences
from diffbayes.analysis.misfits import misfits
from diffbayes.analysis.tornado import tornado_bars
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.regression.laws import Multinomial, Numeric
from diffbayes.network.regression.predictors import Feature, Predictor, Term
from tests.helpers import run_cli


def line(parent, slope):
    return Term(Feature(parent, (0.0, 1.0)), (slope,))


def by_state(parent, *effects):
    positions = tuple(map(float, range(len(effects) + 1)))
    return Term(Feature(parent, positions, positions), effects)


def normal(sd, intercept, *terms, tail=0.0):
    return Regression(
        None, (), Numeric(tail), (Predictor(float(intercept), terms), Predictor(np.log(sd))), 100
    )


def model(group=(0.7, 0.3), slope=-2.0, tail=0.0):
    """x is normal around 0 or 1, by its group; y = 3 + slope x + noise."""
    tables = {
        "g": group,
        "x": normal(1, 0, by_state("g", 1.0)),
        "y": normal(1, 3, line("x", slope), tail=tail),
    }
    return db.BayesNet({"g": [], "x": ["g"], "y": ["x"]}, tables, {"g": ["a", "b"]}, {"x": [0, 1], "y": [2]})


@cache
def cars():
    rng = np.random.default_rng(0)
    power, kind = rng.uniform(50, 200, 1500).round(), rng.choice(["van", "car", "bus"], 1500)
    weight = (900 + 8 * power + 400 * (kind == "bus") + rng.normal(0, 100, 1500)).round()
    wear = ((power - 125) ** 2 / 1000 + rng.normal(0, 0.5, 1500)).round(2)
    frame = pd.DataFrame({"power": power, "kind": kind, "weight": weight, "wear": wear})
    graph = {"power": [], "kind": [], "weight": ["power", "kind"], "wear": ["power"]}
    return frame, db.fit_tables(graph, frame)


def test_an_equation_prints_with_its_own_numbers():
    net = model()
    assert str(net.regressions["y"]) == "y = 3 - 2 x + noise\n  noise has an SD of 1"
    assert str(net).endswith("Equations\n  x = 0 + [g = b] + noise\n  y = 3 - 2 x + noise")
    odds = tuple(Predictor(float(at), (line("x", slope),)) for at, slope in enumerate([1.0, 3.0, 0.5]))
    b = net.edit()
    b.add("c", ["p", "q", "r"], ["x"], Regression(None, (), Multinomial(), odds, 100))
    assert b.build().regressions["c"].outline == [
        "log odds(c = q, against p) = 1 + 2 x",
        "log odds(c = r, against p) = 2 - 0.5 x",
    ]


def test_info_shows_equations_and_still_gives_a_table(tmp_path):
    db.save(cars()[1], path := tmp_path / "net.json")
    assert "\nwear = " in run_cli("info", path).out
    assert "curve(power) passes through" in run_cli("info", path, "wear").out
    assert '"probabilities"' in run_cli("info", path, "wear", "--json").out


def test_the_size_of_a_linear_arc_is_its_standardised_coefficient():
    found = Dependences.of(model())
    assert (found("x", "y").sign, found("g", "x").sign) == (-1, 1)
    assert found("x", "y").size == pytest.approx(np.sqrt(4 * 1.21 / (4 * 1.21 + 1)), rel=0.04)
    assert found("g", "x").size == pytest.approx(np.sqrt(0.21 / 1.21), rel=0.04)


def test_a_bend_and_an_unordered_parent_have_a_size_but_no_sign():
    found = Dependences.of(cars()[1])
    assert (found("power", "wear").sign, found("kind", "weight").sign, found("power", "weight").sign) == (
        0,
        0,
        1,
    )
    bend = found("power", "wear")
    assert bend.size > 0.9
    assert bend.heights[0] == pytest.approx((bend.values - 125) ** 2 / 1000, abs=0.3)


def test_the_derivatives_of_a_mean_have_their_closed_form():
    found = db.sensitivity(model(), "y").set_index(["variable", "state", "given"])
    expected = {
        ("y", "", "intercept"): 1,
        ("x", "", "intercept"): -2,
        ("y", "", "x"): 0,  # which turns about the mean of x
        ("g", "b", ""): -2,
        ("y", "", "intercept in the log SD"): 0,
    }
    assert found["derivative"][list(expected)].tolist() == pytest.approx(list(expected.values()), abs=0.04)
    given_x = db.sensitivity(model(), "y", evidence={"x": 2.3}, goal=-1).set_index(["variable", "given"])
    assert given_x.loc[("y", "x"), ["value", "derivative"]].tolist() == pytest.approx([-2, 2], abs=0.05)
    assert given_x.loc[("y", "intercept"), "new_value"] == pytest.approx(3.6, abs=0.01)


@pytest.mark.parametrize("share", [0.3, 1e-6, 0])
def test_the_derivative_by_an_entry_is_bayes_rule_however_rare_the_entry(share):
    ratio = norm.pdf(-1, 1, np.sqrt(5)) / norm.pdf(-1, 3, np.sqrt(5))
    found = db.sensitivity(model((1 - share, share)), "g", "b", {"y": -1})
    slope = found.query("variable == 'g' and state == 'b'")["derivative"].item()
    assert slope == pytest.approx(ratio / (1 - share + share * ratio) ** 2, rel=0.02)


def test_the_tornado_moves_coefficients_as_a_changed_network_would():
    bars = tornado_bars(db.Engine(model(tail=0.4)), "g", "b", {"y": -1}, 2, 8).parameters
    bar = next(each for each in bars if each.name == "y: the intercept")
    assert bar.high - bar.value == pytest.approx(0.1 * np.sqrt(5.84), rel=0.05)
    shifted = db.Engine(model(tail=0.4)).query({"y": -1 - (bar.high - bar.value)})
    assert bar.raised == pytest.approx(shifted["g"]["b"], abs=0.003)


def test_a_joint_uses_the_number_that_was_seen_and_not_its_interval():
    engine = db.Engine(model())
    # Given y = -1, x is normal around (its mean + 8) / 5.
    groups = np.array([0.7, 0.3]) * norm.pdf(-1, [3, 1], np.sqrt(5))
    cells = np.diff(norm.cdf(np.array([[-np.inf, 0, 1, np.inf]]), [[1.6], [1.8]], np.sqrt(0.2)))
    expected = groups[:, None] * cells / groups.sum()
    assert np.asarray(engine.joint(["g", "x"], {"y": -1})) == pytest.approx(expected, abs=0.003)
    assert engine.map(["g", "x"], {"y": -1}).assignment == {"g": "b", "x": ">=1"}


def test_a_learned_number_is_explained_by_its_mean_and_ranked_with_other_targets():
    net = cars()[1]
    why = db.explain(net, "power", {"weight": 2300, "kind": "car"})
    assert why.attrs["mean"] == pytest.approx(175, abs=4)
    assert db.explain(net, "weight", {"power": 181})["value"].tolist() == [181]
    assert db.rank_observations(net, ["weight", "wear"]).index[0] == "power"


def test_edits_that_an_equation_can_follow_leave_its_answers():
    net = cars()[1]
    b = net.edit()
    b.add_cut("weight", 2555)
    b.remove_state("wear", net.states["wear"][0], into=net.states["wear"][1])
    b.add_arc("kind", "wear")
    b.remove_arc("kind", "wear")
    b.add_state("kind", "coach", probability=0.1, like="bus")
    edited = b.build()
    assert edited.regressions.keys() == net.regressions.keys()
    assert b.table("weight").shape == edited.table("weight").shape
    before = db.Engine(net).query({"kind": "bus", "power": 100})
    after = db.Engine(edited).query({"kind": "coach", "power": 100})
    assert [after.mean(v) for v in ("weight", "wear")] == pytest.approx(
        [before.mean("weight"), before.mean("wear")]
    )


def test_a_new_cut_keeps_the_values_that_regressions_read():
    net = cars()[1]
    last = len(net.states["power"]) - 1
    levels = np.linspace(0, 1, 5)
    old = net.intervals["power"].value(np.array(last), levels)
    b = net.edit()
    b.add_cut("power", old[2])
    new = b.build().intervals["power"].value(np.array([last, last, last + 1, last + 1]), levels[[0, 2, 2, 4]])
    assert new == pytest.approx(old[[0, 1, 3, 4]], abs=2)


@pytest.mark.parametrize(("options", "rise"), [([], 1), (["--update"], 0.5)])
def test_the_learn_command_fits_regressions_too(tmp_path, options, rise):
    frame, net = cars()
    db.save(net, tmp_path / "net.json")
    frame.assign(wear=frame["wear"] + 1).to_csv(tmp_path / "new.csv", index=False)
    result = run_cli(
        "learn", tmp_path / "net.json", tmp_path / "new.csv", "-o", tmp_path / "o.json", *options
    )
    assert result.code == 0, result.err
    before, after = (db.Engine(each).query().mean("wear") for each in (net, db.load(tmp_path / "o.json")))
    assert after - before == pytest.approx(rise, abs=0.15)


def test_a_decision_can_be_added_to_regressions():
    b = model().edit()
    b.add_decision("bet", ["no", "yes"], ["g"])
    b.add_utility("gain", ["bet", "y"], [[0, 0], [-1, 1]])
    diagram = b.build()
    expected = 0.7 * (2 * norm.sf(2, 3, np.sqrt(5)) - 1)  # it pays in the first group alone
    assert db.decide(diagram).expected_utility == pytest.approx(expected, abs=0.003)


def test_jax_takes_a_learned_networks_definitions():
    autodiff = pytest.importorskip("diffbayes.autodiff")
    net = cars()[1]
    orders = [autodiff.compute_elim_order(net.dag, each) for each in (net.definitions, dict(net.tables))]
    assert orders[0] == orders[1]
    assert autodiff.BayesNetInfAutoDiff(net.dag, net.definitions)._net == db.BayesNet(net.dag, net.tables)


def misfits_of(net, frame, weights=None):
    engine = db.Engine(net)
    weights = np.ones(len(frame)) if weights is None else weights
    return misfits(engine, engine._cells(frame), weights, False, 10)


def test_a_missing_arc_is_the_largest_misfit_with_the_tables_own_weighted_figures():
    frame, net = cars()
    frame = frame.assign(wear=frame["wear"] + (frame["kind"] == "van"))
    weights = np.random.default_rng(1).uniform(1, 3, len(frame))
    worst = misfits_of(net, frame, weights)[0]
    assert (worst.variable, worst.given, worst.is_beyond_chance) == ("wear", "kind", True)
    vans, is_van = worst.groups[0], frame["kind"] == "van"
    assert (vans.state, vans.rows) == ("van", is_van.sum())
    assert vans.in_table == pytest.approx(np.average(frame["wear"][is_van], weights=weights[is_van]))
    assert vans.in_network == pytest.approx(db.Engine(net).query().mean("wear"), abs=0.05)


@pytest.mark.parametrize("net", [model, db.examples.asia])
def test_a_networks_own_rows_have_no_misfit(net):
    frame = db.Engine(net()).sample(3000, seed=1, numbers=True)
    found = misfits_of(net(), frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1))
    assert found
    assert not any(each.is_beyond_chance for each in found)


def test_the_anomaly_score_of_tables_is_surprise_plus_rarity_plus_distance():
    engine = db.Engine(db.BayesNet({"a": [], "b": ["a"]}, {"a": [0.8, 0.2], "b": [[0.9, 0.4], [0.1, 0.6]]}))
    found = engine.anomaly_score(pd.DataFrame({"a": [0, 1, None], "b": [0, None, None], "id": list("xyz")}))
    expected = [-np.log(0.9 * 0.9 * 0.8 * 0.8) / 2, -2 * np.log(0.2), np.nan]  # such rows are often drawn
    assert found.tolist() == pytest.approx(expected, abs=0.04, nan_ok=True)
    # No draw has the state 1, so all are at a distance of the root of 2.
    rare = db.Engine(db.BayesNet({"a": []}, {"a": [1 - 1e-9, 1e-9]})).anomaly_score(pd.DataFrame({"a": [1]}))
    assert rare.item() == pytest.approx(-np.log(1e-9) - np.log(0.5 / 8193) + 3 * np.sqrt(2))


@pytest.mark.parametrize("options", [{}, {"bins": 4}])
@pytest.mark.parametrize("is_learned_from", [False, True])
def test_typos_rank_first_whether_or_not_they_were_learned_from(options, is_learned_from):
    clean = cars()[0][:600]
    frame = clean.copy()
    for row, v in enumerate(["power", "weight", "wear"]):
        frame.loc[row, v] = 100 * clean[v].median()
    engine = db.Engine(db.learn_network(frame if is_learned_from else clean, as_is=list(frame), **options))
    scores = engine.anomaly_score(frame)
    assert set(scores.nlargest(3).index) == {0, 1, 2}
    assert engine.anomaly_score(frame[5:9]).tolist() == pytest.approx(scores[5:9].tolist())


@pytest.mark.filterwarnings("ignore:column 'grade'")
@pytest.mark.parametrize("start", [0, 20])
def test_a_typo_on_a_short_scale_ranks_first_whether_or_not_it_was_learned_from(start):
    frame = cars()[0][:300].assign(grade=np.random.default_rng(0).integers(1, 6, 300).astype(float))
    frame.loc[[7, 8], "grade"] = 300, np.nan
    engine = db.Engine(db.learn_network(frame[start:]))
    assert engine.anomaly_score(frame).idxmax() == engine.surprise(frame)["grade"].idxmax() == 7
    assert np.isnan(engine.surprise(frame).loc[8, "grade"])


def test_pictures_and_pages_show_signs_curves_and_a_typo():
    pytest.importorskip("pygraphviz")
    from diffbayes import plot, report
    from tests.plot.awkward import texts
    from tests.report.pages import Page

    frame, net = cars()
    assert any(text.startswith("\N{MINUS SIGN}0.9") for text in texts(plot.network(model(), bars=False)))
    assert {"power", "kind", "bus"} <= set(texts(plot.curves(net, "weight")))
    with pytest.raises(ValueError, match="no parents"):
        plot.curves(net, "kind")
    b = net.edit()
    b.rename("wear", "<script>")
    frame = frame[:300].rename(columns={"wear": "<script>"})
    frame.loc[7, "weight"] *= 100
    page = Page(report.network_report(b.build(), frame, resamples=0))
    assert page.is_inert()
    assert "curve(power) passes through" in page.text
    strangest = page.rows[page.rows.index(["Row", "Cell", "Its chance", "Expected", "Its chance"]) + 1]
    assert (strangest[0], strangest[1][:9], strangest[3][:6]) == ("7", "weight = ", "about ")
    assert "Of the coefficients" in Page(report.case_report(net, "weight", {"wear": 4.0})).text
