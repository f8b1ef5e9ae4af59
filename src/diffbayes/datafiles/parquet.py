"""Parquet: one file, or a folder of them as Dask and Spark write it."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from diffbayes.data.frames import with_named_ranges
from diffbayes.datafiles.chunks import CHUNK_CELLS, DECLARED, Chunk, ReadOptions
from diffbayes.errors import FormatError, listed

SUFFIXES = (".parquet", ".parq", ".pq")


def parquet_files(folder: Path) -> list[Path]:
    """The parts of a table in the order of their rows: part.2 comes before part.10."""
    named = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    files = [file for file in named if not re.search(r"(^|/)[._]", file.relative_to(folder).as_posix())]
    if not files:
        raise FormatError("this folder holds no Parquet files", folder)
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(f)))


class Part(NamedTuple):
    """One row group of a table. It pickles, so that another process can read it."""

    file: Path
    root: Path
    folder: Path  # from which those two start, if they are relative
    group: int
    rows: range  # in the file, from 1
    schema: pa.Schema
    options: ReadOptions

    @property
    def path(self) -> Path:
        return self.folder / self.file

    def chunks(self) -> Iterator[Chunk]:
        with _naming(self.file), _open(self.path) as source:
            yield from _read_groups([self], source)


def parquet_parts(path: str, options: ReadOptions) -> tuple[pa.Schema, list[Part]]:
    """The columns, with types that hold every file's values, and the row groups that have rows."""
    root = Path(path)
    files = parquet_files(root) if root.is_dir() else [root]
    schemas = []
    groups = []
    for file in files:
        with _naming(file), open(file, "rb") as stream, pq.ParquetFile(stream) as source:
            empty = with_named_ranges(_declared(source.schema_arrow).empty_table(), 0)
            schemas.append(_with_partition(empty, file, root).schema)
            sizes = [source.metadata.row_group(at).num_rows for at in range(source.num_row_groups)]
        if odd := sorted(set(schemas[0].names) ^ set(schemas[-1].names)):
            raise FormatError(f"its columns differ from those of {files[0].name}: {listed(odd)}", file)
        spans = pairwise(accumulate(sizes, initial=1))
        groups += [(file, at, range(*span)) for at, span in enumerate(spans) if sizes[at]]
    with _naming(root):
        schema = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
    if not schema.names:
        raise FormatError("the table has no columns", path)
    folder = Path() if root.is_absolute() else Path.cwd()
    return schema, [Part(file, root, folder, at, rows, schema, options) for file, at, rows in groups]


def read_parquet(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    schema, parts = parquet_parts(path, options)
    yield Chunk(schema.empty_table(), np.arange(0), path, "row", options, 0)
    done = 0
    total = sum(len(part.rows) for part in parts)
    for file, own in groupby(parts, attrgetter("file")):
        with _naming(file), _open(file) as source:
            for chunk in _read_groups(list(own), source):
                done += len(chunk)
                yield replace(chunk, progress=done / total)


def _open(file: Path) -> pq.ParquetFile:
    return pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)


def _read_groups(parts: list[Part], source: pq.ParquetFile) -> Iterator[Chunk]:
    """The `parts` follow each other in one file."""
    file, root, _, _, rows, schema, options = parts[0]
    groups = [part.group for part in parts]
    first = rows.start
    for batch in source.iter_batches(max(CHUNK_CELLS // len(schema), 1024), groups, use_threads=False):
        batch.validate(full=True)
        cells = with_named_ranges(pa.table(batch), first - 1)
        cells = _with_partition(cells, file, root).select(schema.names).cast(schema)
        yield Chunk(cells, first + np.arange(len(cells)), str(file), "row", options)
        first += len(cells)


@contextmanager
def _naming(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        raise FormatError(f"cannot be read as Parquet: {error}", file) from None


def _declared(schema: pa.Schema) -> pa.Schema:
    """With a mark on pandas's categoricals. Other programs list categories as the rows bring them."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    listed_by_pandas = {c.get("field_name") for c in columns if c.get("pandas_type") == "categorical"}
    fields = [field.with_metadata(DECLARED) if field.name in listed_by_pandas else field for field in schema]
    return pa.schema(fields, schema.metadata)


def _with_partition(cells: pa.Table, file: Path, root: Path) -> pa.Table:
    """With a column for each folder called name=value on the way to `file`."""
    for folder in file.relative_to(root).parts[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and name not in cells.column_names:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            cells = cells.append_column(name, pa.repeat(cell, len(cells)))
    return cells
