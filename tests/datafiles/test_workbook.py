import datetime

import openpyxl
import pandas as pd
import pytest

from diffbayes import FormatError
from diffbayes.datafiles import ReadOptions, read_table


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_sheet_with_a_title_and_a_margin_reads_as_the_clean_csv(tmp_path, read):
    rows = [
        ["Survey"],
        [],
        [None, "id", 2024, "height", "day", "ok"],
        [None, "007", 1, 1.234, datetime.date(2024, 1, 2), True],
        [],
        [None, "008", 2, "NA", datetime.datetime(2024, 1, 3, 12, 30), False],
    ]
    clean = "id,2024,height,day,ok\n007,1,1.234,2024-01-02,TRUE\n008,2,,2024-01-03 12:30,FALSE\n"
    pd.testing.assert_frame_equal(read_table(save(tmp_path / "t.xlsx", one=rows)), read(clean))


def test_other_sheets_are_reported_and_can_be_picked(tmp_path):
    path = save(tmp_path / "t.xlsx", blank=[], first=[["a"], [1]], second=[["b"], [2]])
    with pytest.warns(UserWarning, match="read the sheet 'first'; `sheet` picks 'second'"):
        assert read_table(path).columns.tolist() == ["a"]
    assert read_table(path, ReadOptions(sheet="Second")).columns.tolist() == ["b"]
    with pytest.raises(ValueError, match="Did you mean 'second'"):
        read_table(path, ReadOptions(sheet="secnd"))


def test_a_stray_word_is_named_with_its_row(tmp_path):
    path = save(tmp_path / "t.xlsx", one=[["a"], [1.5], [2.5], ["oops"], [3.5]])
    with pytest.raises(FormatError, match="row 4, column 'a': 'oops'"):
        read_table(path)


def test_a_cell_merged_down_a_column_fills_its_rows_and_an_error_is_not_missing(tmp_path):
    book = openpyxl.load_workbook(save(tmp_path / "t.xlsx", one=[["a", "b"], ["x", "p"], [None, "#REF!"]]))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == {"a": ["x", "x"], "b": ["p", "#REF!"]}


def test_a_vast_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(FormatError, match="limit"):
        read_table(tmp_path / "t.xlsx")


def test_a_file_that_is_no_workbook_is_refused(read):
    with pytest.raises(FormatError, match="cannot be read as a spreadsheet"):
        read("a,b\n1,2\n", "t.xlsx")
