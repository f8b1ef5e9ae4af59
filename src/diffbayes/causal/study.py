"""The rows of a table as a study of one cause and one outcome."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import fdtri

from diffbayes.causal.basis import Block, category_block, most_bends, number_block
from diffbayes.causal.regression import Units
from diffbayes.data.frames import factorize, in_order, is_blank, place_of
from diffbayes.data.schema import Column
from diffbayes.data.table import Table
from diffbayes.errors import TooLargeError, bytes_text, counted, listed
from diffbayes.labels import Label, false_position, meaning
from diffbayes.runtime.memory import machine_memory

_FEWEST_ROWS = 4  # of an arm
_FEWEST_CLUSTERS = 2
_MOST_ARMS = 20
_MOST_COLUMNS = 3000
_SIZES = (1e-100, 1e100)
_BASELINES = {"control", "placebo", "none", "no", "never", "baseline", "before", "pre", "sham", "usual care"}
_NEGATIONS = ("un", "non", "non-", "not ", "no ", "no_", "not_", "non_")
_ROWS_A_CODE = 10
_CODE_LEVEL = 1e-6  # so that hardly any table has an amount taken for a code by chance
_MOST_PIECES = 30  # into which a counted row with a gap is split, to be filled apart


class Arms(NamedTuple):
    """What the cause is set to. The first arm is the baseline."""

    labels: list[Label]
    settings: list[np.ndarray]  # the cause in each row
    step: float | None = None  # if the arms are each row's own value, lowered and raised by half of this
    moved: float = 1.0  # on average, since no row is moved beyond the values that were seen


@dataclass(frozen=True)
class Study:
    columns: dict[Label, Column]
    cells: dict[Label, np.ndarray]  # numbers, or the positions of states; NaN in a gap
    weights: np.ndarray  # 1 is one row's evidence
    cases: np.ndarray  # that each row stands for
    units: Units
    numeric: frozenset[Label]

    @classmethod
    def of(cls, frame: pd.DataFrame, names: Sequence[Label], clusters: Label, **reading: Any) -> Self:
        """`names` start with the cause and the outcome. The rows get an order that their values decide."""
        if clusters is not None:
            frame = frame.copy(deep=False)
            frame[clusters] = _cluster_codes(frame[clusters])
        wanted = list(dict.fromkeys([*names, *([] if clusters is None else [clusters])]))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "left out .* like ids")  # none of those is wanted
            table = Table.of(frame, only=wanted, **reading)
        for name in (name for name in wanted if name not in table.columns):
            raise ValueError(
                f"the column {name!r} {'is empty' if name in table.unused else 'holds the weights'}"
            )
        (rows,) = table.rows.gather(lambda part: part)
        cells = {}
        for at, name in enumerate(table.columns):
            cells[name] = rows.numbers.get(at, np.where(rows.states[at] < 0, np.nan, rows.states[at]))
        numeric = frozenset(name for at, name in enumerate(table.columns) if at in rows.numbers)
        order = np.lexsort([rows.weights, *(cells[name] for name in sorted(wanted, key=repr))])
        weights = rows.weights
        if table.frequency_weights:
            has_gap = np.isnan([np.zeros(len(weights)), *(cells[name] for name in names[2:])]).any(axis=0)
            pieces = np.where(has_gap, np.ceil(weights).clip(1, _MOST_PIECES), 1).astype(int)
            order = np.repeat(order, pieces[order])
            weights = weights / pieces
        weights = weights[order]
        cells = {name: own[order] for name, own in cells.items()}
        ones = np.ones(len(order))
        cases = weights if table.frequency_weights else ones
        if clusters is None:
            units = Units(np.arange(len(order)), cases)
        else:
            units = Units(np.unique(cells[clusters], return_inverse=True)[1], ones)
        study = cls(table.columns, cells, weights, cases, units, numeric)
        if clusters is not None or len(order) > len(rows.weights):  # the test needs independent rows
            return study
        if codes := [v for v in names[2:] if v not in reading["as_is"] and study._is_code(v, *names[:2])]:
            warnings.warn(
                f"took {listed(codes)} for categories, since no curve follows the outcome from one number "
                "to the next; `as_is` keeps a column a number",
                stacklevel=3,
            )
            return cls.of(frame.astype(dict.fromkeys(codes, "category")), names, None, **reading)
        return study

    def _is_code(self, name: Label, cause: Label, outcome: Label) -> bool:
        """Whether a number only names groups, such as hospitals: by an F-test of a curve's lack of fit."""
        if name not in self.numeric:
            return False
        rows = np.flatnonzero(~np.isnan(self.cells[name] + self.cells[cause] + self.cells[outcome]))
        values, groups = np.unique(self.cells[name][rows], return_inverse=True)
        if not 0 < len(values) <= min(len(rows) / _ROWS_A_CODE, _MOST_COLUMNS / 3) or (values % 1).any():
            return False
        varies = pd.Series(self.cells[cause][rows]).groupby(groups).nunique().to_numpy() > 1
        if varies[groups].mean() < 0.9:  # the arms could not be compared within the groups
            return False
        ranks = pd.Series(self.cells[outcome][rows]).rank().to_numpy()  # which a long tail does not mislead
        sizes = np.bincount(groups)
        means = np.bincount(groups, ranks) / sizes
        curve = np.vstack([np.ones(len(values)), self.block(name).at(values)]) * np.sqrt(sizes)
        _, misfit, used, _ = np.linalg.lstsq(curve.T, means * np.sqrt(sizes))
        between = len(values) - used
        within = len(rows) - len(values)
        noise = np.square(ranks - means[groups]).sum() / within
        return between > 0 and misfit.sum() / between > noise * fdtri(between, within, 1 - _CODE_LEVEL)

    def block(self, name: Label) -> Block:
        return (number_block if name in self.numeric else category_block)(self.cells[name], self.weights)

    def refuse_large(self, names: Sequence[Label]) -> None:
        bends = most_bends(self.weights)
        widths = {
            name: 1 + bends if name in self.numeric else len(self.columns[name].categories) for name in names
        }
        widest = max(widths, key=widths.__getitem__)
        total = sum(widths.values())
        if total > _MOST_COLUMNS:
            raise TooLargeError(
                f"the regressions would have {total:,} columns, {widths[widest]:,} of them for {widest!r}, "
                f"but {_MOST_COLUMNS:,} are the most",
                "Adjust for fewer variables, or merge rare states.",
            )
        # Products about double the columns, and four such matrices are held at once.
        if (needed := 8 * 2 * 4 * (total + bends) * len(self.weights)) > machine_memory():
            reason = f"the regressions would take about {bytes_text(needed)} of memory"
            raise TooLargeError(reason, "Take a sample of the rows, or adjust for fewer variables.")

    def refuse_unknown(
        self, names: Sequence[Label], cause: Label, arms: Arms, has_outcome: np.ndarray
    ) -> None:
        """If the rows cannot show what these variables do, an estimate would only seem adjusted for them."""
        usable = has_outcome & ~np.isnan(self.cells[cause])
        if len(names) >= (count := round(self.count(usable))):
            raise ValueError(
                f"{counted(count, 'row')} cannot show what {len(names):,} other columns do; adjust for fewer"
            )
        groups = {"": usable}
        if cause not in self.numeric:
            groups = {
                f" with {cause!r} = {label!r}": usable & (self.cells[cause] == setting)
                for label, setting in zip(arms.labels, arms.settings, strict=True)
            }
        for name in names:
            is_known = ~np.isnan(self.cells[name])
            for which, rows in groups.items() if np.ptp(self.cells[name][is_known]) else ():
                if not (rows & is_known).any():
                    raise ValueError(
                        f"{name!r} is missing in all rows{which} that have the outcome, so it cannot be "
                        "adjusted for; leave it out, or make its gaps a state"
                    )

    def count(self, rows: np.ndarray) -> float:
        """How many cases the rows of a mask are."""
        return float(self.cases @ rows)

    def outcome(self, name: Label, state: Label) -> tuple[np.ndarray, Label]:
        """Its numbers and None; or 1 and 0 for whether it is in a state, and that state."""
        column = self._plain(name)
        cells = self.cells[name]
        states = column.categories
        seen = np.unique(cells[~np.isnan(cells)])
        if len(seen) < 2:
            only = seen.item() if name in self.numeric else states[int(seen[0])]
            raise ValueError(f"the outcome {name!r} is always {only!r}, so it shows no effect")
        if name in self.numeric:
            if state is not None:
                raise ValueError(f"`state` is for an outcome with states, but {name!r} is a number")
            if not _SIZES[0] < np.nanmax(np.abs(cells)) < _SIZES[1]:
                raise ValueError(f"the outcome {name!r} is too large or too small to square; change its unit")
            return cells, None
        if state is None:
            if all(type(each) in (int, float) for each in states) and set(states) != {0, 1}:
                return np.array([*states, np.nan])[np.nan_to_num(cells, nan=-1).astype(int)], None
            if len(states) > 2:
                raise ValueError(
                    f"the outcome {name!r} has the states {listed(states)}; `state` says which to count"
                )
            state = states[0 if _baseline(states) == 1 else 1]
        position = column.labels.index(state, loose=True)
        return np.where(np.isnan(cells), np.nan, cells == position), states[position]

    def arms(self, name: Label, values: Iterable[Label] | None, usable: np.ndarray) -> Arms:
        """Of the cause `name`. The `usable` rows have both it and the outcome."""
        column = self._plain(name)
        cells = self.cells[name]
        if len(np.unique(cells[usable])) < 2:
            raise ValueError(f"the cause {name!r} does not vary in the rows that have the outcome")
        if values is not None:
            values = [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
            if not 2 <= len(values) <= _MOST_ARMS:
                raise ValueError(f"`values` takes 2 to {_MOST_ARMS} values of {name!r}, the baseline first")
        if name in self.numeric:
            self._refuse_few(usable, f"both {name!r} and the outcome", arms=2)
            arms = self._numeric_arms(name, values, usable)
        else:
            if values is None:
                positions = self._usual_positions(name, usable)
            else:
                positions = [column.labels.index(value, loose=True) for value in values]
            for at in positions:
                self._refuse_few(
                    usable & (cells == at), f"{name!r} = {column.categories[at]!r} and an outcome"
                )
            settings = [np.full(len(cells), float(at)) for at in positions]
            arms = Arms([column.categories[at] for at in positions], settings)
        if len(set(arms.labels)) < len(arms.labels):
            raise ValueError(f"`values` has the same value twice: {listed(arms.labels)}")
        return arms

    def _usual_positions(self, name: Label, usable: np.ndarray) -> list[int]:
        states = self.columns[name].categories
        cells = self.cells[name]
        seen = np.unique(cells[usable]).astype(int).tolist()
        seen.insert(0, seen.pop(_baseline([states[at] for at in seen])))
        if len(seen) == 2:
            return seen
        if len(seen) > _MOST_ARMS:
            raise ValueError(
                f"the cause {name!r} has {len(seen):,} states; name those to compare in `values`"
            )
        large = [at for at in seen if self.count(usable & (cells == at)) >= _FEWEST_ROWS]
        large = large if len(large) > 1 else seen
        rare = [states[at] for at in seen if at not in large]
        warnings.warn(
            f"{name!r} has {len(seen)} states. The estimate compares {states[large[-1]]!r} with "
            f"{states[large[0]]!r}, and `values` chooses others"
            + (f". There are too few rows for {listed(rare)}" if rare else ""),
            stacklevel=4,
        )
        return large

    def _numeric_arms(self, name: Label, values: list[Label] | None, usable: np.ndarray) -> Arms:
        cells = self.cells[name]
        seen = cells[usable]
        if values is None:
            spread = np.sqrt(np.cov(seen, aweights=self.weights[usable], ddof=0))
            step = float(f"{spread / 2:.0e}")
            lower, higher = ((cells + move).clip(seen.min(), seen.max()) for move in (-step / 2, step / 2))
            known = ~np.isnan(cells)
            moved = np.average((higher - lower)[known], weights=self.weights[known])
            return Arms([-step / 2, step / 2], [lower, higher], step, float(moved))
        try:
            numbers = [float(value) for value in values]
        except (TypeError, ValueError):
            raise ValueError(
                f"{name!r} is a number, so `values` must be numbers, not {listed(values)}"
            ) from None
        for number in (number for number in numbers if not seen.min() <= number <= seen.max()):
            raise ValueError(
                f"the rows say nothing of {name!r} = {number:g}: "
                f"it lies between {seen.min():g} and {seen.max():g}"
            )
        return Arms(numbers, [np.full(len(cells), number) for number in numbers])

    def _plain(self, name: Label) -> Column:
        if (column := self.columns[name]).kind in ("date", "duration"):
            raise ValueError(f"{name!r} holds {column.kind}s; make it a number, such as of days")
        return column

    def _refuse_few(self, rows: np.ndarray, what: str, arms: int = 1) -> None:
        if (count := round(self.count(rows))) < arms * _FEWEST_ROWS:
            raise ValueError(
                f"there must be {arms * _FEWEST_ROWS} rows with {what}, but the table has {count}"
            )
        if (
            count := round(self.units.counts[np.unique(self.units.clusters[rows])].sum())
        ) < arms * _FEWEST_CLUSTERS:
            raise ValueError(
                f"the rows with {what} lie in {counted(count, 'cluster')}, too few for an interval"
            )


def _baseline(states: Sequence[Label]) -> int:
    """The position of the state whose name says that nothing was done, as "placebo" does; or else 0."""
    if (position := false_position(states)) is not None:
        return position
    words = [meaning(state) for state in states]
    idle = _BASELINES | {f"{negation}{word}" for negation in _NEGATIONS for word in words}
    return next((at for at, word in enumerate(words) if word in idle), 0)


def _cluster_codes(cells: pd.Series) -> pd.Categorical:
    codes, values = factorize(cells)
    if (is_gap := np.array([*map(is_blank, values), True])[codes]).any():
        raise ValueError(f"the cluster {cells.name!r} is missing in {place_of(cells, int(is_gap.argmax()))}")
    ranks = {value: rank for rank, value in enumerate(in_order(values))}
    return pd.Categorical(np.array([ranks[value] for value in values])[codes])
