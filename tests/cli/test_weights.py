import json
from pathlib import Path

import numpy as np
import pytest

import diffbayes as db
from tests.data.test_table import GRAPH, counts_of, slips, walks
from tests.helpers import run_cli

COMMANDS = {
    "discover": ["discover", "t.csv", "-o", "out.json"],
    "learn": ["learn", "net.json", "t.csv", "-o", "out.json"],
    "fit": ["fit", "t.csv", "-t", "slip", "-m", "NaiveBayes", "-o", "out.json"],
    "evaluate": ["evaluate", "t.csv", "-t", "slip", "-m", "NaiveBayes", "--json"],
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    db.save(db.fit_tables(GRAPH, walks(200)), "net.json")


def run(*arguments):
    result = run_cli(*arguments)
    assert result.code == 0, result.err
    return result.out


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_survey_weights_are_asked_about(command):
    walks(200).assign(w=np.arange(200) * 7 + 100).to_csv("t.csv", index=False)
    result = run_cli(*command, "--weights", "w")
    assert (result.code, Path("out.json").exists()) == (1, False)
    assert "--frequency-weights" in result.err
    assert "--relative-weights" in result.err
    run(*command, "--weights", "w", "--relative-weights")


def test_every_command_reads_a_table_of_counts():
    frame = walks()
    counts_of(frame).to_csv("t.csv", index=False)
    share = frame["slip"][frame["wet"]].mean()
    for name in ("discover", "learn"):
        run(*COMMANDS[name], "--weights", "n")
        assert slips(db.load("out.json")) == pytest.approx(share, abs=0.002)
    run(*COMMANDS["fit"], "--weights", "n")
    assert slips(db.load("out.json").network_) == pytest.approx(share, abs=0.002)
    found = json.loads(run(*COMMANDS["evaluate"], "--weights", "n"))["models"]["NaiveBayes"]
    assert found["accuracy"] == pytest.approx((frame["wet"] == frame["slip"]).mean())
    assert np.sum(found["confusion"]) == len(frame)


def test_the_report_resamples_as_the_network_was_learned():
    pytest.importorskip("pygraphviz")
    from tests.report.pages import Page

    counts_of(walks()).to_csv("t.csv", index=False)
    run(*COMMANDS["discover"], "--weights", "n", "--require", "hour->wet")
    run("report", "out.json", "t.csv", "-o", "page.html", "--resamples", 3)
    arcs = {frozenset(row[:2]): row[2] for row in Page(Path("page.html").read_text("utf-8")).rows[:3]}
    assert arcs[frozenset(["hour", "wet"])] == arcs[frozenset(["wet", "slip"])] == "100%"
