import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.classifiers import BayesNetClassifier
from diffbayes.discretizers import UniformDiscretizer
from tests.helpers import run_cli

DAY = 86_400
NET = db.BayesNet(
    {"age": [], "day": [], "ill": ["age"]},
    {"age": [0.2, 0.5, 0.3], "day": [0.5, 0.5], "ill": [[0.9, 0.8, 0.5], [0.1, 0.2, 0.5]]},
    cuts={"age": db.Intervals([18, 65], 0, 100), "day": db.Intervals([10 * DAY], 0, 30 * DAY, "date")},
)
ENGINE = db.Engine(NET)


@pytest.mark.parametrize(
    ("value", "state"),
    [(17.9, 0), (18, 1), (np.int8(64), 1), ("65", 2), (0, 0), (100, 2), ("[18, 65)", 1)],
)
def test_a_number_finds_its_interval_in_a_case_a_batch_and_a_command(value, state, tmp_path):
    expected = NET.tables["ill"][1, state]
    assert ENGINE.query({"age": value})["ill"][1] == pytest.approx(expected)
    assert ENGINE.query(do={"age": value})["ill"][1] == pytest.approx(expected)
    rows = pd.DataFrame({"age": [value, None]})
    assert ENGINE.query_batch(rows).array("ill")[:, 1] == pytest.approx([expected, 0.27])
    db.save(NET, tmp_path / "net.json")
    rows[:1].to_csv(tmp_path / "rows.csv", index=False)
    scores = run_cli("score", tmp_path / "net.json", tmp_path / "rows.csv", "-t", "ill").out
    assert float(scores.splitlines()[1].split(",")[1]) == pytest.approx(expected)
    assert f" {expected} " in run_cli("query", tmp_path / "net.json", "-e", f"age={value}", "-t", "ill").out


@pytest.mark.parametrize(
    "day",
    [
        "1970-01-11",
        datetime.date(1970, 1, 11),
        np.datetime64("1970-01-11"),
        pd.Timestamp("1970-01-10 23:30-01:00"),
    ],
)
def test_dates_find_their_interval(day):
    assert ENGINE.query({"day": day}).evidence == {"day": ">=1970-01-11"}
    assert ENGINE.query_batch(pd.DataFrame({"day": [day]})).array("day").tolist() == [[0, 1]]


@pytest.mark.parametrize(
    "case", [{"age": "old"}, {"age": np.inf}, {"age": datetime.date.today()}, {"day": 20240131}]
)
def test_a_value_of_another_kind_is_refused(case):
    with pytest.raises(ValueError, match="neither a finite"):
        ENGINE.query(case)
    with pytest.raises(ValueError, match="column"):
        ENGINE.query_batch(pd.DataFrame([case]))


def test_means_and_quantiles_are_those_of_even_spreads():
    posterior = ENGINE.query()
    assert posterior.mean("age") == pytest.approx(0.2 * 9 + 0.5 * 41.5 + 0.3 * 82.5)
    assert [posterior.quantile("age", q) for q in (0, 0.1, 0.45, 1)] == pytest.approx([0, 9, 41.5, 100])
    assert posterior.quantile("day", 0.75) == datetime.datetime(1970, 1, 21)
    assert (posterior.mean("ill"), posterior.quantile("ill", 0.7), posterior.quantile("ill", 0.8)) == (
        pytest.approx(0.27),
        0,
        1,
    )
    assert ENGINE.query({"age": 52.5}).mean("age") == 52.5
    assert ENGINE.query_batch(pd.DataFrame({"age": [3, None]})).quantile("age", 0.5)[0] == pytest.approx(3)
    with pytest.raises(ValueError, match="neither intervals nor numbers"):
        db.Engine(db.examples.asia()).query().mean("lung")
    with pytest.raises(ValueError, match="no end"):
        db.Engine(NET.replace(cuts={"age": [18, 65]})).query().mean("age")


@given(st.lists(st.integers(1, 29), unique=True, max_size=5), st.booleans(), st.booleans())
def test_sampled_numbers_lie_in_their_interval_and_in_the_range(cuts, whole, right_closed):
    intervals = db.Intervals(sorted(cuts), 0, 30, whole=whole, right_closed=right_closed)
    engine = db.Engine(
        db.BayesNet({"x": []}, {"x": np.ones(len(intervals)) / len(intervals)}, cuts={"x": intervals})
    )
    names, numbers = (engine.sample(2000, seed=0, numbers=flag)["x"] for flag in (False, True))
    assert (intervals.positions(numbers.to_numpy()) == names.cat.codes).all()
    assert (numbers.between(0, 30).all(), numbers.dtype.kind) == (True, "i" if whole else "f")
    assert numbers.mean() == pytest.approx(engine.query().mean("x"), abs=0.8)


def test_json_and_pickle_keep_everything(tmp_path):
    net = NET.replace(undecided=[("age", "ill")], notation={"missing": ["-"]})
    db.save(net, tmp_path / "net.json")
    for copy in (db.load(tmp_path / "net.json"), pickle.loads(pickle.dumps(net))):
        assert (copy, copy.undecided, copy.notation) == (net, {("age", "ill")}, {"missing": ["-"]})
        assert list(copy.cuts) == ["age", "day"]
        assert db.Engine(copy).sample(9, seed=0, numbers=True).equals(ENGINE.sample(9, seed=0, numbers=True))


@pytest.mark.parametrize("cuts", [[2, 1], [1, np.nan], [1], ["a", "b"], [[1, 2]]])
def test_bad_cuts_are_refused_by_name(cuts):
    with pytest.raises(ValueError, match="'age'"):
        NET.replace(cuts={"age": cuts})


def test_a_classifiers_network_takes_the_rows_own_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)) @ [[1, 1], [0, 1]], columns=["a", "b"])
    model = BayesNetClassifier(1).fit(X, X["a"] > 0)
    engine = db.Engine(model.network_)
    assert dict(engine.query(X.iloc[0])) == dict(engine.query(model.evidence(X[:1])[0]))
    assert engine.sample(500, seed=0, numbers=True)["a"].between(X["a"].min(), X["a"].max()).all()


@pytest.mark.parametrize("age", [-0.5, 100.01, "1e9"])
def test_a_number_outside_a_declared_range_is_an_error(age, tmp_path):
    rows = pd.DataFrame({"age": [50, age]})
    for ask in (ENGINE.query, lambda case: ENGINE.query(do=case), lambda case: ENGINE.sample(1, case)):
        with pytest.raises(ValueError, match=r"value of 'age' is .*declared range of 0 to 100"):
            ask({"age": age})
    for ask in (
        ENGINE.query_batch,
        ENGINE.impute,
        lambda rows: db.fit_tables(NET, rows.assign(ill=0, day=None)),
    ):
        with pytest.raises(ValueError, match=r"'age' in row 1 is .*declared range of 0 to 100"):
            ask(rows)
    with pytest.raises(ValueError, match="declared range"):
        ENGINE.query_batch(pd.DataFrame({"age": ["<18", age]}))
    db.save(NET, tmp_path / "net.json")
    assert "declared range" in run_cli("query", tmp_path / "net.json", "-e", f"age={age}").err


def test_a_date_outside_its_range_is_shown_as_a_date():
    with pytest.raises(ValueError, match=r"is 1970-03-01 .*range of 1970-01-01 .*to 1970-01-31"):
        ENGINE.query({"day": "1970-03-01"})


@pytest.mark.parametrize(
    ("bins", "refused"),
    [(None, []), ([3], []), (db.Intervals([3], low=0), [-9]), (db.Intervals([3], 0, 8), [-9, 99])],
)
def test_of_a_learned_variable_only_the_declared_ends_refuse(bins, refused):
    rows = pd.DataFrame({"x": np.linspace(1, 5, 40)})
    net = db.fit_tables({"x": []}, rows, bins=None if bins is None else {"x": bins})
    for number, state in ((-9, 0), (99, -1)):
        if number in refused:
            with pytest.raises(ValueError, match="declared range"):
                db.Engine(net).query({"x": number})
            with pytest.raises(ValueError, match=r"in column 'x' is .*declared range"):
                db.fit_tables({"x": []}, pd.DataFrame({"x": [*rows["x"], number]}), bins={"x": bins})
        else:
            assert db.Engine(net).query({"x": number}).array("x")[state] == 1


@pytest.mark.parametrize("right_closed", [False, True])
def test_float32_values_meet_their_cuts_and_ends(right_closed):
    low, *cuts, high = edges = [-0.1, 0.1, 0.1 + 0.2, 0.7, 5 / 6, 2.3, 36.7]
    intervals = db.Intervals(cuts, low, high, right_closed=right_closed)
    engine = db.Engine(db.BayesNet({"x": []}, {"x": np.full(6, 1 / 6)}, cuts={"x": intervals}))
    expected = [0, 0, 1, 2, 3, 4, 5] if right_closed else [0, 1, 2, 3, 4, 5, 5]
    narrow = pd.DataFrame({"x": edges}, dtype="float32")
    for rows in (narrow, narrow.astype("Float32"), narrow.astype(float), pa.table(narrow)):
        assert engine.query_batch(rows).array("x").argmax(axis=1).tolist() == expected
    for values in (narrow["x"].to_numpy(), narrow["x"].tolist()):
        assert [engine.query({"x": value}).array("x").argmax() for value in values] == expected
    beside = np.nextafter(cuts, np.inf if right_closed else -np.inf)
    assert intervals.positions(beside).tolist() == [at + right_closed for at in range(5)]


def test_a_short_number_is_not_taken_for_a_cut_next_to_it():
    assert db.Intervals([0.5 + 1e-9, 2**24 + 1]).positions(np.array([0.5, 2**24])).tolist() == [0, 1]


def test_cuts_learned_from_float32_keep_its_values_apart():
    doses = np.arange(1, 12) / 10
    net = db.fit_tables({"x": []}, pd.DataFrame({"x": np.repeat(doses, 20)}, dtype="float32"))
    assert net.intervals["x"].positions(doses.astype(np.float32).astype(float)).tolist() == list(range(11))


def test_an_interval_without_an_end_matters_only_where_the_answer_lies_in_it():
    engine = db.Engine(NET.replace(cuts={"age": db.Intervals([18, 65], low=0)}))
    assert engine.query().quantile("age", 0.45) == pytest.approx(41.5)
    assert engine.query(likelihoods={"age": [1, 0, 0]}).mean("age") == pytest.approx(9)
    with pytest.raises(ValueError, match="'>=65', which has no end"):
        engine.query().quantile("age", 0.9)


def test_float32_values_find_states_that_are_numbers_and_a_discretizers_bins():
    engine = db.Engine(db.BayesNet({"x": []}, {"x": [0.5, 0.5]}, {"x": [0.1, 0.7]}))
    assert engine.query_batch(pd.DataFrame({"x": [0.7, 0.1]}, dtype="float32")).array("x")[:, 1].tolist() == [
        1,
        0,
    ]
    values = np.arange(1, 12)[:, None] / 10
    bins = UniformDiscretizer().fit(values)
    assert np.array_equal(bins.transform(values.astype(np.float32)), bins.transform(values))
