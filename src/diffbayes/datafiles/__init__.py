"""Tables of data in files: one reader and one writer for all commands."""

from diffbayes.datafiles.chunks import Chunk, ReadOptions
from diffbayes.datafiles.columns import Column, typed_frame
from diffbayes.datafiles.reading import TableFile, open_table, read_table
from diffbayes.datafiles.writing import write_table

__all__ = [
    "Chunk",
    "Column",
    "ReadOptions",
    "TableFile",
    "open_table",
    "read_table",
    "typed_frame",
    "write_table",
]
