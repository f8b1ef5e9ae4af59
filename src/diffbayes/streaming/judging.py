"""Rows of a table to explain or to judge a classifier by: one of them, or all with their true classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from diffbayes.classifiers.base import Classifier
from diffbayes.data.schema import Column
from diffbayes.data.unseen import Unseen
from diffbayes.datafiles import Chunk, ReadOptions, TableFile, open_table
from diffbayes.datafiles.cells import read_labels
from diffbayes.datafiles.reading import Progress
from diffbayes.errors import counted, warn_of_rows
from diffbayes.network import Label, Labels
from diffbayes.streaming.reader import feature_reader, row_index, whole_cases


def read_row(model: Classifier, path: str, number: int, options: ReadOptions) -> pd.DataFrame:
    """Row `number`, counted from 1 as in the output of `predict`."""
    passed = 0
    with open_table(path, options) as table:
        reader = feature_reader(model, table)
        for chunk in table.chunks(keep_empty=not reader.others):
            if number <= passed + len(chunk):
                # The whole chunk is read, since other rows may show how its numbers and dates are spelled.
                return reader.features(chunk).iloc[[number - passed - 1]]
            passed += len(chunk)
    raise ValueError(f"{path} has {counted(passed, 'row')}, so no row {number}")


def read_labelled(
    model: Classifier, table: TableFile, target: str | None, keep: Sequence[str], progress: Progress
) -> tuple[Chunk, pd.DataFrame, np.ndarray | None]:
    """All rows, their features, and their classes if the table has the `target` column, or the model's."""
    if target is None and Labels(table.names, "column").find(model.target_name_, loose=True) is not None:
        target = model.target_name_
    reader = feature_reader(model, table, keep if target is None else [*keep, target])
    chunk = reader.as_fitted(whole_cases(table, progress))
    classes = model.ensemble_.class_labels
    truth = None if target is None else _true_classes(chunk, table.column(target), classes)
    return chunk, reader.features(chunk), truth


def position_of_line(chunk: Chunk, line: int) -> int:
    if line not in chunk.rows:
        first, last = chunk.rows[[0, -1]]
        raise ValueError(
            f"`line={line}`: {chunk.path} has no row there; its rows are on {chunk.unit}s {first} to {last}"
        )
    return int((chunk.rows == line).argmax())


def _true_classes(chunk: Chunk, column: str, classes: list[Label]) -> np.ndarray:
    """Each row's class as the model spells it. One that it never saw stays as it is, unless all are such."""
    known = Column(column, "category", tuple(classes))
    unseen = Unseen()
    cells = pd.Series(read_labels(chunk, column, known), row_index(chunk))
    positions = known.codes(cells, unseen)
    if not unseen.recognised:
        unseen.report()
    truth = np.array([*classes, None], dtype=object)[positions]
    is_new = (positions < 0) & cells.notna().to_numpy()
    truth[is_new] = cells[is_new].astype(str)
    if is_new.any():
        what = "a class that the model has never seen, counted as a mistake"
        warn_of_rows(is_new.sum(), what, chunk.place(int(is_new.argmax())))
    return truth
