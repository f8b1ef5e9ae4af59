"""Which columns of a training table a classifier takes as nominal, and which of their categories it keeps."""

from collections.abc import Iterable, Sequence

import pandas as pd

from diffbayes.data.categories import in_order, tally
from diffbayes.data.frames import kind_of
from diffbayes.data.schema import Column
from diffbayes.discretizers.estimator import column_position
from diffbayes.labels import Label, plain

_MANY_CATEGORIES = 1024  # with more, those seen once are identifiers and are not kept
_MAX_CATEGORY_ENTRIES = 1 << 19  # categories times classes


def feature_columns(
    table: pd.DataFrame, categorical: Iterable[Label] | None, classes: int
) -> tuple[Column, ...]:
    """`categorical` is None to go by the columns' types, "all", or the nominal columns."""
    chosen, columns = _chosen_columns(categorical, list(table.columns)), []
    for at, (name, cells) in enumerate(table.items()):
        nominal = kind_of(cells) == "category"
        if chosen is not None:
            nominal = at in chosen or (nominal and _holds_words(cells))
        columns.append(_nominal_column(name, cells, classes) if nominal else Column.of_numbers(name, cells))
    return tuple(columns)


def _chosen_columns(categorical: Iterable[Label] | None, names: Sequence[str]) -> set[int] | None:
    if categorical is None:
        return None
    if isinstance(categorical, str):
        if categorical == "all":
            return set(range(len(names)))
        categorical = [categorical]
    columns = list(map(plain, categorical))
    if columns and all(isinstance(column, bool) for column in columns):
        if len(columns) != len(names):
            raise ValueError(f"categorical_features has {len(columns)} flags for {len(names)} columns")
        return {at for at, flag in enumerate(columns) if flag}
    return {column_position(column, names, "categorical_features") for column in columns}


def _holds_words(cells: pd.Series) -> bool:
    labels = pd.Series([label for label, count in tally(cells).counts.items() if count], dtype=object)
    return bool(pd.to_numeric(labels, errors="coerce").isna().any())


def _nominal_column(name: str, cells: pd.Series, classes: int) -> Column:
    # Labels are of the types that JSON keeps.
    found = {
        v if isinstance(v, str | int | float) else str(v): n for v, n in tally(cells).counts.items() if n
    }
    counts = {label: found[label] for label in in_order(found)}
    kept = set(counts)
    if len(counts) > _MANY_CATEGORIES:
        repeated = sorted((label for label in counts if counts[label] > 1), key=lambda label: -counts[label])
        kept = set(repeated[: max(_MANY_CATEGORIES, _MAX_CATEGORY_ENTRIES // classes)])
    novel = sum(count for label, count in counts.items() if count == 1 or label not in kept)
    return Column(
        name,
        "category",
        tuple(filter(kept.__contains__, counts)),
        novel / sum(counts.values()) if counts else 1.0,
    )
