import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from diffbayes.discretizers import MDLPDiscretizer, QuantileDiscretizer, UniformDiscretizer

X, y = load_iris(return_X_y=True)
every = pytest.mark.parametrize("kind", [MDLPDiscretizer, QuantileDiscretizer, UniformDiscretizer])


@every
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind(frequency_weights=True), on_skip=None)


@every
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1.7e9), (1e10, 1.7e18), (1e307, 0), (3, -11)])
def test_bins_do_not_depend_on_units(kind, scale, offset):
    assert np.array_equal(kind().fit_transform(X * scale + offset, y), kind().fit_transform(X, y))


@every
def test_cuts_do_not_depend_on_row_order_and_weights_are_repeats(kind):
    rng = np.random.default_rng(0)
    weights = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), weights))
    np.testing.assert_equal(
        kind(frequency_weights=True).fit(X, y, weights).cuts_, kind().fit(X[rows], y[rows]).cuts_
    )
    for scale in (1e-4, 1e4):
        np.testing.assert_equal(kind().fit(X, y, weights * scale).cuts_, kind().fit(X, y, weights).cuts_)
        np.testing.assert_equal(kind().fit(X, y, scale).cuts_, kind().fit(X, y).cuts_)


@every
def test_a_value_on_a_cut_goes_up_and_strangers_go_to_the_ends(kind):
    model = kind().fit(X[:, :1], y)
    (cuts,) = model.cuts_
    found = model.transform(np.array([[cuts[0], np.nextafter(cuts[0], 0), -1e99, 1e99, np.nan]]).T)
    np.testing.assert_equal(found.ravel(), [1, 0, 0, len(cuts), np.nan])


@every
def test_gaps_are_ignored_in_fit(kind):
    with_gaps = kind().fit(np.vstack([X, np.full_like(X, np.nan)]), np.r_[y, y[::-1]])
    np.testing.assert_equal(with_gaps.cuts_, kind().fit(X, y).cuts_)


@every
def test_constant_and_empty_columns_give_one_bin(kind):
    assert [len(cuts) for cuts in kind().fit(np.tile([7, np.nan], (150, 1)), y).cuts_] == [0, 0]


@every
def test_adjacent_floats_are_told_apart(kind):
    labels = np.repeat([0, 1], 20)
    bins = kind().fit_transform(np.where(labels, np.nextafter(1, 2), 1)[:, None], labels).ravel()
    assert bins[:20].max() < bins[20:].min()


@every
def test_dates_are_cut_like_numbers(kind):
    dates = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta((X[:, 2] * 10).round(), "D")})
    assert np.array_equal(kind().fit_transform(dates, y), kind().fit_transform(X[:, [2]], y))


@every
@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names_and_work_in_a_search(kind, library):
    frame = library.DataFrame(dict(zip("abcd", X.T, strict=True)))
    output = kind().set_output(transform=library.__name__).fit_transform(frame, y)
    assert isinstance(output, library.DataFrame)
    assert list(output.columns) == list("abcd")
    search = GridSearchCV(make_pipeline(kind(), CategoricalNB()), {"categoricalnb__alpha": [0.5, 1]}, cv=2)
    assert search.fit(frame, y).best_score_ > 0.85


def test_a_continuous_target_is_refused():
    with pytest.raises(ValueError, match="continuous"):
        MDLPDiscretizer().fit(X, X[:, 0])


def test_quantile_bins_hold_equal_shares():
    values = np.random.default_rng(0).exponential(size=(1000, 1))
    assert np.bincount(QuantileDiscretizer(8).fit_transform(values).ravel().astype(int)).tolist() == [125] * 8


@given(st.lists(st.integers(-20, 20).filter(bool), max_size=60), st.integers(2, 9))
def test_a_column_of_mostly_zeros_keeps_a_cut_after_them(others, bins):
    values = np.array([*others, 1, *[0] * 200], float)[:, None]
    model = QuantileDiscretizer(bins).fit(values)
    assert 0.5 in model.cuts_[0]
    assert len(np.unique(model.transform(values))) == len(model.cuts_[0]) + 1 <= bins
