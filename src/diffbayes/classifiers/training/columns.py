"""A classifier's columns: the kinds that its user overrules, and the categories that it keeps."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from diffbayes.data.bins import NumericColumn
from diffbayes.data.categories import tallies
from diffbayes.data.numbers import observed_range
from diffbayes.data.schema import Column
from diffbayes.data.strays import without_strays
from diffbayes.data.table import column_kinds
from diffbayes.discretizers.estimator import column_position
from diffbayes.labels import Label, plain

_MANY_CATEGORIES = 1024  # with more, those seen once are identifiers and are not kept
_MAX_CATEGORY_ENTRIES = 1 << 19  # categories times classes


def feature_columns(
    table: pd.DataFrame,
    weights: np.ndarray,
    nominal: Collection[str] | None,
    ids: Collection[str],
    as_is: set[str],
    classes: int,
) -> tuple[Column, ...]:
    """Without `nominal` columns it goes by their types. No category of the `ids` is kept."""
    kinds = column_kinds(table, {name: name for name in table.columns}, as_is.union(nominal or ()))
    kinds |= {name: "category" for name, cells in table.items() if name not in as_is and _has_ticks(cells)}
    found = tallies(table, {v: v for v in kinds if kinds[v] == "category" or v in (nominal or ())}, as_is)
    columns = []
    for name, cells in table.items():
        counts = {label: count for label, count in found.get(name, {}).items() if count}
        if name in found and (nominal is None or name in nominal or _has_words(counts)):
            columns.append(_nominal_column(name, {} if name in ids else counts, classes))
        elif name in as_is or name in ids:
            columns.append(Column.of_numbers(name, cells))
        else:
            kind = kinds[name]
            numbers = NumericColumn.of(cells, weights, "number" if kind == "category" else kind)
            numbers, strays = without_strays(name, numbers, cells)
            columns.append(
                Column(name, numbers.kind, (), 0.0, observed_range(numbers.values, numbers.kind), strays)
            )
    return tuple(columns)


def chosen_columns(chosen: Iterable[Label], names: Sequence[str], option: str) -> set[str]:
    """From an `option` that is "all", or gives columns by name, by position or by a flag for each."""
    if isinstance(chosen, str):
        chosen = names if chosen == "all" else [chosen]
    columns = list(map(plain, chosen))
    if columns and all(isinstance(column, bool) for column in columns):
        if len(columns) != len(names):
            raise ValueError(f"{option} has {len(columns)} flags for {len(names)} columns")
        return {name for name, flag in zip(names, columns, strict=True) if flag}
    return {names[column_position(column, names, option)] for column in columns}


def _has_ticks(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf" and cells.hasnans and cells.dropna().unique().tolist() == [1]


def _has_words(labels: Iterable[Label]) -> bool:
    texts = pd.Series(list(map(_as_json, labels)), dtype=object)
    return bool(pd.to_numeric(texts, errors="coerce").isna().any())


def _as_json(label: Label) -> Label:
    return label if isinstance(label, str | int | float) else str(label)


def _nominal_column(name: str, found: Mapping[Label, int], classes: int) -> Column:
    counts = {_as_json(label): count for label, count in found.items()}
    kept = set(counts)
    if len(counts) > _MANY_CATEGORIES:
        repeated = sorted((label for label in counts if counts[label] > 1), key=lambda label: -counts[label])
        kept = set(repeated[: max(_MANY_CATEGORIES, _MAX_CATEGORY_ENTRIES // classes)])
    novel = sum(count for label, count in counts.items() if count == 1 or label not in kept)
    novelty = novel / sum(counts.values()) if counts else 1.0
    return Column(name, "category", tuple(label for label in counts if label in kept), novelty)
