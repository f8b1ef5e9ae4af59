from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.contraction import batch, paths
from tests.helpers import enumerate_joint, grid, marginal, naive_bayes, random_network, random_noisy_network
from tests.learning.test_discovery import patients


@pytest.fixture(params=["in lanes", "row by row", "cell by cell"], scope="class")
def path(request):
    with (
        mock.patch.object(paths, "retracts_together", return_value=request.param != "cell by cell"),
        mock.patch.object(paths, "_MAX_LANE_BYTES", 0 if request.param == "row by row" else 1e9),
    ):
        yield


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([random_network, random_noisy_network]))
def test_surprise_imputation_and_validation_agree_with_enumeration(path, seed, make):
    net, rng = make(seed), np.random.default_rng(seed)
    engine = db.Engine(net)
    frame = engine.sample(12, seed=seed).iloc[:, seed % 2 :].set_axis(list("abcdefghijkl"))
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    surprise, filled, scores = engine.surprise(frame), engine.impute(frame), db.validate(net, frame)
    assert surprise.isna().equals(frame.isna())
    assert filled.where(frame.notna()).equals(frame)
    for label, row in frame.iterrows():
        assert enumerate_joint(net, filled.loc[label].to_dict()).any()
        odds = {v: marginal(net, enumerate_joint(net, row.drop(v).dropna().to_dict()), v) for v in frame}
        chances = {v: own[net.states[v].index(filled.loc[label, v])] / own.sum() for v, own in odds.items()}
        for v in row.dropna().index:
            assert chances[v] == pytest.approx(np.exp(-surprise.loc[label, v]))
        if len(gaps := row.index[row.isna()]) == 1:
            assert chances[gaps[0]] == pytest.approx(odds[gaps[0]].max() / odds[gaps[0]].sum())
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


def chain(length, table):
    tables = {0: np.full(len(table), 1 / len(table)), **dict.fromkeys(range(1, length), table)}
    return db.BayesNet({v: [v - 1] if v else [] for v in range(length)}, tables)


def test_only_the_cells_to_blame_are_infinitely_surprising_with_gaps_or_without(path):
    engine = db.Engine(db.examples.asia())
    sound = dict.fromkeys(engine.net.variables, "no") | {"smoke": "yes", "lung": "yes", "either": "yes"}
    rows = pd.DataFrame([sound, sound | {"bronc": None}, sound | {"tub": None}])
    found, expected = engine.surprise(rows.assign(either="no")), engine.surprise(rows)
    for _, row in found.iterrows():
        assert row.index[row == np.inf].tolist() == ["lung", "either"]
    assert found.isna().equals(rows.isna())
    np.testing.assert_allclose(found["smoke"][[0, 2]], expected["smoke"][[0, 2]])
    assert found["smoke"][1] == pytest.approx(-np.log(0.1 * 0.48 / (0.1 * 0.48 + 0.01 * 0.69)))
    losses = db.validate(engine, rows.assign(either="no"))["log_loss"]
    assert losses.index[losses == np.inf].tolist() == ["lung", "either"]


def test_conflicts_across_gaps_twice_in_a_row_and_with_no_single_culprit(path):
    rows = pd.DataFrame([[0, 0, 0, None, 1], [1, 0, 0, 0, 1], [0, 0, 1, 1, 1], [1, 1, None, 1, 1]])
    inf, nan = np.inf, np.nan
    expected = [
        [0, 0, np.log(1.5), nan, inf],
        [inf, np.log(2), 0, np.log(2), inf],
        [inf] * 5,
        [0, 0, nan, 0, 0],
    ]
    np.testing.assert_allclose(db.Engine(chain(5, np.eye(2))).surprise(rows), expected, atol=1e-12)


def test_rows_with_gaps_take_one_batch_however_many_cells_they_have():
    net = chain(300, [[0.9, 0.2], [0.1, 0.8]])
    engine = db.Engine(net)
    frame = engine.sample(40, seed=0).mask(np.random.default_rng(0).random((40, 300)) < 0.3)
    with mock.patch.object(batch.Batch, "sums", autospec=True, side_effect=batch.Batch.sums) as sums:
        found = engine.surprise(frame)
    assert sums.call_count == 1
    row = frame.iloc[-1].dropna()
    for v in row.index[::40]:
        assert found[v].iloc[-1] == pytest.approx(-np.log(engine.query(row.drop(v), v)[v][row[v]]))


def test_cells_are_judged_beyond_the_range_of_a_float_and_beyond_the_width_limit():
    row = pd.DataFrame([[0] * 400 + [1] * 401])
    found = db.Engine(naive_bayes(801)).surprise(row)
    assert found[800][0] == pytest.approx(-np.log(0.3 * 0.1 + 0.7 * 0.9))
    net = grid(40)
    row = pd.DataFrame([[1] * 1600], columns=pd.Index(net.variables, tupleize_cols=False), dtype=float)
    row.iloc[0, 41] = np.nan
    expected = db.Engine(net).query(dict.fromkeys(set(net.variables) - {(1, 1), (1, 2)}, 1), [(1, 2)])
    assert db.Engine(net).surprise(row).iloc[0, 42] == pytest.approx(-np.log(expected[1, 2][1]))


def test_a_number_far_outside_the_learned_range_is_the_strangest_cell():
    frame = patients()
    engine, rows = db.Engine(db.learn_network(frame)), frame.iloc[[0] * 4].reset_index(drop=True)
    top = frame["dose"].max()
    found = engine.surprise(rows.assign(dose=[top, top * 1.001, 99_999, -1e300]))
    assert found["dose"][1] == pytest.approx(found["dose"][0], rel=0.01)
    assert found["dose"][0] + 15 < found["dose"][2] < found["dose"][3] < np.inf


@pytest.mark.parametrize("columns", [["city", "country"], ["city", "code", "country", "prefix"]])
@pytest.mark.parametrize("scale", [3, 100])
def test_the_guesses_for_a_row_occur_together(columns, scale):
    places = [("Graz", "AT", "G", "+43")] * 4 + [("Ghent", "BE", "H", "+32"), ("Liege", "BE", "L", "+32")] * 3
    frame = pd.DataFrame(places * scale, columns=["city", "country", "code", "prefix"])[columns]
    engine = db.Engine(db.learn_network(frame))
    filled = engine.impute(pd.DataFrame(None, range(3), columns))
    assert set(filled.itertuples(index=False)) <= set(frame.itertuples(index=False))


def test_guesses_that_merely_depend_on_each_other_stay_the_likeliest():
    net = db.BayesNet(
        {"a": [], "b": ["a"]}, {"a": [0.4, 0.3, 0.3], "b": [[0.65, 0.3, 0.3], [0.35, 0.7, 0.7]]}
    )
    assert db.Engine(net).impute(pd.DataFrame({"a": [None], "b": [None]})).to_numpy().tolist() == [[0, 1]]


def test_a_conflict_through_a_variable_without_a_column_is_seen():
    parents = {"h": [], "a": ["h"], "b": ["h"]}
    net = db.BayesNet(parents, {"h": [0.4, 0.3, 0.3], "a": np.eye(3), "b": [[1, 0, 0], [0, 1, 1]]})
    filled = db.Engine(net).impute(pd.DataFrame({"a": [None], "b": [None]}))
    assert enumerate_joint(net, filled.iloc[0].to_dict()).any()


def test_a_number_is_filled_where_it_can_occur():
    tables = {"treated": [0.6, 0.4], "dose": [[1, 0], [0, 0], [0, 1]]}
    net = db.BayesNet(
        {"treated": [], "dose": ["treated"]}, tables, cuts={"dose": db.Intervals([1, 90], 0, 100)}
    )
    filled = db.Engine(net).impute(pd.DataFrame({"treated": [None, 1], "dose": np.nan}))
    assert filled["treated"].tolist() == [0, 1]
    assert 0 <= filled["dose"][0] < 1
    assert filled["dose"][1] == pytest.approx(95)
    tables["dose"] = [[1, 0], [0, 0.1], [0, 0.9]]
    filled = db.Engine(net.replace(tables=tables)).impute(pd.DataFrame({"treated": [None], "dose": np.nan}))
    assert (filled["dose"][0] >= 1) == filled["treated"][0]
