"""The column of a table that says which variables were set in each row, and did not follow their causes."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffbayes.errors import UnknownLabelError, brief
from diffbayes.labels import Label, Labels
from diffbayes.network import BayesNet, Network
from diffbayes.runtime.partitions import Partitions, is_partitioned

_JOINT = "\x1f"  # between the names of a cell that was a list
_SEPARATORS = re.compile(r"[,;+|]")


class Experiments(NamedTuple):
    column: str | None
    cells: dict[Label, list[Any]]
    """For each variable that was ever set: the values of the column that name it."""

    @classmethod
    def of(cls, frame: Any, column: str | None, variables: Iterable[Label]) -> "Experiments":
        """Of a frame `with_plain_cells`. A cell may also name its other columns, which changes nothing."""
        if column is None:
            return cls(None, {})
        variables = dict.fromkeys(variables)
        labels = Labels([*{**variables, **dict.fromkeys(frame.columns)}], "column")
        by_part = Partitions.of(frame).gather(lambda part: part[column].dropna().unique().tolist())
        cells: dict[Label, list[Any]] = {}
        for cell in dict.fromkeys(cell for own in by_part for cell in own):
            for v in filter(variables.__contains__, _named_in(cell, labels, column)):
                cells.setdefault(v, []).append(cell)
        return cls(column, cells)

    def flags(self, part: pd.DataFrame, variable: Label) -> np.ndarray:
        """Whether it was set, in each row."""
        return part[self.column].isin(self.cells[variable]).to_numpy(bool)

    def by_position(self, part: pd.DataFrame, variables: Iterable[Label]) -> dict[int, np.ndarray]:
        """As `Rows.intervened`."""
        return {at: self.flags(part, v) for at, v in enumerate(variables) if v in self.cells}


def with_plain_cells(frame: Any, column: object) -> tuple[Any, str]:
    """With text for the lists in that column; and its name as the frame spells it."""
    if not isinstance(column, str):
        raise TypeError(f"`interventions` must be the name of a column, not {brief(column)}")
    name = Labels(frame.columns, "column").spelled(column)
    if is_partitioned(frame) or (
        frame[name].dtype != object and not isinstance(frame[name].dtype, pd.ArrowDtype)
    ):
        return frame, name
    cells = [
        _JOINT.join(map(str, own)) if pd.api.types.is_list_like(own) else own for own in frame[name].tolist()
    ]
    return frame.assign(**{name: pd.array(cells, object)}), name


def only_naming(cells: pd.Series, variables: Collection[Label], others: Iterable[Label]) -> np.ndarray:
    """The column of interventions, for a table from which the `others` of its columns are dropped."""
    labels = Labels(dict.fromkeys([*variables, *others]), "column")
    codes, distinct = pd.factorize(cells)
    named = (filter(variables.__contains__, _named_in(cell, labels, str(cells.name))) for cell in distinct)
    return np.array([*(_JOINT.join(map(str, own)) for own in named), ""], object)[codes]


def _named_in(cell: Any, labels: Labels, column: str) -> list[Label]:
    """One name, or several between commas, semicolons, plus signs or bars. Nothing and "none" name none."""
    names = [cell]
    if isinstance(cell, str) and labels.find(cell, loose=True) is None:
        names = cell.split(_JOINT) if _JOINT in cell else [name.strip() for name in _SEPARATORS.split(cell)]
    named = []
    for name in names:
        if labels.find(name, loose=True) is not None:
            named.append(labels.spelled(name, loose=True))
        elif str(name).lower() not in ("", "none"):
            raise UnknownLabelError(
                f"the column {column!r} says that {brief(name)} was set, but no column has that name."
                f"{labels.hint(name)} Leave the cell empty in a row where nothing was set"
            )
    return named


def learned_column(net: Network, names: Iterable[Label], column: str | None) -> str | None:
    """By default the column of interventions that `net` was learned with, if `names` has it."""
    learned = ((net.learning if isinstance(net, BayesNet) else None) or {}).get("interventions")
    return learned if column is None and isinstance(learned, str) and learned in names else column
