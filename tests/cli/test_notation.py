"""A model reads and writes values as the table that it learned from did."""

import csv
import io
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import diffbayes as db
from diffbayes.datafiles import ReadOptions, read_table
from tests.helpers import run_cli


def day(at):
    return datetime(2021, 3, 1, 0, 5) + timedelta(days=9 * at, minutes=13 * at)


def german(text):
    return text.translate(str.maketrans(",.", ".,"))


# A cell for each whole number up to 100, and the shape of any such cell.
NOTATIONS = {
    "comma": (lambda at: german(f"{1.001 + at / 20:.3f}" if at else "1.5"), r"\d,\d{3}"),
    "grouped": (lambda at: german(f"{1000.25 + 37 * at:,.2f}"), r"(\d\.)?\d{3},\d\d"),
    "percent": (lambda at: f"{10.1 + 1.7 * at:.1f}%", r"\d+\.\d%"),
    "spaced percent": (lambda at: german(f"{0.5 + at / 20:.2f} %"), r"\d,\d\d %"),
    "dollars": (lambda at: f"${21_440 + 613 * at:,}", r"\$\d\d,\d{3}"),
    "debts": (lambda at: f"-${5000.5 - 30 * at:,.2f}", r"-\$\d,\d{3}\.\d\d"),
    "euros": (lambda at: german(f"{21_440 + 613 * at:,} €"), r"\d\d\.\d{3} €"),
    "clock": (lambda at: f"{6 + at // 6}:{at % 6}5", r"[1-9]\d?:\d\d"),
    "half days": (lambda at: f"{time(6 + at // 6, at % 6 * 10):%I:%M %p}", r"\d\d:\d\d [AP]M"),
    "dotted clock": (lambda at: f"{6 + at // 6:02}.{at % 6}0.00", r"\d\d\.\d\d\.\d\d"),
    "day first": (lambda at: f"{day(at):%d.%m.%Y}", r"\d\d\.\d\d\.\d{4}"),
    "month first": (lambda at: f"{day(at).month}/{day(at).day}/{day(at):%y}", r"[1-9]\d?/[1-9]\d?/\d\d"),
    "named": (lambda at: f"{day(at):%b %d, %Y %H:%M}", r"[A-Z][a-z]{2} \d\d, \d{4} \d\d:\d\d"),
    "zoned": (lambda at: f"{day(at):%Y-%m-%dT%H:%M:%S}+02:00", r"[\d-]{10}T[\d:]{8}\+00:00"),
    "few percentages": (lambda at: f"{5 + 120 * (at // 50)}%", r"(12)?5%"),
    "few commas": (lambda at: f"{at // 50},5", r"[01],5"),
}
each_notation = pytest.mark.parametrize("notation", NOTATIONS)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    result = run_cli(*arguments)
    assert result.code == 0, result.err
    return result.out


def save(name, rows, separator=","):
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["level", "x"], *rows])


def learn(notation, separator=","):
    """The level is high from the 50th value on."""
    cell = NOTATIONS[notation][0]
    save("t.csv", [["high" if at >= 50 else "low", cell(at)] for at in range(100)], separator)
    run("discover", "t.csv", "-o", "net.json", "--require", "x->level")
    return cell


def chance_of_high(*options):
    return json.loads(run("query", "net.json", "-t", "level", "--json", *options))["marginals"]["level"][
        "high"
    ]


def scored(path):
    scores = pd.read_csv(io.StringIO(run("score", "net.json", path, "-t", "level", "--keep", "level")))
    return (scores["level=high"] > 0.5).tolist()


@each_notation
def test_options_take_values_as_the_table_had_them(notation):
    cell = learn(notation)
    for option in ("-e", "--do"):
        assert chance_of_high(option, f"x={cell(20)}") < 0.1 < 0.9 < chance_of_high(option, f"x={cell(80)}")
    assert chance_of_high("--one-of", f'x="{cell(70)}","{cell(80)}"') > 0.9


@each_notation
@pytest.mark.parametrize("separator", ",;")
def test_impute_fills_in_the_notation_of_the_column_and_changes_nothing_else(notation, separator):
    cell, shape = learn(notation, separator), NOTATIONS[notation][1]
    for given in ([["", cell(20)], ["high", cell(80)]], []):
        save("gaps.csv", [["low", ""], ["high", "NA"], *given], separator)
        run("impute", "net.json", "gaps.csv", "-o", "filled.csv")
        filled = pd.read_csv("filled.csv", sep=separator, dtype=str)
        assert filled["x"][:2].str.fullmatch(shape).all(), filled
        assert filled["x"][2:].tolist() == [value for _, value in given]
        assert (
            scored("filled.csv") == (filled["level"] == "high").tolist() == [False, True] * (1 + bool(given))
        )


@each_notation
def test_sample_writes_what_the_model_reads(notation):
    learn(notation, ";")
    run("sample", "net.json", "-n", 60, "--numbers", "--seed", 0, "-o", "drawn.csv")
    drawn = pd.read_csv("drawn.csv", sep=";", dtype=str)
    assert drawn["x"].str.fullmatch(NOTATIONS[notation][1]).all(), drawn
    assert np.mean(scored("drawn.csv") == (drawn["level"] == "high")) > 0.9
    for name in ("drawn.parquet", "drawn.xlsx"):
        run("sample", "net.json", "-n", 60, "--numbers", "--seed", 0, "-o", name)
        assert scored(name) == scored("drawn.csv")


@pytest.mark.parametrize(
    ("notation", "text", "message"),
    [
        ("percent", "20", "add the % signs"),
        ("spaced percent", "0.9", "add the % signs"),
        ("dollars", "20%", "drop them"),
        ("dollars", "€30000", "was in $"),
        ("day first", "01/31/2022", "not a day-first date"),
        ("comma", "2,5 kg", "Write it like '3,"),
    ],
)
def test_a_value_in_another_notation_is_refused(notation, text, message):
    learn(notation)
    result = run_cli("query", "net.json", "-e", f"x={text}")
    assert (result.code, message in result.err, f"x={text}" in result.err) == (1, True, True), result.err


@pytest.mark.parametrize(
    ("notation", "low", "high"),
    [
        ("percent", "0.2", "1.5"),
        ("comma", "2.001", "5.5"),
        ("grouped", "1.200", "4000.5"),
        ("dollars", "30000", "70,000"),
        ("clock", "8.5", "7:00 pm"),
        ("day first", "2021-05-01", "1 Jan 2023"),
    ],
)
def test_a_plain_value_still_holds(notation, low, high):
    learn(notation)
    assert chance_of_high("-e", f"x={low}") < 0.1 < 0.9 < chance_of_high("-e", f"x={high}")


def test_probabilities_stay_probabilities_beside_a_decimal_comma():
    learn("comma")
    run("discover", "t.csv", "--bins", 2, "-o", "net.json", "--require", "x->level")
    assert chance_of_high("--do", "x=0.25,0.75") == pytest.approx(0.75, abs=0.02)


def test_a_model_without_styles_keeps_its_mark():
    learn("comma")
    net = db.load("net.json")
    db.save(net.replace(notation={k: v for k, v in net.notation.items() if k != "styles"}), "net.json")
    save("gaps.csv", [["low", ""]])
    assert run("impute", "net.json", "gaps.csv").splitlines()[1].startswith('low,"2,')
    assert chance_of_high("-e", "x=5,001") > 0.9
    db.save(net.replace(notation={"styles": {"x": {"decimals": 10**9}}}), "net.json")
    assert "damaged" in run_cli("impute", "net.json", "gaps.csv").err


def test_impute_gives_numbers_to_parquet_and_keeps_text_in_a_workbook():
    learn("percent")
    save("gaps.csv", [["low", ""], ["", "151.2%"]])
    run("impute", "net.json", "gaps.csv", "-o", "filled.parquet")
    assert pd.read_parquet("filled.parquet")["x"].tolist() == [pytest.approx(0.52, abs=0.03), 1.512]
    assert scored("filled.parquet") == [False, True]
    run("impute", "net.json", "gaps.csv", "-o", "filled.xlsx")
    assert openpyxl.load_workbook("filled.xlsx").active["B3"].value == "151.2%"


@pytest.mark.parametrize(
    ("notation", "value", "kind"),
    [
        ("dollars", 2**62 + 1, pa.int64()),
        ("grouped", Decimal("4000.10"), pa.decimal128(9, 2)),
        ("comma", 5.5, pa.float32()),
        ("clock", time(19, 1, 2), pa.time32("ms")),
        ("day first", date(2023, 5, 6), pa.date32()),
        ("zoned", pd.Timestamp("2023-05-06 01:02:03.000000007+00:00"), pa.timestamp("ns", "UTC")),
        ("percent", "151.20%", pa.large_string()),
    ],
)
def test_impute_keeps_each_stored_value_and_type(notation, value, kind):
    learn(notation)
    levels = pa.DictionaryArray.from_arrays(pa.array([1, None], pa.int8()), ["high", "low"], ordered=True)
    pq.write_table(given := pa.table({"level": levels, "x": pa.array([None, value], kind)}), "gaps.parquet")
    run("impute", "net.json", "gaps.parquet", "-o", "filled.parquet")
    filled = pq.read_table("filled.parquet")
    assert (filled.schema.types, filled["x"][1].as_py()) == (given.schema.types, value)
    assert filled["level"].to_pylist() == ["low", "high"]
    assert (filled["x"].null_count, scored("filled.parquet")) == (0, [False, True])


def test_an_empty_column_of_a_workbook_is_filled_with_dates():
    learn("day first")
    pd.DataFrame({"level": ["low", "high"], "x": None}).to_excel("gaps.xlsx", index=False)
    run("impute", "net.json", "gaps.xlsx", "-o", "filled.csv")
    days = read_table("filled.csv", ReadOptions(dates="day-first"))["x"]
    assert (days - pd.Series([day(24.5), day(74.5)])).abs().max() < timedelta(days=30)


def test_whole_numbers_between_semicolons_need_no_notation():
    save("t.csv", [["high" if at % 2 else "low", at % 2] for at in range(40)], ";")
    run("discover", "t.csv", "-o", "net.json")
    assert set(run("sample", "net.json", "-n", 50, "--seed", 0).split()) >= {"level,x", "low,0", "high,1"}
