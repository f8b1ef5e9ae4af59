import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from tests.helpers import enumerate_joint, marginal, random_network
from tests.learning.test_discovery import patients


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_surprise_imputation_and_validation_agree_with_enumeration(seed):
    net, rng = random_network(seed), np.random.default_rng(seed)
    engine = db.Engine(net)
    frame = engine.sample(12, seed=seed).iloc[:, seed % 2 :].set_axis(list("abcdefghijkl"))
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    surprise, filled, scores = engine.surprise(frame), engine.impute(frame), db.validate(net, frame)
    assert surprise.isna().equals(frame.isna())
    assert filled.where(frame.notna()).equals(frame)
    for label, row in frame.iterrows():
        for v in frame:
            odds = marginal(net, enumerate_joint(net, row.drop(v).dropna().to_dict()), v)
            chance = odds[net.states[v].index(filled.loc[label, v])] / odds.sum()
            expected = odds.max() / odds.sum() if pd.isna(row[v]) else np.exp(-surprise.loc[label, v])
            assert chance == pytest.approx(expected)
    np.testing.assert_allclose(scores["log_loss"], surprise.mean(), atol=1e-12)
    for v in frame.dropna(axis=1, how="all"):
        prior = pd.Series(marginal(net, enumerate_joint(net), v), net.states[v])
        assert scores.loc[v, "marginal_log_loss"] == pytest.approx(-np.log(prior[frame[v].dropna()]).mean())
        assert scores.loc[v, "marginal_accuracy"] == (frame[v].dropna() == prior.idxmax()).mean()


def test_numbers_and_dates_are_filled_in_their_own_types():
    frame = patients().astype({"age": "Int64", "ill": "boolean"})
    frame["seen"] = frame["seen"].dt.tz_localize("UTC")
    engine, is_blank = db.Engine(db.learn_network(frame)), np.random.default_rng(1).random(frame.shape) < 0.1
    filled = engine.impute(frame.mask(is_blank))
    assert filled.dtypes.equals(frame.dtypes)
    assert filled.mask(is_blank).equals(frame.mask(is_blank))
    for v in ("age", "dose", "seen", "level"):
        assert filled[v].between(frame[v].min(), frame[v].max()).all()
    assert (filled["seen"] == filled["seen"].dt.normalize()).all()
    assert (filled["level"] - frame["level"])[is_blank[:, 4]].abs().mean() < frame["level"].std() / 3


def test_blanks_are_filled_while_other_columns_and_unknown_values_stay():
    engine = db.Engine(db.examples.asia())
    frame = pd.DataFrame(
        {"name": ["x", None, "z"], "lung": ["YES", " ", "maybe"], "either": np.nan, "tub": "no"}
    )
    with pytest.warns(UserWarning, match="'name'|'maybe'"):
        filled = engine.impute(frame)
    assert filled["lung"].tolist() == ["YES", "no", "maybe"]
    assert filled["either"].tolist() == ["yes", "no", "no"]
    assert filled["name"].equals(frame["name"])
    assert frame["lung"][1] == " "


def test_an_impossible_row_is_infinitely_surprising_and_is_not_filled():
    engine = db.Engine(db.examples.asia())
    frame = pd.DataFrame({"lung": ["yes", "no"], "either": "no", "xray": None})
    assert engine.surprise(frame)["either"][0] == np.inf == db.validate(engine, frame)["log_loss"]["either"]
    with pytest.warns(RuntimeWarning, match="1 row with impossible evidence"):
        assert engine.impute(frame)["xray"].isna().tolist() == [True, False]


def test_no_rows_and_no_gaps():
    engine = db.Engine(db.examples.asia())
    frame = engine.sample(3, seed=0)
    assert engine.impute(frame).equals(frame)
    assert engine.impute(frame[:0]).shape == engine.surprise(frame[:0]).shape == (0, 8)
