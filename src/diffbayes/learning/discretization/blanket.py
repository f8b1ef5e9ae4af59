"""The best cuts of a variable against its Markov blanket (Chen, Wheeler and Kochenderfer, 2017).

The variable comes in fine bins, its atoms, and dynamic programming merges them. Likelihoods under different
cuts compare as densities of ranks, so what counts is the score's gain over the same variables without arcs.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import gammaln

from diffbayes.data.counts import add_counts, extend_contexts, family_counts
from diffbayes.data.information import X_LOG_X, x_log_x
from diffbayes.data.rows import CodedRows
from diffbayes.learning.discretization.unsupervised import quantile_positions
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.scores import MAX_TABLE_ENTRIES, Score
from diffbayes.runtime.jit import kernel

_MAX_BINS = 32


class Binning:
    """Rows in which the `free` variables are atoms, and the atoms at which their present bins start."""

    def __init__(self, atoms: CodedRows, free: Sequence[int], bins: int | None = None) -> None:
        """It starts with `bins` of like weight."""
        bins = bins or first_bins(atoms.weights.sum())
        self._atoms = atoms
        self._first = {v: quantile_positions(family_counts(atoms, [v]), bins) for v in free}
        self.starts = dict(self._first)
        self.rows = atoms.recoded({v: self.codes(v) for v in free})

    @property
    def cost(self) -> float:
        """The nats that it takes to say which cuts these are."""
        return sum(_cut_costs(self._atoms.sizes[v])[len(starts)] for v, starts in self.starts.items())

    def recut(self, parents: Parents, score: Score) -> None:
        """Each free variable in turn. One that tells nothing of its neighbours gets its first bins back."""
        self.rows = replace(self.rows, states=self.rows.states.copy(), sizes=self.rows.sizes.copy())
        for v in self.starts:
            # In each family: the variables that the bins tell of, and those that are known anyway.
            families = [([u], [p for p in own if p != v]) for u, own in enumerate(parents) if v in own]
            starts = self._best_starts(v, [(parents[v], []), *families] if parents[v] else families, score)
            self.starts[v] = starts if len(starts) else self._first[v]
            self.rows.states[v] = np.append(self.codes(v), -1)[self._atoms.states[v]]
            self.rows.sizes[v] = len(self.starts[v]) + 1

    def codes(self, variable: int) -> np.ndarray:
        """The bin of each atom."""
        return np.searchsorted(self.starts[variable], np.arange(self._atoms.sizes[variable]), "right")

    def _best_starts(self, v: int, families: list[tuple[list[int], list[int]]], score: Score) -> np.ndarray:
        rows, atoms = self.rows, int(self._atoms.sizes[v])
        bins, total = np.arange(1, min(atoms, _MAX_BINS) + 1), rows.weights.sum()
        gains, costs = np.zeros((atoms, atoms + 1)), _cut_costs(atoms)[: len(bins)]
        for told, known in families:
            for sign, members in ((1, [*known, *told]), (-1, known)):
                cells = math.prod(rows.sizes[members].tolist())
                contexts = _contexts(rows.states, rows.sizes, np.array(members, int), np.array(told, int))
                if cells > len(rows):
                    contexts = np.unique(np.append(contexts, -1), return_inverse=True)[1][:-1] - 1
                _add_gains(gains, sign, self._atoms.states[v], contexts, rows.weights, X_LOG_X)
                costs += sign * score.complexity(total, cells * bins)
                costs[cells * bins > max(MAX_TABLE_ENTRIES, cells * rows.sizes[v])] = np.inf
        return _best_partition(gains, costs)


def first_bins(rows: float) -> int:
    """As many bins as a family of three variables can fill."""
    return int(np.clip(round(rows ** (1 / 5)), 2, _MAX_BINS))


def _cut_costs(atoms: int) -> np.ndarray:
    cuts = np.arange(atoms)
    return gammaln(atoms) - gammaln(cuts + 1) - gammaln(atoms - cuts)


@kernel
def _contexts(states: np.ndarray, sizes: np.ndarray, members: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """The joint state of `members` in each row that has the `needed` variables too."""
    contexts = np.zeros(states.shape[1], np.int64)
    for member in members:
        extend_contexts(contexts, states[member], sizes[member])
    for member in needed:
        for row in range(len(contexts)):
            contexts[row] = contexts[row] if states[member, row] >= 0 else -1
    return contexts


@kernel
def _add_gains(
    gains: np.ndarray,
    sign: int,
    atoms: np.ndarray,
    contexts: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
) -> None:
    """To `gains[i, j]`, the sum of n log n over the contexts' counts in the atoms from i to before j."""
    count, width = len(gains), 1
    for context in contexts:
        width = max(width, context + 1)
    counts = np.zeros(width * count)
    add_counts(counts, contexts, atoms, count, weights)
    for context in range(width):
        line = counts[context * count : (context + 1) * count]
        for first in range(count):
            total, term = 0.0, 0.0
            for last in range(first, count):
                if line[last] > 0:
                    total += line[last]
                    term = sign * x_log_x(total, table)
                gains[first, last + 1] += term


def _best_partition(gains: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Where the bins but the first start, when k + 1 bins cost `costs[k]`."""
    atoms = len(gains)
    gains = np.where(np.arange(atoms)[:, None] < np.arange(atoms + 1), np.round(gains, 6), -np.inf)
    best, choices = [gains[0]], []  # by the number of cuts, and by where the last bin ends
    for _ in costs[1:]:
        options = best[-1][:-1, None] + gains
        best.append(options.max(axis=0))
        choices.append(options.argmax(axis=0))
    starts = [atoms]
    for cuts in reversed(range(int(np.argmax(np.array(best)[:, -1] - costs)))):
        starts.append(choices[cuts][starts[-1]])
    return np.array(starts[:0:-1], np.int64)
