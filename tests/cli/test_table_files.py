"""Tables as people have them, through the commands."""

import datetime
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import diffbayes as db
from tests.helpers import run_cli


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = run_cli(*arguments)
    assert result.code == 0, result.err
    return result


def fit(content, *options, target="class"):
    Path("t.csv").write_text(content, "utf-8")
    return run("fit", "t.csv", "-t", target, "-m", "NaiveBayes", "-o", "model.json", *options)


def predictions(path="t.csv", *options):
    return pd.read_csv(io.StringIO(run("predict", "model.json", path, *options).out))["prediction"].tolist()


def table(cell, header="x,class\n"):
    """Forty rows in which the class follows from the order of the cells."""
    return header + "".join(f'"{cell(row)}",{label}\n' for row, label in enumerate(CLASSES))


CLASSES = ["low"] * 20 + ["high"] * 20
SPELLINGS = {
    "percent": lambda row: f"{row * 3}.5%",
    "money": lambda row: f"${row * 300:,}.50",
    "clock": lambda row: f"{row // 2}:{row % 2 * 30:02}",
    "month": lambda row: f"{2020 + row // 12}-{row % 12 + 1:02}",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_ordered_spellings_are_fitted_predicted_and_explained(spelling):
    assert "Categories" not in fit(table(SPELLINGS[spelling])).err
    assert predictions() == CLASSES
    assert "high" in run("explain", "model.json", "t.csv", "--row", "40").out


def test_the_model_keeps_the_century_and_the_order_of_a_date():
    fit(table(lambda row: f"{10 + 2 * row}-06-05"), "--century", "1900", "--dates", "year-first")
    assert predictions() == CLASSES
    Path("new.csv").write_text("x\n11-06-05\n")
    assert predictions("new.csv") == ["low"]


@pytest.mark.parametrize(
    ("header", "option", "target"),
    [("", "--no-header", "column 2"), ("x,class\ncm,Response\n", "--skip-rows 1", "class")],
)
def test_a_message_gives_the_option_that_fits_and_predicts_all_rows(header, option, target):
    Path("t.csv").write_text(content := table(lambda row: row + 0.5, header))
    assert option in run_cli("fit", "t.csv", "-t", target).err
    assert (
        "40 rows, 0 missing values. Classes: 'high', 'low'."
        in fit(content, *option.split(), target=target).err
    )
    assert option in run_cli("predict", "model.json", "t.csv").err
    assert predictions("t.csv", *option.split()) == CLASSES


def test_fit_names_the_words_that_it_took_as_missing():
    content = "area,size,class\n" + "EU,1.5,a\nNA,#DIV/0!,b\nNA,,a\nEU,-999,b\nEU,2,null\n" * 2
    said = fit(content, "--missing", "-999").err
    assert "'area': 'NA' in 4 rows\n" in said
    assert "'size': '#DIV/0!' in 2 rows, '-999' in 2 rows\n" in said
    assert "'class': 'null' in 2 rows\n" in said
    assert "'area':" not in fit(content, "--not-missing", "NA").err


@pytest.mark.parametrize("totals", ["Total,800,20", "Grand total,,20", ",800,20"])
def test_a_row_of_totals_is_named_and_not_learned_from(totals):
    rows = "".join(f"{'ab'[row % 2]},{row + 0.5},{row // 20}\n" for row in range(40))
    said = fit(f"shop,sales,class\n{rows}{totals}\n").err
    assert "t.csv, line 42 looks like a row of totals, and was left out" in said
    assert "40 rows, 0 missing values. Classes: 0, 1." in said
    assert "line 42 looks like a row of totals" in run("predict", "model.json", "t.csv").err


def test_a_value_called_total_is_no_row_of_totals():
    assert "totals" not in fit("loss,class\n" + "partial,a\ntotal,b\n" * 5).err


def test_learn_leaves_out_the_totals():
    Path("t.csv").write_text("ward,smoke,n\nA,yes,3\nB,no,5\nTotal,,8\n")
    said = run("learn", "asia", "t.csv", "--weights", "n", "--restarts", "1", "-o", "net.json").err
    assert "line 4 looks like a row of totals" in said
    assert "from 2 rows" in said


@pytest.mark.parametrize("name", ["id", "X"])
def test_an_id_that_repeats_or_is_shuffled_does_not_leak_the_class(name):
    rng = np.random.default_rng(0)
    ids = np.arange(150) // 5 if name == "id" else rng.permutation(180)[:150]
    frame = pd.DataFrame({name: ids, "noise": rng.normal(size=150), "class": ids < np.median(ids)})
    frame.to_csv("t.csv", index=False)
    result = run("evaluate", "t.csv", "-t", "class", "-m", "NaiveBayes", "--json")
    assert f"left out the column {name!r}" in result.err
    assert json.loads(result.out)["models"]["NaiveBayes"]["accuracy"] < 0.62


def test_a_repeated_name_is_refused_only_for_a_target_or_a_variable():
    fit("note,note,class\n" + "x,p,a\ny,q,b\n" * 5, "--ignore", "note")
    assert predictions() == ["a", "b"] * 5
    assert "several columns are called 'note'" in run_cli("fit", "t.csv", "-t", "note").err
    Path("t.csv").write_text("smoke,smoke\nyes,no\n")
    assert "several columns are called 'smoke'" in run_cli("score", "asia", "t.csv").err


def test_score_reads_what_sample_writes_for_a_name_like_a_formula():
    states = {"ill": ["no", "yes"], "+ve test": ["-ve", "+ve"]}
    db.save(
        db.BayesNet({"ill": [], "+ve test": ["ill"]}, {"ill": [0.5, 0.5], "+ve test": np.eye(2)}, states),
        "n.json",
    )
    run("sample", "n.json", "--seed", "0", "-o", "t.csv")
    scored = pd.read_csv(io.StringIO(run("score", "n.json", "t.csv", "-t", "ill", "--keep", "ill").out))
    assert scored["ill=yes"].tolist() == (scored["ill"] == "yes").tolist()


def written_row(path):
    run("score", "asia", path, "-t", "lung", "-o", "out.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook("out.xlsx").active[2]][:-3]
    return [(cell, type(cell)) for cell in cells]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_columns_passed_through_to_a_workbook_keep_their_types(name):
    row = {"code": "120", "n": 3, "price": 1.5, "day": datetime.datetime(2024, 1, 2), "paid": True}
    frame = pd.DataFrame([row, row | {"code": "007"}]).assign(smoke="yes")
    frame.to_csv("t.csv", index=False)
    frame.to_excel("t.xlsx", index=False)
    frame.to_parquet("t.parquet")
    assert written_row(name) == [(value, type(value)) for value in row.values()]


def test_digits_stored_as_text_stay_text_and_numbers_beside_words_stay_numbers():
    pd.DataFrame({"zip": ["120", "130"], "n": [3, "few"], "smoke": "yes"}).to_excel("t.xlsx", index=False)
    assert written_row("t.xlsx") == [("120", str), (3, int)]
    Path("t.csv").write_text("price;mass;smoke\n1,5;1.234;yes\n")
    assert written_row("t.csv") == [(1.5, float), ("1.234", str)]


@pytest.mark.parametrize(
    ("fitted", "given", "message"),
    [
        ("{}%", "90", "add the % signs"),
        ("{}", "90%", "plain numbers"),
        ("{}%", "0.9", ""),
        ("0.{}", "90%", ""),
    ],
)
def test_percentages_and_plain_numbers_are_not_mixed_up(fitted, given, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(
        f"{fitted.format(rate)},{'high' if rate > 50 else 'low'}\n" for rate in [*range(10, 100, 3)] * 2
    )
    (tmp_path / "train.csv").write_text(f"rate,level\n{rows}")
    (tmp_path / "new.csv").write_text(f"name,rate\na,{given}\n")
    assert run_cli("fit", "train.csv", "-t", "level", "-m", "TAN", "-o", "model.json").code == 0
    result = run_cli("predict", "model.json", "new.csv")
    assert (message in result.err, "a,high" in result.out) == (True, not message)


def test_negative_durations_of_a_workbook_pass_through():
    book = openpyxl.Workbook()
    book.active.append(["overtime", "smoke"])
    for minutes in (-90, -15, 1590):
        book.active.append([datetime.timedelta(minutes=minutes), "yes"])
    book.save("t.xlsx")
    scored = pd.read_csv(io.StringIO(run("score", "asia", "t.xlsx", "-t", "lung").out))
    assert scored["overtime"].tolist() == ["-1:30:00", "-0:15:00", "26:30:00"]


def test_the_hidden_index_of_a_parquet_file_is_no_feature():
    frame = pd.DataFrame({"x": ["a", "b"] * 20, "class": ["low"] * 30 + ["high"] * 10})
    frame.set_axis([*range(30), *range(10)]).to_parquet("t.parquet")
    run("fit", "t.parquet", "-t", "class", "-m", "NaiveBayes", "-o", "model.json")
    assert db.load("model.json").feature_names_in_.tolist() == ["x"]


NETICA = """// ~->[CASE-1]->~
IDnum  NumCases smoke\txray /* a comment
of two lines */
1  600 yes yes  // the largest group
2  300 no  no
3  60  yes *
4  40  *   no
"""


@pytest.mark.parametrize(("name", "skipped"), [("t.txt", 0), ("t.txt", 1), ("t.cas", 1)])
def test_a_netica_case_file_counts_its_cases(name, skipped):
    Path(name).write_text("".join(NETICA.splitlines(keepends=True)[skipped:]))
    assert "1,000 cases" in run("discover", name, "-o", "net.json").err
    net = db.load("net.json")
    assert dict(net.states) == {"smoke": ("no", "yes"), "xray": ("no", "yes")}
    run("learn", "net.json", name, "--prior", "0", "-o", "learned.json")
    assert db.Engine(db.load("learned.json")).query()["smoke"]["yes"] == pytest.approx(0.66, abs=1e-3)
    scored = pd.read_csv(io.StringIO(run("score", "asia", name, "-t", "smoke").out))
    assert (scored["NumCases"].sum(), scored["smoke=yes"].round().tolist()) == (1000, [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("row", "message"), [("5 1 {yes,no} no", "'{yes' is not read"), ("5 1 no", "3 values")]
)
def test_what_a_netica_case_file_says_otherwise_is_refused(row, message):
    Path("t.cas").write_text(NETICA + row)
    assert f"t.cas, line 8: {message}" in run_cli("score", "asia", "t.cas").err
