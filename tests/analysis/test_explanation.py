import math
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import diffbayes as db
from diffbayes.classifiers import TAN, BayesNetClassifier
from diffbayes.contraction import sums
from tests.helpers import (
    as_if_large,
    enumerate_joint,
    marginal,
    naive_bayes,
    possible_evidence,
    random_network,
)


@given(st.integers(0, 100_000))
def test_each_row_is_what_withdrawing_the_finding_gives(seed):
    net = random_network(seed)
    evidence = {v: s for v, s in possible_evidence(net, seed, 0.7).items() if v != "v0"}
    frame, both = (
        db.explain(db.Engine(net), "v0", evidence),
        marginal(net, enumerate_joint(net, evidence), "v0"),
    )
    assert frame["value"].to_dict() == evidence
    assert frame["weight"].abs().is_monotonic_decreasing
    chosen = np.array(net.states["v0"]) == frame.attrs["state"]
    assert both[chosen].sum() == pytest.approx(both.max())
    for v, row in frame.iterrows():
        others = marginal(net, enumerate_joint(net, {u: s for u, s in evidence.items() if u != v}), "v0")
        assert row.iloc[3:].tolist() == pytest.approx(others / others.sum(), abs=1e-12)
        assert row["surprise"] == pytest.approx(math.log(others.sum() / both.sum()), abs=1e-12)
        if both[~chosen].any():
            ratio = both[chosen].sum() / others[chosen].sum() * others[~chosen].sum() / both[~chosen].sum()
            assert row["weight"] == pytest.approx(math.log(ratio), abs=1e-11)
        else:
            assert row["weight"] == (math.inf if others[~chosen].any() else 0)


def test_weights_stay_exact_when_thousands_of_findings_leave_no_doubt():
    frame = db.explain(db.Engine(naive_bayes(2000)), "c", {0: 1, **dict.fromkeys(range(1, 2000), 0)})
    assert frame.loc[[0, 1], "weight"].tolist() == pytest.approx([-math.log(9), math.log(9)])
    assert frame.loc[[0, 1], "surprise"].tolist() == pytest.approx([-math.log(0.1), -math.log(0.9)])


@pytest.mark.parametrize(
    ("analyse", "sweeps"),
    [
        (db.explain, 2),
        (db.rank_observations, 2),
        (lambda e, t, findings: db.sensitivity(e, t, 0, findings), 2),
    ],
)
def test_the_number_of_sweeps_does_not_grow_with_the_findings(analyse, sweeps):
    with (
        mock.patch.object(sums, "sweep", wraps=sums.sweep) as sweep,
        mock.patch.object(sums, "cheap_marginals", wraps=sums.cheap_marginals) as sweep_in_one_call,
    ):
        analyse(as_if_large(db.Engine(naive_bayes(60))), "c", {at: at % 2 for at in range(50)})
    assert sweep.call_count + sweep_in_one_call.call_count == sweeps


@pytest.mark.both_sweeps
def test_impossible_evidence_names_the_findings_to_doubt():
    evidence = {"either": "no", "lung": "yes", "xray": "yes"}
    with pytest.raises(db.ImpossibleEvidenceError, match=r"makes it possible: either, lung$"):
        db.explain(db.Engine(db.examples.asia()), "smoke", evidence)


def test_an_observed_target_is_refused():
    with pytest.raises(ValueError, match="among the findings"):
        db.explain(db.Engine(db.examples.asia()), "lung", {"lung": "yes"})


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    ill = pd.Series(rng.random(400) < 0.4, name="ill")
    fever, cough = rng.normal(37 + 2 * ill), np.where(rng.random(400) < 0.2 + 0.5 * ill, "yes", "no")
    return pd.DataFrame({"fever": fever, "cough": cough, "age": rng.normal(40 + 9 * ill, 9)}), ill


def test_a_classifier_row_is_explained_as_its_network_would_be(table):
    model, row = TAN().fit(*table), table[0].iloc[3]
    expected = db.explain(db.Engine(model.network_), "ill", model.evidence(row)[0])
    pd.testing.assert_frame_equal(db.explain(model, row), expected)
    pd.testing.assert_frame_equal(db.explain(model, "ill", row), expected)


def test_an_ensemble_is_explained_by_its_own_predictions_without_the_gaps(table):
    model, row = BayesNetClassifier().fit(*table), table[0].iloc[[3]].assign(age=np.nan)
    frame = db.explain(model, row)
    assert sorted(frame.index) == ["cough", "fever"]
    assert frame.loc["fever", "without:True"] == pytest.approx(
        model.predict_proba(row.assign(fever=np.nan))[0, 1]
    )
    assert frame.attrs["posterior"][True] == pytest.approx(model.predict_proba(row)[0, 1])


@pytest.mark.parametrize("state", [None, True])
def test_many_rows_are_explained_as_each_would_be_alone(table, state):
    model, rows = BayesNetClassifier(13).fit(*table), table[0][5:12].assign(ill=table[1]).iloc[:, ::-1]
    rows.loc[6, "age"] = rows.loc[8, ["age", "cough", "fever"]] = np.nan
    frame = db.explain(model, rows, state=state)
    assert frame.index.unique("row").tolist() == [5, 6, 7, 9, 10, 11]
    for label in frame.index.unique("row"):
        alone = db.explain(model, rows.loc[label], state=state)
        pd.testing.assert_frame_equal(frame.loc[label].drop(columns="state"), alone)
        assert set(frame.loc[label, "state"]) == {alone.attrs["state"]}


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_is_explained_by_the_cells_that_reach_its_classifier(table, output):
    (X, y), rows = table, table[0][5:9]
    scaler = make_column_transformer((StandardScaler(), ["age", "fever"]), verbose_feature_names_out=False)
    pipeline = make_pipeline(scaler.set_output(transform=output), TAN()).fit(X, y)
    expected = db.explain(TAN().fit(X[["age", "fever"]], y), rows[["age", "fever"]])["weight"]
    pd.testing.assert_series_equal(db.explain(pipeline, rows)["weight"], expected)
    pd.testing.assert_series_equal(db.explain(pipeline, rows.loc[6])["weight"], expected[6])
    with pytest.raises(TypeError, match="must end in a fitted classifier"):
        db.explain(make_pipeline(scaler, LogisticRegression()).fit(X, y), rows)
