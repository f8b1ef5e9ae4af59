"""The files that commands write."""

import os
from pathlib import Path

from diffbayes.cli.terminal import note
from diffbayes.runtime.atomic import atomic_write
from diffbayes.runtime.overwrite import refuse_overwrite

PAGE_SUFFIXES = (".html", ".htm")


def check_output(output: Path, *inputs: str | os.PathLike[str] | None) -> None:
    """Before the work, not after it: the output is none of the inputs, and its folder exists."""
    refuse_overwrite(output, filter(None, inputs))
    output.parent.stat()


def write_page(output: Path, page: str) -> None:
    with atomic_write(output) as stream:
        stream.write(page.encode())
    note(f"Wrote {output}.")


def source_name(path: str) -> str:
    """What a page calls its table or model. Standard input has no name."""
    return "" if path == "-" else os.path.basename(os.path.abspath(path))
