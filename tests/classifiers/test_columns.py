import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from diffbayes.classifiers import AODE, SPODE, TAN, BayesNetClassifier, KDBLd, NaiveBayes


def test_text_flags_and_categoricals_are_nominal_and_the_rest_numeric():
    frame = pd.DataFrame(
        {
            "text": ["b", "a", " "],
            "flag": [True, False, True],
            "level": pd.Categorical([3, 1, 3], categories=[1, 2, 3]),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "loose": np.array([1.5, None, 2], dtype=object),
            "day": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        }
    )
    assert NaiveBayes().fit(frame, [0, 1, 0]).categories_ == [
        ("a", "b"),
        (False, True),
        (1, 3),
        None,
        None,
        None,
    ]


@pytest.mark.parametrize("chosen", [["code"], [0], [True, False, False], "code"])
def test_categorical_features_overrides_the_types_except_for_words(chosen):
    frame = pd.DataFrame({"code": [7, 9], "grade": pd.Categorical([1, 2]), "word": ["x", "y"]})
    assert NaiveBayes(categorical_features=chosen).fit(frame, [0, 1]).categories_ == [
        (7, 9),
        None,
        ("x", "y"),
    ]


def test_the_same_cells_in_other_types_give_the_same_answer(mixed):
    X, y = mixed
    model = TAN().fit(X, y)
    retyped = X.assign(
        colour=pd.Categorical(X.colour.str.upper()),
        ripe=X.ripe.astype("string"),
        size=X["size"].astype("string"),
    )
    for table in (retyped, pa.Table.from_pandas(X)):
        assert np.array_equal(model.predict_proba(table), model.predict_proba(X))


def test_text_in_a_numeric_column_is_named_with_its_place(mixed):
    X, y = mixed
    with pytest.raises(ValueError, match="'price' is numeric, but holds 'cheap' in row 1"):
        TAN().fit(X, y).predict(X[:2].assign(price=["1", "cheap"]))


def test_dates_are_cut_and_shown_as_dates():
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=40, freq="2D", unit="ns")})
    labels = np.arange(40) >= 20
    model = NaiveBayes().fit(days, labels)
    assert model.network_.states["day"] == ("<2024-02-09", ">=2024-02-09")
    for table in (days.astype("datetime64[s]"), days.astype(str)):
        assert np.array_equal(model.predict(table), labels)


@pytest.mark.parametrize(
    ("values", "states"),
    [
        ([5.5, 5.6, 6.7], ("<5.55", "[5.55, 6.15)", ">=6.15")),
        ([1e-9, 2e-9, 4e-9], ("<1.5e-09", "[1.5e-09, 3e-09)", ">=3e-09")),
        ([1.7e9, 1.7e9 + 1, 1.7e9 + 3], ("<1700000000.5", "[1700000000.5, 1700000002)", ">=1700000002")),
    ],
)
def test_intervals_have_the_digits_that_they_need(values, states):
    model = NaiveBayes().fit(np.repeat(values, 20)[:, None], np.repeat([0, 1, 2], 20))
    assert model.network_.states["x0"] == states


def test_helper_variables_do_not_take_a_columns_name(mixed):
    X, y = mixed
    X = X.set_axis(["class", "class (coarse)", "class_ subtype", "a", "b"], axis=1)
    model = BayesNetClassifier(3).fit(X, y.to_numpy())
    assert model.target_name_ == "class_"
    assert model.networks_[1].parents["class_ subtype"] == ("class_ subtype_",)


@pytest.mark.parametrize("kind", [AODE, KDBLd, BayesNetClassifier])
def test_identifiers_and_postcodes_stay_small_and_postcodes_still_tell(kind):
    rng, rows = np.random.default_rng(0), 12_000
    postcode = rng.integers(0, 1500, rows)
    X = pd.DataFrame({"id": np.arange(rows), "postcode": postcode, "street": rng.integers(0, 900, rows)})
    X, y = X.astype(str).assign(noise=rng.normal(size=rows)), postcode % 2
    model = kind().fit(X[:10_000], y[:10_000])
    assert model.score(X[10_000:], y[10_000:]) > 0.97
    assert len(pickle.dumps(model)) < 1e6
    with pytest.raises(ValueError, match="too many to be the root"):
        SPODE("street").fit(X, y)


@pytest.mark.filterwarnings("error::diffbayes.UnseenValueWarning")
def test_new_values_of_an_id_that_was_left_out_are_no_news():
    X = pd.DataFrame({"id": [f"p{at}" for at in range(200)], "sign": ["a", "b"] * 100})
    with pytest.warns(UserWarning, match="left out 'id'"):
        model = AODE().fit(X[:150], X["sign"][:150].rename("class"))
    assert model.predict(X[150:]).tolist() == X["sign"][150:].tolist()
