"""What a table is taken to mean: codes and slips, tick boxes, numbers in text, and the order of states."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import diffbayes as db
from diffbayes.classifiers import NaiveBayes
from tests.helpers import run_cli

GRAPH = {"size": [], "price": ["size"]}
LEARNERS = [db.learn_network, lambda frame, **options: db.fit_tables(GRAPH, frame, **options)]
SIZES = pd.DataFrame({"size": [50, 70, 90], "price": np.nan})


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flats(count=600):
    rng = np.random.default_rng(0)
    size = rng.normal(70, 12, count).round()
    return pd.DataFrame({"size": size, "price": (3 * size + rng.normal(0, 12, count)).round(1)})


def prices(net):
    return db.Engine(net).impute(SIZES)["price"].tolist()


def with_price(value, rows):
    frame = flats()
    frame.loc[: rows - 1, "price"] = value
    return frame


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize(
    ("value", "rows"),
    [
        (48_213.5, 1),
        (-1e300, 1),
        (2100, 2),
        (9999, 30),
        (-999, 200),
        (-200, 90),
        (-1, 40),
        (65535, 20),
        (9.96921e36, 20),
    ],
)
def test_a_slip_or_a_code_is_a_missing_value(learn, value, rows):
    with pytest.warns(UserWarning, match=rf"'price' has \S+ in {rows} rows?, far from.* row 0.*`as_is`"):
        net = learn(with_price(value, rows))
    assert prices(net) == prices(learn(with_price(np.nan, rows)))
    assert prices(net) == pytest.approx([150, 210, 270], abs=15)
    kept = learn(with_price(value, rows), as_is="price").intervals["price"]
    assert value in (kept.low, kept.high)


def test_a_saved_network_knows_its_codes_in_new_rows():
    with_price(-999, 50).to_csv("t.csv", index=False)
    assert (
        "-999 in 50 rows, far from its other values; see t.csv, line 2"
        in run_cli("discover", "t.csv", "-o", "net.json").err
    )
    answers = (
        db.Engine(db.load("net.json")).query_batch(pd.DataFrame({"price": [-999, np.nan]})).array("size")
    )
    np.testing.assert_allclose(*answers, rtol=1e-12)
    assert "far from" not in run_cli("discover", "t.csv", "-o", "net.json", "--as-is", "price").err
    assert db.load("net.json").intervals["price"].low == -999


def test_a_saved_classifier_knows_its_codes_too():
    large = flats()["size"] > 70
    with pytest.warns(UserWarning, match="-999 in 50 rows"):
        db.save(NaiveBayes().fit(with_price(-999, 50), large), "model.json")
    expected = NaiveBayes().fit(with_price(np.nan, 50), large).predict_proba(with_price(np.nan, 50))
    np.testing.assert_array_equal(db.load("model.json").predict_proba(with_price(-999, 50)), expected)


def test_a_code_is_no_state_of_a_scale():
    frame = pd.DataFrame({"answer": [1, 2, 3, 4, 5, 99] * 10})
    with pytest.warns(UserWarning, match="99 in 10 rows") as caught:
        assert db.learn_network(frame).states["answer"] == (1, 2, 3, 4, 5)
    assert len(caught) == 1


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([50, 2000]))
def test_long_tails_and_real_clusters_are_left_alone(seed, count):
    rng = np.random.default_rng(seed)
    columns = {
        "income": rng.lognormal(10, 1, count).round(),
        "claim": rng.lognormal(6, 2, count) * (rng.random(count) < 0.4),
        "change": rng.integers(-2, 30, count),
        "shaking": rng.normal(1, 0.1, count) * np.where(np.arange(count) % 10, 1, 100),
        "salary": rng.normal(50_000, 2000, count) * (np.arange(count) % 5 > 0),
    }
    with warnings.catch_warnings(action="error"):
        db.fit_tables(dict.fromkeys(columns, ()), pd.DataFrame(columns), bins=2)


def survey(tick="Bike", blank=None):
    young = np.arange(400) % 2 == 0
    rides = np.random.default_rng(0).random(400) < np.where(young, 0.8, 0.2)
    return pd.DataFrame({"young": young, "bike": [tick if each else blank for each in rides]}), rides


@pytest.mark.parametrize(("tick", "blank"), [("Bike", None), ("x", ""), (True, None), (1, np.nan)])
def test_one_word_and_blanks_is_a_tick_box(tick, blank):
    frame, rides = survey(tick, blank)
    with pytest.warns(UserWarning, match="'bike' for tick boxes.*`as_is`"):
        net, model = db.learn_network(frame), NaiveBayes().fit(frame[["bike"]], frame["young"])
    assert net.states["bike"] == model.categories_[0] == ("(blank)", tick)
    engine = db.Engine(net)
    assert engine.query({"young": True})["bike"][tick] == pytest.approx(rides[::2].mean(), abs=0.01)
    assert ((engine.query_batch(frame[["bike"]]).array("young")[:, 1] > 0.5) == rides).all()
    assert (model.predict(frame[["bike"]]) == rides).all()
    assert model.evidence({"young": True}) == [{}]
    assert db.learn_network(frame, as_is=["bike"]).states["bike"] == (tick,)
    assert NaiveBayes(as_is=["bike"]).fit(frame[["bike"]], rides).feature_importances_ == [0]


@pytest.mark.filterwarnings("ignore:took")
def test_impute_ticks_no_box():
    frame, _ = survey()
    pd.testing.assert_frame_equal(db.Engine(db.learn_network(frame)).impute(frame), frame)


def test_a_column_of_no_and_blanks_has_missing_values():
    assert db.learn_network(survey("no")[0]).states["bike"] == ("no",)


@pytest.mark.parametrize("learn", LEARNERS)
def test_numbers_in_text_are_numbers(learn):
    frame = with_price(np.nan, 5)
    text = frame.astype(str).mask(frame.isna(), "NA")
    with pytest.warns(UserWarning, match="'size', 'price' as numbers; `as_is`"):
        assert learn(text) == learn(frame)
    with warnings.catch_warnings(action="ignore"):
        assert len(learn(text, as_is="size").states["size"]) == frame["size"].nunique()
    with pytest.raises(ValueError, match=r"'price' holds \d+ different numbers, but also 'ask'"):
        learn(text.replace("NA", "ask"))


@pytest.mark.filterwarnings("ignore:read the text")
def test_dask_and_classifiers_read_numbers_in_text_too():
    frame = flats().assign(price=lambda rows: rows["price"] + np.arange(600) / 1e6)
    text, large = frame.astype(str), frame["size"] > 70
    assert db.fit_tables(GRAPH, dd.from_pandas(text, 3)).states == db.fit_tables(GRAPH, frame).states
    assert NaiveBayes().fit(text, large).network_ == NaiveBayes().fit(frame, large).network_


def test_codes_in_text_stay_categories_in_the_order_of_their_numbers():
    codes = np.arange(200) % 20
    frame = pd.DataFrame({"zip": (codes + 10).astype(str), "shop": [f"{each:03}" for each in codes]})
    net = db.learn_network(frame.assign(floor=(codes % 11).astype(str)), keep_repeats=True)
    assert not net.intervals
    assert net.states["floor"] == tuple(map(str, range(11)))


@given(st.permutations(["low", "mid", "high", None, "low", "mid"]))
@settings(max_examples=10)
def test_an_enum_keeps_its_order_and_rows_set_none(values):
    levels = ["low", "mid", "high"]
    declared = pl.Series("x", values, pl.Enum(levels))
    for table, states in (
        (declared.to_frame(), levels),
        (pl.Series("x", values, pl.Categorical).to_frame(), sorted(levels)),
        (pa.table({"x": pa.array(values).dictionary_encode()}), sorted(levels)),
    ):
        assert list(db.learn_network(table).states["x"]) == states
        assert list(NaiveBayes().fit(table, [0, 1] * 3).categories_[0]) == states
    assert list(NaiveBayes().fit(np.zeros((5, 1)), declared.drop_nulls()).ordered_classes_) == levels


def test_a_state_that_pandas_read_as_missing_is_named():
    engine = db.Engine(db.BayesNet({"cover": []}, {"cover": [0.5, 0.5]}, {"cover": ["None", "Full"]}))
    engine.sample(50, seed=0).to_csv("t.csv", index=False)
    with pytest.warns(UserWarning, match="'cover'.*'None'.*keep_default_na=False"):
        engine.query_batch(pd.read_csv("t.csv"))
    with warnings.catch_warnings(action="error"):
        engine.query_batch(pd.read_csv("t.csv", keep_default_na=False))
        engine.query_batch(pd.read_csv("t.csv")[:3])


def test_numbers_near_the_end_of_float64_are_cut():
    x = np.random.default_rng(0).uniform(-1, 1, 2000)
    net = db.learn_network(pd.DataFrame({"huge": x * 1.79e308, "sign": x > 0}))
    assert db.Engine(net).query({"huge": 1e308})["sign"][True] > 0.99


def test_a_slip_among_a_few_values_and_a_code_beyond_a_long_tail_are_missing_but_a_price_is_not():
    rng = np.random.default_rng(0)
    clean = pd.DataFrame({"children": rng.poisson(1.5, 800), "income": rng.lognormal(10, 1, 800)})
    clean["price"] = rng.choice([4.99, 9.99, 14.99, 19.99, 99.99], 800)
    frame = clean.copy()
    frame.loc[0, "children"] = 2000
    frame.loc[:30, "income"] = 9_999_999
    found = db.Engine(db.learn_network(frame)).query()
    assert [found.mean(v) for v in clean] == pytest.approx(clean.mean().tolist(), rel=0.05)


@pytest.mark.parametrize(("form", "scale"), [("{:,.1f}", 10), ("${:,.0f}", 10), ("{:.2%}", 1e-3)])
def test_money_percentages_and_thousands_in_text_are_numbers(form, scale):
    frame = flats()
    text = frame.assign(price=(scale * frame["price"]).map(form.format))
    net = db.learn_network(text)
    assert prices(net) == pytest.approx(scale * np.array([150, 210, 270]), rel=0.1)
    assert db.Engine(net).query_batch(text[:5]).mean("price") == pytest.approx(
        scale * frame["price"][:5].to_numpy(), rel=1e-3
    )


@pytest.mark.parametrize("write", [lambda x: f"{x:.1f}".replace(".", ","), lambda x: f"{10 * x:,.0f}"])
def test_a_comma_that_may_be_a_decimal_mark_stops_with_a_message(write):
    frame = flats()
    with pytest.raises(ValueError, match=r"'price' holds numbers such as '\d+,\d+'.*`decimal`"):
        db.learn_network(frame.assign(price=frame["price"].map(write)))
    few = db.learn_network(frame.assign(price=np.resize(["10%", "1,5"], len(frame))))
    assert few.states["price"] == ("1,5", "10%")
