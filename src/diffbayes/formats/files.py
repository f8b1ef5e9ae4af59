"""Files on disk: which format a name means, gzip, the limit on size, and atomic writing."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from diffbayes.errors import FormatError
from diffbayes.formats.common.limits import MAX_BYTES
from diffbayes.runtime.atomic import atomic_write

FilePath = str | os.PathLike[str]

EXTENSIONS = {
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
    ".xml03": "xmlbif",
    ".net": "net",
    ".hugin": "net",
    ".oobn": "oobn",
    ".xdsl": "xdsl",
    ".dne": "dne",
    ".dnet": "dne",
    ".uai": "uai",
    ".json": "json",
}
FORMATS = (*dict.fromkeys(EXTENSIONS.values()), "bif-quoted")

_FOREIGN = {
    ".neta": "Netica's binary format; in Netica, save the network as .dne",
    ".dsl": "GeNIe's old format; in GeNIe, save the network as .xdsl",
    ".hkb": "Hugin's binary format; in Hugin, save the network as .net",
    ".cmpx": "AgenaRisk's format; copy its tables to CSV files, and give those to a NetworkBuilder as frames",
}
_TOO_LARGE = f"the text is past the limit of {MAX_BYTES // 2**20} MiB"


def extension_of(path: FilePath) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def format_of(path: FilePath, named: str | None = None) -> str:
    """The format that is `named`, or else the one that the file's extension stands for."""
    if named is not None:
        if named.lower() not in FORMATS:
            raise FormatError(f"unknown format {named!r}; the formats are {', '.join(FORMATS)}")
        return named.lower()
    extension = extension_of(path)
    if extension in _FOREIGN:
        raise FormatError(f"diffbayes neither reads nor writes {extension}, {_FOREIGN[extension]}")
    if extension not in EXTENSIONS:
        raise FormatError(
            f"cannot tell the format from the name; it should end in one of {', '.join(EXTENSIONS)}, "
            "with or without .gz"
        )
    return EXTENSIONS[extension]


@contextmanager
def naming_errors(path: FilePath) -> Iterator[None]:
    """Puts the file's name on any FormatError."""
    try:
        yield
    except FormatError as error:
        error.path = path
        raise


def read_bytes(path: FilePath) -> bytes:
    """The content, unpacked if it is gzipped. The name is no guide: browsers unpack files and keep it."""
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise FormatError(_TOO_LARGE)
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        pieces = []
        size = 0
        try:
            while piece := stream.read(2**20):
                size += len(piece)
                if size > MAX_BYTES:
                    raise FormatError(_TOO_LARGE)
                pieces.append(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(f"the gzip data is damaged or cut short ({error})") from None
    return b"".join(pieces)


def write_text(path: FilePath, pieces: Iterable[str]) -> None:
    """Write UTF-8, gzipped if the name ends in .gz. If anything fails, `path` stays as it was."""
    with ExitStack() as stack:
        stream: BinaryIO | gzip.GzipFile = stack.enter_context(atomic_write(path))
        if os.fspath(path).lower().endswith(".gz"):
            # No name and no time in the header: the same model gives the same bytes.
            stream = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0))
        size = 0
        for piece in pieces:
            size += stream.write(piece.encode())
            if size > MAX_BYTES:
                raise FormatError(f"{_TOO_LARGE}, so the file would not load")
