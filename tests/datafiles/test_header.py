import openpyxl
import pytest

from diffbayes import FormatError
from diffbayes.datafiles import ReadOptions, read_table

ROWS = "".join(f"{row}.5,{row * 7 % 11},{['ill', 'well'][row % 2]}\n" for row in range(12))
NAMES = ["size", "count", "state"]
HEADER = "size,count,state\n"


@pytest.mark.parametrize(
    "rows",
    [ROWS, "?" + ROWS[3:], "Ann,31,ill\nBo,47,well\nCy,28,ill\n", "a,x,p\nb,y,q\n" * 3, "1.5,7,0\n2,3,1\n"],
)
def test_a_first_line_of_data_is_asked_about(read, rows):
    with pytest.raises(FormatError, match=r"line 1: .* looks like data.*`no_header`.*`header_row=1`"):
        read(rows)
    frame = read(rows, no_header=True)
    assert (frame.columns.tolist(), len(frame)) == (["column 1", "column 2", "column 3"], rows.count("\n"))
    assert len(read(rows, header_row=1)) == rows.count("\n") - 1


@pytest.mark.parametrize(
    "content",
    [
        "0,1,2\n1.5,2,3\n4,5,6\n",
        "land,2023,2024\nChad,1,2\nPeru,3,4\n",
        "400.5,410.5,size\n1,2,3\n4,5,6\n",
        "rain,wet\nrain,wet\ndry,dry\nrain,wet\n",
    ],
)
def test_names_may_be_numbers_or_values(read, content):
    assert read(content).columns.tolist() == content.splitlines()[0].split(",")


@pytest.mark.parametrize("extra", ["cm,,\n", "How big?,How many?,Response\n", "Size,Count,State\nq1,q2,q3\n"])
def test_more_rows_of_header_are_asked_about(read, extra):
    count = extra.count("\n")
    with pytest.raises(FormatError, match=f"the header goes on.*`skip_rows={count}`"):
        read(HEADER + extra + ROWS)
    assert read(HEADER + extra + ROWS, skip_rows=count).equals(read(HEADER + ROWS))


def test_a_row_of_words_above_words_is_asked_about_and_can_be_kept(read):
    content = "a,b\nResponse,Response\n" + "yes,town\nno,country\n" * 6
    with pytest.raises(FormatError, match="`skip_rows=1`"):
        read(content)
    assert (len(read(content, skip_rows=1)), len(read(content, skip_rows=0))) == (12, 13)


def test_a_header_with_few_names_is_no_title(read):
    frame = read("age,,,outcome\n" + ROWS.replace(".5", ",1"))
    assert (frame.columns.tolist(), len(frame)) == (["age", "column 2", "column 3", "outcome"], 12)


def test_a_survey_header_of_two_levels_gives_the_upper_names(read):
    rows = "".join(f"{row},Tea,Milk,Juice,Soda,{['ill', 'well'][row % 2]}\n" for row in range(12))
    with pytest.warns(UserWarning, match="passed over the next row"):
        frame = read("who,Drinks?,,,,state\n,Tea,Milk,Juice,Soda,Response\n" + rows)
    assert frame["state"].tolist() == ["ill", "well"] * 6


@pytest.mark.parametrize("separator", [",", "\t", " "])
@pytest.mark.parametrize("quote", ['"', ""])
def test_the_row_names_of_r_get_a_column(read, separator, quote):
    lines = [[f"{quote}{name}{quote}" for name in NAMES]]
    lines += [[f"{quote}r{at}{quote}", *row.split(",")] for at, row in enumerate(ROWS.split())]
    with pytest.warns(UserWarning, match="row name"):
        frame = read("\n".join(map(separator.join, lines)))
    assert frame["column 1"][11] == "r11"
    assert frame[NAMES].equals(read(HEADER + ROWS))


def test_one_column_is_not_split_at_spaces(read):
    assert read("full name\nAnn Lee\nBo Diddley\n").columns.tolist() == ["full name"]


def test_repeated_names_are_numbered(read):
    with pytest.warns(UserWarning, match="a second column 'a' was called"):
        assert read("a,b,a,a\n1,2,3,4\n").iloc[0].to_dict() == {"a": 1, "b": 2, "a (2)": 3, "a (3)": 4}
    assert read("a,a (2),a\n1,2,3\n").columns.tolist() == ["a", "a (2)", "a (3)"]


def test_a_sheet_takes_the_same_options(tmp_path):
    book = openpyxl.Workbook()
    for row in [["size", "count"], ["cm", "pieces"], [1.5, 3], [2.5, 7]]:
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    assert read_table(path, ReadOptions(skip_rows=1)).to_dict("list") == {"size": [1.5, 2.5], "count": [3, 7]}
    assert read_table(path, ReadOptions(no_header=True, skip_rows=2))["column 2"].tolist() == [3, 7]


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_three_rows_of_header_are_asked_about_above_few_cases_too(read, rows):
    content = "done,Q1\nHow far,Your age?\nid:done,id:age\n" + "100,42\n" * rows
    with pytest.raises(FormatError, match="`skip_rows=2`"):
        read(content)
    assert read(content, skip_rows=2)["Q1"].tolist() == [42] * rows
