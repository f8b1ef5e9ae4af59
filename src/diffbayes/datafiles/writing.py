"""Writing a table chunk by chunk, as CSV, TSV, Parquet or xlsx."""

import gzip
import math
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from diffbayes.datafiles import parquet
from diffbayes.datafiles.cells import is_numeric
from diffbayes.errors import FormatError, counted
from diffbayes.runtime.atomic import atomic_write

Write = Callable[[pa.Table], None]
AnyPath = str | os.PathLike[str]

_FORMULA = r"^\s*[-=+@]"
_SIGNED_NUMBER = r"^[-+]+([\d .,]*(\d[eE][-+]?\d+)?%?|inf)$|^[=@]$"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1 << 20, 1 << 14, (1 << 15) - 1


def refuse_overwrite(output: AnyPath | None, inputs: Iterable[AnyPath]) -> None:
    """Stop before a result takes the place of one of its inputs, under any of its names."""
    if output is None:
        return
    for source in inputs:
        if os.path.isfile(source) and os.path.isfile(output) and os.path.samefile(source, output):
            raise ValueError(f"the output {output} is also an input; write to another file")
        if os.path.isdir(source) and Path(output).resolve().is_relative_to(Path(source).resolve()):
            raise ValueError(f"the output {output} is inside the input folder; write to another place")


@contextmanager
def write_table(
    path: AnyPath | None, inputs: Iterable[AnyPath] = (), verbatim: bool = False
) -> Iterator[Callable[[pa.Table | pd.DataFrame], None]]:
    """Gives `write(rows)`, to call once or more with the same columns. The file appears whole or not at all.

    Without a path, CSV goes to standard output. In CSV and TSV, text that a spreadsheet would take for a
    formula gets an apostrophe in front, unless `verbatim`.
    """
    path = None if path is None or os.fspath(path) == "-" else path
    refuse_overwrite(path, inputs)
    name = Path(path or "").name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    with ExitStack() as stack:
        if path is None:
            write = stack.enter_context(_delimited(_to_standard_output, ",", verbatim))
        elif suffix in ("", ".csv", ".tsv", ".tab", ".txt"):
            stream: Any = stack.enter_context(atomic_write(path))
            if name.endswith(".gz"):
                stream = stack.enter_context(gzip.GzipFile("", "wb", 3, stream, mtime=0))
            separator = "\t" if suffix in (".tsv", ".tab") else ","
            write = stack.enter_context(_delimited(stream.write, separator, verbatim))
        elif name.endswith((*parquet.SUFFIXES, ".xlsx")):
            stream = stack.enter_context(atomic_write(path))
            write = stack.enter_context(_workbook(stream, path) if suffix == ".xlsx" else _parquet(stream))
        else:
            raise FormatError("a table is written as .csv or .tsv (also with .gz), .parquet or .xlsx", path)
        yield lambda rows: write(
            rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
        )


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


def _joined(*parts: pa.Array | str, separator: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


@contextmanager
def _delimited(send: Callable[[pa.Buffer], object], separator: str, verbatim: bool) -> Iterator[Write]:
    """Arrow's own CSV writer puts all text in quotes or none, so the lines are joined here."""
    started, guarded = False, 0

    def cells(column: pa.ChunkedArray) -> pa.Array:
        nonlocal guarded
        text = _as_text(column)
        if is_numeric(column.type):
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
        size = np.frombuffer(lines.buffers()[1], np.int32)[len(lines)]
        send(lines.buffers()[2][:size])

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
        warnings.warn(
            f"put ' before {counted(guarded, 'cell')} that a spreadsheet would run as a formula; "
            "xlsx and Parquet output keep such text as it is.",
            stacklevel=2,
        )


@contextmanager
def _parquet(stream: BinaryIO) -> Iterator[Write]:
    with ExitStack() as stack:
        writer = None

        def write(rows: pa.Table) -> None:
            nonlocal writer
            if writer is None:
                writer = stack.enter_context(pq.ParquetWriter(stream, rows.schema))
            if len(rows):
                writer.write_table(rows.cast(writer.schema))

        yield write


@contextmanager
def _workbook(stream: BinaryIO, path: AnyPath) -> Iterator[Write]:
    import xlsxwriter  # slow to load, and seldom needed

    with (
        tempfile.TemporaryDirectory() as scratch,
        xlsxwriter.Workbook(stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}) as book,
    ):
        sheet, done = book.add_worksheet(), 0

        def write(rows: pa.Table) -> None:
            nonlocal done
            if max(done, 1) + len(rows) > _SHEET_ROWS or rows.num_columns > _SHEET_COLUMNS:
                limit = f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns"
                raise FormatError(f"a sheet holds at most {limit}; write CSV or Parquet", path)
            columns = [(c if is_numeric(c.type) else _as_text(c)).to_pylist() for c in rows.columns]
            for row in [*([] if done else [rows.column_names]), *zip(*columns, strict=True)]:
                for at, cell in enumerate(row):
                    _write_cell(sheet, done, at, cell, path)
                done += 1

        yield write


def _write_cell(sheet: Any, row: int, column: int, cell: Any, path: AnyPath) -> None:
    """Text stays text, and so does a number that a spreadsheet cannot hold."""
    if (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write_number(row, column, cell)
    elif cell is not None:
        if len(str(cell)) > _CELL_CHARACTERS:
            raise FormatError(
                f"a cell holds at most {_CELL_CHARACTERS:,} characters; write CSV or Parquet", path
            )
        sheet.write_string(row, column, str(cell))
