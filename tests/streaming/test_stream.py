"""Files through a model from Python."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.classifiers import NaiveBayes
from diffbayes.datafiles import ReadOptions, delimited
from diffbayes.streaming import TableStream
from tests.helpers import enumerate_joint, marginal, run_cli
from tests.temporal.models import umbrella

ASIA = db.examples.asia()


@pytest.fixture(autouse=True)
def _cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 40)
    Path("cases.csv").write_text("id,smoke,xray\n" + "007,yes,yes\n008,,no\n" * 5)


def test_scores_under_further_evidence_agree_with_enumeration(capsys):
    shares = []
    stream = TableStream("cases.csv", "out.parquet", progress=lambda done, total: shares.append(done))
    assert stream.score(ASIA, "lung", {"dysp": "yes"}, {"bronc": [0.2, 0.7]}) == 10
    joint = enumerate_joint(ASIA, {"xray": "no", "dysp": "yes"}, {"bronc": [0.2, 0.7]})
    last = pd.read_parquet("out.parquet").iloc[-1].tolist()
    assert last[0] == "008"
    np.testing.assert_allclose(last[1:], [*marginal(ASIA, joint, "lung") / joint.sum(), np.log(joint.sum())])
    assert shares == sorted(shares) != []
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("command", ["score", "impute", "surprise"])
def test_a_method_writes_what_its_command_does(command):
    getattr(TableStream(Path("cases.csv"), "out.csv", keep="xray"), command)(db.Engine(ASIA))
    assert Path("out.csv").read_text() == run_cli(command, "asia", "cases.csv", "--keep", "xray").out != ""


def test_predictions_follow_the_threshold():
    rows = db.Engine(ASIA).sample(500, seed=0)
    model = NaiveBayes().fit(rows[["smoke", "xray"]], rows["lung"])
    TableStream("cases.csv", "out.csv").predict(model, threshold={"yes": 0.05})
    expected = model.predict(pd.read_csv("cases.csv")[["smoke", "xray"]], threshold={"yes": 0.05})
    assert pd.read_csv("out.csv")["prediction"].tolist() == expected.tolist() == ["yes", "no"] * 5


def test_filtering_gives_the_textbook_answers():
    Path("days.txt").write_text("day|umbrella\n1|yes\n2|yes\n")
    TableStream("days.txt", "out.csv", ReadOptions(separator="|")).filter(umbrella(), "rain", time="day")
    np.testing.assert_allclose(pd.read_csv("out.csv")["rain=yes"], [0.818, 0.883], atol=5e-4)


def test_notes_are_logged_and_name_options_as_python_does(caplog):
    with caplog.at_level(logging.INFO, "diffbayes"):
        TableStream("cases.csv", "out.csv").score(ASIA, "smoke")
    assert "`keep='smoke'`" in caplog.text
    assert "Wrote 10 rows" in caplog.text


@pytest.mark.parametrize("command", ["score", "impute", "surprise"])
def test_the_network_has_its_own_encoding_and_is_not_overwritten(command):
    db.save(ASIA, "net.bif")
    Path("net.bif").write_text(Path("net.bif").read_text(), "utf-16")
    assert "with --network-encoding" in run_cli(command, "net.bif", "cases.csv").err
    assert run_cli(command, "net.bif", "cases.csv", "--network-encoding", "utf-16").code == 0
    assert "also an input" in run_cli(command, "net.bif", "cases.csv", "-o", "net.bif").err
