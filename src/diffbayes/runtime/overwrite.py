"""Keeping a command's output off its inputs."""

import os
from collections.abc import Iterable
from pathlib import Path


def refuse_overwrite(output: str | os.PathLike[str] | None, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Stop before a result takes the place of one of its inputs, under any of its names."""
    if output is None:
        return
    for source in inputs:
        if os.path.isfile(source) and os.path.isfile(output) and os.path.samefile(source, output):
            raise ValueError(f"the output {output} is also an input; write to another file")
        if os.path.isdir(source) and Path(output).resolve().is_relative_to(Path(source).resolve()):
            raise ValueError(f"the output {output} is inside the input folder; write to another place")
