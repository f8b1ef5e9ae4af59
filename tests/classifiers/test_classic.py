import json

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB

from diffbayes.classifiers import AODE, KDB, SPODE, TAN, NaiveBayes


@pytest.mark.parametrize("name", ["iris", "glass", "ecoli", "diabetes"])
@pytest.mark.parametrize(("kind", "options"), [(TAN, {}), (KDB, {}), (SPODE, {"root": "x1"}), (AODE, {})])
def test_add_one_smoothing_reproduces_the_bayesnet_library(data, name, kind, options):
    expected = json.loads((data / "bayesnet-cpp" / "expected.json").read_text())[kind.__name__][name]
    X = pd.read_csv(data / "bayesnet-cpp" / f"{name}.csv")
    y = X.pop("y")
    model = kind(smoothing=1, categorical_features="all", **options).fit(X, y)
    tolerance = 1e-6 if kind is AODE else 1e-12  # its AODE is float32
    np.testing.assert_allclose(
        model.predict_proba(X[:10]), expected["first_ten_probabilities"], atol=tolerance
    )
    assert model.score(X, y) == pytest.approx(expected["training_accuracy"], abs=1e-6)


def test_naive_bayes_is_scikit_learns():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 4, (200, 5)), rng.integers(0, 3, 200)
    expected = CategoricalNB(alpha=0.5, class_prior=(np.bincount(y) + 0.5) / 201.5).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        NaiveBayes(smoothing=0.5, categorical_features="all").fit(X, y).predict_proba(X), expected
    )


def test_aode_is_the_mean_of_all_spodes(mixed):
    X, y = mixed
    expected = np.mean([SPODE(root).fit(X, y).predict_proba(X) for root in X.columns], axis=0)
    np.testing.assert_allclose(AODE().fit(X, y).predict_proba(X), expected)


def test_kdb_without_parents_is_naive_bayes(mixed):
    assert (
        KDB(k=0).fit(*mixed).network_
        == KDB(theta=99).fit(*mixed).network_
        == NaiveBayes().fit(*mixed).network_
    )


@pytest.mark.parametrize("kind", [TAN, SPODE])
def test_the_root_goes_by_name_or_position(kind, mixed):
    net = kind("ripe").fit(*mixed).network_
    assert net == kind(3).fit(*mixed).network_
    assert [name for name in net.variables if net.parents[name] == ("fruit",)] == ["ripe"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (TAN("sise"), "Did you mean 'size'"),
        (SPODE(9), "column 9"),
        (KDB(k=-1), "'k'"),
        (TAN(smoothing=0), "'smoothing'"),
    ],
)
def test_a_bad_option_is_named(model, message, mixed):
    with pytest.raises(ValueError, match=message):
        model.fit(*mixed)
