from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffbayes.datafiles import Chunk, ReadOptions, typed_frame
from diffbayes.streaming.styles import shown_style, written

DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m-%d-%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
CLOCKS = ["", " %H:%M", "T%H:%M:%S", ", %I:%M:%S %p", " %H.%M.%S", " %H:%M:%S.%f"]
MONTHS = ["%Y-%m", "%m/%Y", "%b %Y", "%B-%Y", "%b-%y"]


def written_anew(cells):
    chunk = Chunk(pa.table({"x": cells}), np.arange(len(cells)), "t.csv", "line", ReadOptions())
    frame, (column,) = typed_frame(chunk)
    return written(frame["x"], shown_style(chunk, column)).to_pylist()


@pytest.mark.parametrize("form", [*MONTHS, *(day + clock for day in DAYS for clock in CLOCKS)])
def test_dates_are_written_as_they_were_read(form):
    moments = [datetime(2024, 9, 30, 15, 4, 5, 250000), datetime(1999, 5, 1, 0, 30)]
    cells = [moment.strftime(form) for moment in moments]
    assert written_anew(cells) == cells


@given(
    st.lists(st.integers(-(10**10), 10**10), max_size=5),
    st.sampled_from([(",", "."), (".", ","), ("\u00a0", ","), ("'", "."), ("", ","), ("", ".")]),
    st.sampled_from(["{}", "{}%", "{} %", "${}", "R$ {}", "{}\u00a0€"]),
)
def test_numbers_are_written_as_they_were_read(cents, marks, form):
    def cell(amount):
        digits = f"{abs(amount) / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
        return "-" * (amount < 0) + form.format(digits)

    cells = list(map(cell, [123456, *cents]))
    assert written_anew(cells) == cells
