"""Parquet: one file, or a folder of them as Dask and Spark write it."""

import re
from collections.abc import Generator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from diffbayes.datafiles.chunks import CHUNK_CELLS, Chunk, ReadOptions
from diffbayes.errors import FormatError, listed

SUFFIXES = (".parquet", ".parq", ".pq")


def parquet_files(folder: Path) -> list[Path]:
    """The parts of a table in the order of their rows: part.2 comes before part.10."""
    named = (file for file in folder.rglob("*") if file.suffix.lower() in SUFFIXES and file.is_file())
    files = [file for file in named if not re.search(r"(^|/)[._]", file.relative_to(folder).as_posix())]
    if not files:
        raise FormatError("this folder holds no Parquet files", folder)
    return sorted(files, key=lambda f: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(f)))


def read_parquet(path: str, options: ReadOptions) -> Generator[Chunk, None, None]:
    root = file = Path(path)
    files = parquet_files(root) if root.is_dir() else [root]
    try:
        schemas, total = [], 0
        for file in files:
            with open(file, "rb") as stream, pq.ParquetFile(stream) as part:
                schemas.append(_with_partition(part.schema_arrow.empty_table(), file, root).schema)
                total += part.metadata.num_rows
            if odd := sorted(set(schemas[0].names) ^ set(schemas[-1].names)):
                raise FormatError(f"its columns differ from those of {files[0].name}: {listed(odd)}", file)
        file = root
        schema = pa.unify_schemas(schemas, promote_options="permissive").remove_metadata()
        if not schema.names:
            raise FormatError("the table has no columns", path)
        yield Chunk(schema.empty_table(), np.arange(0), path, "row", options, 0)
        done = 0
        for file in files:
            first = done
            with pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False) as part:
                for batch in part.iter_batches(max(CHUNK_CELLS // len(schema), 1024), use_threads=False):
                    batch.validate(full=True)
                    cells = _with_partition(pa.table(batch), file, root).select(schema.names).cast(schema)
                    rows, done = np.arange(len(cells)) + done - first + 1, done + len(cells)
                    yield Chunk(cells, rows, str(file), "row", options, done / total)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "filename", None):
            raise
        raise FormatError(f"cannot be read as Parquet: {error}", file) from None


def _with_partition(cells: pa.Table, file: Path, root: Path) -> pa.Table:
    """With a column for each folder called name=value on the way to `file`."""
    for folder in file.relative_to(root).parts[:-1]:
        name, equals, value = map(unquote, folder.partition("="))
        if equals and name not in cells.column_names:
            cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
            cells = cells.append_column(name, pa.repeat(cell, len(cells)))
    return cells
