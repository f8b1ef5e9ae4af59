import io
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import diffbayes as db
from diffbayes.data.schema import Schema
from diffbayes.datafiles import delimited, open_table
from diffbayes.inference import Evidence
from diffbayes.streaming.reader import TableReader
from diffbayes.streaming.tasks import Scorer
from tests.helpers import enumerate_joint, marginal, possible_evidence, random_network, run_cli

CLEAN = "id,smoke,xray\n007,yes,yes\n008,,no\n009,,\n"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(cases, *options, net="asia"):
    with open("cases.csv", "w", encoding="utf-8", newline="") as file:
        file.write(cases)
    return run_cli("score", net, "cases.csv", *options)


def frame(result):
    assert result.code == 0, result.err
    return pd.read_csv(io.StringIO(result.out), dtype={"id": str})


def cause_and_effect(states):
    """A network in which P(effect=yes) tells the state of the cause."""
    yes = np.arange(1, len(states) + 1) / 10
    tables = {"cause": np.full(len(states), 1 / len(states)), "effect": [yes, 1 - yes]}
    labels = {"cause": states, "effect": ["yes", "no"]}
    db.save(db.BayesNet({"cause": [], "effect": ["cause"]}, tables, labels), "net.json")
    return "net.json"


@pytest.mark.parametrize("seed", range(3))
def test_each_row_agrees_with_enumeration_across_chunks(seed, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 64)
    db.save(net := random_network(seed), "net.json")
    cases = [possible_evidence(net, row) for row in range(30)]
    scored = frame(score(pd.DataFrame(cases).to_csv(index_label="id"), net="net.json"))
    assert scored["id"].tolist() == [str(row) for row in range(30)]
    for row, case in enumerate(cases):
        joint = enumerate_joint(net, case)
        expected = np.concatenate([marginal(net, joint, v) / joint.sum() for v in net.variables])
        np.testing.assert_allclose(
            scored.iloc[row, 1:].tolist(), [*expected, np.log(joint.sum())], atol=1e-12
        )


def test_other_columns_are_passed_through_and_named():
    result = score(CLEAN, "-t", "lung")
    assert frame(result).columns.tolist() == ["id", "lung=yes", "lung=no", "log_evidence"]
    assert frame(result)["id"].tolist() == ["007", "008", "009"]
    assert "'id'" in result.err
    assert frame(score(CLEAN, "-t", "lung", "--all-columns")).columns[:3].tolist() == ["id", "smoke", "xray"]


@pytest.mark.parametrize(
    "cases",
    [
        "\ufeffCases;;\r\n;;\r\nid;Smoke ;XRAY\r\n007; YES;Yes\r\n;;\r\n008;?;no\r\n009;NA;\r\n;;\r\n",
        "xray\tsmoke\tid\nyes\tyes\t007\n\nno\t\t008\n\t\t009",
    ],
)
def test_a_file_as_people_save_it_scores_as_the_clean_one(cases):
    assert score(cases).out == score(CLEAN).out != ""


def test_a_row_without_findings_is_a_case_unless_other_columns_show_that_it_is_none():
    cases = "smoke,xray\nyes,no\n,\n\nno,no\n"
    assert frame(score(cases, "-t", "lung"))["lung=yes"][1] == pytest.approx(0.055)
    assert len(frame(score(cases))) == 3
    assert len(frame(score(cases, "--skip-empty-rows"))) == 2
    assert len(frame(score("smoke\nyes\n\nno\n\n"))) == 3
    assert len(frame(score(CLEAN + ",,\n"))) == 3
    assert len(frame(score(CLEAN + ",,\n", "--keep-empty-rows"))) == 4


@pytest.mark.parametrize(
    ("states", "cells", "expected"),
    [
        (["None", "NA", "null"], ["None", "NA", "null", "", "?"], [0.1, 0.2, 0.3, 0.2, 0.2]),
        ([1, 2, 3], ["1", "2.0", "3,0"], [0.1, 0.2, 0.3]),
        (["TRUE", "FALSE"], ["True", "false"], [0.1, 0.2]),
        (["007", "7"], ["007", "7"], [0.1, 0.2]),
        (["a", "A"], ["a", "A"], [0.1, 0.2]),
        (["=1", "-ve"], ["=1", "'-ve"], [0.1, 0.2]),
    ],
)
def test_cells_are_labels(states, cells, expected):
    cases = "id;cause\n" + "".join(f"x;{cell}\n" for cell in cells)
    scored = frame(score(cases, "-t", "effect", net=cause_and_effect(states)))
    np.testing.assert_allclose(scored["effect=yes"], expected)


def test_parquet_keeps_its_types_and_a_folder_its_order():
    os.mkdir("cases")
    for part, cause in [(10, np.nan), (2, 1.0)]:
        pd.DataFrame({"id": [part], "cause": [cause]}).to_parquet(f"cases/part.{part}.parquet")
    result = run_cli("score", cause_and_effect([1, 2, 3]), "cases", "-t", "effect", "-o", "out.parquet")
    assert (result.code, result.out) == (0, "")
    scored = pd.read_parquet("out.parquet")
    assert scored["id"].tolist() == [2, 10]
    np.testing.assert_allclose(scored["effect=yes"], [0.1, 0.2])


def test_an_impossible_row_alone_is_nan_and_is_counted(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 30)
    result = score("either,lung,tub\n" + "no,no,no\nyes,no,no\n" * 9, "-t", "smoke")
    assert frame(result)["smoke=yes"].isna().tolist() == [False, True] * 9
    assert np.isneginf(frame(result)["log_evidence"]).tolist() == [False, True] * 9
    assert "9 rows with impossible evidence" in result.err
    assert "line 3" in result.err


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ("smok,xray\nyes,no\n", [], "'smok' is not a variable. Did you mean 'smoke'?"),
        (
            "smoke\nyes\nyse\n",
            ["--strict"],
            "'yse' in cases.csv, line 3. Did you mean 'yes'?",
        ),
        ("smoke,SMOKE\nyes,no\n", [], "both the variable 'smoke'"),
        ("colour,size\nred,big\n", [], "no column is a variable"),
        ("smoke,log_evidence\nyes,1\n", [], "two columns called 'log_evidence'"),
        (CLEAN, ["-t", "lugn"], "Did you mean 'lung'?"),
        (CLEAN, ["--keep", "nothing"], "unknown column 'nothing'"),
        (CLEAN, ["--separator", "ab"], "one ASCII character"),
    ],
)
def test_bad_input_is_named_and_leaves_no_output(cases, options, message):
    result = score(cases, *options, "-o", "out.csv")
    assert result.code == 1
    assert message in result.err
    assert os.listdir() == ["cases.csv"]


def test_keep_passes_through_a_lookalike_or_the_truth_about_a_target():
    cases = "smoker,lung,xray\nAnn,yes,no\n"
    result = score(cases, "-t", "lung", "--keep", "smoker")
    assert frame(result)["lung=yes"][0] == 1
    assert "--keep 'lung'" in result.err
    scored = frame(score(cases, "-t", "lung", "--keep", "smoker", "--keep", "lung"))
    assert scored.iloc[0, :2].tolist() == ["Ann", "yes"]
    assert scored["lung=yes"][0] < 0.01


def test_a_header_without_rows_gives_a_header():
    assert score("id,smoke\n", "-t", "lung").out == "id,lung=yes,lung=no,log_evidence\n"


def test_the_output_cannot_be_the_input():
    assert "also an input" in score(CLEAN, "-o", "./cases.csv").err
    with open("cases.csv") as file:
        assert file.read() == CLEAN


def test_a_formula_stays_text():
    assert frame(score("id,smoke\n=1+1,yes\n"))["id"][0] == "'=1+1"
    assert frame(score("id,smoke\n=1+1,yes\n", "--verbatim"))["id"][0] == "=1+1"


def test_it_works_in_a_pipe_under_an_ascii_locale():
    done = subprocess.run(
        [sys.executable, "-m", "diffbayes", "score", "asia", "-", "-t", "lung"],
        input="id,smoke\nKöln,yes\n".encode(),
        capture_output=True,
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        check=True,
    )
    name, lung, *_ = done.stdout.decode().splitlines()[1].split(",")
    assert (name, float(lung)) == ("Köln", pytest.approx(0.1))


def test_a_chunk_can_be_answered_in_another_process():
    score(CLEAN)
    net = db.examples.asia()
    with open_table("cases.csv") as table:
        scorer, chunk = (
            Scorer(
                db.Engine(net),
                TableReader(Schema.of_network(net), table, "variable"),
                ["lung"],
                Evidence(net),
            ),
            table.whole(),
        )
    copy, same_chunk = pickle.loads(pickle.dumps((scorer, chunk)))
    assert copy(same_chunk).cells == scorer(chunk).cells
