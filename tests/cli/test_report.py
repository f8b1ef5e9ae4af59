from pathlib import Path

import pandas as pd
import pytest

import diffbayes as db
from diffbayes import plot
from diffbayes.classifiers import AODE, NaiveBayes
from tests.helpers import run_cli
from tests.report.pages import Page


@pytest.fixture(autouse=True)
def _folder_with_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = pd.DataFrame({"colour": list("rrrggg"), "shape": list("oxoxox")})
    y = pd.Series(["ripe"] * 3 + ["raw"] * 3, name="state")
    db.save(NaiveBayes().fit(X, y), "model.json")
    db.save(AODE().fit(X, y), "pooled.json")
    Path("fruit.csv").write_text("id;Colour;shape;State\n1;r;o;RIPE\n2;g;x;ripe\n3;g;o;?\n4;r;x;rotten\n")
    Path("renamed.csv").write_text("colour,shape,stat\nr,o,ripe\n")
    Path("header.csv").write_text("colour,shape\n")


def reported(*arguments):
    done = run_cli("report", *arguments, "-o", "report.html")
    assert (done.code, done.out) == (0, ""), done.err
    return Page(Path("report.html").read_text("utf-8")).text, done.err


def test_a_case_is_reported_for_the_state_asked():
    text, _ = reported("asia", "-t", "LUNG=No", "-e", "smoke=yes", "-e", "xray=yes")
    assert "The probability of lung = no is 35.4%" in text


def test_the_drawing_is_the_one_that_python_gives():
    assert run_cli("report", "asia", "-t", "lung", "-e", "xray=yes", "--most", 4, "-o", "net.svg").code == 0
    expected = plot.network(db.examples.asia(), {"xray": "yes"}, "lung", most=4)
    assert Path("net.svg").read_text("utf-8") == expected.svg()
    assert run_cli("report", "model.json", "-o", "net.png").code == 0
    assert Path("net.png").read_bytes().startswith(b"\x89PNG")


def test_rows_without_a_class_are_not_scored_and_an_unseen_class_is_a_mistake():
    text, err = reported("model.json", "fruit.csv", "--line", 3)
    assert "gets 33.3% of the 3 rows with a known class right" in text
    assert "never seen the class rotten" in text
    assert "fruit.csv, line 5" in err
    assert "line 3 The model predicts raw" in text


def test_a_renamed_class_column_is_scored_only_when_named():
    text, err = reported("model.json", "renamed.csv")
    assert "cannot say how often" in text
    assert "no column 'state'" in err
    assert "gets 100%" in reported("model.json", "renamed.csv", "-t", "stat")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("asia -o old.html", "needs a --target"),
        ("asia -t lunge -o old.html", "Did you mean 'lung'"),
        ("asia -t lung=yes -t lung=no -o old.html", "two states"),
        ("asia -t tub -e lung=yes -e either=no -o old.html", "impossible"),
        ("asia -t lung --most 3 -o old.html", "--most is for a drawing"),
        ("asia -t lung -o old.pdf", "saved as .html"),
        ("asia -t lung -o nowhere/old.html", "nowhere"),
        ("asia fruit.csv -t lung -o old.html", "--target is not for the report on a network and a table"),
        ("model.json -o old.html", "name a table"),
        ("model.json old.html -o old.html", "also an input"),
        ("model.json fruit.csv -e colour=r -o old.html", "--evidence is for a network"),
        ("model.json fruit.csv --line 1 -o old.html", "lines 2 to 5"),
        ("model.json fruit.csv -t id -o old.html", "the model knows no value of column 'id'"),
        ("model.json header.csv -o old.html", "no rows"),
        ("pooled.json -o net.svg", "pools 2 networks"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_files_alone(arguments, message):
    Path("old.html").write_text("kept")
    before = set(Path().iterdir())
    done = run_cli("report", *arguments.split())
    assert done.code == 1
    assert message in done.err
    assert (set(Path().iterdir()), Path("old.html").read_text()) == (before, "kept")
