"""From a table to variables: which columns count, what kind each is, and how much each row weighs."""

import operator
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffbayes.data.bins import FEW_VALUES, Bins, NumericColumn, bins_by_name, of_pandas_cut
from diffbayes.data.categories import tallies
from diffbayes.data.copies import without_copies
from diffbayes.data.experiments import Experiments, with_plain_cells
from diffbayes.data.frames import Frame, Kind, as_list, as_pandas, is_empty, kind_of, variable_columns
from diffbayes.data.identifiers import id_columns
from diffbayes.data.joins import joins
from diffbayes.data.numbers import Spelled, spelled_numbers
from diffbayes.data.rows import Rows
from diffbayes.data.schema import Column, Schema
from diffbayes.data.strays import without_strays
from diffbayes.data.unseen import Unseen
from diffbayes.data.weights import WEIGHT, in_rows, weighed
from diffbayes.errors import NetworkError, listed
from diffbayes.labels import Label, Labels, distinct_labels, meaning
from diffbayes.network import Intervals
from diffbayes.runtime.partitions import Partitions, is_partitioned

_MANY_CODES = 128  # more than ages or percentages have
_TRACE = 1e-13  # of the mass of values that were set, for the intervals that have no others
_MANY_NUMBERS = 32  # more than a scale with a word in it has


@dataclass(frozen=True)
class Table:
    """`columns` has the numeric ones in fine bins, their atoms. Those of `free` ones are to be merged."""

    columns: dict[Label, Column]
    numeric: dict[Label, NumericColumn]
    free: list[Label]
    unused: list[Label]  # the empty columns and the ids
    rows: Partitions  # of `Rows`, with the variables in the order of `columns`
    frequency_weights: bool
    ordered: dict[Label, tuple[float, ...]]  # of variables with three or more states: the number of each
    plain: set[Label]  # those that were given their states or their bins, and so get tables
    joined: Sequence[pd.DataFrame] = ()  # the tables whose columns a join has copied into many rows

    @classmethod
    def of(
        cls,
        frame: Frame,
        variables: Mapping[Label, Column | None] | None = None,
        *,
        bins: Bins = None,
        keep: Iterable[Label] | Label = (),
        as_is: Iterable[Label] | Label = (),
        keep_repeats: bool | None = None,
        weights: ArrayLike | None = None,
        frequency_weights: bool | None = None,
        interventions: str | None = None,
        scale_matters: bool = True,
        only: Collection[Label] | None = None,
    ) -> "Table":
        """`variables` are those of a given structure, each with its states if it has any.

        Without them, every column is a variable, unless it is empty or an id that is not to be kept; and
        copies of a row count once, unless the user has said `keep_repeats` or that weights are counts.
        With `only`, the other columns serve just to tell the rows apart.
        """
        frame = frame if variables is not None and is_partitioned(frame) else as_pandas(frame)
        labels = Labels(distinct_labels(frame.columns, "columns"), "column")
        frame = weighed(frame, weights)
        if interventions is not None:
            frame, interventions = with_plain_cells(frame, interventions)
            if interventions in (variables or ()):
                raise ValueError(
                    f"{interventions!r} cannot be both a variable and the column of `interventions`"
                )
        marks = [] if interventions is None else [interventions]
        names = [name for name in frame.columns if name not in (WEIGHT, *marks)]
        nameable = labels if variables is None else Labels(variables, "variable")
        count, named = bins_by_name(bins, nameable)
        as_is = set(nameable.named(as_is))
        if variables is None:
            kept = {*labels.named(keep), *named, *(only or ())}
            counts_once = not (frequency_weights if keep_repeats is None else keep_repeats)
            frame, unused, frequency_weights = _cases(frame, kept, marks, frequency_weights, counts_once)
            sources = {name: name for name in names if name not in unused and name in (only or names)}
            variables = dict.fromkeys(sources)
            joined = _joined_tables(frame[names], sources) if counts_once and not only else []
        else:
            sources = variable_columns(nameable, names)
            unused = []
            joined = []
            frame, frequency_weights = in_rows(
                frame, [*sources.values(), *marks], frequency_weights, scale_matters
            )

        known = {v: column for v, column in variables.items() if column is not None}
        if absent := [v for v in variables if v not in known and v not in sources]:
            raise NetworkError(f"{absent[0]!r} has no column; if it is hidden, give its states", absent[0])
        unknown = {v: name for v, name in sources.items() if v not in known}
        experiments = Experiments.of(frame, interventions, variables)
        found, numeric = _found_columns(frame, unknown, count, named, as_is, experiments)
        schema = Schema(tuple(known.get(v) or found[v] for v in variables))
        parts = Partitions.of(frame)
        encoded = parts.map(_encoded, parts.shared(schema), sources, experiments)
        sum(encoded.gather(lambda part: part[1]), Unseen()).report()
        free = [v for v, numbers in numeric.items() if not (count or v in named or numbers.are_levels)]
        rows = encoded.map(lambda part: part[0])
        plain = set(variables) if count else {*known, *named}
        scores = {
            v: _scores(found[v], numeric.get(v), frame.dtypes[sources[v]]) for v in unknown if v not in free
        }
        ordered = {v: own for v, own in scores.items() if len(own) > 2 and v not in plain}
        return cls(schema.by_name, numeric, free, unused, rows, frequency_weights, ordered, plain, joined)

    @cached_property
    def numbers(self) -> list[Label]:
        """The variables that a regression may take as numbers."""
        return [v for v, own in self.numeric.items() if v not in self.plain and not own.are_levels]

    def finished(self, starts: Mapping[Label, np.ndarray]) -> dict[Label, Column]:
        """`columns` with the bins of the free ones starting at these atoms."""
        columns = dict(self.columns)
        for v, numbers in self.numeric.items():
            columns[v] = replace(numbers.described(columns[v], starts.get(v)), missing=numbers.codes)
        return columns

    def cut(self, starts: Mapping[Label, np.ndarray]) -> "Table":
        """With its columns `finished`, and its rows in those bins."""
        codes = {
            at: np.searchsorted(starts[v], np.arange(len(column.categories)), "right")
            for at, (v, column) in enumerate(self.columns.items())
            if v in starts
        }
        rows = self.rows.map(Rows.recoded, codes) if codes else self.rows
        return replace(self, columns=self.finished(starts), rows=rows, free=[])


def _scores(column: Column, numbers: NumericColumn | None, dtype: Any) -> tuple[float, ...]:
    """The rising number that each state stands for, if they have an order."""
    if numbers is not None:
        return tuple(numbers.values.tolist()) if len(numbers.values) == len(column.categories) else ()
    values = [float(value) for value in map(meaning, column.categories) if isinstance(value, Decimal)]
    if len(values) == len(column.categories) <= FEW_VALUES and all(map(operator.lt, values, values[1:])):
        return tuple(values)
    is_ordered = getattr(dtype, "ordered", False) or column.intervals is not None
    return tuple(map(float, range(len(column.categories)))) if is_ordered else ()


def column_kinds(frame: Any, sources: Mapping[Label, Label], as_is: Collection[Label]) -> dict[Label, Kind]:
    """What each variable's column holds, in a pandas or Dask frame.

    Text is numbers if it spells them, unless it is to be taken `as_is`.
    """
    parts = Partitions.of(frame)
    by_part = parts.gather(lambda part: [kind_of(part[name]) for name in sources.values()])
    # A partition without values passes for one of numbers.
    kinds: dict[Label, Kind] = {
        v: next((kind for kind in own if kind != "number"), "number")
        for v, *own in zip(sources, *by_part, strict=True)
    }
    texts = [v for v in kinds if kinds[v] == "category" and v not in as_is]
    by_part = parts.gather(lambda part: [spelled_numbers(part[sources[v]]) for v in texts])
    if numbers := [v for v, *own in zip(texts, *by_part, strict=True) if _are_measurements(v, own)]:
        message = f"read the text in {listed(numbers, most=100)} as numbers; `as_is` keeps it as categories"
        warnings.warn(message, stacklevel=4)
    return kinds | dict.fromkeys(numbers, "number")


def _are_measurements(name: Label, parts: list[Spelled | None]) -> bool:
    """A few whole numbers are states anyway, and so are a few that only their spelling tells apart."""
    spelled = [part for part in parts if part is not None]
    if len(spelled) < len(parts):
        return False
    numbers = {text: number for part in spelled for text, number in part.numbers.items()}
    values = set(numbers.values())
    words = sorted(word for part in spelled for word in part.words)
    if any(part.formatted for part in spelled) and len(numbers) <= FEW_VALUES:
        return False
    if unclear := [text for part in spelled for text in part.unclear]:
        raise ValueError(
            f"column {name!r} holds numbers such as {unclear[0]!r}, whose decimal mark may be a comma. "
            "Convert them, as `pd.read_csv` does with `decimal` and `thousands`, or name the column in "
            "`as_is` if it holds categories"
        )
    if words and len(values) > _MANY_NUMBERS:
        raise ValueError(
            f"column {name!r} holds {len(values):,} different numbers, but also {listed(words)}. Make such "
            "cells numbers or empty, or name the column in `as_is` if it holds categories"
        )
    has_fractions = (len(values) == len(numbers) or len(values) > FEW_VALUES) and any(
        value % 1 for value in values
    )
    # So many whole numbers from 0 or 1, with hardly a gap, number things such as streets.
    is_numbering = len(values) > _MANY_CODES and min(values) in (0, 1) and max(values) < 1.25 * len(values)
    return not words and (has_fractions or (len(values) > FEW_VALUES and not is_numbering))


def _cases(
    frame: pd.DataFrame, kept: set[Label], marks: list[str], frequency_weights: bool | None, counts_once: bool
) -> tuple[pd.DataFrame, list[Label], bool]:
    """A `weighed` frame `in_rows`, without its copies; its unused columns; whether its weights are counts.

    The columns of `marks` tell rows apart, but are no variables.
    """
    kept = {*kept, *marks}
    if not len(frame):
        raise ValueError("the table has no rows")
    cells = frame.drop(columns=WEIGHT)
    if empty := [name for name, column in cells.items() if name not in marks and is_empty(column)]:
        warnings.warn(f"left out the empty columns {listed(empty, most=100)}", stacklevel=5)
    if len(empty) + len(marks) == cells.shape[1]:
        raise ValueError("the table has no column to learn from")
    cells = cells.drop(columns=empty) if empty else cells
    ids = id_columns(cells, kept)
    names = [name for name in as_list(cells.columns) if name not in ids]
    frame, are_counts = in_rows(frame, names, frequency_weights)
    if counts_once:
        weights = frame[WEIGHT].to_numpy()
        counts = weights if are_counts else np.ones(len(frame))
        seen = without_copies(cells, counts)
        if seen is not counts:
            frame = frame.assign(**{WEIGHT: seen if are_counts else seen * weights})[seen > 0]
            frame = frame if are_counts else in_rows(frame, names, False)[0]
            ids += id_columns(frame[names], kept)  # which the copies had hidden
    return frame, [*ids, *empty], are_counts


def _joined_tables(frame: pd.DataFrame, variables: Collection[Label]) -> list[pd.DataFrame]:
    found = [join for join in joins(frame) if all(name in variables for name in join.names)]
    for join in found:
        join.announce()
    return [frame.loc[join.firsts(frame), join.names] for join in found]


def _found_columns(
    frame: Any,
    sources: Mapping[Label, Label],
    count: int | None,
    named: Mapping[Label, Any],
    as_is: set[Label],
    experiments: Experiments,
) -> tuple[dict[Label, Column], dict[Label, NumericColumn]]:
    """Each variable's states, and the values of those that are cut: into `count` bins, or as `named`."""
    kinds = column_kinds(frame, sources, {*as_is, *named})
    kinds |= {v: "number" for v in named if kinds.get(v) == "category"}
    columns = {}
    numeric = {}
    strays = dict[Label, tuple[float, ...]]()
    unset = _numeric_columns(
        frame, sources, {v: kinds[v] for v in experiments.cells if v in kinds}, experiments
    )
    for v, numbers in _numeric_columns(frame, sources, kinds).items():
        if isinstance(declared := named.get(v), Intervals):  # before a wild value is taken for a code
            declared.refuse_outside(numbers.values, partial("a value in column {!r}".format, v))
        # A value that an experiment chose is no slip, and says nothing of how values lie within an interval.
        own = unset.get(v, numbers)
        if v not in as_is:
            cells = None if is_partitioned(frame) else frame[sources[v]]
            rest, strays[v] = without_strays(v, own.taken(own.masses > 0), cells)
        if strays.get(v):
            is_kept = ~np.isin(numbers.values, strays[v])
            numbers, own = (each.taken(is_kept)._replace(codes=rest.codes) for each in (numbers, own))
        if len(numbers.values) and (v in named or not numbers.are_states(count)):
            masses = own.masses + _TRACE * numbers.masses
            numeric[v] = (
                own._replace(masses=masses * (numbers.masses.sum() / masses.sum())) if v in unset else numbers
            )
            columns[v] = replace(numbers.atoms(v, named.get(v, count)), missing=strays.get(v, ()))
    for v, counts in tallies(frame, {v: sources[v] for v in sources if v not in columns}, as_is).items():
        missing = strays.get(v, ())
        if not (states := tuple(label for label in counts if not (missing and meaning(label) in missing))):
            raise NetworkError(f"the column of {v!r} is empty; if it is hidden, give its states", v)
        columns[v] = of_pandas_cut(v, states) or Column(v, "category", states, missing=missing)
    return columns, numeric


def _numeric_columns(
    frame: Any,
    sources: Mapping[Label, Label],
    kinds: Mapping[Label, Kind],
    without: Experiments | None = None,
) -> dict[Label, NumericColumn]:
    """`without` gives no mass to the values that were set."""
    scales = {v: kind for v, kind in kinds.items() if kind != "category"}

    def of_part(part: pd.DataFrame) -> list[NumericColumn]:
        weights = part[WEIGHT].to_numpy()
        return [
            NumericColumn.of(
                part[sources[v]], weights * ~without.flags(part, v) if without else weights, kind
            )
            for v, kind in scales.items()
        ]

    if not scales:
        return {}
    by_part = Partitions.of(frame).gather(of_part)
    return {
        v: NumericColumn.merged(pieces) if pieces[1:] else pieces[0]
        for v, *pieces in zip(scales, *by_part, strict=True)
    }


def _encoded(
    part: pd.DataFrame, schema: Schema, sources: Mapping[Label, Label], experiments: Experiments
) -> tuple[Rows, Unseen]:
    unseen = Unseen()
    rows = schema.rows(part, sources, part[WEIGHT].to_numpy(), unseen)
    return replace(rows, intervened=experiments.by_position(part, schema.names)), unseen
