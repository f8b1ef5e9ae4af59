"""What is known of some rows, and the parts into which that splits their unknowns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from diffbayes.formulas.expression import Input
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.numeric.learned.members import Members
from diffbayes.network.numeric.program import Known

_CELLS_AT_ONCE = 2**24  # a row may have a part for each variable, and a part has a flag for each
_FEWEST_ROWS = 16


class Parts(NamedTuple):
    """Each is an integral over some unknowns of one row. The flags are (variables, parts)."""

    rows: np.ndarray
    active: np.ndarray
    """Whose own distributions are factors of it."""
    unknown: np.ndarray
    states: np.ndarray

    def take(self, at: np.ndarray) -> "Parts":
        return Parts(self.rows[at], self.active[:, at], self.unknown[:, at], self.states[:, at])


@dataclass(frozen=True)
class Cases:
    """The arrays are (variables, rows)."""

    members: Members
    states: np.ndarray
    """-1 where unknown."""
    numbers: np.ndarray
    """NaN where unknown."""
    likelihoods: Mapping[int, np.ndarray] = field(default_factory=dict)
    """(states, rows)."""
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        members: Members,
        states: np.ndarray,
        numbers: Mapping[int, np.ndarray],
        likelihoods: Mapping[int, np.ndarray] | None = None,
    ) -> Self:
        """An interval that is named, where its number matters, becomes a likelihood."""
        values = np.full(states.shape, np.nan)
        for v, own in numbers.items():
            values[v] = own
        weights = dict(likelihoods or {})
        for v in np.flatnonzero(members.has_number).tolist():
            if (is_named := (states[v] >= 0) & np.isnan(values[v])).any():
                is_allowed = ~is_named | (np.arange(members.each[v].size)[:, None] == states[v])
                weights[v] = weights.get(v, 1.0) * is_allowed
        weights = {v: np.broadcast_to(own, (len(own), states.shape[1])) for v, own in weights.items()}
        for v, own in weights.items():
            if (
                not members.has_number[v]
                and (is_held := (np.count_nonzero(own, axis=0) == 1) & (states[v] < 0)).any()
            ):
                states[v, is_held] = own[:, is_held].argmax(axis=0)
        return cls(members, states, values, weights)

    @classmethod
    def of_known(cls, members: Members, known: Known) -> Self:
        at = members.positions
        states = np.full((len(at), 1), -1)
        numbers = {at[v]: np.array([number]) for v, number in known.numbers.items()}
        likelihoods = {at[v]: weights[:, None] for v, weights in known.weights.items()}
        for v, number in known.numbers.items():
            states[at[v]] = members.net.intervals[v].positions(np.array(number))
        cases = cls.of(members.under(known.intervened), states, numbers, likelihoods)
        return replace(cases, ranges={at[v]: ends for v, ends in known.ranges.items()})

    @classmethod
    def of_batch(cls, members: Members, batch: BatchEvidence) -> Self:
        at = members.positions
        states = np.full((len(at), len(batch.indices)), -1, np.int32)
        states[[at[v] for v in batch.variables]] = batch.indices.T
        likelihoods: dict[int, np.ndarray] = {}
        for v, weights in batch.weights:
            likelihoods[at[v]] = likelihoods.get(at[v], 1.0) * np.atleast_2d(weights).T
        for v in batch.shared.numbers:
            states[at[v]] = members.net.intervals[v].positions(batch.numbers[v])
        for v, (low, high) in batch.shared.ranges.items():
            if (seen := batch.numbers.get(v)) is not None:
                likelihoods[at[v]] = likelihoods[at[v]] * ~((seen < low) | (seen > high))
        numbers = {at[v]: own for v, own in batch.numbers.items()}
        cases = cls.of(members.under(batch.shared.do), states, numbers, likelihoods)
        return replace(cases, ranges={at[v]: ends for v, ends in batch.shared.ranges.items()})

    def __len__(self) -> int:
        return self.states.shape[1]

    def take(self, rows: slice | np.ndarray) -> Self:
        likelihoods = {v: own[:, rows] for v, own in self.likelihoods.items()}
        return replace(
            self, states=self.states[:, rows], numbers=self.numbers[:, rows], likelihoods=likelihoods
        )

    def blocks(self) -> Iterator[tuple[int, Self]]:
        """Views of so many rows as can be worked on together, each with its first row."""
        step = max(_CELLS_AT_ONCE // len(self.states) ** 2, _FEWEST_ROWS)
        return ((start, self.take(slice(start, start + step))) for start in range(0, len(self), step))

    def without_likelihood(self, v: int) -> Self:
        if v not in self.likelihoods:
            return self
        return replace(self, likelihoods={u: own for u, own in self.likelihoods.items() if u != v})

    @cached_property
    def is_known(self) -> np.ndarray:
        return np.where(self.members.has_number[:, None], ~np.isnan(self.numbers), self.states >= 0)

    @cached_property
    def is_told(self) -> np.ndarray:
        """Whether the variable, or a descendant of it, has evidence."""
        flags = self.is_known.copy()
        for v, weights in self.likelihoods.items():
            flags[v] |= (weights != 1).any(axis=0)
        flags[list(self.ranges)] = True
        return self.members.with_ancestors(flags)

    def split(self, wanted: np.ndarray | None = None) -> "Split":
        """Of the evidence and of the `wanted` cells, with their ancestors."""
        members = self.members
        relevant = self.is_told if wanted is None else self.is_told | members.with_ancestors(wanted)
        unknown = relevant & ~self.is_known
        arcs = np.array([(u, v) for v, own in enumerate(members.each) for u in own.parents], int)
        parents, children = arcs.reshape(-1, 2).T
        arc, row = np.nonzero(unknown[parents] & relevant[children])
        ends = (parents[arc] * len(self) + row, children[arc] * len(self) + row)
        links = sparse.csr_array((np.ones(len(arc), bool), ends), (unknown.size,) * 2)
        labels = connected_components(links, directed=False)[1].reshape(unknown.shape)
        return Split(self, relevant, unknown, labels)


class Split(NamedTuple):
    """The arrays are (variables, rows). Variables whose families share an unknown have the same label."""

    cases: Cases
    relevant: np.ndarray
    unknown: np.ndarray
    labels: np.ndarray

    def parts(self, wanted: np.ndarray | None = None) -> Parts:
        """Those with an unknown that is `wanted`; by default all."""
        variables, rows = np.nonzero(self.unknown if wanted is None else self.unknown & wanted)
        labels, firsts = np.unique(self.labels[variables, rows], return_index=True)
        return self._parts(rows[firsts], self.labels[:, rows[firsts]] == labels)

    def around(self, v: int, rows: np.ndarray) -> Parts:
        """For each of these rows, the part that `v` would be in if it were unknown."""
        labels = self.labels[:, rows]
        active = np.zeros(labels.shape, bool)
        for u in (v, *self.cases.members.children[v]):
            active |= (labels == labels[u]) & self.relevant[u, rows]
        parts = self._parts(rows, active)
        parts.unknown[v] = True
        return parts

    def _parts(self, rows: np.ndarray, active: np.ndarray) -> Parts:
        return Parts(rows, active, active & self.unknown[:, rows], self.cases.states[:, rows])

    def known_factors(self) -> np.ndarray:
        """The log density of each variable whose whole family is known, and 0 elsewhere."""
        cases = self.cases
        members = cases.members
        logs = np.zeros(self.labels.shape)
        for v, member in enumerate(members.each):
            if not len(rows := np.flatnonzero(cases.is_known[[v, *member.parents]].all(axis=0))):
                continue
            values = {}
            for u in member.parents:
                values[Input(members.each[u].name)] = cases.numbers[u, rows]
                values[Input(members.each[u].name, True)] = cases.states[u, rows]
            arguments = (predictor(values) for predictor in member.predictors)
            logs[v, rows] = member.log_density(cases.states[v, rows], cases.numbers[v, rows], *arguments)
            logs[v, rows] += known_likelihood(cases, v, cases.states[v, rows], rows)
        return logs


def known_likelihood(cases: Cases, v: int, states: np.ndarray, rows: np.ndarray) -> np.ndarray | float:
    """The logarithm of the soft evidence on a variable that is known too."""
    return np.log(cases.likelihoods[v][states, rows]) if v in cases.likelihoods else 0.0
