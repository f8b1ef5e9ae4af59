"""Rows of a table for a classifier to explain: one of them, or all with their true classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.cli.tables.features import FeatureReader
from diffbayes.cli.tables.rowwise import row_warning, warn_of
from diffbayes.datafiles import Chunk, ReadOptions, TableFile, open_table
from diffbayes.datafiles.cells import UNKNOWN, label_positions
from diffbayes.datafiles.reading import Progress
from diffbayes.errors import counted
from diffbayes.network import Label, Labels


def read_row(model: Any, path: str, number: int, options: ReadOptions) -> pd.DataFrame:
    """Row `number`, counted from 1 as in the output of `predict`."""
    passed = 0
    with open_table(path, options) as table:
        features = FeatureReader(model, table)
        for chunk in table.chunks(keep_empty=not features.match.others):
            if number <= passed + len(chunk):
                # The whole chunk is read, since other rows may show how its numbers and dates are spelled.
                row = features.read(chunk)[0].iloc[[number - passed - 1]]
                warn_of(features.unseen(chunk.take(np.array([number - passed - 1]))))
                return row
            passed += len(chunk)
    raise ValueError(f"{path} has {counted(passed, 'row')}, so no row {number}")


def read_labelled(
    model: Any, table: TableFile, target: str | None, keep: Sequence[str], progress: Progress
) -> tuple[Chunk, pd.DataFrame, np.ndarray | None]:
    """All rows, their features, and their classes if the table has the `target` column, or the model's."""
    if target is None and Labels(table.names, "column").find(model.target_name_, loose=True) is not None:
        target = model.target_name_
    reader = FeatureReader(model, table, keep if target is None else [*keep, target])
    chunk = table.whole(progress)
    if not len(chunk):
        raise ValueError(f"{table.path}: the table has a header but no rows")
    features, row_warnings = reader.read(chunk)
    warn_of(row_warnings)
    if target is None:
        return chunk, features, None
    chunk = replace(chunk, options=replace(chunk.options, missing=chunk.options.missing + reader.missing))
    return chunk, features, _true_classes(chunk, table.column(target), model.classes_.tolist())


def position_of_line(chunk: Chunk, line: int) -> int:
    if line not in chunk.rows:
        first, last = chunk.rows[[0, -1]]
        raise ValueError(
            f"--line {line}: {chunk.path} has no row there; its rows are on {chunk.unit}s {first} to {last}"
        )
    return int((chunk.rows == line).argmax())


def _true_classes(chunk: Chunk, column: str, classes: list[Label]) -> np.ndarray:
    """Each row's class as the model spells it. One that it never saw stays as it is, unless all are such."""
    labels = Labels(classes, "label", "among the model's classes")
    positions = label_positions(chunk, column, labels, strict=False)
    if positions.max() < 0:
        label_positions(chunk, column, labels)  # raises, with the first such cell and the nearest class
    truth, is_new = np.array([*classes, None], dtype=object)[positions.clip(min=-1)], positions == UNKNOWN
    truth[is_new] = [str(cell).strip() for cell in chunk.cells[column].filter(is_new).to_pylist()]
    warn_of(row_warning(chunk, is_new, "a class that the model has never seen, counted as a mistake"))
    return truth
