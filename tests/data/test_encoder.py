"""Each rule of the encoder, through a batch, `fit_tables`, a classifier and the commands."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import diffbayes as db
from diffbayes import cluster
from diffbayes.classifiers import NaiveBayes
from diffbayes.discretizers import QuantileDiscretizer
from tests.helpers import run_cli

pytestmark = pytest.mark.filterwarnings("error::diffbayes.UnseenValueWarning")

DAYS = pd.to_datetime(["2024-01-31", "2024-03-01", "2024-05-01"])
WAITS = pd.to_timedelta([1, 2, 3], "D")


class Models:
    """A network and a classifier for y, which is the position of x among three `values`."""

    def __init__(self, values, name="x"):
        self.train = pd.DataFrame({name: pd.Series(values).repeat(20).array, "y": np.arange(3).repeat(20)})
        self.net = db.fit_tables({name: [], "y": [name]}, self.train, prior=1)
        self.classifier = NaiveBayes().fit(self.train[[name]], self.train["y"])

    def batch(self, frame):
        return db.Engine(self.net).query_batch(frame, "y").array("y")

    def learning(self, frame):
        """What each row says of x, read off the table that it alone would give."""
        net = self.net.edit()
        net.remove("y")
        name, rows = self.net.variables[0], range(len(frame))
        net.add("row", rows, parents=[name], table=np.full((len(rows), 3), 1 / len(rows)))
        return db.fit_tables(net.build(), frame.assign(row=rows), prior=1).tables["row"]

    def classify(self, frame):
        return self.classifier.predict_proba(frame)

    def _command(self, command, model, frame):
        db.save(model, "model.json")
        frame.rename(columns=str).assign(id=range(len(frame))).to_parquet("rows.parquet")
        result = run_cli(command, "model.json", "rows.parquet", "-o", "out.csv")
        if result.code:
            raise ValueError(result.err)
        for line in result.err.splitlines():
            if line.startswith("warning"):
                warnings.warn(line, db.UnseenValueWarning, stacklevel=1)
        return pd.read_csv("out.csv")[["y=0", "y=1", "y=2"]].to_numpy()

    def score(self, frame):
        states = {
            v: [s if isinstance(s, str | int | float) else str(s) for s in ss]
            for v, ss in self.net.states.items()
        }
        return self._command("score", self.net.replace(states=states), frame)

    def predict(self, frame):
        return self._command("predict", self.classifier, frame)


every_route = pytest.mark.parametrize(
    "route", [Models.batch, Models.learning, Models.classify, Models.score, Models.predict]
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "showwarning", warnings.showwarning)


def column(values, name="x"):
    return pd.DataFrame({name: values})


@every_route
@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (DAYS, DAYS.astype(str)),
        (DAYS, DAYS.date),
        (DAYS, DAYS.as_unit("s")),
        (DAYS.astype(str), DAYS),
        ([1, 2, 3], ["1", "2.0", " 3"]),
        (["1", "2", "3"], [1.0, 2.0, 3.0]),
        (["a", "b", "c"], pd.Categorical(["A", "B ", "c"], ["c", "unused", "A", "B "])),
    ],
)
def test_another_kind_is_converted(route, fitted, given):
    models = Models(fitted)
    assert route(models, column(given)).argmax(axis=1).tolist() == [0, 1, 2]


@every_route
@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (DAYS, [20240131, 20240301, 20240501]),
        (DAYS, ["20240131", "20240301", "20240501"]),
        ([20240131, 20240301, 20240501], DAYS),
        (WAITS, [1, 2, 3]),
        (WAITS, ["1", "2", "3"]),
        ([1, 2, 3], WAITS),
        (DAYS, WAITS),
        (["31/1/24", "1/3/24", "1/5/24"], DAYS),
    ],
)
def test_another_kind_is_refused(route, fitted, given):
    with pytest.raises(ValueError, match="column 'x'"):
        route(Models(fitted), column(given))


def test_a_discretizer_keeps_to_the_kind_too():
    with pytest.raises(ValueError, match="holds numbers, but the model was fitted on dates"):
        QuantileDiscretizer().fit(column(DAYS)).transform(column([1, 2, 3]))


def test_integer_names_are_matched_by_name():
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.integers(0, 2, (200, 2))).assign(y=lambda rows: rows[0])
    rows, expected = train[[1, 0]], train["y"].tolist()
    net = db.fit_tables({0: [], 1: [], "y": [0, 1]}, train[["y", 1, 0]])
    assert db.Engine(net).query_batch(rows, "y").array("y").argmax(axis=1).tolist() == expected
    db.save(NaiveBayes().fit(train[[0, 1]], train["y"]), "model.json")
    model = db.load("model.json")
    for table in (rows, rows.rename(columns=str), pl.from_pandas(rows.rename(columns=str))):
        assert model.predict(table).tolist() == expected
    assert model.evidence(rows[:1]) == model.evidence(train[[0, 1]][:1])
    assert NaiveBayes().fit(train[[0, 1]].rename(columns=str), expected).predict(rows).tolist() == expected
    with pytest.raises(ValueError, match="fitted on '0', '1'"):
        model.predict(rows.rename(columns={1: 2}))
    rows.assign(id="a").to_csv("rows.csv", index=False)
    assert run_cli("predict", "model.json", "rows.csv", "--header-row", 1, "-o", "out.csv").code == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == expected


def test_infinity_is_refused_among_numbers_and_is_a_state_of_its_own_among_states():
    models, rows = Models([1.5, 2.5, 3.5]), column([1.5, -np.inf])
    for call in (
        models.classify,
        models.predict,
        QuantileDiscretizer().fit,
        lambda X: NaiveBayes().fit(X, [0, 1]),
    ):
        with pytest.raises(ValueError, match=r"infinit"):
            call(rows)
    rows = column([1, -np.inf])
    net = db.fit_tables({"x": []}, rows)
    assert net.states["x"] == (-np.inf, 1)
    assert db.Engine(net).query_batch(rows).array("x").tolist() == [[0, 1], [1, 0]]


@every_route
@pytest.mark.parametrize(
    ("fitted", "stranger"), [(["red", "green", "blue"], "gren"), (["0.2", "0.200", "5"], ".200")]
)
def test_an_unseen_value_is_summed_out_with_one_warning(route, fitted, stranger):
    models = Models(fitted)
    with pytest.warns(db.UnseenValueWarning, match=f"column 'x'.* 2 rows.*'{stranger}' in .*row") as caught:
        found = route(models, column([fitted[0], stranger, fitted[2], stranger]))
    assert len(caught) == 1
    np.testing.assert_allclose(found, route(models, column([fitted[0], None, fitted[2], None])))


@every_route
def test_a_wholly_unseen_column_is_an_error_but_one_row_is_not(route):
    models = Models(["red", "green", "blue"])
    with pytest.raises(ValueError, match="no value of column 'x'"):
        route(models, column(["R", None, "G"]))
    with pytest.warns(db.UnseenValueWarning):
        route(models, column(["mauve"]))


def test_new_ids_are_no_error_and_dask_judges_all_partitions_together():
    ids = column([f"id{at}" for at in range(60)])
    with pytest.warns(db.UnseenValueWarning):
        NaiveBayes().fit(ids[:40], np.arange(40) % 2).predict(ids[40:])
    with pytest.warns(db.UnseenValueWarning, match="2 rows"):
        db.fit_tables({"x": []}, dd.from_pandas(column(list("abcc")), 2), {"x": ["a", "b"]})


@pytest.mark.parametrize(
    "values",
    [
        pd.Series([True, False, None, True], dtype=object),
        pd.Series([10, 2, None, 1], dtype=object),
        pd.Series(["10", "2", None, "1"], dtype=object),
        pd.Series([10, 2, None, 1]),
        pd.Series(["True", "False", None, "True"]),
        pd.Series(pd.Categorical(["low", "high", None, "low"], ["low", "mid", "high"])),
    ],
)
def test_every_kind_of_frame_gives_the_states_of_pandas(values):
    frame = pd.DataFrame({"x": values, "y": [0, 1, 0, 1]})
    structure, parts = {"x": [], "y": ["x"]}, dd.from_pandas(frame, 3)
    net = db.fit_tables(structure, frame)
    for other in (parts, pa.Table.from_pandas(frame), *[pl.from_pandas(frame)][: values.dtype != "category"]):
        found = db.fit_tables(structure, other)
        assert repr(found.states) == repr(net.states)
        np.testing.assert_allclose(found.tables["y"], net.tables["y"])
    expected = db.Engine(net).query_batch(frame).log_evidence
    np.testing.assert_allclose(cluster.score(db.Engine(net), parts).compute()["log_evidence"], expected)
    model = NaiveBayes(categorical_features="all").fit(frame[["x"]], frame["y"])
    np.testing.assert_allclose(
        cluster.predict_proba(model, parts[["x"]]).compute(), model.predict_proba(frame[["x"]])
    )


def test_booleans_in_a_file_are_the_same_from_pandas_dask_and_a_command(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\nTrue,a\n,b\nFalse,b\n")
    net = db.fit_tables({"x": [], "y": []}, pd.read_csv("rows.csv"))
    assert repr(db.fit_tables(net.dag, dd.read_csv("rows.csv")).states) == repr(net.states)
    db.save(net, "net.json")
    assert run_cli("learn", "net.json", "rows.csv", "-o", "learned.json").code == 0
    learned = db.load("learned.json")
    assert learned.states == net.states
    np.testing.assert_allclose(learned.experience["x"], net.experience["x"])
    np.testing.assert_allclose(learned.tables["x"], net.tables["x"], atol=1e-3)
