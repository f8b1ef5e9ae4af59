"""The columns that a model knows, and the one encoder that turns a frame's cells into its terms."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from diffbayes.data.frames import Kind, as_list, column_arrays, factorize, is_blank, kind_of, place_of
from diffbayes.data.numbers import as_numbers, observed_range
from diffbayes.data.rows import Rows
from diffbayes.data.unseen import Finding, Unseen
from diffbayes.errors import UnknownLabelError, brief, listed
from diffbayes.labels import meaning
from diffbayes.network import BayesNet, Intervals, Label, Labels, Network
from diffbayes.network.intervals import IntervalLabels

UNTICKED = "(blank)"
"""The state of a tick box that its empty cells stand for."""

_UNKNOWN_TICK = "?"
_MISSING_TO_PANDAS = frozenset({"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan"})
_MANY_ROWS = 20  # fewer may well lack a state
_FEW_CELLS = 400  # looking each up is then quicker than finding the distinct ones first


@dataclass(frozen=True)
class Column:
    name: Label
    kind: Kind | None = "category"
    """None is a number or a duration: files of version 1 do not say which."""
    categories: tuple[Label, ...] = ()
    novelty: float = 0.0
    """The share of the training rows whose category came only once: Good and Turing's chance of a new one."""
    intervals: Intervals | None = None
    """Of a network's variable, whose states they are.

    A classifier's column has its range here, without cuts.
    """
    missing: tuple[float, ...] = ()
    """The numbers that stand for a missing value."""

    @classmethod
    def of_numbers(cls, name: Label, cells: pd.Series) -> Self:
        """A column that is to be cut into intervals, even if its numbers are text."""
        kind = kind_of(cells)
        kind = "number" if kind == "category" else kind
        return cls(name, kind, intervals=observed_range(as_numbers(cells, name, kind), kind))

    @cached_property
    def labels(self) -> Labels:
        owner = f"of {self.name!r}"
        return (
            Labels(self.categories, "state", owner)
            if self.intervals is None
            else IntervalLabels(self.categories, owner, self.intervals)
        )

    def numbers(self, cells: pd.Series) -> np.ndarray:
        kind = self.kind or ("duration" if kind_of(cells) == "duration" else "number")
        numbers = as_numbers(cells, self.name, kind)
        return np.where(np.isin(numbers, self.missing), np.nan, numbers) if self.missing else numbers

    @cached_property
    def _of_empty(self) -> int:
        """The position that an empty cell has."""
        return (
            self.categories.index(UNTICKED)
            if len(self.categories) == 2 and UNTICKED in self.categories
            else -1
        )

    def codes(self, cells: pd.Series, unseen: Unseen) -> np.ndarray:
        """Each cell's position among the categories; -1 if missing, or unknown and noted in `unseen`."""
        if self.intervals is not None and not self.names_states(cells):
            numbers = self.numbers(cells)
            self.intervals.refuse_outside(numbers, lambda at: f"{self.name!r} in {place_of(cells, at)}")
            result = self.intervals.positions(numbers)
            unseen.recognised.update([self.name] if result.max(initial=-1) >= 0 else [])
            return result
        codes, values = factorize(cells)
        positions = [self.position(value) for value in values]
        result = np.array([-1 if at is None else at for at in (*positions, self._of_empty)], np.int32).take(
            codes, mode="wrap"
        )
        if result.max(initial=-1) >= 0:
            unseen.recognised.add(self.name)
            self._warn_of_lost_states(cells, result)
        if None in positions and (rows := np.array([at is None for at in (*positions, -1)])[codes]).any():
            row = int(rows.argmax())
            value = values[codes[row]]
            advice = self.labels.hint(value) or f" The known values are {listed(self.categories)}."
            alike = not self.categories or type(meaning(value)) in map(type, self.labels.by_meaning)
            first = f"{brief(value)} in {place_of(cells, row)}.{advice}"
            unseen.add(self.name, Finding(int(rows.sum()), first, self.novelty if alike else 0.0))
        return result

    @cached_property
    def _losable(self) -> list[int]:
        """The positions of the states that pandas reads from a file as missing values."""
        return [at for at, label in enumerate(self.categories) if label in _MISSING_TO_PANDAS]

    def _warn_of_lost_states(self, cells: pd.Series, codes: np.ndarray) -> None:
        if self._losable and len(cells) >= _MANY_ROWS and not isinstance(cells.dtype, pd.CategoricalDtype):
            lost = [self.categories[at] for at in self._losable if at not in codes]
            if lost and cells.hasnans:
                warnings.warn(
                    f"column {self.name!r} has empty cells and never the state {lost[0]!r}, which pandas "
                    "reads as missing; if it came from a file, read that with keep_default_na=False",
                    stacklevel=5,
                )

    @cached_property
    def _exact(self) -> dict[Label, int]:
        return {**self.labels.positions, None: -1, np.nan: -1, pd.NA: -1}

    def exact_codes(self, array: Any) -> np.ndarray | list[int] | None:
        """`codes` for a categorical or short array in which every value is a category as it stands."""
        is_categorical = isinstance(array, pd.Categorical)
        if (
            self.intervals is not None
            or self._of_empty >= 0
            or not (is_categorical or len(array) <= _FEW_CELLS)
        ):
            return None
        if self._losable and not is_categorical:
            return None
        values = as_list(array.categories if is_categorical else array)
        try:
            if is_categorical and tuple(values) == self.categories:
                return array.codes
            positions = [*map(self._exact.__getitem__, values)]
        except (KeyError, TypeError):
            return None
        return np.array([*positions, -1]).take(array.codes) if is_categorical else positions

    def names_states(self, cells: pd.Series) -> bool:
        """Whether the cells name intervals, rather than holding the numbers that fall in them."""
        return kind_of(cells) == "category" and any(
            str(cell) in self.labels.positions for cell in cells.dropna()[:100]
        )

    def position(self, value: Label) -> int | None:
        """-1 for a missing value, and None for a value that is no category, or could be several."""
        try:
            position = self.labels.find(value, loose=True)
        except UnknownLabelError:
            position = None
        if position is not None:
            return position
        if is_blank(value):
            return self._of_empty
        is_unknown_tick = self._of_empty >= 0 and value == _UNKNOWN_TICK
        return -1 if is_unknown_tick or (self.missing and meaning(value) in self.missing) else None


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    notation: Mapping[str, Any] | None = None
    """If the training rows came from a file: how that spelled its values, for reading others alike."""

    @classmethod
    def of_network(cls, net: Network) -> Self:
        kinds: dict[Label, Kind] = {v: intervals.kind for v, intervals in net.intervals.items()}
        codes = _recorded_codes(net)
        columns = (
            Column(
                v, kinds.get(v, "category"), net.states[v], 0.0, net.intervals.get(v), codes.get(str(v), ())
            )
            for v in net.variables
        )
        return cls(tuple(columns), net.notation if isinstance(net, BayesNet) else None)

    @cached_property
    def names(self) -> tuple[Label, ...]:
        return tuple(column.name for column in self.columns)

    @cached_property
    def by_name(self) -> dict[Label, Column]:
        return dict(zip(self.names, self.columns, strict=True))

    def completed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With all our columns, in order. Nothing is known of one that the frame lacks, even a tick box."""
        boxes = {c.name: _UNKNOWN_TICK for c in self.columns if c._of_empty >= 0 and c.name not in frame}
        return frame.assign(**boxes).reindex(columns=list(self.names))

    def codes(self, frame: pd.DataFrame, columns: Mapping[Label, Label], unseen: Unseen) -> np.ndarray:
        """(len(columns), rows) state positions, -1 if missing. `columns` maps our names to the frame's."""
        codes = np.empty((len(columns), len(frame)), np.int32)
        cells = dict[Label, pd.Series]()
        arrays = dict(zip(as_list(frame.columns), column_arrays(frame), strict=True))
        for at, (name, column) in enumerate(columns.items()):
            if (found := self.by_name[name].exact_codes(arrays[column])) is None:
                cells = cells or dict(frame.items())
                found = self.by_name[name].codes(cells[column], unseen)
            codes[at] = found
        unseen.recognised.update(compress(columns, (codes.max(axis=1, initial=-1) >= 0).tolist()))
        return codes

    def rows(
        self, frame: pd.DataFrame, columns: Mapping[Label, Label], weights: np.ndarray | None, unseen: Unseen
    ) -> Rows:
        """As `codes`, over all our columns: one that the frame lacks is missing in every row."""
        states = np.full((len(self.columns), len(frame)), -1, np.int32)
        numbers = {}
        for at, column in enumerate(self.columns):
            if column.name in columns:
                cells = frame[columns[column.name]]
                states[at] = column.codes(cells, unseen)
                if column.intervals is not None and not column.names_states(cells):
                    numbers[at] = column.numbers(cells)
        sizes = np.array([max(len(column.categories), 1) for column in self.columns], np.int64)
        return Rows(states, sizes, np.ones(len(frame)) if weights is None else np.array(weights), numbers)

    def values(self, frame: pd.DataFrame, unseen: Unseen) -> np.ndarray:
        """(rows, columns) float64 from a frame of all our columns, in order. A category is its position."""
        if all(column.kind in ("number", None) and not column.missing for column in self.columns) and all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes
        ):
            values = frame.to_numpy(np.float64)
            if not np.isinf(values).any():
                return values
        values = np.empty(frame.shape, order="F")
        for line, column, (_, cells) in zip(values.T, self.columns, frame.items(), strict=True):
            if column.kind == "category":
                codes = column.codes(cells, unseen if column.categories else Unseen())  # an id has none
                line[:] = np.where(codes < 0, np.nan, codes)
            else:
                line[:] = column.numbers(cells)
        return values


def _recorded_codes(net: Network) -> dict[str, tuple[float, ...]]:
    """By each variable's name as text: the numbers that were taken for missing values when it was learned."""
    record = (net.learning if isinstance(net, BayesNet) else None) or {}
    try:
        return {name: tuple(map(float, own)) for name, own in record.get("codes", {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise ValueError("the network's record of how it was learned is damaged") from None
