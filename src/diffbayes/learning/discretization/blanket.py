"""The best cuts of a variable against its Markov blanket (Chen, Wheeler and Kochenderfer, 2017).

The variable comes in fine bins, its atoms, and dynamic programming merges them. Likelihoods under different
cuts compare as densities of ranks, so what counts is the score's gain over the same variables without arcs.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from diffbayes.data.bins import quantile_positions
from diffbayes.data.rows import natural
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.information import X_LOG_X
from diffbayes.kernels.learning.merging import blanket_contexts, entropy_changes
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.scores import Score, largest_table, tabled

_MAX_BINS = 32


class _Family(NamedTuple):
    child: int
    told: list[int]  # the variables that the bins tell of
    known: list[int]  # those that are known anyway


class Binning:
    """Rows in which the `free` variables are atoms, and the atoms at which their present bins start."""

    def __init__(self, atoms: CodedRows, free: Sequence[int]) -> None:
        self._atoms = atoms
        self._even = {v: cache(partial(quantile_positions, family_counts(atoms, [v]))) for v in free}
        self._first = _first_bins(atoms.weights.sum())
        self.starts = {v: self._even[v](self._first) for v in free}
        self.rows = atoms.recoded({v: self.codes(v) for v in free})

    @property
    def cost(self) -> float:
        """The nats that it takes to say which cuts these are. Quantiles take none."""
        return sum(
            _cut_costs(self._atoms.sizes[v])[len(starts)]
            for v, starts in self.starts.items()
            if not np.array_equal(starts, self._even[v](len(starts) + 1))
        )

    def recut(self, parents: Parents, score: Score, variables: Iterable[int] | None = None) -> None:
        """Each free variable, or some, in turn. One that tells nothing of others gets its first bins."""
        self.rows = replace(self.rows, states=self.rows.states.copy(), sizes=self.rows.sizes.copy())
        for v in self.starts if variables is None else variables:
            families = [
                _Family(u, [u], [p for p in own if p != v]) for u, own in enumerate(parents) if v in own
            ]
            families = [_Family(v, parents[v], []), *families] if parents[v] else families
            starts = self._best_starts(v, families, score)
            self.starts[v] = starts if len(starts) else self._even[v](self._first)
            self.rows.states[v] = np.append(self.codes(v), -1)[self._atoms.states[v]]
            self.rows.sizes[v] = len(self.starts[v]) + 1

    def worth_tables(self, parents: Parents) -> Parents:
        """Without the families that would have more cells than there are rows."""
        return tabled(parents, self.rows.sizes.tolist(), self.rows.weights.sum())

    def codes(self, variable: int) -> np.ndarray:
        """The bin of each atom."""
        return np.searchsorted(self.starts[variable], np.arange(self._atoms.sizes[variable]), "right")

    def _best_starts(self, v: int, families: list[_Family], score: Score) -> np.ndarray:
        """Among the quantiles and the likeliest cuts of each number."""
        rows = self.rows
        states = self._atoms.states[v]
        atoms = int(self._atoms.sizes[v])
        gains = np.zeros((atoms, atoms + 1))
        terms = []
        for child, told, known in families:
            for sign, members in ((1, [*known, *told]), (-1, known)):
                cells = math.prod(rows.sizes[members].tolist())
                contexts = blanket_contexts(
                    rows.states, rows.sizes, np.array(members, int), np.array(told, int)
                )
                if cells > len(rows):
                    contexts = np.unique(np.append(contexts, -1), return_inverse=True)[1][:-1] - 1
                (sums, used), total = _span_sums(states, atoms, contexts, natural(rows, child).weights)
                gains += sign * sums
                terms += [(sign, total, len(members) + 1, cells, used)] if total else []

        gains = np.round(gains, 6)
        most = min(atoms, _MAX_BINS)
        options = [*map(self._even[v], range(1, most + 1)), *_best_partitions(gains, most)]
        bins = np.array([len(starts) + 1 for starts in options])
        firsts = np.concatenate([np.append(0, starts) for starts in options])
        spans = firsts, np.concatenate([np.append(starts, atoms) for starts in options])
        owners = np.repeat(range(len(bins)), bins)
        scores = np.bincount(owners, gains[spans])
        scores[most:] -= _cut_costs(atoms)[:most]
        for sign, total, members_count, cells, used in terms:
            scores -= sign * score.costs(total, members_count, cells * bins, np.bincount(owners, used[spans]))
            scores[cells * bins > max(largest_table(total), cells * rows.sizes[v])] = -np.inf
        return options[int(np.round(scores, 5).argmax())]


def _first_bins(rows: float) -> int:
    """As many bins as a family of three variables can fill."""
    return int(np.clip(round(rows ** (1 / 5)), 2, _MAX_BINS))


def _cut_costs(atoms: int) -> np.ndarray:
    cuts = np.arange(atoms)
    return gammaln(atoms) - gammaln(cuts + 1) - gammaln(atoms - cuts)


def _span_sums(
    atoms: np.ndarray, count: int, contexts: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """(2, i, j) sums over the contexts in the atoms from i to before j, and the weight of the rows counted.

    The first is of n log n, and the second counts the contexts that occur.
    """
    counts = np.zeros((max(contexts.max() + 1, 1), count))
    changes = entropy_changes(counts, atoms, contexts, weights, X_LOG_X)
    return changes.cumsum(axis=1).cumsum(axis=2)[:, :-1], float(counts.sum())


def _best_partitions(gains: np.ndarray, most: int) -> list[np.ndarray]:
    """For each number of bins up to `most`: where those but the first start."""
    atoms = len(gains)
    gains = np.where(np.arange(atoms)[:, None] < np.arange(atoms + 1), gains, -np.inf)
    best = gains[0]  # by where the last bin ends, as are the next two
    choices = []
    partitions = [np.empty(0, np.int64)]
    for _ in range(most - 1):
        options = best[:-1, None] + gains
        best = options.max(axis=0)
        starts = [atoms]
        choices.append(options.argmax(axis=0))
        for choice in reversed(choices):
            starts.append(choice[starts[-1]])
        partitions.append(np.array(starts[:0:-1], np.int64))
    return partitions
