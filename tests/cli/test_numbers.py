"""The commands on numbers: formulas, interval variables, ranges and named parameters."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diffbayes as db
from tests.helpers import run_cli


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    b = db.NetworkBuilder()
    b.add_parameter("noise", 1)
    b.add("x", formula="normal(10, 2)")
    b.add("y", formula="normal(x, noise)")
    b.add("high", formula="y > 12")
    db.save(b.build(), "gauge.json")
    ages = {"age": db.Intervals([20, 60], 0, 100), "wage": db.Intervals([5])}
    tables = {"age": [0.25, 0.5, 0.25], "wage": [0.5, 0.5], "band": [0.1, 0.9]}
    states = {"band": ["1..5", "other"]}
    db.save(db.BayesNet(dict.fromkeys(tables, ()), tables, states, ages), "people.json")


def answer(*words):
    result = run_cli(*words, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def table(*words):
    result = run_cli(*words)
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def test_a_number_gets_its_figures():
    found = answer("query", "gauge.json", "-e", "y=15", "-t", "x", "--quantile", "0.99")
    exact = stats.norm(14, math.sqrt(0.8))
    assert found["numbers"]["x"] == pytest.approx({"mean": 14, "std": exact.std(), "99%": exact.ppf(0.99)})
    assert found["exact"]
    assert sum(found["marginals"]["x"].values()) == pytest.approx(1)
    lines = run_cli("query", "gauge.json", "-e", "y=15", "-t", "x").out.splitlines()
    assert lines[0].split() == ["variable", "mean", "std", "5%", "50%", "95%"]
    assert lines[1].split()[:2] == ["x", "14"]


@pytest.mark.parametrize(
    ("settings", "low", "high"),
    [(["x>=12"], 1, np.inf), (["X <= 8"], -np.inf, -1), (["x=-2..12"], -6, 1), (["x>=8", "x=..12"], -1, 1)],
)
def test_ranges_as_findings(settings, low, high):
    found = answer("query", "gauge.json", "-t", "x", *(word for each in settings for word in ("-e", each)))
    error = found["number_errors"]["x"]["mean"]
    assert abs(found["numbers"]["x"]["mean"] - stats.truncnorm.mean(low, high, 10, 2)) <= error < 0.01
    assert found["settled"]


def test_a_parameter_an_intervention_and_a_range_as_the_target():
    found = answer("query", "gauge.json", "--do", "x=11", "--parameter", "noise=2", "-t", "y>=12")
    assert found["ranges"] == {"y": {"at least 12": pytest.approx(stats.norm.sf(0.5))}}


def test_an_interval_variable_gets_figures_beside_its_states():
    found = answer("query", "people.json", "-e", "age>=40", "-t", "age<=50", "-t", "wage", "-e", "band=1..5")
    assert list(found) == ["log_evidence", "marginals", "numbers", "ranges"]
    assert found["numbers"].keys() == {"age"}  # the intervals of a wage have no ends
    assert found["numbers"]["age"]["mean"] == pytest.approx(65)
    assert found["ranges"]["age"]["at most 50"] == pytest.approx(0.25)
    assert found["log_evidence"] == pytest.approx(math.log(0.05))


def test_a_mean_that_may_not_exist_is_not_given():
    db.save(db.BayesNet({"x": []}, {"x": "1 / uniform(0, 1)"}), "heavy.json")
    result = run_cli("query", "heavy.json", "--json")
    assert json.loads(result.out)["numbers"]["x"]["mean"] is None
    assert "the mean of 'x' did not settle" in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-e", "x>3"], "write >="),
        (["-e", "x>=three"], "the end 'three' is no number"),
        (["-e", "x=5..3"], "is empty"),
        (["-e", "z>=3"], "unknown variable 'z'"),
        (["-e", "high>=3"], "neither intervals nor numbers"),
        (["-e", "x=10.1", "-e", "x=10.2"], "given as 10.1 and as 10.2"),
        (["-e", "x=1", "-e", "x>=0"], "both a value and a range"),
        (["--do", "x>=3"], "one value"),
        (["--parameter", "noise"], "NAME=NUMBER"),
        (["--parameter", "nose=1"], "Did you mean 'noise'"),
        (["--parameter", "noise=1", "--parameter", "noise=2"], "twice"),
        (["--parameter", "noise=-1"], "'y' has no value"),
    ],
)
def test_mistakes_are_named(words, message):
    result = run_cli("query", "gauge.json", *words)
    assert result.code == 1
    assert message in result.err


def test_scores_use_the_numbers_of_each_row_and_of_the_options():
    pd.DataFrame({"id": [1, 2, 3], "y": [15, 15.1, None]}).to_csv("cases.csv", index=False)
    scores = table("score", "gauge.json", "cases.csv", "-t", "x")
    assert scores["x mean"].tolist() == pytest.approx([14, 14.08, 10])
    assert list(scores)[:3] == ["id", "x mean", "x std"]
    assert list(scores)[-1] == "log_evidence"
    scores = table("score", "gauge.json", "cases.csv", "-t", "high", "-e", "x=11.3", "-e", "y<=15.05")
    expected = 1 - stats.norm.cdf(0.7) / stats.norm.cdf(3.75)
    assert scores["high=yes"].tolist() == pytest.approx([1, np.nan, expected], rel=0.01, nan_ok=True)
    assert scores["exact"].tolist()[::2] == [True, False]


def test_scores_of_an_interval_variable():
    pd.DataFrame({"id": [1, 2], "age": [47, None]}).to_csv("cases.csv", index=False)
    scores = table("score", "people.json", "cases.csv", "-t", "age", "-e", "age>=40", "--quantile", "0.25")
    assert list(scores)[4:] == ["age mean", "age std", "age 25%", "log_evidence"]
    assert scores["age mean"].tolist() == pytest.approx([47, 65])
    assert scores["age 25%"].tolist() == pytest.approx([47, 50])


def test_dask_scores_as_the_command_does():
    dd = pytest.importorskip("dask.dataframe")
    from diffbayes import cluster

    rows = dd.from_pandas(pd.DataFrame({"y": [15, 15.1]}), npartitions=2)
    scores = cluster.score(db.Engine(db.load("gauge.json")), rows, ["x"]).compute(scheduler="sync")
    assert scores["x mean"].tolist() == pytest.approx([14, 14.08])


def test_the_analyses():
    why = answer("explain", "gauge.json", "-t", "x", "-e", "y=15")
    assert (why["mean"], why["rows"][0]["shift"]) == pytest.approx((14, 4))
    moved = answer("sensitivity", "gauge.json", "-t", "x", "-e", "y=15", "--goal", "12.5")
    assert (moved["rows"][0]["derivative"], moved["rows"][0]["new_value"]) == pytest.approx((-1.6, 2))
    assert answer("sensitivity", "gauge.json", "-t", "y>=10")["state"] == "at least 10"
    ranked = answer("next", "gauge.json", "-t", "x", "--candidate", "y")
    assert ranked["rows"][0]["share"] == pytest.approx(0.8, rel=0.01)
    assert "The mean of x is 14," in run_cli("explain", "gauge.json", "-t", "x", "-e", "y=15").out


def test_info_shows_formulas_and_parameters():
    found = answer("info", "gauge.json", "--parameter", "noise=3")
    assert found["parameters"] == {"noise": 3}
    assert found["variables"]["y"] == {"states": [], "parents": ["x"], "formula": "normal(x, noise)"}
    assert run_cli("info", "gauge.json", "y").out == "y = normal(x, noise)\nParameters: noise = 1\n"


def test_drawing_filling_doubting_and_converting():
    drawn = table("sample", "gauge.json", "-n", "20", "-e", "x>=13", "--seed", "0")
    assert drawn["x"].min() >= 13
    assert (drawn["high"] == "yes").equals(drawn["y"] > 12)
    pd.DataFrame({"x": [None, 10, 10], "y": [15, 10, 14]}).to_csv("cases.csv", index=False)
    assert table("impute", "gauge.json", "cases.csv")["x"][0] == pytest.approx(14)
    assert table("surprise", "gauge.json", "cases.csv")["surprise:y"].idxmax() == 2
    run_cli("convert", "gauge.json", "other.json", "--parameter", "noise=3")
    assert db.load("other.json").named_parameters == {"noise": 3}
