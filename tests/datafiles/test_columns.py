import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes import FormatError
from diffbayes.datafiles import read_table

MEASURED = [f"{x / 10:.1f}" for x in range(11, 60)]


@pytest.mark.parametrize("word", ["about 5", "5%", "<0.1", "-", "12 kg", "(5.5)"])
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
        [f"{x} kg" for x in MEASURED],
        [*(f"${x}" for x in MEASURED), "€5"],
        [*(f"{x}%" for x in range(20)), "0.5"],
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


def test_na_among_codes_can_be_kept(column):
    assert column(["EU", "NA"]).isna().tolist() == [False, True]
    assert column(["EU", "NA"], not_missing="NA").tolist() == ["EU", "NA"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["5.3%", "-12 %", "0", "NA"], [0.053, -0.12, 0, float("nan")]),
        (["5,5\u00a0%", "100\u00a0%"], [0.055, 1]),
        (["$1,200.50", "-$3", "($40.25)", "$-7"], [1200.5, -3, -40.25, -7]),
        (["1.200,50 €", "3 €"], [1200.5, 3]),
        (["R$ 5,5", "R$ 7"], [5.5, 7]),
        (["8:30", "19:00", "07:15:36", "?"], [8.5, 19, 7.26, float("nan")]),
        (["12:30 AM", "12:30 PM", "1:00pm"], [0.5, 12.5, 13]),
        (["130:30", "2:00"], [130.5, 2]),
    ],
)
def test_percentages_money_and_clock_times_are_numbers(column, cells, expected):
    assert column(cells).tolist() == pytest.approx(expected, nan_ok=True)


def test_minutes_are_not_taken_for_hours(column):
    with pytest.raises(FormatError, match=r"line 2.*'59:30' is not a time in hours"):
        column(["59:30", "1:02:03"])


@pytest.mark.parametrize("form", ["%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y"])
def test_a_month_is_its_first_day(column, form):
    months = pd.to_datetime(["2021-10-01", "1999-02-01"])
    assert column(months.strftime(form)).tolist() == months.tolist()


@pytest.mark.parametrize("form", ["%d-%b-%y", "%m/%d/%y", "%d.%m.%y %H:%M"])
def test_a_doubtful_century_is_asked_about(column, form):
    days = pd.to_datetime(["1999-06-15", "1940-02-29", "2005-06-15"])
    with pytest.raises(FormatError, match=r"line 3.*1940 or 2040.*`century=1900`"):
        column(days.strftime(form))
    assert column(days.strftime(form), century=1920).tolist() == days.tolist()
    assert column(days.strftime(form), century=2000).dt.year.tolist() == [2099, 2040, 2005]


def test_the_century_leaves_whole_years_alone(column):
    assert column(["2040-01-05", "5 Jan 1850", ""], century=1900).dt.year[:2].tolist() == [2040, 1850]


def test_three_pairs_of_digits_may_start_with_the_year(column):
    with pytest.raises(FormatError, match="`dates=day-first` or `dates=year-first`"):
        column(["24-01-15"])
    assert column(["24-01-15"], dates="year-first")[0] == pd.Timestamp("2024-01-15")
    assert column(["24-01-15"], dates="day-first")[0] == pd.Timestamp("2015-01-24")


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["$36,440", "$950"], ",", [36440, 950]),
        (["-£1,200", "£3,000"], ";", [-1200, 3000]),
        (["36.440 €", "950 €"], ";", [36440, 950]),
        (["R$ 36.440", "R$ 1.000"], ",", [36440, 1000]),
        (["$3.459", "$3.519"], ",", [3.459, 3.519]),
        (["151.2%", "52.7%"], ",", [1.512, 0.527]),
        (["-1:30", "-0:15", "2:00"], ",", [-1.5, -0.25, 2]),
        (["00.00.00", "08.30.00", "09.06.00", "23.15.00"], ";", [0, 8.5, 9.1, 23.25]),
    ],
)
def test_money_and_times_are_read_by_their_custom(column, cells, separator, expected):
    assert column(cells, separator).tolist() == expected


def test_a_sum_that_could_be_a_price_of_fuel_is_asked_about(column):
    with pytest.raises(FormatError, match="`decimal=point`"):
        column(["1,859 €", "1,799 €"])


def test_dotted_dates_are_no_times_and_may_have_a_dotted_time(column):
    with pytest.raises(FormatError, match=r"'00\.00\.00' is not a"):
        column(["13.01.24", "14.01.24", "00.00.00"])
    assert column(["31.01.2024 14.30.05", "1.2.2024 8.15"]).astype(str).tolist() == [
        "2024-01-31 14:30:05",
        "2024-02-01 08:15:00",
    ]


def test_full_width_characters_and_a_padding_of_nul_change_no_value(column):
    def wide(text):
        return "".join(chr(ord(character) + 0xFEE0) for character in text)

    assert column(["1.5", wide("-20.25")]).tolist() == [1.5, -20.25]
    with pytest.warns(UserWarning, match="as one category"):
        assert column(["north", wide("north"), "north\0", "south"]).tolist() == ["north"] * 3 + ["south"]
