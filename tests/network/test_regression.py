"""A regression's parts against SciPy, and the node in files and in a builder."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.special import expit

import diffbayes as db
from diffbayes.formulas.expression import Input, evaluate
from diffbayes.network.regression.laws import Numeric, Ordinal
from diffbayes.network.regression.predictors import Feature, Log
from tests.numeric.learned import clinic

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(2, 8))
def test_an_effect_is_the_natural_spline_through_its_heights(seed, count):
    rng = np.random.default_rng(seed)
    knots = rng.uniform(0.5, 2, count).cumsum()
    heights = rng.normal(size=count - 1)
    feature = Feature("x", tuple(knots))
    spline = CubicSpline(knots, [0, *heights], bc_type="natural")
    inside = np.linspace(knots[0], knots[-1], 101)
    assert feature.curve(heights)(inside) == pytest.approx(spline(inside), abs=0.02 * np.ptp([0, *heights]))
    anywhere = rng.normal(knots.mean(), 20, 50)
    effects = feature.curve(heights)(anywhere)
    assert feature.columns(anywhere) @ heights == pytest.approx(effects, abs=1e-6)
    assert evaluate(feature.expression(heights), {Input("x"): anywhere}) == pytest.approx(effects, abs=1e-6)
    assert np.diff(feature.curve(heights)(knots[-1] + np.arange(3.0)), 2) == pytest.approx(0, abs=1e-6)


@given(st.floats(0.05, 1.2), st.floats(-3, 3))
def test_the_noise_is_johnsons_with_the_mean_and_sd_of_its_predictors(tail, skew):
    law = Numeric(tail, skew)
    plain = stats.johnsonsu(-skew / tail, 1 / tail)
    scale = 2 / plain.std()
    peer = stats.johnsonsu(-skew / tail, 1 / tail, 5 - scale * plain.mean(), scale)
    scores = np.array([-2.0, 0.3, 3.0])
    values = peer.ppf(stats.norm.cdf(scores))
    assert law.quantile(scores, 5.0, np.log(2)) == pytest.approx(values)
    assert law.log_density(values, 5.0, np.log(2)) == pytest.approx(peer.logpdf(values))


def test_a_logarithm_gives_a_lognormal_and_a_bound_takes_what_lies_beyond():
    law = Numeric(log=Log(1e-3, 1e3), high=4.0)
    peer = stats.lognorm(0.5, scale=np.e)
    found = law.log_density(np.array([1.0, 4.0]), 1.0, np.log(0.5))
    assert found == pytest.approx([peer.logpdf(1), peer.logsf(4)])
    masses = law.masses(np.array([-np.inf, 2, 4, 5, np.inf]), 1.0, np.log(0.5))[0]
    assert masses == pytest.approx([peer.cdf(2), peer.cdf(4) - peer.cdf(2), peer.sf(4), 0])
    values = np.array([-5, 0, 2, 1e6])
    assert law.log.inverse(law.log.of(values)) == pytest.approx(values, abs=1e-9)


def test_an_ordinal_law_has_proportional_odds_and_keeps_its_tails():
    law = Ordinal((0.5, 2.0))
    odds = np.array([-1.0, 0.7])
    above = expit(odds - np.array([[0], [0.5], [2.5]]))
    assert law.probabilities(odds) == pytest.approx(-np.diff([[1, 1], *above, [0, 0]], axis=0))
    assert law.log_density(np.array(1), np.array(200.0)) == pytest.approx(-200 + np.log(np.exp(0.5) - 1))


def test_a_node_prints_as_its_equation():
    regressions = clinic().regressions
    assert "0.5 age" in str(regressions["dose"])
    assert "curve(dose)" in str(regressions["level"])
    assert "log odds" in str(regressions["ill"])


def test_it_is_saved_and_pickled_whole(tmp_path):
    net = clinic()
    db.save(net, tmp_path / "net.json")
    assert db.load(tmp_path / "net.json") == net == pickle.loads(pickle.dumps(net))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda own: own.update(law="probit"), "'law' must be"),
        (lambda own: own.update(tail=50), "out of range"),
        (lambda own: own["predictors"].pop(), "2 predictors"),
        (lambda own: own["predictors"][0]["terms"][0].update(parent=9), "position of a parent"),
        (lambda own: own["predictors"][0]["terms"][0].update(knots=[2, 1]), "rising"),
        (lambda own: own["predictors"][0]["terms"][0].update(heights=["a"]), "finite numbers"),
        (lambda own: own["predictors"][0]["terms"][0].update(scores=[0]), "other states"),
    ],
)
def test_a_damaged_regression_is_refused_by_name(tmp_path, damage, message):
    db.save(clinic(), path := tmp_path / "net.json")
    document = json.loads(path.read_text())
    variables = document["model"]["variables"]
    damage(next(own for own in variables if own["name"] == "level")["regression"])
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"'level'.*{message}"):
        db.load(path)


def test_its_table_is_its_average_over_the_parents_intervals():
    net = clinic()
    rows = db.Engine(net).sample(40_000, seed=0)
    shares = pd.crosstab(rows["dose"], rows["age"], normalize="columns")
    assert net.tables["dose"] == pytest.approx(shares.to_numpy(), abs=0.015)
    assert net.discretized().variables == net.variables


def test_a_builder_renames_it_and_otherwise_makes_it_a_table():
    builder = clinic().edit()
    builder.rename("dose", "mg")
    builder.rename_state("ward", "a", "north")
    renamed = builder.build()
    before = db.Engine(clinic()).query({"ward": "a", "dose": 30.0}, "level").mean("level")
    assert db.Engine(renamed).query({"ward": "north", "mg": 30.0}, "level").mean("level") == before
    builder.remove_arc("ward", "level", given="b")
    assert "level" not in builder.build().regressions
