"""Writing a table chunk by chunk, as CSV, TSV, Parquet or xlsx."""

import gzip
import io
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from traceback import clear_frames
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from diffbayes.datafiles import parquet
from diffbayes.datafiles.cells import is_numeric
from diffbayes.errors import FormatError, counted
from diffbayes.runtime.atomic import atomic_write
from diffbayes.runtime.overwrite import refuse_overwrite

Write = Callable[[pa.Table], None]
Retype = Callable[[list[Any]], list[Any]]
AnyPath = str | os.PathLike[str]

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_FORMULA = r"^\s*[-=+@]"
_SIGNED_NUMBER = r"^[-+]+([\d\pZ.,:'\x{2019}\p{Sc}]*(\d[eE][-+]?\d+)?%?|inf)$|^[=@]$"
_SHEET_ROWS = 1 << 20
_SHEET_COLUMNS = 1 << 14
_DAY = "yyyy-mm-dd"
_CLOCK = "hh:mm:ss"
_TIME_FORMATS = {date: _DAY, time: _CLOCK, datetime: f"{_DAY} {_CLOCK}", pd.Timestamp: f"{_DAY} {_CLOCK}"}


@contextmanager
def write_table(
    path: AnyPath | None,
    inputs: Iterable[AnyPath] = (),
    verbatim: bool = False,
    retype: Retype | None = None,
    semicolons: bool = False,
) -> Iterator[Callable[[pa.Table | pd.DataFrame], None]]:
    """Gives `write(rows)`, to call once or more with the same columns. The file appears whole or not at all.

    Without a path, CSV goes to standard output. In CSV and TSV, text that a spreadsheet would take for a
    formula gets an apostrophe in front, unless `verbatim`. In xlsx, `retype` gives the values that a
    `string` column stands for. With `semicolons`, those take the place of CSV's commas.
    """
    path = None if path is None or os.fspath(path) == "-" else path
    refuse_overwrite(path, inputs)
    name = Path(path or "").name.lower()
    suffix = suffix_of(path)
    if not (is_delimited(path) or name.endswith((*parquet.SUFFIXES, ".xlsx"))):
        raise FormatError("a table is written as .csv or .tsv (also with .gz), .parquet or .xlsx", path)
    with ExitStack() as stack:
        stream: Any = None if path is None else stack.enter_context(atomic_write(path))
        if name.endswith(".gz"):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0))
        if is_delimited(path):
            send = _to_standard_output if stream is None else stream.write
            separator = _SEPARATORS[suffix].replace(",", ";" if semicolons else ",")
            write = stack.enter_context(_delimited(send, separator, verbatim))
        elif suffix == ".xlsx":
            write = stack.enter_context(_workbook(stream, str(path), retype))
        else:
            write = _parquet(stream, stack)
        yield lambda rows: write(rows if isinstance(rows, pa.Table) else pa.table(dict(rows.items())))


def suffix_of(path: AnyPath | None) -> str:
    return Path(Path(path or "").name.lower().removesuffix(".gz")).suffix


def is_delimited(path: AnyPath | None) -> bool:
    """Whether a table that is written there is text."""
    return suffix_of(path) in _SEPARATORS


def _to_standard_output(data: pa.Buffer) -> None:
    if hasattr(sys.stdout, "buffer"):  # UTF-8 whatever the locale, as in a file
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    else:
        sys.stdout.write(bytes(data).decode())


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    try:
        return column.cast(pa.string()).combine_chunks()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structures and bytes
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


def _has_any(text: pa.Array, characters: str) -> bool:
    """In all its bytes at once, which is many times quicker than cell by cell."""
    content = bytes(text.buffers()[2] or b"")
    return any(character.encode() in content for character in characters)


def _joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


@contextmanager
def _delimited(send: Callable[[pa.Buffer], object], separator: str, verbatim: bool) -> Iterator[Write]:
    """Arrow's own CSV writer puts all text in quotes or none, so the lines are joined here."""
    started = False
    guarded = 0

    def cells(column: pa.ChunkedArray) -> pa.Array:
        nonlocal guarded
        text = _as_text(column)
        if is_numeric(column.type) or not _has_any(text, f'-=+@"\r\n\t;{separator}'):
            return text
        if not verbatim and pc.any(formulas := pc.match_substring_regex(text, _FORMULA)).as_py():
            formulas = pc.and_not(formulas, pc.match_substring_regex(text, _SIGNED_NUMBER))
            guarded += formulas.true_count
            text = pc.if_else(formulas, _joined("'", text), text)
        if pc.any(special := pc.match_substring_regex(text, f'["\r\n\t;{separator}]')).as_py():
            text = pc.if_else(special, _joined('"', pc.replace_substring(text, '"', '""'), '"'), text)
        return text

    def send_lines(columns: list[pa.Array]) -> None:
        if len(columns) == 1:  # an empty line would be no row
            columns = [columns[0].fill_null('""')]
        lines = _joined(*columns[:-1], _joined(columns[-1], "\n"), separator=separator)
        send(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])

    def write(rows: pa.Table) -> None:
        nonlocal started
        if not started:
            names = cells(pa.chunked_array([rows.column_names]))
            send_lines([names[at : at + 1] for at in range(len(names))])
            started = True
        if len(rows):
            send_lines([cells(column) for column in rows.columns])

    yield write
    if guarded:
        message = f"put ' before {counted(guarded, 'cell')} that a spreadsheet would run as a formula"
        warnings.warn(f"{message}; xlsx and Parquet output keep such text as it is.", stacklevel=2)


def _parquet(stream: BinaryIO, stack: ExitStack) -> Write:
    writers: list[pq.ParquetWriter] = []

    def write(rows: pa.Table) -> None:
        if not writers:  # the first rows give the types
            writers.append(stack.enter_context(pq.ParquetWriter(stream, rows.schema)))
        if len(rows):
            writers[0].write_table(rows.cast(writers[0].schema))

    return write


@contextmanager
def _workbook(stream: BinaryIO, path: str, retype: Retype | None) -> Iterator[Write]:
    import xlsxwriter  # slow to load, and seldom needed

    done = 0
    zipped = io.BytesIO()  # a zip file on a full disk would complain again when it is collected

    def write(rows: pa.Table) -> None:
        nonlocal done
        if max(done, 1) + len(rows) > _SHEET_ROWS or rows.num_columns > _SHEET_COLUMNS:
            limit = f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns"
            raise FormatError(f"a sheet holds at most {limit}; write CSV or Parquet", path)
        columns = [retype(c.to_pylist()) if retype and c.type == pa.string() else c.to_pylist() for c in rows]
        for row in [*([] if done else [rows.column_names]), *zip(*columns, strict=True)]:
            for at, cell in enumerate(row):
                if cell is None or _fits_sheet(cell):
                    sheet.write(done, at, cell, formats.get(type(cell)))
                elif sheet.write_string(done, at, str(cell)):  # it tells if it cut the text short
                    raise FormatError("a cell holds at most 32,767 characters; write CSV or Parquet", path)
            done += 1

    try:
        with tempfile.TemporaryDirectory() as scratch:
            settings = {
                "constant_memory": True,
                "tmpdir": scratch,
                "use_zip64": True,
                "remove_timezone": True,
            }
            with xlsxwriter.Workbook(zipped, settings) as book:
                formats = {kind: book.add_format({"num_format": f}) for kind, f in _TIME_FORMATS.items()}
                sheet = book.add_worksheet()
                yield write
    except xlsxwriter.exceptions.FileCreateError as error:
        clear_frames(error.args[0].__traceback__)  # lets the zip file close while `zipped` is open
        raise OSError(error.args[0].errno, error.args[0].strerror, path) from None
    stream.write(zipped.getvalue())


def _fits_sheet(cell: Any) -> bool:
    """Whether a spreadsheet holds the value as other than text."""
    if isinstance(cell, int | Decimal):
        return -(10**15) < cell < 10**15
    if isinstance(cell, date):
        return cell.year > 1900
    return math.isfinite(cell) if isinstance(cell, float) else isinstance(cell, time)
