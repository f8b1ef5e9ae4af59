"""Opening a text file: plain, gzipped or standard input."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from diffbayes.errors import FormatError

LONGEST_LINE = 1 << 26
"""In characters. A file that is no table may hold no line end at all."""
_USUAL = {
    "utf-8": "most programs",
    "cp1252": "Excel's CSV on Western Windows",
    "utf-16": "Excel's Unicode text",
    "mac-roman": "CSV (Macintosh)",
    "cp850": "CSV (MS-DOS)",
}


@contextmanager
def open_text(path: str, encoding: str) -> Iterator[tuple[IO[str], Callable[[], float | None]]]:
    """The text with its line ends as they are, and a function that gives the share read so far."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        "".encode(codec)
    except LookupError:
        raise ValueError(f"`encoding`: there is no text encoding called {encoding!r}") from None
    with ExitStack() as stack:
        source = sys.stdin.fileno() if path == "-" else path
        raw = stack.enter_context(open(source, "rb", closefd=path != "-"))
        size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
        stream: Any = stack.enter_context(gzip.open(raw)) if path.lower().endswith(".gz") else raw
        text = stack.enter_context(io.TextIOWrapper(stream, codec, newline=""))
        try:
            yield text, lambda: raw.tell() / size if size else None
        except UnicodeError:
            failed = codecs.lookup(encoding).name.removesuffix("-sig")
            others = [f"`encoding={name}` for {use}" for name, use in _USUAL.items() if name != failed]
            reason = f"the text is not {encoding.upper()}; name its encoding, such as {', '.join(others)}"
            raise FormatError(reason, path) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(f"the gzip data is damaged: {error}", path) from None


def read_lines(text: IO[str], characters: int, path: str) -> list[str]:
    """Whole lines, of about that many characters in all. Empty at the end of the file."""
    block = text.read(characters)
    rest = text.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise FormatError(f"a line is longer than the limit of {LONGEST_LINE:,} characters", path)
    return io.StringIO(block + rest if rest else block.rstrip("\r\n"), newline="").readlines()
