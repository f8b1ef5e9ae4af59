import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

import diffbayes as db
from benchmarks import effects as designs

pytestmark = pytest.mark.filterwarnings("error", "ignore:overlap is poor")


def study(rows=600, seed=0, pull=0.8):
    rng = np.random.default_rng(seed)
    z, w = rng.normal(size=(2, rows))
    t = (rng.random(rows) < expit(pull * z)).astype(int)
    return pd.DataFrame({"z": z, "w": w, "t": t, "y": t + 2 * z + rng.normal(size=rows)})


def effect(frame, **options):
    is_told = options.keys() & {"tiers", "graph", "adjust"}
    return db.effect(frame, "t", "y", **(options if is_told else options | {"adjust": ["z", "w"]}))


def figures(found):
    return np.array([found.estimate, *found.interval])


def holds(found, truth, within):
    return abs(found.estimate - truth) < 3 * found.standard_error < within


@pytest.mark.parametrize(
    "name", ["linear", "curved", "poor_overlap", "binary_outcome", "survey_weights", "clusters", "front_door"]
)
def test_errors_are_as_large_as_the_intervals_say(name):
    design = getattr(designs, name)
    truth = np.mean(design(np.random.default_rng(0), 200_000)[1])
    studies = (design(np.random.default_rng([7, at]), 400) for at in range(30))
    estimates, lows, highs = np.array([designs.ours(frame, options) for frame, _, options in studies]).T
    scores = (estimates - truth) / (highs - lows) * 2 * 1.96
    assert abs(scores.mean()) < 0.6
    assert 0.5 < scores.std() < 1.3


def test_a_trial_gives_the_difference_of_means_and_welchs_interval():
    frame = study(200)
    welch = stats.ttest_ind(frame.y[frame.t == 1], frame.y[frame.t == 0], equal_var=False)
    found = effect(frame, adjust=[])
    np.testing.assert_allclose(found.interval, welch.confidence_interval(), atol=0.005)
    assert found.arms[1].mean == pytest.approx(frame.y[frame.t == 1].mean(), abs=1e-3)
    assert found.arms[0].rows == (frame.t == 0).sum()
    assert found.arms[0].observed == pytest.approx(frame.y[frame.t == 0].mean())


def test_order_units_and_the_kind_of_frame_change_nothing():
    frame = study(300)
    frame.loc[::9, "z"] = np.nan
    found = figures(effect(frame))
    shuffled = frame.sample(frac=1, random_state=1).iloc[:, ::-1]
    assert (figures(effect(shuffled, adjust=["w", "z"])) == found).all()
    assert (figures(effect(pl.from_pandas(frame))) == found).all()
    frame = study(300)
    rescaled = frame.assign(z=frame.z * 1e6 + 1e9, y=frame.y / 1e8)
    np.testing.assert_allclose(figures(effect(rescaled)) * 1e8, figures(effect(frame)), rtol=1e-5)


def test_counts_are_as_good_as_their_rows():
    frame = study(150).assign(n=np.random.default_rng(0).integers(1, 6, 150))
    counted = effect(frame, weights="n", frequency_weights=True)
    repeated = effect(frame.loc[frame.index.repeat(frame.n)], keep_repeats=True)
    np.testing.assert_allclose(figures(counted), figures(repeated), rtol=1e-6)
    assert counted.rows == repeated.rows == frame.n.sum()


def test_the_scale_of_survey_weights_is_no_evidence():
    frame, weights = study(), np.random.default_rng(0).lognormal(size=600)
    found = effect(frame, weights=weights)
    np.testing.assert_allclose(figures(effect(frame, weights=1000 * weights)), figures(found), rtol=1e-5)
    assert found.is_weighted


def test_a_good_propensity_makes_up_for_an_outcome_that_no_term_fits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 16))
    index = x.sum(axis=1) / 4
    t = designs.treated(rng, index)
    frame = designs.table(x, t, t + 3 * np.sin(2 * index) + index**3 / 2 + 0.3 * rng.normal(size=4000))
    assert holds(effect(frame, adjust=designs.covariates(frame)), 1, within=0.15)


def test_gaps_in_a_confounder_leave_no_confounding():
    frame = study(1500)
    frame["y"] += frame.z * frame.w
    frame.loc[np.random.default_rng(1).random(1500) < expit(frame.y / 2 - 1), "z"] = np.nan
    found = effect(frame)
    assert holds(found, 1, within=0.35)
    assert found.incomplete == {"z": frame.z.isna().sum()}


def test_rows_without_an_outcome_or_a_cause_still_count_among_the_cases():
    frame = study(3000)
    frame["y"] += 2 * frame.t * frame.w
    frame.loc[(frame.w > 0) & (frame.index % 3 > 0), "y"] = np.nan
    frame.loc[::10, "t"] = np.nan
    assert holds(effect(frame), 1, within=0.25)


def test_a_code_for_missing_is_a_gap():
    frame = study()
    with pytest.warns(UserWarning, match="-999"):
        found = effect(frame.assign(y=frame.y.mask(frame.index < 9, -999)))
    assert (figures(found) == figures(effect(frame.assign(y=frame.y.mask(frame.index < 9))))).all()


def test_an_id_that_repeats_makes_clusters():
    frame = study(60).loc[np.arange(600) % 60].rename_axis("patient_id").reset_index()
    frame["y"] += np.random.default_rng(0).normal(0, 0.05, 600)
    with pytest.warns(UserWarning, match="same 'patient_id' count as one cluster"):
        found = effect(frame, tiers=[..., "t"])
    assert (found.clusters, found.adjusted_for) == ("patient_id", ("z", "w"))
    assert found.standard_error == pytest.approx(effect(study(60)).standard_error, rel=0.25)


@pytest.mark.parametrize("arms", [("placebo", "drug"), ("untreated", "treated"), ("before", "after")])
def test_the_baseline_is_the_arm_whose_name_says_so(arms):
    frame = study()
    found = effect(frame.assign(t=np.array(arms)[frame.t]))
    assert found.to_frame()["difference"].to_dict() == {arms[0]: 0, arms[1]: found.estimate}
    assert tuple(found.arms) == arms
    assert found.interval[0] < 1 < found.interval[1]


def test_numbered_groups_are_adjusted_for_as_categories_and_amounts_are_not():
    rng = np.random.default_rng(0)
    site = rng.integers(0, 50, 2000)
    for quality, is_code in ((rng.normal(size=50), True), (np.linspace(-2, 2, 50), False)):
        t = quality[site] + rng.logistic(size=2000) > 0
        frame = pd.DataFrame({"site": site, "t": t, "y": t + 2 * quality[site] + rng.normal(size=2000)})
        with warnings.catch_warnings(record=True, action="always") as notes:
            assert effect(frame, adjust=["site"]).estimate == pytest.approx(1, abs=0.15)
        assert any("'site' for categories" in str(note.message) for note in notes) == is_code


def test_rows_of_experiments_on_other_variables_are_refused():
    frame = study().assign(set=["y"] * 100 + [""] * 500)
    net = db.learn_network(frame, interventions="set", tiers=[["z", "w"], ["t"], ["y"]])
    with pytest.raises(ValueError, match="experiments set 'y' in some rows"):
        effect(frame, graph=net)
    randomized = frame.replace({"set": {"y": "t"}})
    assert (figures(effect(randomized, graph=net)) == figures(effect(study()))).all()


def test_a_numeric_cause_has_a_slope_or_values():
    frame = designs.dose_slope(np.random.default_rng(0), 2000)[0]
    slope = effect(frame, adjust=designs.covariates(frame))
    assert holds(slope, 1 + 0.6 * frame.t.mean(), within=0.12)
    assert slope.estimate == pytest.approx(slope.arms[slope.step / 2].difference / slope.step, rel=0.01)
    found = effect(frame, adjust=designs.covariates(frame), values=[1, 0, -1])
    assert holds(found, -2, within=0.4)
    low, high = found.arms[0].difference_interval
    assert low < -1.3 < high


@pytest.mark.parametrize("doses", [[0.5, 1.5], [0, 2.5, 5], np.linspace(0, 1, 50)])
def test_doses_that_were_assigned_by_lot_overlap(doses):
    frame = study().assign(t=np.random.default_rng(1).choice(doses, 600))
    found = effect(frame.assign(y=frame.y + 3 * frame.t))
    assert holds(found, 3, within=1.2)
    assert found.unmatched < 0.02


def test_states_of_the_cause_and_of_the_outcome():
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    arm = np.digitize(z + 2 * rng.normal(size=3000), [-1, 1])
    chance = 0.2 + 0.2 * arm + 0.15 * np.tanh(z)
    y = np.where(rng.random(3000) < chance, "cured", rng.choice(["ill", "dead"], 3000))
    frame = pd.DataFrame({"z": z, "t": np.array(["a", "b", "c"])[arm], "y": y})
    frame.loc[::20, "z"] = np.nan
    with pytest.warns(UserWarning, match="compares 'c' with 'a'"):
        found = effect(frame, adjust="z", state="cured")
    np.testing.assert_allclose([each.mean for each in found.arms.values()], [0.2, 0.4, 0.6], atol=0.04)
    with pytest.raises(ValueError, match="`state` says which"):
        effect(frame, adjust="z", values=["a", "b"])


def test_yes_is_compared_with_no_in_any_order_of_categories():
    frame = study().assign(y=lambda rows: rows.y > 0.5)
    words = {name: pd.Categorical.from_codes(1 - frame[name], ["yes", "no"]) for name in "ty"}
    found = effect(frame.assign(**words))
    assert (list(found.arms), found.state) == (["no", "yes"], "yes")
    np.testing.assert_allclose(figures(found), figures(effect(frame)), rtol=1e-6)


def test_an_arm_without_events_keeps_its_doubt():
    frame = pd.DataFrame({"t": np.arange(60) < 10, "y": np.isin(np.arange(60), [20, 30, 40])})
    found = effect(frame, adjust=[], keep_repeats=True)
    assert 0.2 < found.arms[True].interval[1] < 0.35  # Wilson's is 0.28
    assert 0.15 < found.interval[1] < 0.3  # Newcombe's is 0.22


def test_poor_overlap_is_told_and_none_is_refused():
    with pytest.warns(UserWarning, match="overlap is poor"):
        assert effect(study(2000, pull=3)).unmatched == pytest.approx(2 * stats.norm.cdf(-2.94 / 3), abs=0.05)
    assert effect(study()).unmatched < 0.01
    with pytest.raises(ValueError, match="nothing to compare"):
        effect(study().assign(w=lambda rows: rows.t.map({0: "out", 1: "in"})))


def test_a_confounder_of_the_stated_strength_explains_the_effect_away():
    rng = np.random.default_rng(0)
    z, u, first, second = rng.normal(size=(4, 5000))
    t = z + 0.5 * u + first  # u explains a fifth of what z leaves, and so it does of y
    frame = pd.DataFrame({"z": z, "u": u, "t": t, "y": z + 0.5 * u / 0.8**0.5 + second})
    assert effect(frame, adjust="z").robustness == pytest.approx(0.2, abs=0.025)
    frame["z"] = rng.normal(size=5000)
    strongest = effect(frame.assign(t=t - z, y=frame.y - z), adjust=["z", "u"]).strongest
    assert strongest == ("u", pytest.approx(0.2, abs=0.025), pytest.approx(0.2, abs=0.025))


def test_a_learned_network_without_the_arcs_still_gives_the_effect():
    frame = study(800)
    frame["later"] = frame.y + np.random.default_rng(1).normal(size=800)
    tiers = [["z", "w"], ["t"], ["y"], ["later"]]
    net = db.learn_network(frame, tiers=tiers, max_parents=0)
    found = effect(frame, graph=net)
    assert found.adjusted_for == ("z", "w")
    assert (figures(found) == figures(effect(frame, tiers=tiers))).all()


def test_undecided_arcs_give_each_answer():
    frame, graph = study(), db.DAG({"z": [], "t": ["z"], "y": ["z", "t"]}, undecided=[("z", "t"), ("t", "y")])
    with pytest.warns(UserWarning, match="3 answers"):
        found = effect(frame, graph=graph)
    wanted = [effect(frame, adjust="z"), effect(frame, adjust=[])]
    assert [answer.estimate for answer in found.answers] == pytest.approx(
        [*(each.estimate for each in wanted), 0]
    )
    assert found.interval == pytest.approx((0, wanted[1].interval[1]))
    assert "if 't' -> 'z'" in repr(found)


def test_a_variable_without_a_column_is_hidden():
    frame, _, options = designs.front_door(np.random.default_rng(0), 3000)
    with pytest.warns(UserWarning, match="no column for 'u'"):
        found = effect(frame, graph=options["graph"])
    assert (found.method, found.mediators, found.robustness) == ("front-door", ("m",), None)
    assert holds(found, 1.3, within=0.3)


@pytest.mark.parametrize(
    "extra",
    [1, np.nan, pd.date_range("2020-01-01", periods=600), np.arange(600) % 40, lambda rows: rows.z, 1e200],
)
def test_awkward_covariates(extra):
    frame = study().assign(w=extra)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        assert holds(effect(frame, tiers=[..., "t"]), 1, within=0.35)


def test_an_outcome_without_noise():
    assert figures(effect(study().assign(y=lambda rows: 2 * rows.t + rows.z))) == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"adjust": None}, "exactly one of `tiers`"),
        ({}, {"adjust": ["zz"]}, "Did you mean 'z'"),
        ({}, {"adjust": ["y"]}, "cannot be adjusted for"),
        ({}, {"hidden": "u"}, "needs a `graph`"),
        ({}, {"tiers": [["y"], ["t"]]}, "earlier tier"),
        ({}, {"tiers": [["z"], ["y"]]}, "'t' is in no tier"),
        ({}, {"graph": {"t": []}}, "unknown variable 'y' of the graph"),
        ({}, {"values": [0]}, "takes 2 to"),
        ({}, {"values": [1, 1]}, "same value twice"),
        ({}, {"values": [0, 2]}, "unknown state 2"),
        ({}, {"state": 1}, "'y' is a number"),
        ({"t": 0}, {}, "does not vary"),
        ({"y": 0}, {}, "always 0"),
        ({"t": np.arange(600) < 2}, {}, "table has 2"),
        ({"t": np.linspace(0, 1, 600)}, {"values": [0, 2]}, "between 0 and 1"),
        ({"y": pd.date_range("2020-01-01", periods=600)}, {}, "holds dates"),
        ({"c": lambda rows: rows.t}, {"clusters": "c"}, "1 cluster"),
        ({"c": [None, *range(599)]}, {"clusters": "c"}, "missing in row 0"),
        ({"z": [np.inf, *np.linspace(0, 1, 599)]}, {}, "infinity in row 0"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        effect(study().assign(**change), **options)


def test_too_many_states_are_refused():
    with pytest.raises(db.TooLargeError, match="3,100 of them for 'w'"):
        effect(study(6200).assign(w=pd.Categorical(np.arange(6200) // 2)))


def test_the_published_studies(data):
    nhefs = db.effect(pd.read_parquet(data / "causal/nhefs.parquet"), "qsmk", "wt82_71", tiers=[..., "qsmk"])
    assert 3.0 < nhefs.estimate < 3.8
    assert 1.7 < np.ptp(nhefs.interval) < 2.3
    trial = db.effect(pd.read_parquet(data / "causal/lalonde.parquet"), "treat", "re78", tiers=[..., "treat"])
    assert 1500 < trial.estimate < 1900
    assert trial.interval[0] < 1794 < trial.interval[1]


def test_a_pattern_that_the_regression_misses_widens_the_interval():
    studies = (designs.transformed(np.random.default_rng([7, at]), 1000) for at in range(12))
    _, lows, highs = np.array([designs.ours(frame, options) for frame, _, options in studies]).T
    assert np.sum((lows < 10) & (highs > 10)) >= 10
    assert np.mean(highs - lows) < 7
    tangled = designs.transformed(np.random.default_rng(0), 1000)[0]
    assert "misses a pattern" in str(effect(tangled, adjust=designs.covariates(tangled)))
    assert effect(study()).misfit == 0


def test_rows_that_tie_show_no_pattern():
    frame = study(3000).assign(z=lambda rows: rows.z > 0, w=lambda rows: rows.w > 0)
    noise = frame.y - frame.groupby(["z", "t"]).y.transform("mean")
    plain = noise.std() * np.sqrt(1 / frame.t.sum() + 1 / (1 - frame.t).sum())
    assert plain < effect(frame).standard_error < 1.15 * plain


def test_a_confounder_far_from_zero_is_adjusted_for():
    frame = study()
    np.testing.assert_allclose(figures(effect(frame.assign(z=frame.z + 1e10))), figures(effect(frame)), 1e-3)


def test_what_the_rows_cannot_adjust_for_is_refused():
    frame = study()
    with pytest.raises(ValueError, match="'z' is missing in all rows with 't' = 1"):
        effect(frame.assign(z=frame.z.where(frame.t == 0)))
    many = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 30))).add_prefix("x")
    with pytest.raises(ValueError, match="30 rows cannot show what 30 other columns do"):
        effect(many.join(frame), adjust=list(many))
    with pytest.raises(ValueError, match=r"'y' is always 2\.5"):
        effect(frame.assign(y=2.5))
    with pytest.raises(ValueError, match="change its unit"):
        effect(frame.assign(y=frame.y * 1e-170))
