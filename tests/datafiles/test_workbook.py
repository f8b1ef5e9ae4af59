import datetime
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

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


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    book = openpyxl.load_workbook(save(tmp_path / "t.xlsx", one=[["a", "b"], ["x", "p"], [None, "q"]]))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").to_dict("list") == {"a": ["x", "x"], "b": ["p", "q"]}


def test_an_error_is_missing_as_in_csv(tmp_path, read):
    path = save(tmp_path / "t.xlsx", one=[["a", "b"], [1.5, "#REF!"], ["#DIV/0!", "x"], [2, "y"]])
    pd.testing.assert_frame_equal(read_table(path), read("a,b\n1.5,#REF!\n#DIV/0!,x\n2,y\n"))
    pd.testing.assert_frame_equal(read_table(path), read("a,b\n1.5,\n,x\n2,y\n"))


def test_times_and_durations_are_hours(tmp_path):
    rows = [["at", "took"], [datetime.time(8, 30), datetime.timedelta(hours=26, minutes=15)]]
    assert read_table(save(tmp_path / "t.xlsx", one=rows)).to_dict("list") == {"at": [8.5], "took": [26.25]}


def test_a_cover_sheet_is_not_taken_for_the_data(tmp_path):
    data = [["a", "b"], *([row, "x"] for row in range(20))]
    with pytest.warns(UserWarning, match="read the sheet 'data'"):
        assert read_table(save(tmp_path / "t.xlsx", notes=[["Survey"], ["2024"]], data=data)).shape == (20, 2)
    with pytest.raises(FormatError, match=r"`sheet`.*'cover' has 2 rows, 'data' has 21 rows"):
        read_table(save(tmp_path / "t.xlsx", cover=[["By", "Ann"], ["For", "Bo"]], data=data))


@pytest.mark.parametrize("column", ["A", "CQ", "XFD"])
def test_a_stray_cell_far_away_is_named(tmp_path, column):
    book = openpyxl.load_workbook(save(tmp_path / "t.xlsx", one=[["a"], [1], [2]]))
    book.active[f"{column}1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(FormatError, match=f"only 4 cells, it reaches row 1,048,576 and column {column};"):
        read_table(tmp_path / "t.xlsx")


def with_formulas(path, values):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row, value in enumerate(values, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}-1", None, value)
    return path


def test_formulas_need_saved_values(tmp_path):
    unsaved = save(tmp_path / "unsaved.xlsx", one=[["a", "b"], [1, "=A2-1"]])
    for path in (unsaved, with_formulas(tmp_path / "zeros.xlsx", [0, 0])):
        with pytest.raises(FormatError, match="formulas in column B have no saved values"):
            read_table(path)
    assert read_table(with_formulas(tmp_path / "t.xlsx", [0, 1]))["b"].tolist() == [0, 1]


def test_a_damaged_sheet_is_refused(tmp_path, read):
    content = save(tmp_path / "t.xlsx", one=[["a"], *([row] for row in range(99))]).read_bytes()
    start = content.index(b"sheet1.xml") + 30
    with pytest.raises(FormatError, match="cannot be read as a spreadsheet"):
        read(content[:start] + b"\xff" * 40 + content[start + 40 :], "t.xlsx")


def test_a_file_that_is_no_workbook_is_refused(read):
    with pytest.raises(FormatError, match="cannot be read as a spreadsheet"):
        read("a,b\n1,2\n", "t.xlsx")


def test_a_cell_merged_down_a_column_of_an_ods_sheet_fills_its_rows(tmp_path):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}><text:p>{text}</text:p></table:table-cell>'
        )

    rows = [
        cell("name") + cell("ward"),
        cell("Ann") + cell("north", 'table:number-rows-spanned="2"'),
        cell("Bo") + "<table:covered-table-cell/>",
        cell("Cy"),
    ]
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(path)["ward"].tolist() == ["north", "north", pytest.approx(float("nan"), nan_ok=True)]
