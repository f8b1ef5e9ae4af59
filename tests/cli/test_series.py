"""`discover --lags`, and the commands that take its result."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from tests.helpers import run_cli
from tests.learning.test_series import pair


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def discovered(frame, *options):
    frame.to_csv("steps.csv", index=False)
    result = run_cli("discover", "steps.csv", "-o", "net.json", "--lags", "2", *options)
    assert result.code == 0, result.err
    return db.load("net.json"), result


def test_sequences_in_any_order_give_what_python_gives():
    frame = pair(300).round(3).assign(unit=np.arange(300) // 100, week=np.arange(300) % 100)
    frame = frame.assign(total=np.random.default_rng(0).integers(1, 5, 300).cumsum()).drop(index=[7, 150])
    net, result = discovered(frame.sample(frac=1, random_state=0), "--id", "Unit", "--time", "week")
    own = db.learn_network(frame, lags=2, id="unit", time="week")
    assert net.parents == own.parents
    assert "x[t-2]" in result.out
    frame.to_csv("steps.csv", index=False)
    out = run_cli("filter", "net.json", "steps.csv", "--id", "unit", "--time", "week").out
    assert pd.read_csv(io.StringIO(out)).iloc[:, -1].sum() == pytest.approx(
        own.log_likelihood(frame, id="unit", time="week"), rel=1e-3
    )
    assert run_cli("info", "net.json", "y").out.strip() == str(net.regressions["y"])
    assert run_cli("learn", "net.json", "steps.csv", "--id", "unit", "--update", "-o", "more.json").code == 0
    assert db.load("more.json").regressions["y"].rows > 1.9 * net.regressions["y"].rows


def test_empty_rows_and_rows_without_weight_are_steps():
    frame = pair(200).round(3)
    holed = frame.mask(pd.Series(frame.index % 9 == 4), axis=0)
    assert discovered(holed)[0] == db.learn_network(holed, lags=2)
    weighed = frame.assign(n=frame.index % 3)
    assert discovered(weighed, "--weights", "n")[0] == db.learn_network(weighed, lags=2, weights="n")


def test_knowledge_names_earlier_steps():
    net, _ = discovered(pair(200), "--require", "Y[-2] -> x", "--forbid", "x[t-1]->y")
    assert ("y", -2) in net.parents["x"]
    assert ("x", -1) not in net.parents["y"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--id", "x"], "go with --lags"),
        (["--lags", "1", "--require", "x[-2] -> y"], "lies 2 steps back, but --lags is 1"),
        (["--require", "x[-1] -> y"], "--lags is not given"),
        (["--lags", "1", "--require", "y -> x[-1]"], "goes against the tiers"),
        (["--lags", "1", "--time", "x"], "whole numbers"),
        (["--lags", "50"], "no sequence has more than 50 steps"),
        (["--lags", "1", "-o", "net.bif"], "saved as .json"),
    ],
)
def test_bad_requests_are_named_and_nothing_is_written(options, message):
    pair(40).to_csv("steps.csv", index=False)
    result = run_cli("discover", "steps.csv", "-o", "net.json", *options)
    assert (result.code, message in result.err, list(Path().glob("net.*"))) == (1, True, []), result.err
