"""What holds for every classifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

import diffbayes as db
from diffbayes import classifiers
from diffbayes.classifiers import AODE, TAN, AODELd, BayesNetClassifier
from diffbayes.classifiers.training import structure

every = pytest.mark.parametrize("kind", [getattr(classifiers, name) for name in classifiers.__all__])


@every
def test_scikit_learns_checks_pass(kind):
    few = {"n_estimators": 13} if kind is BayesNetClassifier else {}  # every kind of member
    check_estimator(kind(frequency_weights=True, **few), on_skip=None)


@every
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_frames_work_in_a_pipeline_and_a_search(kind, convert, mixed):
    X, y = mixed
    search = GridSearchCV(Pipeline([("model", kind())]), {"model__n_jobs": [1, 2]}, cv=2).fit(convert(X), y)
    assert search.best_score_ > 0.55
    assert np.array_equal(search.predict_proba(convert(X)), kind().fit(X, y).predict_proba(X))


@every
def test_predictions_follow_from_the_networks_by_the_documented_formula(kind, mixed):
    X, y = mixed
    model, rows = kind().fit(X, y), X[:25].mask(np.random.default_rng(0).random((25, 5)) < 0.3)
    engines = [db.Engine(net) for net in model.networks_]
    prior = engines[0].query().array("fruit")
    for at, found in enumerate(model.predict_proba(rows)):
        pairs = zip(engines, model.evidence(rows.iloc[[at]]), strict=True)
        posteriors = np.array([engine.query(evidence).array("fruit") for engine, evidence in pairs])
        if kind is BayesNetClassifier:
            expected = softmax(
                np.log(prior)
                + model.weights_ @ np.log(posteriors / prior) / model.temperature_
                + rows.iloc[at].notna().to_numpy() @ model.intercepts_
            )
        else:
            expected = posteriors.mean(axis=0)
        np.testing.assert_allclose(found, expected, rtol=1e-10)
    assert model.networks_[0].states["fruit"] == tuple(model.classes_) == ("apple", "fig", "pear")


@every
def test_frequency_weights_are_repeated_rows_in_any_order(kind, mixed):
    X, y = mixed
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    repeated = kind().fit(X.iloc[rows], y.iloc[rows]).predict_proba(X)
    np.testing.assert_allclose(
        kind(frequency_weights=True).fit(X, y, weights).predict_proba(X), repeated, rtol=1e-9
    )


@every
def test_a_row_of_gaps_gets_the_prior(kind, mixed):
    X, y = mixed
    blank = pd.DataFrame([[None] * 5], columns=X.columns)
    np.testing.assert_allclose(
        kind().fit(X, y).predict_proba(blank)[0], (y.value_counts().sort_index() + 1) / 403
    )


@every
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0]], ["a"]),
        ([[1.0], [2.0]], ["a", "b"]),
        ([[5, np.nan]] * 4, [0, 0, 0, 1]),
        ([["u", None, 1], ["v", None, 2], ["", None, 3]], [True, False, True]),
    ],
)
def test_degenerate_tables_give_modest_probabilities(kind, X, y):
    model = kind().fit(X, y)
    found = model.predict_proba(X)
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert found.min() > 0.01
    assert all(isinstance(net, db.BayesNet) for net in model.networks_)


@every
def test_a_pickle_predicts_the_same_and_leaves_built_networks_behind(kind, mixed):
    X, y = mixed
    model = kind().fit(X, y)
    expected, size = model.predict_proba(X), len(pickle.dumps(model))
    assert model.networks_
    assert len(pickle.dumps(model)) < 1.05 * size
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)


@every
def test_progress_rises_to_its_total(kind, mixed):
    calls = []
    kind(n_jobs=2).fit(*mixed, progress=lambda done, total: calls.append(done / total))
    assert calls == sorted(calls)
    assert calls[0] < calls[-1] == 1


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.0, 2.0], "continuous"),
        (pd.Series(["a", None, "b"], name="kind"), "'kind' is missing .* position 1"),
        (np.array(["a", 1, 2], dtype=object), "all text or all whole numbers"),
        ([0, 1], "2 values, but there are 3 rows"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(y, message):
    with pytest.raises(ValueError, match=message):
        TAN().fit([[1], [2], [3]], y)


def test_only_a_single_fitted_network_is_network_(mixed):
    with pytest.raises(NotFittedError):
        _ = TAN().network_
    with pytest.raises(AttributeError, match="5 networks"):
        _ = AODE().fit(*mixed).network_


def test_a_row_may_be_given_in_any_form(mixed):
    X, y = mixed
    model, row = TAN().fit(X, y), X.dropna()[:1]
    forms = [row.iloc[0], row.iloc[0].to_dict(), row.iloc[0].tolist(), row.iloc[:, ::-1], pl.from_pandas(row)]
    assert all(model.evidence(form) == model.evidence(row) for form in forms)
    assert model.evidence({"colour": "red"}) == [{"colour": "red"}]
    with pytest.raises(ValueError, match="Did you mean 'colour'"):
        model.evidence({"color": "red"})
    with pytest.raises(ValueError, match="one row, not 2"):
        model.evidence(X[:2])


def test_withdrawing_a_finding_is_blanking_its_cell(mixed):
    X, y = mixed
    model, row = AODELd().fit(X, y), X.dropna()[:1].assign(size=np.nan)
    findings, logs, log_evidence = model.retractions(row)
    assert list(findings) == ["weight", "colour", "ripe", "price"]
    for at, variant in enumerate([row, *(row.assign(**{name: None}) for name in findings)]):
        np.testing.assert_allclose(logs[at], model.predict_log_proba(variant)[0])
    pairs = zip(model.networks_, model.evidence(row), strict=True)
    assert log_evidence[0] == pytest.approx(
        np.mean([db.Engine(net).query(e).log_evidence for net, e in pairs])
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_columns_in_another_order_are_refused(convert, mixed):
    X, y = mixed[0][["size", "weight"]], mixed[1]
    with pytest.raises(ValueError, match="same order"):
        TAN().fit(convert(X), y).predict(convert(X[["weight", "size"]]))


@every
def test_the_scale_of_weights_changes_nothing(kind, mixed):
    X, y = mixed
    for weights in (np.ones(len(y)), np.random.default_rng(0).lognormal(size=len(y))):
        first, *others = (
            kind().fit(X, y, weights * scale).predict_proba(X) for scale in (1, 1e-4, 0.004, 1e4)
        )
        np.testing.assert_allclose(others, [first] * 3, rtol=1e-9)
    assert np.array_equal(kind().fit(X, y, 7).predict_proba(X), kind().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("kind", [TAN, BayesNetClassifier])
def test_weighing_a_class_moves_its_prior_and_nothing_else(kind, mixed, tmp_path):
    X, y = mixed
    plain, blank = kind().fit(X, y), pd.DataFrame([[None] * 5], columns=X.columns)
    by_rows, by_class = (
        kind().fit(X, y, np.where(y == "fig", 20, 1)),
        kind(class_weight={"fig": 20}).fit(X, y),
    )
    for model in (by_rows, by_class):
        prior = model.predict_proba(blank)
        assert prior[0, 1] == pytest.approx(20 * sum(y == "fig") / (19 * sum(y == "fig") + len(y)), abs=0.01)
        moved = softmax(plain.predict_log_proba(X) + np.log(prior / plain.predict_proba(blank)), axis=1)
        np.testing.assert_allclose(model.predict_proba(X), moved, atol=1e-9)
    np.testing.assert_allclose(kind(class_weight="balanced").fit(X, y).predict_proba(blank), 1 / 3)
    db.save(by_class, tmp_path / "model.json")
    assert db.load(tmp_path / "model.json").class_weight == {"fig": 20}
    with pytest.raises(ValueError, match="Did you mean 'fig'"):
        kind(class_weight={"figs": 2}).fit(X, y)


@pytest.mark.parametrize("kind", [AODE, AODELd])
def test_tables_beyond_the_memory_are_refused_with_an_estimate(kind, monkeypatch):
    monkeypatch.setattr(structure, "machine_memory", lambda: 8e9)
    rng = np.random.default_rng(0)
    with pytest.raises(db.TooLargeError, match=r"40 networks for 100 classes need 13\.4 GB"):
        kind(categorical_features="all").fit(rng.integers(0, 100, (5000, 40)), rng.integers(0, 100, 5000))


@pytest.mark.parametrize("model", [TAN(), BayesNetClassifier(1), BayesNetClassifier()], ids=str)
def test_importances_put_the_telling_features_above_the_idle(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 5))
    found = model.fit(X, 2 * X[:, 3] + X[:, 1] + rng.normal(size=1000) / 2 > 0).feature_importances_
    assert found.argsort()[-2:].tolist() == [1, 3]
    assert found.sum() == pytest.approx(1)
    assert found[[0, 2, 4]].max() < 0.1


def test_intervals_are_classes_in_their_own_order(mixed, tmp_path):
    X = mixed[0].dropna(subset="price")
    y = pd.cut(X.pop("price"), [-np.inf, -1, 2.5, 10, np.inf]).cat.remove_unused_categories()
    db.save(TAN().fit(X, y), tmp_path / "model.json")
    model = db.load(tmp_path / "model.json")
    assert list(model.classes_) == list(model.ordered_classes_) == list(y.cat.categories)
    assert np.array_equal(model.predict_proba(X), TAN().fit(X, y.cat.codes).predict_proba(X))
    assert model.score(X, y) == TAN().fit(X, y.cat.codes).score(X, y.cat.codes)
    assert model.network_.states["price"][1] == "(-1.0, 2.5]"
    assert db.explain(model, X[:1], state=pd.Interval(-1.0, 2.5)).attrs["state"] == model.classes_[1]


def test_an_ordered_target_keeps_its_order_beside_the_sorted_classes(mixed, tmp_path):
    X, y = mixed
    db.save(
        TAN().fit(X, y.astype(pd.CategoricalDtype(["fig", "plum", "pear", "apple"], True))),
        tmp_path / "m.json",
    )
    model = db.load(tmp_path / "m.json")
    assert model.classes_.tolist() == ["apple", "fig", "pear"]  # as scikit-learn's metrics take them
    assert model.ordered_classes_.tolist() == ["fig", "pear", "apple"]
    assert TAN().fit(X, y).ordered_classes_ is None
