import gzip

import numpy as np
import pandas as pd
import pytest

from diffbayes import FormatError
from diffbayes.datafiles import read_table

HEADER = r"""% a comment
@RELATION 'some things'

@attribute 'the size'	REAL
@ATTRIBUTE count integer [1,10]
@attribute kind{ 'a, b', "it\'s", NA, '?', 2} % with a comment
@attribute day date "yyyy-MM-dd"
@attribute note string
@data
"""


def test_quotes_comments_missing_values_and_types_are_read(read):
    rows = "1.5, 3, 'a, b', 2024-01-31, '50% {x}' % why\n% skipped\n\n?,1,NA,?,x\n.5,2,'?',?,?\n1e3,2,?,?,x\n"
    frame = read(gzip.compress((HEADER + rows).encode()), "t.arff.gz")
    np.testing.assert_array_equal(frame["the size"], [1.5, np.nan, 0.5, 1000])
    assert frame["kind"].cat.categories.tolist() == ["a, b", "it's", "NA", "?", "2"]
    assert frame["kind"].cat.codes.tolist() == [0, 2, 3, -1]
    assert frame["day"][0] == pd.Timestamp("2024-01-31")
    assert frame["note"][0] == "50% {x}"


def test_what_a_sparse_row_leaves_out_is_zero_or_the_first_label(read):
    sparse = read(HEADER + "{0 1.5, 4 'x, y'}\n{1 ?, 2 NA}\n{}\n", "t.arff")
    dense = read(HEADER + "1.5,0,'a, b',?,'x, y'\n0,?,NA,?,?\n0,0,'a, b',?,?\n", "t.arff")
    pd.testing.assert_frame_equal(sparse, dense)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,2,NA,?\n", "line 10: 4 values for 5 attributes"),
        (HEADER + "1,2,NA,?,x,{3}\n", "weights"),
        (HEADER + "1,2,NA,?,x\n1,two,NA,?,x\n", "line 11, column 'count': 'two' is not a number"),
        (HEADER + "1,2,c,?,x\n", "line 10, column 'kind': 'c' is not among the declared"),
        (HEADER + "1,2,'a,?,x\n", "line 10: the quotes"),
        (HEADER + "{7 1}\n", "line 10: expected an attribute's index"),
        ("@attribute bag relational\n", "line 1: .*unsupported type"),
        ("@attribute x real\n", "no @data"),
        ("@attribute x real\n@attribute x real\n", "line 2: two attributes are called 'x'"),
        ("x,y\n1,2\n", "line 1: expected @attribute"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused_with_the_place(read, content, message):
    with pytest.raises(FormatError, match=message):
        read(content, "t.arff")


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("", "2024-02-01T12:30:00", "2024-02-01 12:30"),
        ("yy-MM-dd", "24-01-15", "2024-01-15"),
        ('"dd/MM/yyyy"', "01/02/2024", "2024-02-01"),
        ("ddMMyyyy", "01022024", "2024-02-01"),
        ("\"d MMM yyyy 'at' h:mm a\"", "'1 Feb 2024 at 3:05 PM'", "2024-02-01 15:05"),
        ('"yyyy-MM-dd HH:mm:ss.SSSZ"', "'2024-02-01 03:00:00.250+0100'", "2024-02-01 02:00:00.25"),
    ],
)
def test_the_declared_pattern_decides_a_date(read, pattern, cell, expected):
    header = f"@attribute day date {pattern}\n@data\n"
    assert read(f"{header}{cell}\n?\n", "t.arff")["day"].tolist() == [pd.Timestamp(expected), pd.NaT]
    with pytest.raises(FormatError, match=r"line 3, column 'day': 'soon' is not a date"):
        read(f"{header}soon\n", "t.arff")


def test_the_century_settles_a_declared_year_of_two_digits(read):
    content = "@attribute day date yy-MM-dd\n@data\n45-01-15\n"
    assert read(content, "t.arff", century=1900)["day"][0] == pd.Timestamp("1945-01-15")


def test_strings_stay_text(read):
    frame = read("@attribute s string\n@attribute n string\n@data\n'?',10\nNA,1e3\nnull,7\n", "t.arff")
    assert frame.to_dict("list") == {"s": ["?", "NA", "null"], "n": ["10", "1e3", "7"]}


@pytest.mark.parametrize("rows", ["1\tp\n2\tq", "1,p,\n2,q,", "1 p\n2,, q"])
def test_commas_are_white_space(read, rows):
    frame = read(f"@attribute x real\n@attribute y {{p q}}\n@data\n{rows}\n", "t.arff")
    assert frame.to_dict("list") == {"x": [1, 2], "y": ["p", "q"]}


def test_the_reference_sets_have_their_published_shapes(data):
    for entry in pd.read_csv(data / "tables/index.csv").query("rows * features < 50_000").itertuples():
        frame = read_table(data / f"tables/{entry.name}.arff.gz")
        assert frame.shape == (entry.rows, entry.features + 1)
        assert frame[entry.target].nunique() == entry.classes
