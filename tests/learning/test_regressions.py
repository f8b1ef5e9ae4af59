"""Families that are regressions: their forms, their coefficients and the graphs that they give."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import diffbayes as db
from diffbayes.learning.regression import sample
from diffbayes.network.regression.laws import Multinomial, Ordinal

GRAPH = {"z": [], "t": ["z"], "y": ["z", "t"]}


def confounded(count=2000, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=count)
    t = (rng.random(count) < expit(1.5 * z)).astype(int)
    return pd.DataFrame({"z": z, "t": t, "y": t + 2 * z + rng.normal(size=count)})


def effect(net, cause="t", outcome="y"):
    engine = db.Engine(net)
    return engine.query(do={cause: 1}).mean(outcome) - engine.query(do={cause: 0}).mean(outcome)


def least_squares(rows):
    return np.linalg.lstsq(np.column_stack([rows["t"], rows["z"], np.ones(len(rows))]), rows["y"])[0][0]


def mean_given(net, v, **evidence):
    return db.Engine(net).query(evidence, v).mean(v)


def skeleton(structure):
    return set(map(frozenset, db.DAG(structure).arcs))


def test_a_confounded_effect_is_that_of_least_squares():
    rows = confounded()
    for net in (db.learn_network(rows, tiers=[["z"], ["t"], ["y"]]), db.fit_tables(GRAPH, rows)):
        assert effect(net) == pytest.approx(least_squares(rows), abs=2e-3)
    peer = LogisticRegression(C=1e9).fit(rows[["z"]].to_numpy(), rows["t"])
    assert db.Engine(net).query({"z": 1.0})["t"][1] == pytest.approx(
        peer.predict_proba([[1]])[0, 1], abs=2e-3
    )


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 0.4))
def test_a_trial_gives_the_difference_of_its_means_however_weak(seed, size):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"t": rng.integers(0, 2, 500)}).assign(y=lambda d: size * d.t + rng.normal(size=500))
    found = effect(db.fit_tables({"t": [], "y": ["t"]}, rows))
    assert found == pytest.approx(rows.groupby("t").y.mean().diff()[1], abs=0.02)


def test_an_effect_that_lies_in_a_long_tail_counts_and_wild_values_do_not():
    rng = np.random.default_rng(0)
    t = rng.integers(0, 2, 600)
    y = rng.normal(size=600) + (rng.random(600) < 0.1 + 0.08 * t) * rng.exponential(6, 600)
    rows = pd.DataFrame({"t": t, "y": y})
    assert effect(db.fit_tables({"t": [], "y": ["t"]}, rows)) == pytest.approx(
        rows.groupby("t").y.mean().diff()[1], rel=0.35
    )
    rows = confounded()
    typed = rows.assign(y=rows["y"] * np.where(rng.random(len(rows)) < 0.01, 100, 1))
    assert effect(db.fit_tables(GRAPH, typed)) == pytest.approx(least_squares(rows), abs=0.2)


def test_curves_products_scales_and_tails_are_found_where_they_are():
    rng = np.random.default_rng(0)
    x, w, noise = rng.normal(size=(3, 3000))
    rows = pd.DataFrame({"x": x, "w": w, "line": x + noise, "curve": np.sin(2 * x) + noise / 4})
    rows = rows.assign(product=x * w + noise / 2, power=np.exp(x / 2 + noise / 4), fan=noise * np.exp(x / 2))
    rows = rows.assign(wild=x + rng.standard_t(3, 3000), floored=(x + noise).clip(0))
    net = db.fit_tables({v: [] if v in "xw" else ["x", "w"] for v in rows}, rows)
    assert db.Engine(net).query({"line": 1.0}, "x").exact
    assert mean_given(net, "curve", x=0.8, w=0.0) == pytest.approx(np.sin(1.6), abs=0.06)
    assert mean_given(net, "product", x=2.0, w=-1.5) == pytest.approx(-3, abs=0.1)
    assert mean_given(net, "power", x=2.0, w=0.0) == pytest.approx(np.exp(1 + 1 / 32), rel=0.03)
    posterior = db.Engine(net).query({"x": 1.0, "w": 0.0})
    assert posterior.std("fan") == pytest.approx(np.exp(0.5), rel=0.06)
    assert posterior.quantile("wild", 0.99) == pytest.approx(1 + 4.54, abs=0.6)
    assert posterior.cdf("floored", 0) == pytest.approx(0.159, abs=0.03)
    assert posterior.quantile("floored", 0.01) == 0


def test_ordered_states_use_their_order_and_others_do_not():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1500)
    names = np.array(["low", "mid", "high", "top"])
    grades = pd.Categorical(
        names[np.digitize(2 * x + rng.logistic(size=1500), [-1, 0, 2])], names, ordered=True
    )
    kinds = np.array([*"abc"])[(np.outer(x, [0, 2, -2]) + rng.gumbel(size=(1500, 3))).argmax(axis=1)]
    rows = pd.DataFrame({"x": x, "grade": grades, "kind": kinds})
    net = db.fit_tables({"x": [], "grade": ["x"], "kind": ["x"]}, rows)
    assert isinstance(net.regressions["grade"].law, Ordinal)
    assert isinstance(net.regressions["kind"].law, Multinomial)
    posterior = db.Engine(net).query({"x": 0.5})
    assert posterior["grade"]["top"] == pytest.approx(expit(-1), abs=0.03)
    peer = LogisticRegression(C=1e9).fit(x[:, None], kinds)
    assert posterior.array("kind") == pytest.approx(peer.predict_proba([[0.5]])[0], abs=0.005)


def test_rating_scales_are_joined_and_stay_exact():
    rng = np.random.default_rng(0)
    latent = np.sqrt(0.35) * rng.normal(size=(150, 1)) + np.sqrt(0.65) * rng.normal(size=(150, 6))
    net = db.learn_network(pd.DataFrame(np.digitize(latent, [-1.2, -0.4, 0.4, 1.2]) + 1, columns=[*"abcdef"]))
    assert len(net.dag.arcs) >= 5
    assert net.regressions
    engine = db.Engine(net)
    assert engine.query({"a": 5}).exact
    assert engine.query({"a": 5}).mean("b") > engine.query({"a": 1}).mean("b")


@pytest.mark.parametrize("seed", range(3))
def test_whole_numbers_that_are_codes_give_the_graph_that_names_would(seed):
    rng = np.random.default_rng(seed)
    parents = {v: list(range(max(v - 2, 0), v))[v % 2 :] for v in range(8)}
    tables = {v: rng.dirichlet([0.4] * 4, [4] * len(own)).T for v, own in parents.items()}
    codes = db.Engine(db.BayesNet(parents, tables)).sample(3000, seed=seed).astype(int)
    assert db.compare(db.learn_structure(codes), db.learn_structure("s" + codes.astype(str))).shd == 0


def test_a_table_stays_where_it_is_better_or_is_asked_for():
    rng = np.random.default_rng(0)
    even = rng.random(1000)
    heat = 20 + 10 * (load := rng.integers(2, size=1000)) + rng.normal(0, 4, 1000)
    rows = pd.DataFrame(
        {"even": even, "load": load, "heat": heat, "alarm": (heat > 30) ^ (rng.random(1000) < 0.05)}
    )
    net = db.learn_network(rows, tiers=[..., ["alarm"]])
    assert net.parents["alarm"] == ("heat",)
    assert np.abs(net.cuts["heat"] - 30).min() < 0.3
    assert not {"even", "alarm"} & set(net.regressions)
    assert not db.learn_network(confounded(), bins=5).regressions
    assert "y" not in db.fit_tables(GRAPH, confounded(), bins={"y": 8}).regressions
    assert not db.fit_tables(GRAPH, confounded(), prior=1).regressions


def test_a_bend_finds_an_arc_and_leaves_its_direction_open():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    net = db.learn_network(pd.DataFrame({"x": x, "y": x**2 + noise / 2}))
    assert len(net.dag.arcs) == 1
    assert net.undecided == set(net.dag.arcs)


@pytest.mark.parametrize("draw", ["normal", "exponential", "uniform"])
def test_a_linear_graph_is_found_whatever_its_noise(draw):
    a, b, c, d, e = getattr(np.random.default_rng(0), draw)(size=(5, 3000))
    rows = pd.DataFrame({"a": a, "b": b, "c": (c := (a + b) / 2 + c), "d": (d := c + d / 2), "e": a - d + e})
    truth = {"a": [], "b": [], "c": ["a", "b"], "d": ["c"], "e": ["a", "d"]}
    assert db.compare(db.learn_structure(rows), db.DAG(truth)).f1 == 1


@pytest.mark.parametrize("rows", [120, 2000])
def test_a_slope_or_a_noise_that_a_category_switches_is_found(rows):
    rng = np.random.default_rng(0)
    x, noise, other = rng.normal(size=(3, rows))
    kind = rng.integers(2, size=rows)
    frame = pd.DataFrame({"kind": np.array(["a", "b"])[kind], "x": x, "y": (2 * kind - 1) * x + noise / 3})
    net = db.learn_network(frame.assign(spread=other * (1 + 3 * kind)))
    assert set(net.parents["y"]) == {"kind", "x"}
    assert skeleton(net) == skeleton({"kind": [], "x": [], "y": ["kind", "x"], "spread": ["kind"]})
    own_line = np.polyfit(x[kind == 0], frame["y"][kind == 0], 1)
    assert mean_given(net, "y", kind="a", x=1.0) == pytest.approx(own_line.sum(), abs=0.01)


def test_rare_values_that_meet_by_chance_give_few_arcs():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame((rng.random((400, 30)) < 0.01) * rng.exponential(size=(400, 30)))
    assert len(db.learn_structure(rows, as_is=list(rows), keep_repeats=True).arcs) <= 2


def test_gaps_that_depend_on_other_cells_leave_no_bias():
    rows = confounded(4000)
    rng = np.random.default_rng(1)
    rows.loc[rng.random(4000) < 0.8 * (rows["y"] > 1), "z"] = np.nan
    net = db.learn_network(rows, tiers=[["z"], ["t"], ["y"]])
    assert skeleton(net) == skeleton(GRAPH)
    assert rows["z"].mean() < -0.3
    assert mean_given(net, "z") == pytest.approx(0, abs=0.06)
    assert effect(net) == pytest.approx(1, abs=0.12)


def test_counts_are_repeated_rows():
    rows = confounded(400)
    counts = np.random.default_rng(0).integers(1, 4, 400)
    weighed = db.fit_tables(GRAPH, rows, weights=counts, frequency_weights=True)
    assert effect(weighed) == pytest.approx(least_squares(rows.loc[rows.index.repeat(counts)]), abs=2e-3)
    assert weighed.regressions["y"].rows == counts.sum()


def test_an_update_is_as_good_as_learning_from_all_rows():
    rows = confounded(3000)
    rows.loc[1000:, "y"] += rows["t"] / 4
    first = db.fit_tables(GRAPH, rows[:1000])
    updated = db.update_tables(first, rows[1000:])
    assert effect(updated) == pytest.approx(least_squares(rows), abs=0.02)
    assert updated.regressions["y"].rows == 3000
    assert effect(db.update_tables(first, rows[1000:], experience=1)) == pytest.approx(
        least_squares(rows[1000:]), abs=0.01
    )
    assert db.update_tables(first, rows[1000:], fixed="y").regressions["y"] == first.regressions["y"]
    assert effect(db.fit_tables(first, rows[1000:])) == pytest.approx(least_squares(rows[1000:]), abs=0.01)


def test_rows_beyond_the_sample_count_too(monkeypatch):
    monkeypatch.setattr(sample, "MOST_ROWS", 1500)
    rows = confounded(12_000)
    net = db.learn_network(rows, tiers=[["z"], ["t"], ["y"]])
    assert effect(net) == pytest.approx(least_squares(rows), abs=0.008)
    assert net.regressions["y"].rows == 12_000


def test_the_order_of_rows_and_columns_changes_nothing():
    rows = confounded(600).round(2)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)
    shuffled = rows.sample(frac=1, random_state=0)[["y", "z", "t"]]
    assert db.learn_network(rows).regressions == db.learn_network(shuffled).regressions


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_change_nothing(scale):
    rows = confounded(600)
    scaled = rows.assign(y=(rows["y"] + 50) * scale, z=rows["z"] / scale)
    assert effect(db.fit_tables(GRAPH, scaled)) / scale == pytest.approx(least_squares(rows), abs=5e-3)


def test_a_total_of_its_parts_can_be_asked_both_ways():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.gamma(3, size=(800, 2)), columns=["a", "b"]).assign(total=lambda d: d.a + d.b)
    net = db.learn_network(rows.assign(twice=2 * rows["a"]))
    assert mean_given(net, "total", a=2.0, b=3.5) == pytest.approx(5.5, abs=0.01)
    assert mean_given(net, "b", a=2.0, total=5.5) == pytest.approx(3.5, abs=0.01)
    assert mean_given(net, "twice", total=5.5) == pytest.approx(5.5, abs=0.4)


def with_total(count=300):
    parts = np.random.default_rng(0).lognormal(size=(2, count))
    rows = pd.DataFrame({"rent": parts[0], "food": parts[1], "total": parts.sum(axis=0)})
    return rows, db.Engine(db.fit_tables({"total": [], "rent": ["total"], "food": ["total", "rent"]}, rows))


def test_a_total_is_found_from_its_parts_against_the_arcs():
    rows, engine = with_total()
    found = engine.query_batch(rows[["rent", "food"]], "total")
    assert np.abs(found.mean("total") - rows["total"]).max() < 1e-3
    assert np.abs(engine.impute(rows.assign(total=np.nan))["total"] - rows["total"]).max() < 1e-3


@pytest.mark.filterwarnings("ignore:the .* did not settle")
def test_a_rare_range_of_what_its_parents_fix_is_reached():
    _, engine = with_total()
    drawn = engine.sample(100_000, seed=0, numbers=True)
    least = drawn["food"].quantile(0.999)
    expected = drawn["total"][drawn["food"] >= least].mean()
    assert engine.query({"food": db.between(least, None)}).mean("total") == pytest.approx(expected, rel=0.15)


def test_a_range_whose_probability_underflows_has_its_answer_at_its_near_end():
    engine = db.Engine(db.fit_tables(GRAPH, confounded(500)))
    beyond = engine.query({"z": 0.0, "t": 1, "y": db.between(60, None)})
    assert 60 < beyond.mean("y") < 60.05


@pytest.mark.parametrize(("scale", "shift", "error"), [(1e-200, 0, 0.5), (1e150, 0, 0.5), (1, 1e12, 0.02)])
def test_any_units_keep_a_trend(scale, shift, error):
    """Numbers whose squares do not fit are cut into a table, which is rough."""
    rows = confounded(400)[["z", "y"]]
    net = db.learn_network(rows.assign(y=rows["y"] * scale + shift))
    rise = (mean_given(net, "y", z=1.0) - mean_given(net, "y", z=-1.0)) / scale
    assert rise == pytest.approx(2 * np.polyfit(rows["z"], rows["y"], 1)[0], rel=error)


@pytest.mark.parametrize("everything", [1, 100])
def test_a_share_stays_within_the_whole(everything):
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    rows = pd.DataFrame({"x": x, "share": everything * expit(2 * x + noise)})
    net = db.fit_tables({"x": [], "share": ["x"]}, rows)
    assert "share" in net.regressions
    assert db.Engine(net).sample(5000, seed=0, numbers=True)["share"].between(0, everything).all()
    with pytest.raises(db.ImpossibleEvidenceError):
        db.Engine(net).query({"share": db.between(2 * everything, None)})["x"]


@pytest.mark.parametrize("side", [1, -1])
def test_a_parent_that_stretches_a_tail_from_a_floor_keeps_an_effect(side):
    rises = []
    for seed in range(5):
        x, noise = np.random.default_rng(seed).normal(size=(2, 200))
        rows = pd.DataFrame({"x": x, "y": 1000 + side * np.exp(x / 2 + noise)})
        net = db.fit_tables({"x": [], "y": ["x"]}, rows)
        rises.append(side * (mean_given(net, "y", x=1.0) - mean_given(net, "y", x=-1.0)))
    assert min(rises) > 0.4 * (np.exp(1) - np.exp(0))


def test_a_count_of_many_values_in_few_rows_follows_its_parent():
    ratios = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=20)
        rows = pd.DataFrame({"x": x, "y": rng.poisson(np.exp(2 + x / 2))})
        net = db.fit_tables({"x": [], "y": ["x"]}, rows)
        rise = mean_given(net, "y", x=1.0) - mean_given(net, "y", x=-1.0)
        ratios.append(rise / 2 / np.polyfit(x, rows["y"], 1)[0])
    assert min(ratios) > 0.5


def test_many_required_parents_in_few_rows_leave_the_noise_its_size():
    sds = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        parents = pd.DataFrame(rng.normal(size=(60, 20))).add_prefix("v")
        rows = parents.assign(y=parents["v0"] + rng.normal(size=60))
        net = db.fit_tables({v: [] for v in parents} | {"y": list(parents)}, rows)
        sds.append(db.Engine(net).query(dict.fromkeys(parents, 0.0)).std("y"))
    assert np.mean(sds) == pytest.approx(1, abs=0.15)


def test_a_lazy_frame_is_told_from_a_table():
    with pytest.raises(TypeError, match="a lazy LazyFrame; compute or collect it"):
        db.learn_network(pl.from_pandas(confounded(20)).lazy())


def test_close_ties_between_some_scales_do_not_make_codes_of_the_others():
    rng = np.random.default_rng(0)
    wish, other, noise = rng.normal(size=(3, 1000))
    rows = pd.DataFrame({"first": other, "second": 0.2 * other + noise}).apply(pd.qcut, q=7, labels=False)
    rows["side"] = (wish > 0).astype(int)
    for name in ("party", "leaning"):
        rows[name] = 4 * rows["side"] + rng.integers(0, 3, 1000)
    assert frozenset(["first", "second"]) in skeleton(db.learn_structure(rows))


def test_noise_beside_an_exact_formula_stays_small_for_any_parents():
    rng = np.random.default_rng(0)
    share = np.where(rng.random(300) < 0.04, 0, rng.lognormal(2.4, 0.8, 300))
    rows = pd.DataFrame({"share": share, "pay": rng.normal(60, 6, 300)}).eval("product = share * pay")
    net = db.fit_tables({"share": [], "pay": [], "product": ["share", "pay"]}, rows)
    drawn = db.Engine(net).sample(20_000, seed=0, numbers=True)
    assert (drawn["product"] - drawn["share"] * drawn["pay"]).std() < 0.1 * rows["product"].std()


@pytest.mark.parametrize("formula", [np.sqrt, lambda sizes: np.log(sizes + 0.1)])
def test_a_number_with_zeros_is_found_from_a_function_of_it(formula):
    rng = np.random.default_rng(0)
    sizes = np.where(rng.random(800) < 0.25, 0, rng.lognormal(3, 1.5, 800).round())
    rows = pd.DataFrame({"size": sizes, "derived": formula(sizes)})
    engine = db.Engine(db.fit_tables({"size": [], "derived": ["size"]}, rows[:700]))
    found = engine.impute(rows[700:].assign(size=np.nan))["size"]
    assert np.mean(np.abs(found - sizes[700:]) > 1 + 0.2 * sizes[700:]) < 0.05
    assert engine.query().mean("derived") == pytest.approx(rows["derived"].mean(), rel=0.25)


def test_a_heavy_tailed_number_near_0_stays_above_it_for_any_parent():
    rng = np.random.default_rng(0)
    before = rng.uniform(2, 8, 300)
    rows = pd.DataFrame({"before": before, "after": before + 0.03 * rng.standard_t(2, 300)})
    engine = db.Engine(db.fit_tables({"before": [], "after": ["before"]}, rows))
    assert engine.sample(1000, seed=0, do={"before": 0.0}, numbers=True)["after"].min() >= 0


def test_few_rows_that_are_never_negative_give_no_negative_draws():
    rows = pd.DataFrame({"x": np.linspace(0, 1, 20), "y": np.linspace(10, 30, 20) + np.tile([7.5, -7.5], 10)})
    net = db.fit_tables({"x": [], "y": ["x"]}, rows)
    assert db.Engine(net).sample(5000, seed=0, numbers=True)["y"].min() >= 0
