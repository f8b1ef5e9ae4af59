"""A row of totals at the foot of a table."""

import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from diffbayes.datafiles.cells import MISSING_WORDS, measurements
from diffbayes.datafiles.chunks import Chunk
from diffbayes.datafiles.numbers import plain_numbers
from diffbayes.datafiles.reading import TableFile

_LABEL = re.compile(r"((grand|sub)\W?)?(total[se]?|totaal|sum|summe|gesamt|average|mean)( ?[:(].*)?", re.I)
_BLANK = {None, *MISSING_WORDS}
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
    for name, column in zip(chunk.cells.column_names, chunk.cells.columns, strict=True):
        if _may_be_sum(column) and (numbers := plain_numbers(measurements(chunk, name))) is not None:
            values = np.asarray(numbers)
            terms = values[:-1][values[:-1] > 0]
            adds_up = np.isclose(terms.sum(), values[-1], rtol=1e-6, atol=0)
            if len(terms) >= _FEWEST_TERMS and adds_up and values[-1] > 2 * terms.max():
                return True
    return False


def _may_be_sum(column: pa.ChunkedArray) -> bool:
    """A quick look at the first cells, which spares reading most columns."""
    try:
        first = sum(float(cell) for cell in column[:-1][:20].to_pylist() if cell not in _BLANK)
        return float(column[-1].as_py()) > 0.999 * first
    except (TypeError, ValueError):
        return False
