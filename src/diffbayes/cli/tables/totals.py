"""A row of totals at the foot of a table."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles import Chunk, TableFile
from diffbayes.datafiles.cells import measurements
from diffbayes.datafiles.numbers import plain_numbers

_LABEL = re.compile(r"((grand|sub)\W?)?(total[se]?|totaal|sum|summe|gesamt|average|mean)( ?[:(].*)?", re.I)
_FEWEST_TERMS = 5  # fewer small numbers add up to the next by chance


def without_totals(table: TableFile, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """For learning, where a sum would count as one more case."""
    for chunk, has_totals in _marked(table, chunks):
        while has_totals:
            _name_last_row(chunk, "was left out")
            chunk = chunk.take(np.arange(len(chunk) - 1))
            has_totals = _has_label(chunk)
        yield chunk


def naming_totals(table: TableFile, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """For commands that answer each row."""
    for chunk, has_totals in _marked(table, chunks):
        if has_totals:
            _name_last_row(chunk, "is read like any other")
        yield chunk


def _name_last_row(chunk: Chunk, fate: str) -> None:
    warnings.warn(f"{chunk.place(-1)} looks like a row of totals, and {fate}.", stacklevel=2)


def _marked(table: TableFile, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, bool]]:
    """Each chunk, and whether the table ends in it with totals. Sums show only in a table of one chunk."""
    for at, chunk in enumerate(chunks):
        may_be_last = table.has_layout and chunk.progress in (None, 1) and len(chunk) > 1
        yield chunk, may_be_last and (_has_label(chunk) or (at == 0 and _has_sum(chunk)))


def _has_label(chunk: Chunk) -> bool:
    """Whether the last row starts with a word like Total that no other row has there."""
    for column in chunk.cells.columns if len(chunk) > 1 else ():
        if (cell := column[-1].as_py()) is not None:
            return bool(_LABEL.fullmatch(str(cell))) and pc.index(column, cell).as_py() == len(chunk) - 1
    return False


def _has_sum(chunk: Chunk) -> bool:
    for name in chunk.cells.column_names:
        column = chunk.cells[name]
        numbers = (
            column if column.type in (pa.int64(), pa.float64()) else plain_numbers(measurements(chunk, name))
        )
        if numbers is not None:
            values = numbers.to_numpy(zero_copy_only=False)
            terms = values[:-1][values[:-1] > 0]
            adds_up = np.isclose(terms.sum(), values[-1], rtol=1e-6, atol=0)
            if len(terms) >= _FEWEST_TERMS and adds_up and values[-1] > 2 * terms.max():
                return True
    return False
