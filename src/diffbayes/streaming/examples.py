"""A table file as the rows that a model learns from."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from diffbayes.data.copies import without_copies, without_repeated_ids
from diffbayes.data.experiments import Experiments, only_naming
from diffbayes.data.identifiers import counts_rows, is_id, is_identifier
from diffbayes.data.joins import once_for_each_class
from diffbayes.data.rows import Rows
from diffbayes.data.schema import Schema
from diffbayes.data.unseen import Unseen
from diffbayes.data.weights import are_counts, row_weights
from diffbayes.datafiles import Chunk, TableFile, typed_frame
from diffbayes.datafiles.cells import read_weights
from diffbayes.datafiles.reading import Progress
from diffbayes.datafiles.totals import without_totals
from diffbayes.errors import FormatError, counted, listed, warn_of_rows
from diffbayes.kernels.rows import effective_weights
from diffbayes.labels import Label
from diffbayes.streaming.reader import TableReader, row_index, whole_cases
from diffbayes.streaming.steps import key_columns
from diffbayes.streaming.styles import notation_of

_MANY_CATEGORIES = 50
_log = logging.getLogger(__name__)


class Examples(NamedTuple):
    frame: pd.DataFrame
    classes: pd.Series  # empty without a target
    weights: np.ndarray  # all above 0
    frequency_weights: bool
    kept: list[str]  # the columns that stay even if they look like ids
    as_is: list[str]
    keep_repeats: bool
    notation: dict[str, Any]  # how the file was read, for the model to keep
    ids: pd.DataFrame  # the columns that were left out as ids, or that place the steps

    @property
    def settled(self) -> dict[str, Any]:
        """What reading has settled about the rows, as options of `learn_network` and `effect`."""
        return {
            "weights": self.weights,
            "frequency_weights": self.frequency_weights,
            "as_is": self.as_is,
            "keep_repeats": self.keep_repeats,
        }

    def without_copies(self) -> "Examples":
        """For judging a classifier: a row that is held out must have no copy among the others."""
        counts = self.weights if self.frequency_weights else np.ones(len(self.weights))
        rows = self.frame.assign(**{str(self.classes.name): self.classes.array})
        if self.keep_repeats or (seen := without_copies(rows, counts)) is counts:
            return self
        is_kept = seen > 0
        weights = seen if self.frequency_weights else seen * self.weights
        return self._replace(
            frame=self.frame[is_kept],
            classes=self.classes[is_kept],
            weights=weights[is_kept],
            ids=self.ids[is_kept],
        )


def read_examples(
    table: TableFile,
    target: str | None = None,
    weights: str | None = None,
    frequency_weights: bool | None = None,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
    as_is: Iterable[str] = (),
    keep_repeats: bool = False,
    progress: Progress | None = None,
    steps: tuple[str | None, str | None] | None = None,
) -> Examples:
    """The rows that have a `target`, if one is named. Says what each column was taken for.

    Empty columns and ids are left out, unless they are given a kind. If the rows are `steps`, that names the
    columns of their id and their time, which become the `ids`, and every row stays.
    """
    target = None if target is None else table.column(target)
    weights, frequency_weights = table.weighting(weights, frequency_weights)
    ignore, categorical, numeric = ({*map(table.column, names)} for names in (ignore, categorical, numeric))
    if both := sorted(categorical & numeric):
        raise ValueError(f"{listed(both)} cannot be both `categorical` and `numeric`")
    if f"{target} (2)" in {*table.names} - ignore:
        reason = f"several columns are called {target!r}; rename one, or add `ignore='{target} (2)'`"
        raise FormatError(reason, table.path)
    id, time = (name and table.column(name) for name in steps or (None, None))
    ignore |= {name for name in (id, time) if name}
    # As when filtering, a row of empty cells is a step, unless it lacks what every step would have.
    chunk = whole = whole_cases(table, progress, keep_empty=bool(steps) and not (ignore or weights))
    if weights is not None and not steps:
        counted_rows = np.flatnonzero(
            row_weights(pd.DataFrame(index=whole.rows), read_weights(whole, weights))
        )
        chunk = whole = whole.take(counted_rows)
    classes = pd.Series()
    words = {}
    if target is not None:
        chunk, classes = _labelled_rows(whole, target, target in categorical)
        words[target] = _words_in(whole, target, ~np.isin(whole.rows, chunk.rows))
    names = [name for name in table.names if name not in {target, weights, *ignore}]
    frame, columns = typed_frame(replace(chunk, cells=chunk.cells.select(names)), categorical, numeric)
    words |= {name: _words_in(chunk, name, frame[name].isna().to_numpy()) for name in names}
    chosen = categorical | numeric
    may_be_unique = {name for name in names if len(names) == 1 or (steps and not counts_rows(frame[name]))}
    used = [name for name in names if name in chosen or _is_feature(frame[name], name in may_be_unique)]
    ids = frame[[name for name in names if name not in used and frame[name].notna().any()]]
    ids = pd.DataFrame(key_columns(chunk, id, time), frame.index) if steps else ids
    frame = frame[used]
    if frame.columns.empty:
        job = "learn" if target is None else f"predict {target!r}"
        raise FormatError(f"there is no column to {job} from", table.path)
    _describe(frame, classes, words)
    notation = notation_of(chunk, frame, columns, left_out=sorted({*table.names} - {target, *frame}))
    shares = row_weights(frame, read_weights(chunk, weights))
    keep_repeats = keep_repeats or bool(frequency_weights or steps)
    if frequency_weights is None:
        frequency_weights = weights is None or _are_counts(chunk, [*used, *filter(None, [target])], weights)
    if weights is not None and frequency_weights:
        _log.info(f"The column {weights!r} counts {counted(round(shares.sum()), 'case')}.")
    frame = frame.set_axis(row_index(chunk))
    ids = ids.set_axis(row_index(chunk))
    if not keep_repeats:  # the learner looks for other copies, but does not get the ids
        cells = frame if target is None else frame.assign(**{target: classes.array})
        seen = without_repeated_ids(ids, cells, np.ones(len(frame)))
        if target is not None and seen.all():
            seen = once_for_each_class(cells.assign(**ids), target, seen)
        is_new = seen > 0
        frame = frame[is_new]
        ids = ids[is_new]
        shares = shares[is_new]
        classes = classes if target is None else classes[is_new]
    kept = sorted(chosen & {*used})
    as_is = [name for name in map(table.column, as_is) if name in used]
    return Examples(
        frame, classes, shares, frequency_weights, kept, as_is, keep_repeats, asdict(notation), ids
    )


def read_cases(
    table: TableFile,
    schema: Schema,
    unread: Sequence[str],
    progress: Progress,
    weights: str | None,
    frequency_weights: bool | None,
    interventions: str | None = None,
) -> tuple[list[Rows], bool]:
    """One partition for each chunk, to learn a network's tables; and whether the weights were counts.

    Says what is left over on either side.
    """
    weights, frequency_weights = table.weighting(weights, frequency_weights)
    unseen = Unseen()
    reader = TableReader(schema, table, "variable", [*unread, *filter(None, [weights, interventions])])
    columns = {v: v for v in reader.columns}
    cases = list[Rows]()
    for chunk in filter(len, without_totals(table, table.chunks(progress))):
        cases.append(schema.rows(reader.frame(chunk), columns, read_weights(chunk, weights), unseen))
        if interventions is not None:
            cells = pd.DataFrame(
                {interventions: read_interventions(chunk, interventions, schema.names, table)}
            )
            flags = Experiments.of(cells, interventions, schema.names).by_position(cells, schema.names)
            cases[-1] = replace(cases[-1], intervened=flags)
        if frequency_weights is None:
            frequency_weights = weights is None or _are_counts(chunk, [*reader.columns.values()], weights)
    if not cases:
        raise FormatError("the table has a header but no rows", table.path)
    if not (shares := np.concatenate([part.weights for part in cases])).any():
        raise FormatError("the table has no rows with a weight above zero", table.path)
    if ever := {at for part in cases for at in part.intervened}:  # all parts must have the same flags
        cases = [
            replace(part, intervened={at: part.intervened.get(at, np.zeros(len(part), bool)) for at in ever})
            for part in cases
        ]
    if not frequency_weights:
        factor = effective_weights(shares).sum() / shares.sum()
        cases = [replace(part, weights=part.weights * factor) for part in cases]
    unseen.report()
    reader.tell_of_leftovers(unseen.recognised, (weights, interventions))
    return cases, bool(frequency_weights)


def read_interventions(chunk: Chunk, name: str, variables: Sequence[Label], table: TableFile) -> np.ndarray:
    """The column that says what was set in each row, as far as it concerns these variables."""
    cells = typed_frame(replace(chunk, cells=chunk.cells.select([name])), [name])[0][name]
    return only_naming(cells, variables, table.names)


def _are_counts(chunk: Chunk, names: list[str], weights: str) -> bool:
    cells = chunk.cells.drop_columns(weights).to_pandas(ignore_metadata=True)
    return are_counts(cells, names, row_weights(cells, read_weights(chunk, weights)))


def _labelled_rows(chunk: Chunk, target: str, forced: bool) -> tuple[Chunk, pd.Series]:
    classes = typed_frame(replace(chunk, cells=chunk.cells.select([target])), [target])[0][target]
    unlabelled = classes.isna().to_numpy()
    if unlabelled.all():
        raise FormatError(f"the target column {target!r} has no values", chunk.path)
    if unlabelled.any():
        first = chunk.place(int(unlabelled.argmax()))
        warn_of_rows(unlabelled.sum(), f"no class in {target!r}, left out", first)
        chunk = chunk.take(np.flatnonzero(~unlabelled))
        classes = classes.dropna().reset_index(drop=True)
    labels = classes.unique().tolist()
    if len(labels) < 2:
        raise FormatError(f"the target {target!r} has one class only, {listed(labels)}", chunk.path)
    fractions = pd.Series(labels).astype(str).str.fullmatch(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
    if not forced and (fractions.mean() > 0.5 or len(labels) > max(20, len(classes) / 2)):
        raise FormatError(
            f"the target {target!r} looks continuous, with {len(labels):,} different values in "
            f"{len(classes):,} rows, but must hold classes. If it does, add `categorical={target!r}`.",
            chunk.path,
        )
    return chunk, classes.cat.remove_unused_categories()


def _describe(frame: pd.DataFrame, classes: pd.Series, missing_words: dict[str, str]) -> None:
    size = f"{counted(len(frame), 'row')}, {counted(int(frame.isna().sum().sum()), 'missing value')}."
    _log.info(size if classes.empty else f"{size} Classes: {listed(classes.cat.categories.tolist())}.")
    for title, kind in {"Numbers": "number", "Dates": "datetime", "Categories": "category"}.items():
        if names := frame.iloc[:0].select_dtypes(kind).columns.tolist():
            _log.info(f"{title}: {listed(names)}.")
    if lines := [f"  {name!r}: {words}" for name, words in missing_words.items() if words]:
        _log.info("\n".join(["Taken as missing, unless named with `not_missing=WORD`:", *lines]))


def _words_in(chunk: Chunk, name: str, rows: np.ndarray) -> str:
    """How often the column has each word in the rows of a mask. An empty cell or a stored NaN is no word."""
    cells = Counter(chunk.cells[name].filter(rows).drop_null().to_pylist())
    words = [(str(cell), count) for cell, count in cells.most_common() if cell == cell]
    return ", ".join(f"{word!r} in {counted(count, 'row')}" for word, count in words if word.strip())


def _is_feature(column: pd.Series, may_be_unique: bool) -> bool:
    name = column.name
    if column.isna().all():
        warnings.warn(f"left out the column {name!r}, which is empty.", stacklevel=2)
        return False
    if is_identifier(column) if may_be_unique else is_id(column):
        option = "numeric" if column.dtype == np.float64 else "categorical"
        message = f"left out the column {name!r}, which looks like an id; `{option}={name!r}` keeps it."
        warnings.warn(message, stacklevel=2)
        return False
    if isinstance(column.dtype, pd.CategoricalDtype) and column.nunique() > _MANY_CATEGORIES:
        some = listed(column.cat.categories[:3].tolist())
        message = f"the column {name!r} has {column.nunique():,} categories, such as {some}"
        warnings.warn(f"{message}; `ignore` leaves it out and `numeric` reads numbers.", stacklevel=2)
    if counts_rows(column):
        message = f"the column {name!r} goes up by one in each row; if it is an id, add `ignore={name!r}`."
        warnings.warn(message, stacklevel=2)
    return True
