import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes import FormatError
from diffbayes.datafiles import is_identifier, read_table

MEASURED = [f"{x / 10:.1f}" for x in range(11, 60)]


@pytest.mark.parametrize("word", ["about 5", "#DIV/0!", "<0.1", "-", "12 kg", "(5.5)"])
def test_a_stray_word_among_numbers_is_named_with_its_line(column, word):
    cells = [*MEASURED[:3], word, *MEASURED[3:]]
    with pytest.raises(FormatError, match=r"line 5, column 'x'.*is not a number.*`missing`.*`categorical`"):
        column(cells)
    assert column(cells, missing=(word,)).isna().tolist() == [cell == word for cell in cells]
    assert column(cells, categorical=["X"]).tolist()[3] == word


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "oops", "2.5", "3.5"],
        [*"123" * 10, "x"],
        [f"${x}" for x in MEASURED],
        [f"{x}%" for x in range(20)],
        [*MEASURED, *["unknown"] * 100],
        [*MEASURED, "1,5"],
    ],
)
def test_measurements_never_quietly_become_categories(column, cells):
    with pytest.raises(FormatError, match="is not a number"):
        column(cells)


def test_a_short_scale_with_a_word_is_categories_and_says_so(column):
    with pytest.warns(UserWarning, match="numbers and also '5more'"):
        assert column(["2", "3", "4", "5more"] * 5).cat.categories.tolist() == ["2", "3", "4", "5more"]


@pytest.mark.parametrize("cells", [["007", "7", "12"], ["90071992547409931111", "90071992547409931112"]])
def test_digits_that_a_float_would_change_stay_text(column, cells):
    assert column(cells).tolist() == cells
    assert column(cells, numeric=["x"]).tolist() == list(map(float, cells))


def test_one_leading_zero_does_not_turn_measurements_into_categories(column):
    assert column(["07", *range(8, 99)]).tolist() == list(range(7, 99))


def test_infinity_is_refused_unless_it_marks_a_missing_value(column):
    with pytest.raises(FormatError, match=r"line 3.*infinite"):
        column(["1.5", "inf"])
    assert column(["1.5", "inf", "-999.0"], missing=("inf", "-999")).isna().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("cell", "separator"), [("1,234", ";"), ("1.234", ";"), ("1,234", ","), ("1,234", "\t")]
)
def test_a_mark_that_could_be_either_is_asked_about(column, cell, separator):
    with pytest.raises(FormatError, match=r"line 3, column 'x'.*`decimal=point`"):
        column(["7", cell], separator)
    other = "." if "," in cell else ","
    assert column(["7", cell], separator, decimal=cell[1]).tolist() == [7, 1.234]
    assert column(["7", cell], separator, decimal={".": "point", ",": "comma"}[other]).tolist() == [7, 1234]


def test_the_rest_of_the_file_settles_the_mark(read):
    assert read("a,b\n1.234,x\n")["a"][0] == 1.234
    assert read("a;b\n1.234;0,5\n")["a"][0] == 1234
    assert read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert read("a;b\n1,234;0,5\n")["a"][0] == 1.234
    assert read("a;b\n" + "1,234;x\n" * 500 + "1,5;x\n")["a"][0] == 1.234


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(tmp_path_factory, numbers, marks):
    cells = [f"{x:,.2f}".translate(str.maketrans(",.-", marks + "\u2212")) for x in numbers]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_bytes("\n".join(["x;y", *(f"{cell};a" for cell in cells)]).encode())
    assert read_table(path)["x"].tolist() == [float(f"{x:.2f}") for x in numbers]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y"),
        *("%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
    ],
)
def test_dates_read_the_same_in_any_spelling(column, form):
    dates = pd.to_datetime(["2024-01-31", "2023-02-01"]) + pd.Timedelta(hours=15 if ":" in form else 0)
    assert column([*dates.strftime(form), "NA"]).tolist() == [*dates, pd.NaT]


def test_times_with_a_zone_become_utc(column):
    assert column(["2024-01-01T01:00+02:00"])[0] == pd.Timestamp("2023-12-31 23:00")


def test_day_or_month_first_is_asked_about(column):
    with pytest.raises(FormatError, match=r"line 3.*'01/02/2024'.*`dates=day-first`"):
        column(["03/03/2024", "01/02/2024"])
    assert column(["01/02/2024"], dates="day-first")[0] == pd.Timestamp("2024-02-01")
    assert column(["01/02/2024"], dates="month-first")[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize("bad", ["soon", "31/02/2024", "01/31/2024"])
def test_a_cell_that_is_no_date_is_named(column, bad):
    with pytest.raises(FormatError, match=f"line 4.*{bad}"):
        column(["30/01/2024", "29/01/2024", bad])


def test_words_merge_across_letter_case_but_short_codes_do_not(column):
    with pytest.warns(UserWarning, match="as one category"):
        assert column(["Yes", "Yes", "YES", "no", "No"]).tolist() == ["Yes", "Yes", "Yes", "no", "no"]
    with pytest.warns(UserWarning, match="look alike"):
        assert column(["AA", "Aa", "aa"]).nunique() == 3
    with pytest.warns(UserWarning, match="'bad', 'bad.' look alike"):
        assert column(["bad", "bad", "bad."]).nunique() == 2
    assert column(["Yes", "YES"], exact_case=True).nunique() == 2


def test_whole_numbers_are_one_category_however_written(column):
    assert column(["1", "1.0", "1,00", "2"], categorical=["x"]).tolist() == [1, 1, 1, 2]


def test_none_is_a_category_among_words_and_a_missing_value_among_numbers(column):
    assert column(["None", "Mild"]).tolist() == ["None", "Mild"]
    assert column(["None", "1.5"]).isna().tolist() == [True, False]


def test_na_among_codes_is_reported_and_can_be_kept(column):
    with pytest.warns(UserWarning, match="`not_missing=NA`"):
        assert column(["EU", "NA"]).isna().tolist() == [False, True]
    assert column(["EU", "NA"], not_missing="NA").tolist() == ["EU", "NA"]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("name", pd.Categorical([f"p{i}" for i in range(30)]), True),
        ("PassengerId", np.arange(30.0), True),
        ("column 1", np.arange(30.0), True),
        ("income", np.arange(30.0) * 7, False),
        ("acid", np.arange(30.0), False),
        ("shop_id", np.arange(30.0) % 3, False),
        ("colour", pd.Categorical(["red", "blue"]), False),
    ],
)
def test_ids_are_told_from_measurements(name, values, expected):
    assert is_identifier(pd.Series(values, name=name)) is expected
