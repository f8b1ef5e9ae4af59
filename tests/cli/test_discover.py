import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from tests.helpers import run_cli
from tests.learning.test_discovery import patients
from tests.report.pages import Page


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = patients(800).round({"dose": 2, "level": 2})
    frame.assign(patient_id=[f"p{at}" for at in range(800)]).to_csv("patients.csv", index=False)


def discovered(*options, data="patients.csv"):
    result = run_cli("discover", data, "-o", "net.json", *options)
    assert result.code == 0, result.err
    return db.load("net.json"), result


def test_a_table_becomes_a_network_that_takes_numbers_and_dates():
    net, result = discovered()
    assert "left out the column 'patient_id'" in result.err
    assert net.dag == db.learn_network(patients(800).round({"dose": 2, "level": 2})).dag
    assert result.out.count("[") == len(net.undecided) > 0
    assert run_cli("query", "net.json", "-e", "age=70", "-e", "seen=2021-05-01", "-t", "ill").code == 0


def test_another_notation_gives_the_same_network():
    frame = pd.read_csv("patients.csv", parse_dates=["seen"])
    frame.to_csv("german.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    assert discovered(data="german.csv")[0] == discovered()[0]


def test_knowledge_from_a_file_and_from_options_holds(tmp_path):
    text = (
        'require = ["Ward -> dose"]\nforbid = [["ill", "seen"]]\nmax_parents = 2\nbins = {age = [40, 60]}\n'
    )
    (tmp_path / "known.toml").write_text(text, "utf-8-sig")
    options = ["--tier", "age, ward,patient_id", "--tier", "*", "--tier", "level", "--forbid", "seen->ill"]
    net, _ = discovered("--knowledge", "known.toml", *options)
    assert net.parents["dose"] == ("ward",)
    assert "seen" not in net.neighbours["ill"]
    assert not net.parents["age"] + net.dag.children["level"]
    assert net.cuts["age"].tolist() == [40, 60]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("require: a", "known.toml: it must be TOML"),
        ("tier = []", "there is no setting 'tier'"),
        ('require = ["age"]', 'an arc is written "parent -> child"'),
        ('require = "age -> ill"', "require must be a list"),
        ('forbid = ["agge -> ill"]', "Did you mean 'age'"),
        ('require = ["patient_id -> ill"]', "'patient_id', which is left out"),
        ('require = ["ill -> age"]\ntiers = ["age", "ill"]', "'ill' -> 'age' goes against the tiers"),
        ('max_parents = "two"', "--max-parents must be a whole number"),
        ('bins = {age = "many"}', "the bins of 'age' must be"),
        ("tiers = [1]", "a tier is a list of columns"),
    ],
)
def test_bad_knowledge_is_named_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "known.toml").write_text(text)
    result = run_cli("discover", "patients.csv", "-o", "net.json", "--knowledge", "known.toml")
    assert (result.code, message in result.err, (tmp_path / "net.json").exists()) == (1, True, False), (
        result.err
    )


def gaps():
    frame = pd.read_csv("patients.csv", dtype=str)
    return frame.mask((np.random.default_rng(0).random(frame.shape) < 0.1) & (frame.columns != "patient_id"))


def test_impute_fills_what_python_fills():
    engine, frame = db.Engine(discovered()[0]), gaps()
    frame.to_csv("gaps.csv", index=False)
    filled = pd.read_csv(io.StringIO(run_cli("impute", "net.json", "gaps.csv").out), parse_dates=["seen"])
    read = pd.read_csv("gaps.csv", parse_dates=["seen"], dtype={"ill": str})
    expected = engine.impute(read.drop(columns="patient_id"))
    assert list(filled) == list(frame)
    assert filled["patient_id"].equals(frame["patient_id"])
    pd.testing.assert_frame_equal(filled.astype({"ill": str}).iloc[:, :-1], expected, check_dtype=False)


def test_impute_keeps_the_types_of_a_parquet_file():
    frame = patients(800).astype({"age": "Int64", "ill": "boolean"})
    frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1).to_parquet("gaps.parquet")
    discovered(data="gaps.parquet")
    assert run_cli("impute", "net.json", "gaps.parquet", "-o", "filled.parquet").code == 0
    filled = pd.read_parquet("filled.parquet")
    assert filled.notna().all().all()
    assert [dtype.kind for dtype in filled.dtypes] == [dtype.kind for dtype in frame.dtypes]


def planted():
    frame = gaps()
    frame.loc[5, ["age", "ill", "seen", "dose", "level"]] = ["25", "True", "2020-02-02", "6", "6"]
    frame.to_csv("planted.csv", index=False)


def test_surprise_finds_a_planted_mistake():
    discovered()
    planted()
    found = pd.read_csv(io.StringIO(run_cli("surprise", "net.json", "planted.csv").out))
    assert found.loc[found["mean_surprise"].idxmax(), ["patient_id", "strangest"]].tolist() == ["p5", "ill"]
    assert found.filter(like="surprise:").mean(axis=1).tolist() == pytest.approx(found["mean_surprise"])
    scores = db.Engine(db.load("net.json")).anomaly_score(pd.read_csv("planted.csv"))
    assert found["anomaly_score"].tolist() == pytest.approx(scores.tolist())


def test_the_report_shows_arcs_cuts_scores_and_the_planted_row(tmp_path):
    pytest.importorskip("pygraphviz")
    net, _ = discovered()
    planted()
    result = run_cli("report", "net.json", "planted.csv", "-o", "report.html", "--resamples", 4)
    assert result.code == 0, result.err
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert {tuple(row[:2]) for row in page.rows} >= set(net.dag.arcs)
    assert {row[0] for row in page.rows if " to " in "".join(row[3:4])} == set(net.intervals)
    assert all(" ".join(node.outline[0].split()) in page.text for node in net.regressions.values())
    assert page.rows[page.rows.index(["Line", "Cell", "Its chance", "Expected", "Its chance"]) + 1][:2] == [
        "7",
        "ill = True",
    ]
    assert page.is_inert()


def test_learn_updates_a_discovered_network_but_for_its_fixed_tables():
    net, _ = discovered()
    result = run_cli("learn", "net.json", "patients.csv", "--update", "--fixed", "Ill", "-o", "more.json")
    assert result.code == 0, result.err
    more = db.load("more.json")
    np.testing.assert_array_equal(more.tables["ill"], net.tables["ill"])
    assert more.experience["ward"].sum() == pytest.approx(net.experience["ward"].sum() + 800)
    assert (more.intervals, more.undecided, more.notation) == (net.intervals, net.undecided, net.notation)


def test_impute_gives_every_part_of_a_folder_the_same_types():
    tables = {"x": [0.1, 0.1, 0.8], "y": [0.3, 0.7], "n": [0.5, 0.5]}
    states, cuts = {"x": ["1", "2", "3+"], "y": ["a", "b"]}, {"n": db.Intervals([1], low=0, high=2.5)}
    db.save(db.BayesNet(dict.fromkeys(tables, ()), tables, states, cuts=cuts), "small.json")
    Path("parts").mkdir()
    for at, last in enumerate([2, None]):
        cells = pd.array([1, last], "Int64")
        pd.DataFrame({"x": cells, "y": None, "n": cells}).to_parquet(f"parts/{at}.parquet")
    assert run_cli("impute", "small.json", "parts", "-o", "whole.parquet").code == 0
    expected = {"x": ["1", "2", "1", "3+"], "y": ["b"] * 4, "n": [1, 2, 1, pytest.approx(1.125)]}
    assert pd.read_parquet("whole.parquet").to_dict("list") == expected
