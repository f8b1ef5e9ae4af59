"""Intervals on answers, against closed forms, finite differences and the spread over fresh tables."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import diffbayes as db
from diffbayes import plot, report
from tests.helpers import run_cli

Z = stats.norm.ppf(0.975)
TRIAL = {"t": [], "y": ["t"]}


def error_of(ends):
    return (ends[1] - ends[0]) / (2 * Z)


def trial(rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    t = rng.integers(2, size=rows)
    return pd.DataFrame({"t": t, "y": (rng.random(rows) < 0.3 + 0.04 * t).astype(int)})


def arm_error(net):
    return error_of(db.Engine(net).query({"t": 1}).interval("y")[1])


def arms(net):
    return (db.Engine(net).query(do={"t": arm}) for arm in (1, 0))


@pytest.mark.parametrize(("hits", "rows"), [(0, 20), (3, 40), (300, 1000)])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_share_gets_about_the_jeffreys_interval(hits, rows, level):
    frame = pd.DataFrame({"x": np.arange(rows) < hits})
    net = db.fit_tables({"x": []}, frame, {"x": [False, True]}, prior=0)
    expected = stats.beta(hits + 0.5, rows - hits + 0.5).interval(level)
    found = db.Engine(net).query().interval("x", level)[True]
    assert found == pytest.approx(expected, abs=0.12 * (expected[1] - expected[0]))
    assert found[0] <= hits / rows <= found[1]


def test_a_trial_gets_the_usual_interval_however_strong_the_prior():
    frame = trial()
    net = db.fit_tables(TRIAL, frame)
    assert (net.experience["y"] > 1.05 * net.support["y"]).all()
    groups = frame.groupby("t").y
    first, second = arms(net)
    expected = groups.mean().diff()[1] + Z * np.sqrt((groups.sem() ** 2).sum()) * np.array([-1, 1])
    assert first.interval("y", minus=second)[1] == pytest.approx(expected, abs=0.001)
    assert first.mean_interval("y", minus=second) == pytest.approx(expected, abs=0.001)
    assert first.interval("y", minus=first)[1] == (0, 0)
    assert first.interval("t") == {0: (0, 0), 1: (1, 1)}


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize(
    "given",
    [
        {"evidence": {"wet": 1}},
        {"likelihoods": {"wet": [0.2, 0.9], "rain": [1, 2]}},
        {"evidence": {"wet": 1}, "do": {"sprinkler": [0.3, 0.7]}},
    ],
)
def test_the_variance_is_that_of_finite_differences(given, is_compiled):
    parents = db.examples.sprinkler().parents
    rng = np.random.default_rng(1)
    tables = {v: np.moveaxis(rng.dirichlet([4, 4], (2,) * len(own)), -1, 0) for v, own in parents.items()}
    rows = {v: rng.uniform(1e5, 1e6, table.shape[1:]) for v, table in tables.items()}
    variance = 0
    for v, table in tables.items():
        for column in np.ndindex(table.shape[1:]):
            step = np.zeros(table.shape)
            step[:, *column] = [-1e-6, 1e-6]
            high, low = (
                db.Engine(db.BayesNet(parents, tables | {v: table + own})).query(**given)["rain"][1]
                for own in (step, -step)
            )
            variance += ((high - low) / 2e-6) ** 2 * table[:, *column].prod() / rows[v][column]
    engine = db.Engine(db.BayesNet(parents, tables, experience=rows))
    found = (engine.compile() if is_compiled else engine).query(**given).interval("rain")[1]
    assert error_of(found) == pytest.approx(np.sqrt(variance), rel=0.002)


def test_gaps_weights_and_updates_count_for_the_rows_that_they_are():
    frame = trial()
    whole = arm_error(db.fit_tables(TRIAL, frame))
    gappy = frame.assign(y=frame.y.mask((frame.t == 1) & (frame.index % 4 > 0)))
    assert arm_error(db.fit_tables(TRIAL, gappy)) == pytest.approx(2 * whole, rel=0.06)
    weights = np.where(frame.index % 2, 100.5, 300.5)  # worth 80% of the rows
    assert arm_error(db.fit_tables(TRIAL, frame, weights=weights)) == pytest.approx(
        whole / 0.8**0.5, rel=0.03
    )
    updated = db.update_tables(db.fit_tables(TRIAL, frame[:300]), frame[300:])
    assert arm_error(updated) == pytest.approx(whole, rel=0.02)


def test_saving_editing_and_pickling_keep_intervals(tmp_path):
    net = db.fit_tables(TRIAL, trial())
    db.save(net, path := tmp_path / "net.json")
    for other in (db.load(path), pickle.loads(pickle.dumps(net)), net.edit().build()):
        assert arm_error(other) == arm_error(net)
    posterior = db.Engine(net, progress=lambda *_: None).compile().query({"y": 1})
    assert pickle.loads(pickle.dumps(posterior)).interval("t") == posterior.interval("t")
    document = json.loads(path.read_text()) | {"version": 2}
    for entry in document["model"]["variables"]:
        del entry["support"]
    path.write_text(json.dumps(document))
    assert arm_error(db.load(path)) == pytest.approx(arm_error(net), rel=0.002)


def test_a_noisy_node_has_the_variance_of_its_information():
    def network(leak, a, b):
        tables = {"a": [0.4, 0.6], "b": [0.3, 0.7], "y": db.noisy_or({"a": a, "b": b}, leak=leak)}
        return db.BayesNet({"a": [], "b": [], "y": ["a", "b"]}, tables)

    truth = network(0.2, 0.6, 0.4)
    net = db.fit_tables(truth, db.Engine(truth).sample(20_000, seed=0))
    at = np.array([0.2, 0.6, 0.4])
    chances = truth.tables["y"][1].ravel()
    slopes = np.array(
        [(network(*at + step).tables["y"][1].ravel() - chances) / 1e-6 for step in 1e-6 * np.eye(3)]
    )
    rows = 20_000 * np.outer([0.4, 0.6], [0.3, 0.7]).ravel()
    covariance = np.linalg.inv(slopes * rows / (chances * (1 - chances)) @ slopes.T)
    found = db.Engine(net).query({"a": 1, "b": 0}).interval("y")[net.states["y"][1]]
    assert error_of(found) == pytest.approx(np.sqrt(slopes[:, 2] @ covariance @ slopes[:, 2]), rel=0.06)


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    z = rng.normal(size=3000)
    t = (rng.random(3000) < expit(z)).astype(int)
    frame = pd.DataFrame({"z": z, "t": t, "y": t + 2 * z + rng.normal(size=3000)})
    return frame, db.fit_tables({"z": [], "t": ["z"], "y": ["t", "z"]}, frame)


def test_regressions_have_the_errors_of_least_squares_and_of_logistic_regression(study):
    frame, net = study
    engine = db.Engine(net)
    design = np.column_stack([np.ones(len(frame)), frame.t, frame.z])
    covariance = np.linalg.inv(design.T @ design)
    first, second = arms(net)
    assert error_of(first.mean_interval("y", minus=second)) == pytest.approx(
        covariance[1, 1] ** 0.5, rel=0.06
    )
    assert error_of(engine.query().mean_interval("y")) == pytest.approx(frame.y.sem(), rel=0.06)
    at = np.array([1, 1, 2.0])
    found = engine.query({"t": 1, "z": 2.0}).mean_interval("y")
    assert error_of(found) == pytest.approx(np.sqrt(at @ covariance @ at), rel=0.06)
    design, at, chances = design[:, ::2], np.array([1, 1.5]), expit(frame.z.to_numpy())
    of_odds = at @ np.linalg.inv(design.T * chances * (1 - chances) @ design) @ at
    found = engine.query({"z": 1.5}).interval("t")[1]
    assert error_of(found) == pytest.approx(expit(1.5) * expit(-1.5) * of_odds**0.5, rel=0.1)
    posterior = engine.query({"t": 1})
    assert all(low < posterior["y"][state] < high for state, (low, high) in posterior.interval("y").items())


def test_a_mean_over_bins_has_the_error_of_the_rows_mean(study):
    frame = study[0]
    net = db.fit_tables({"y": []}, frame[["y"]], bins=2)
    assert error_of(db.Engine(net).query().mean_interval("y")) == pytest.approx(frame.y.sem(), rel=0.03)


def test_it_says_why_there_is_no_interval():
    with pytest.raises(ValueError, match="how many rows it was learned from"):
        db.Engine(db.examples.asia()).query().interval("lung")
    with pytest.raises(ValueError, match="with formulas"):
        db.Engine(db.BayesNet({"x": []}, {"x": "normal(0, 1)"})).query().mean_interval("x")
    hidden = db.fit_tables({"t": [], "h": ["t"], "y": ["h"]}, trial(200), {"h": [0, 1]}, restarts=1)
    with pytest.raises(ValueError, match="no row showed"):
        db.Engine(hidden).query({"y": 1}).interval("t")
    net = db.fit_tables(TRIAL, trial())
    with pytest.raises(ValueError, match="between 0 and 1"):
        db.Engine(net).query().interval("y", 95)
    with pytest.raises(ValueError, match="same network"):
        db.Engine(net).query().interval("y", minus=db.Engine(hidden).query())


def test_a_table_that_was_not_learned_is_named_where_it_matters(recwarn):
    guess = db.BayesNet(TRIAL, {"t": [0.4, 0.6], "y": [[0.5, 0.4], [0.5, 0.6]]})
    engine = db.Engine(db.fit_tables(guess, trial(), fixed="t"))
    engine.query({"t": 1}).interval("y")
    assert not recwarn
    with pytest.warns(UserWarning, match="table of 't' as exact"):
        engine.query().interval("y")


def test_do_says_that_a_search_found_no_path(recwarn):
    frame = trial(300).assign(echo=lambda own: own.t ^ (own.index % 7 == 0))
    engine = db.Engine(db.learn_network(frame, tiers=[["t"], ["y", "echo"]]))
    engine.query(None, "echo", do={"t": 1})
    db.Engine(db.fit_tables({"t": [], "y": []}, frame[["t", "y"]])).query(None, "y", do={"t": 1})
    assert not recwarn
    with pytest.warns(UserWarning, match="no path from 't' to 'y'.*not proof"):
        engine.query(None, ["y", "echo"], do={"t": 1})
    with pytest.warns(UserWarning, match="no path from 't' to 'y'"):
        engine.query(do={"t": 1}).interval("y", minus=engine.query(do={"t": 0}))


def test_commands_drawings_and_reports_show_it(tmp_path):
    net = db.fit_tables(TRIAL, trial())
    db.save(net, path := tmp_path / "net.json")
    low, high = db.Engine(net).query({"t": 1}).interval("y")[1]
    assert f"{low:.3g} to {high:.3g}" in run_cli("query", path, "-e", "t=1").out
    document = json.loads(run_cli("query", path, "-e", "t=1", "--json").out)
    assert document["intervals"]["y"]["1"] == pytest.approx([low, high])
    texts = [text.get_text() for text in plot.network(net, {"t": 1}, "y").figure.axes[0].texts]
    assert any(f"({low:.1%} to {high:.1%})" in text for text in texts)
    assert f"from <strong>{low:.1%}</strong>" in report.case_report(net, "y", {"t": 1}, states={"y": 1})
