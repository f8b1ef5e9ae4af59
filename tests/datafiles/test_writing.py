import csv
import datetime
import errno
import gc
import os
import shlex
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes import FormatError
from diffbayes.datafiles import read_table, write_table, writing

NAMES = ["t.csv", "t.TSV", "t.csv.gz", "t.parquet", "t.xlsx"]
FRAME = pd.DataFrame({"id": pd.Categorical(["007", 'a,"b" c', None]), "p": [0.1, 1e-300, -2.0]})


@pytest.mark.parametrize("name", NAMES)
def test_chunks_read_back_as_one_table(tmp_path, name):
    with write_table(tmp_path / name) as write:
        for rows in (FRAME[:0], FRAME[:1], FRAME[1:]):
            write(rows)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), FRAME)


@given(st.lists(st.tuples(st.text('a,;\t"\r\n =é'), st.floats(allow_nan=False)), min_size=1))
def test_the_csv_module_reads_back_all_text_and_every_bit(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with write_table(path, verbatim=True) as write:
        write(pa.table(list(zip(*rows, strict=True)), ["a,b", "x"]))
    with open(path, newline="", encoding="utf-8") as stream:
        header, *read = csv.reader(stream)
    assert header == ["a,b", "x"]
    assert [(text, float(number)) for text, number in read] == rows


def test_an_empty_cell_alone_in_its_row_is_not_an_empty_line(capsys):
    with write_table(None) as write:
        write(pa.table({"x": ["a", None]}))
    assert capsys.readouterr().out == 'x\na\n""\n'


def test_formulas_are_guarded_in_csv_and_signs_and_numbers_are_not(tmp_path):
    formulas, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)"], ["-5", "+", "-1.5e3", "+44 20 7946", "a=b"]
    with pytest.warns(UserWarning, match="5 cells"), write_table(tmp_path / "t.csv") as write:
        write(pa.table({"=name": formulas + harmless}))
    assert (tmp_path / "t.csv").read_text().splitlines() == [
        "'=name",
        *(f"'{f}" for f in formulas),
        *harmless,
    ]
    assert read_table(tmp_path / "t.csv", categorical=["=name"]).iloc[:4, 0].tolist() == formulas


def test_text_stays_text_in_a_workbook(tmp_path):
    with write_table(tmp_path / "t.xlsx") as write:
        write(pa.table({"a": ["=1+1"], "b": ["007"], "c": [10**17 + 1], "d": [float("nan")], "e": [0.5]}))
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [cell.value for cell in cells] == ["=1+1", "007", "100000000000000001", "nan", 0.5]
    assert [cell.data_type for cell in cells] == [*"ssssn"]


def test_dates_and_booleans_keep_their_types_in_a_workbook(tmp_path):
    noon = datetime.datetime(2024, 1, 2, 12, 30)
    values = [True, noon, noon.time(), "<r>a & b</r>", "{=1}"]
    columns = [[value] for value in [*values, noon.date(), datetime.date(1850, 1, 2), None]]
    with write_table(tmp_path / "t.xlsx") as write:
        write(pa.table([*columns, pa.array([noon], pa.timestamp("ns", "UTC"))], [*"abcdefghi"]))
    cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]]
    assert cells == [*values, datetime.datetime(2024, 1, 2), "1850-01-02", None, noon]
    assert cells[0] is True


def test_text_that_is_too_long_for_a_cell_is_refused(tmp_path):
    with pytest.raises(FormatError, match="32,767"), write_table(tmp_path / "t.xlsx") as write:
        write(pa.table({"x": ["a" * 32_768]}))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_an_error_that_names_the_file(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(OSError, match=name) as failure, write_table(tmp_path / name) as write:
        write(FRAME)
    assert failure.value.errno == errno.ENOSPC
    del failure
    gc.collect()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_workbook_that_fails_in_its_scratch_files_ends_in_one_line(tmp_path):
    command = f'ulimit -f 8; exec {shlex.quote(sys.executable)} -B -c "$0"'
    program = """
import pandas as pd
from diffbayes.datafiles import write_table
try:
    with write_table("t.xlsx") as write:
        write(pd.DataFrame({"x": range(5000)}))
except OSError as error:
    print(error.filename)
"""
    result = subprocess.run(["sh", "-c", command, program], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr, os.listdir(tmp_path)) == ("t.xlsx\n", "", [])


def test_more_rows_than_a_sheet_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_SHEET_ROWS", 3)
    with pytest.raises(FormatError, match="at most 3 rows"), write_table(tmp_path / "t.xlsx") as write:
        write(FRAME)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("name", NAMES)
def test_an_interrupted_write_leaves_the_old_file(tmp_path, name):
    def interrupted():
        with write_table(tmp_path / name) as write:
            write(FRAME)
            raise KeyboardInterrupt

    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_text() == "old"


def test_an_input_is_never_the_output(tmp_path):
    (source := tmp_path / "in.csv").write_text("x\n")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    for name in ("in.csv", "soft.csv", "hard.csv"):
        with pytest.raises(ValueError, match="also an input"), write_table(tmp_path / name, [source]):
            pass
    with pytest.raises(ValueError, match="inside the input"), write_table(tmp_path / "o.parquet", [tmp_path]):
        pass


@pytest.mark.parametrize("name", ["t.xls", "t.parquet.gz", "t.json"])
def test_a_format_that_is_not_written_is_refused(tmp_path, name):
    with pytest.raises(FormatError, match="is written as"), write_table(tmp_path / name):
        pass
