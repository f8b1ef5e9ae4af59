"""Missing cells in a search: structural EM (Friedman, 1998), with expectations from Gibbs sampling."""

import math

import numpy as np

from diffbayes.inference.blanket import given_blanket
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.network.nodes.table import TableNode

_COPIES = 4
_MAX_ROWS = 100_000  # beyond this, the noise of a single draw no longer matters
_SWEEPS = 8
_ERROR_LEFT = 0.02


class Completion:
    """`copies` of each row, in which missing cells are drawn given the rest of the row."""

    def __init__(self, rows: CodedRows, rng: np.random.Generator) -> None:
        self._rng, is_incomplete = rng, rows.states.min(axis=0, initial=0) < 0
        if not is_incomplete.any():
            self.rows, self.copies, self.missing, self.rounds = rows, 1, {}, 1
            return
        # Each round shrinks the error by about the share of the rows in which a pair lacks a value.
        share = max(rows.weights[line < 0].sum() for line in rows.states) / rows.weights.sum()
        self.rounds = math.ceil(math.log(_ERROR_LEFT) / math.log(min(2 * share, 0.5)))
        has_room = _COPIES * rows.weights[is_incomplete].sum() <= _MAX_ROWS
        self.copies = _COPIES if has_room and self.rounds > 1 else 1
        # A row that stands for several gets a draw for each, as long as there is room.
        weights, most = rows.weights * self.copies, max(self.copies, 10 * _MAX_ROWS // is_incomplete.sum())
        repeats = np.where(is_incomplete, np.ceil(weights).clip(1, most), 1).astype(np.int64)
        self.rows = CodedRows(rows.states.repeat(repeats, 1), rows.sizes, (weights / repeats).repeat(repeats))
        self.missing = {
            v: np.flatnonzero(line < 0) for v, line in enumerate(self.rows.states) if line.min() < 0
        }
        self._frequencies = [family_counts(rows, [v]) + 1 / size for v, size in enumerate(rows.sizes)]
        for v, at in self.missing.items():
            self._draw(v, np.broadcast_to(self._frequencies[v], (len(at), rows.sizes[v])))

    def redraw(self, parents: Parents) -> None:
        """Draw the missing cells again under this graph, whose tables follow the draws."""
        scopes = [(v, *own) for v, own in enumerate(parents)]
        holders: Parents = [[] for _ in parents]
        for scope in scopes:
            for u in scope:
                holders[u].append(scope[0])
        for _ in range(_SWEEPS if self.missing else 0):
            factors = [(scope, TableNode(scope[0], scope[1:], self._table(scope))) for scope in scopes]
            for v, at in self.missing.items():
                self._draw(v, given_blanket(v, (factors[u] for u in holders[v]), self.rows.states, at))

    def _table(self, scope: tuple[int, ...]) -> np.ndarray:
        prior = self._frequencies[scope[0]] / self._frequencies[scope[0]].sum()
        counts = family_counts(self.rows, scope) / self.copies + prior.reshape(-1, *[1] * (len(scope) - 1))
        return counts / counts.sum(axis=0)

    def _draw(self, variable: int, odds: np.ndarray) -> None:
        below = odds.cumsum(axis=1)
        chances = self._rng.random((len(odds), 1)) * below[:, -1:]
        self.rows.states[variable, self.missing[variable]] = (below[:, :-1] <= chances).sum(axis=1)
