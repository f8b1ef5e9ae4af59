import csv
import gzip
import io
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes import FormatError
from diffbayes.datafiles import ReadOptions, delimited, open_table, text

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CLEAN = "id,height,town,class\n007,1.5,Köln,good\n008,,St Ives,bad\n009,1200.25,,good\n"
EXPECTED = pd.DataFrame(
    {
        "id": pd.Categorical(["007", "008", "009"]),
        "height": [1.5, np.nan, 1200.25],
        "town": pd.Categorical(["Köln", "St Ives", None]),
        "class": pd.Categorical(["good", "bad", "good"]),
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())
FORMS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas below a title": "Survey, 2024\n\n" + GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "Excel's hint": "sep=;\n" + GERMAN,
    "padded": CLEAN.replace(",", "  , "),
    "quoted": QUOTED,
    "padded quotes": QUOTED.replace(",", ", "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "line of spaces": CLEAN.replace("bad\n", "bad\n   \n"),
    "rows of separators": CLEAN.replace("bad\n", "bad\n,,,\n") + ",,,\n,,,\n",
    "title": "Survey\n" + CLEAN,
    "title as Excel saves it": "Survey,,,\n,,,\n" + CLEAN,
    "title of two lines": '"Survey\nof 2024",,,\n' + CLEAN,
    "export details": "Exported,today,by hand\nRows,3\n\n" + CLEAN,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "separator after each data row": CLEAN.replace("d\n", "d,\n"),
    "question marks": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "other letter case": CLEAN.replace(",,good", ",,GOOD"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "no-break space": CLEAN.replace("St ", "St\u00a0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    pd.testing.assert_frame_equal(read(FORMS[form]), EXPECTED)


def test_gzip_is_read_whatever_the_case_of_the_extension(read):
    pd.testing.assert_frame_equal(read(gzip.compress(CLEAN.encode()), "T.CSV.GZ"), EXPECTED)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_asked_for_and_then_read(read, encoding):
    with pytest.raises(FormatError, match="`encoding=cp1252`"):
        read(CLEAN.encode(encoding))
    pd.testing.assert_frame_equal(read(CLEAN.encode(encoding), encoding=encoding), EXPECTED)


def test_a_title_is_reported_and_the_header_can_be_named(read):
    with pytest.warns(UserWarning, match="1 line above the header, starting 'Survey'.*line 2"):
        read("Survey\n" + CLEAN)
    pd.testing.assert_frame_equal(read("a,b,c,d\n" + CLEAN, header_row=2), EXPECTED)


def test_the_unnamed_index_of_pandas_does_not_make_the_header_a_title(read):
    assert read(",x\n0,a\n1,b\n").columns.tolist() == ["column 1", "x"]


def test_one_column_is_not_split_at_a_stray_separator(read):
    assert read("x\na\nb;c\nd\ne\n")["x"].tolist() == ["a", "b;c", "d", "e"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n1,2\n\n3\n4,5\n", {}, "line 4: 1 cell where the header has 2"),
        ("a,b\n1,2\n3,4,5\n6,7\n", {}, "line 3: 3 cells where the header has 2"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "line 2: .*quotes"),
        ('a,b\n1,x\n2,"y', {}, "line 3: .*quotes"),
        ("a,b,\n" + "1,2,\n" * 300 + "1,2,3\n", {}, "line 302: column 3 has a value but no name"),
        (CLEAN, {"header_row": 9}, "line 9 has no column names"),
        (CLEAN, {"encoding": "klingon"}, "no text encoding called 'klingon'"),
        (gzip.compress(CLEAN.encode())[:-12], {"name": "t.csv.gz"}, "gzip data is damaged"),
        (CLEAN, {"name": "model.json"}, "expected a table"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_the_place(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_an_endless_line_is_refused(read, monkeypatch):
    monkeypatch.setattr(text, "LONGEST_LINE", 10)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 10)
    with pytest.raises(FormatError, match="longer than the limit"):
        read("x" * 100)


cells = st.text('ab,;"\n\r é', max_size=5).map(str.strip)


@given(st.lists(st.tuples(cells, cells), max_size=20), st.integers(12, 60), st.sampled_from(["\n", "\r\n"]))
def test_cells_and_line_numbers_survive_any_block_boundary(tmp_path_factory, rows, block, line_end):
    content, lines = f"n,a,b{line_end}", []
    for at, row in enumerate(rows):
        lines.append(len(content.splitlines()) + 1)
        csv.writer(line := io.StringIO()).writerow([at, *row])
        content += line.getvalue()[:-2] + line_end
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(content.encode())
    with (
        mock.patch.object(delimited, "_BLOCK_CHARACTERS", block),
        open_table(path, ReadOptions(separator=",", header_row=1)) as table,
    ):
        whole = pickle.loads(pickle.dumps(table.whole()))
    assert [(row["a"] or "", row["b"] or "") for row in whole.cells.to_pylist()] == rows
    assert whole.rows.tolist() == lines


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "windows-1252"])
def test_the_encoding_that_failed_is_not_advised(read, encoding):
    content = "land,n\nCuraçao,1\n".encode("mac-roman")
    with pytest.raises(FormatError, match="`encoding=mac-roman`") as caught:
        read(content, encoding=encoding)
    assert ("`encoding=cp1252`" in str(caught.value)) == (encoding == "utf-8")
    assert read(content, encoding="mac-roman")["land"][0] == "Curaçao"
