"""A plain value of an interval variable stays that value, by every route."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import diffbayes as db


def people(**ends):
    tables = {"age": [0.2, 0.6, 0.2], "works": [[1, 0.2, 0.9], [0, 0.8, 0.1]]}
    return db.Engine(
        db.BayesNet({"age": [], "works": ["age"]}, tables, cuts={"age": db.Intervals([18, 65], **ends)})
    )


@pytest.mark.parametrize("ends", [{}, {"low": 0, "high": 100, "open_ends": "high"}])
@pytest.mark.parametrize("value", [20, 20.5, "20", 130])
def test_a_value_is_its_own_mean_and_quantiles(ends, value):
    engine = people(**ends)
    found, done = engine.case({"age": value}), engine.case(do={"age": value})
    for case in (found, done):
        case.update({"works": 0}, likelihoods={"works": [1, 2]})
    answers = [
        engine.query({"age": value}),
        engine.query(do={"age": value}),
        found.query(),
        done.query("age"),
    ]
    answers += [engine.query_batch(kind({"age": [value]})) for kind in (pd.DataFrame, pl.DataFrame)]
    answers += [engine.query_batch(pd.DataFrame({"works": [0]}), "age", do={"age": value})]
    for answer in answers:
        assert answer.mean("age") == answer.quantile("age", 0.05) == answer.quantile("age", 1) == float(value)


def test_a_retracted_or_revised_value_is_forgotten():
    case = people(low=0, high=100).case({"age": 20})
    case.update({"age": 30})
    assert case.query().mean("age") == 30
    case.update({"age": "[18, 65)"})
    assert case.query().mean("age") == pytest.approx(41.5)
    case.update({"age": float("nan")})
    assert case.query().mean("age") == pytest.approx(0.2 * 9 + 0.6 * 41.5 + 0.2 * 82.5)
    assert case.evidence == {}


@pytest.mark.parametrize(("cell", "mean"), [(None, 41.5 * 0.96 + 82.5 * 0.04), ("[18, 65)", 41.5)])
def test_each_row_has_its_own_value_or_none(cell, mean):
    frame = pd.DataFrame({"age": [20, cell, 5], "works": 1})
    with pytest.warns(RuntimeWarning, match="1 of 3 rows"):
        batch = people(low=0, high=100).query_batch(frame)
    frame.loc[0, "age"] = 30
    np.testing.assert_allclose(batch.mean("age"), [20, mean, np.nan])
    assert np.isnan(batch.quantile("age", 0.5)).tolist() == [False, False, True]


def test_two_values_of_one_variable_are_impossible_even_in_one_interval():
    engine = people()
    with pytest.raises(db.ImpossibleEvidenceError, match="two values"):
        engine.query({"age": 21}, do={"age": 20})
    with pytest.warns(RuntimeWarning, match="1 of 3 rows"):
        batch = engine.query_batch(pd.DataFrame({"age": [20, 21, None]}), do={"age": 20})
    np.testing.assert_array_equal(batch.mean("age"), [20, np.nan, 20])


def test_dates_are_kept():
    days = pd.Series(pd.to_datetime(["2020-01-03", "2021-05-06 07:08"], format="mixed"))
    cuts = {"day": db.Intervals([1.6e9], kind="date")}
    engine = db.Engine(db.BayesNet({"day": []}, {"day": [0.5, 0.5]}, cuts=cuts))
    assert (engine.query_batch(days.to_frame("day")).mean("day") == days).all()
    assert engine.case(do={"day": days[1]}).query().mean("day") == days[1]


def test_a_learned_network_gives_back_what_was_observed():
    engine = db.Engine(db.learn_network(pd.DataFrame({"x": np.random.default_rng(0).integers(0, 200, 500)})))
    assert engine.query_batch(pd.DataFrame({"x": [3, 20]})).mean("x").tolist() == [3, 20]
