"""A node with a plain conditional table, and the operations on tables that other nodes share."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from diffbayes.errors import NetworkError, TooLargeError
from diffbayes.formulas.meaning import Scope
from diffbayes.labels import Label
from diffbayes.network.base import COLUMN_TOLERANCE, Factor, checked_table, frozen
from diffbayes.network.nodes.node import MAX_EXPANDED, Names, Node, States


@dataclass(frozen=True, eq=False)
class TableNode(Node):
    variable: Label
    parents: tuple[Label, ...]
    table: np.ndarray
    is_table = True

    @property
    def definition(self) -> np.ndarray:
        return (self.written or self).expanded()

    @property
    def default_states(self) -> range:
        return range(len(self.table) if self.table.ndim else 1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.table.shape

    @property
    def parameters(self) -> list[Factor]:
        return [((self.variable, *self.parents), self.table)]

    def with_parameters(self, tables: Sequence[np.ndarray]) -> Self:
        return replace(self, table=tables[0])

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> "TableNode":
        if self.table.dtype == object:
            return self._bound_by_value(variable, parents, scope)
        states = family_states(variable, parents, scope)
        shape = tuple(len(states[member]) for member in (variable, *parents))
        if self.shape != shape:
            raise NetworkError(
                f"the table of {variable!r} has shape {self.shape}, but the axes {(variable, *parents)} "
                f"need shape {shape}",
                variable,
            )

        def subject(column: Sequence[int]) -> str:
            given = ", ".join(f"{p}={states[p][at]}" for p, at in zip(parents, column, strict=True))
            return f"the probabilities of {variable!r}{given and ' given ' + given} sum"

        return TableNode(variable, tuple(parents), normalised(self.table, subject, variable))

    def _checked(self) -> Self:
        return replace(
            self, table=checked_table(self.table, f"the table of {self.variable!r}", self.variable)
        )

    def expanded(self) -> np.ndarray:
        return self.table

    def log_entries(self, index: Sequence[np.ndarray]) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.table[tuple(index)])

    def draw(self, parents: Sequence[np.ndarray], count: int, rng: "np.random.Generator") -> np.ndarray:
        return drawn(self.table, parents, rng.random(count))

    def renamed(self, variables: Names, states: Mapping[Label, Names]) -> Self:
        variable, *parents = (variables.get(v, v) for v in (self.variable, *self.parents))
        return replace(self, variable=variable, parents=tuple(parents))

    def with_state(self, states: tuple[Label, ...], at: int, share: float, source: int | None) -> Self:
        taken = np.zeros_like(self.table)
        givers = slice(None) if source is None else source
        taken[givers] = share * self.table[givers]
        return replace(
            self, table=np.insert(self.table - taken, at, taken.sum(axis=0, keepdims=True)[0, ...], axis=0)
        )

    def without_state(self, states: tuple[Label, ...], at: int, heir: int | None) -> Self:
        table = np.delete(bequeathed(self.table, at, heir), at, axis=0)
        if heir is not None:
            return replace(self, table=table)
        sums = table.sum(axis=0, keepdims=True)
        sums[sums == 0] = np.nan  # a row with nothing left is to be given anew
        return replace(self, table=table / sums)

    def following(self, parent: Label, states: tuple[Label, ...], sources: Sequence[int | None]) -> Self:
        return replace(self, table=taken_from(self.table, sources, 1 + self.parents.index(parent)))

    def with_parent(self, parent: Label, states: tuple[Label, ...]) -> Self:
        refuse_huge(self.variable, (*self.shape, len(states)))
        table = np.repeat(self.table[..., None], len(states), axis=-1)
        return replace(self, parents=(*self.parents, parent), table=table)

    def without_parent(self, parent: Label, weights: np.ndarray) -> Self:
        used = np.flatnonzero(weights)
        table = np.moveaxis(self.table, 1 + self.parents.index(parent), -1)[..., used] @ weights[used]
        return replace(self, parents=tuple(p for p in self.parents if p != parent), table=table)

    def refuse_unset(self, row_name: Callable[[Sequence[int]], str]) -> None:
        if (unset := (self.table != self.table).any(axis=0)).any():
            first, *others = np.argwhere(unset).tolist()
            more = f", as are {len(others):,} more" if others else ""
            raise NetworkError(f"{row_name(first)} is missing{more}; use `set_rows`", self.variable)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TableNode)
            and (self.variable, self.parents) == (other.variable, other.parents)
            and np.array_equal(self.table, other.table)
            and self.written == other.written
        )


def family_states(variable: Label, parents: Sequence[Label], scope: Scope) -> States:
    for member in (variable, *parents):
        if member not in scope.states:
            raise needs_cuts(member, variable)
    return scope.states


def needs_cuts(number: Label, variable: Label) -> NetworkError:
    return NetworkError(
        f"a table for {variable!r} needs states, but {number!r} is a number; "
        f"give {number!r} `cuts`, or {variable!r} a formula",
        variable,
    )


def normalised(table: np.ndarray, subject: Callable[[Sequence[int]], str], variable: Label) -> np.ndarray:
    """Frozen, with columns that sum to 1. `subject` starts the error for one that is too far from that."""
    with np.errstate(over="ignore"):
        sums = table.sum(axis=0)
    excess = np.abs(sums - 1)
    # Columns that are right to rounding stay as they are, so saving and loading changes no bit.
    rounding = 2 * len(table) * sys.float_info.epsilon
    if (worst := excess.max()) <= rounding:
        return frozen(table)
    if worst > COLUMN_TOLERANCE + rounding:
        column = tuple(map(int, np.unravel_index(np.argmax(excess), excess.shape)))
        raise NetworkError(
            f"{subject(column)} to {sums[column]:.6g}, not 1 (tolerance {COLUMN_TOLERANCE})", variable
        )
    return frozen(table / np.where(excess > rounding, sums, 1.0))


def is_huge(shape: Sequence[int]) -> bool:
    return math.prod(shape) > MAX_EXPANDED or len(shape) > 64


def refuse_huge(variable: Label, shape: Sequence[int]) -> None:
    if is_huge(shape):
        raise TooLargeError(
            f"with {len(shape) - 1:,} parents, the table of {variable!r} would be past the limit of "
            f"{MAX_EXPANDED:,} entries; a `noisy_or` or a `noisy_max` has no such limit"
        )


def drawn(table: np.ndarray, parents: Sequence[np.ndarray], chances: np.ndarray) -> np.ndarray:
    """Binary search down each row's column of the cumulative table; a state of probability 0 is never hit."""
    cumulative = np.cumsum(table.reshape(len(table), -1), axis=0)
    cumulative /= cumulative[-1]
    columns = np.ravel_multi_index(tuple(parents), table.shape[1:]) if parents else 0
    low = np.zeros(len(chances), np.intp)
    high = np.full(len(chances), len(table) - 1)
    for _ in range((len(table) - 1).bit_length()):
        middle = (low + high) // 2
        above = cumulative[middle, columns] <= chances
        low = np.where(above, middle + 1, low)
        high = np.where(above, high, middle)
    return low


def bequeathed(table: np.ndarray, at: int, heir: int | None) -> np.ndarray:
    """With the probability of the state `at` moved to the `heir`, if there is one."""
    if heir is not None:
        table = table.copy()
        table[heir] += table[at]
        table[at] = 0
    return table


def taken_from(table: np.ndarray, sources: Sequence[int | None], axis: int) -> np.ndarray:
    """The slices at `sources`, with NaN where there is none."""
    taken = np.take(table, [source or 0 for source in sources], axis)
    np.moveaxis(taken, axis, 0)[[source is None for source in sources]] = np.nan
    return taken
