"""Missing cells in a search: structural EM (Friedman, 1998), with expectations from Gibbs sampling."""

import math
from collections.abc import Sequence

import numpy as np

from diffbayes.data.information import dependence
from diffbayes.data.rows import Rows, intervened, natural
from diffbayes.graph.dag import DAG
from diffbayes.inference.blanket import given_blanket
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.information import X_LOG_X, information
from diffbayes.kernels.rows import CodedRows
from diffbayes.learning.structure.deadline import Deadline
from diffbayes.learning.structure.knowledge import Parents
from diffbayes.learning.structure.scores import Score
from diffbayes.network.nodes.table import TableNode

_COPIES = 4
_MAX_ROWS = 100_000  # beyond this, the noise of a single draw no longer matters
_SWEEPS = 8
_ERROR_LEFT = 0.02


def rounds_for(rows: CodedRows) -> int:
    """Each round of EM shrinks the error by about the share of the rows in which a pair lacks a value."""
    share = _missing_share(rows)
    return math.ceil(math.log(_ERROR_LEFT) / math.log(min(2 * share, 0.5))) if share else 1


def _missing_share(rows: CodedRows) -> float:
    """Of the column that has the most gaps."""
    return max((rows.weights[line < 0].sum() for line in rows.states), default=0) / rows.weights.sum()


class Completion:
    """`copies` of each row, in which missing cells are drawn given the rest of the row."""

    def __init__(self, rows: CodedRows, rng: np.random.Generator) -> None:
        self._rng = rng
        is_incomplete = rows.states.min(axis=0, initial=0) < 0
        if not is_incomplete.any():
            self.rows = rows
            self.copies = 1
            self.missing = {}
            self.rounds = 1
            return
        self.rounds = rounds_for(rows)
        has_room = _COPIES * rows.weights[is_incomplete].sum() <= _MAX_ROWS
        self.copies = _COPIES if has_room and self.rounds > 1 else 1
        # A row that stands for several gets a draw for each, as long as there is room.
        weights = rows.weights * self.copies
        most = max(self.copies, 10 * _MAX_ROWS // is_incomplete.sum())
        repeats = np.where(is_incomplete, np.ceil(weights).clip(1, most), 1).astype(np.int64)
        flags = {v: own.repeat(repeats) for v, own in intervened(rows).items()}
        # Whether a variable was set is one more parent of it, which has a line after those of the variables.
        self._states = np.vstack([rows.states.repeat(repeats, 1), *flags.values()])
        self._switches = {v: len(rows.sizes) + at for at, v in enumerate(flags)}
        weights = (weights / repeats).repeat(repeats)
        self.rows = Rows(self._states[: len(rows.sizes)], rows.sizes, weights, {}, flags)
        self.missing = {
            v: np.flatnonzero(line < 0) for v, line in enumerate(self.rows.states) if line.min() < 0
        }
        self._frequencies = [family_counts(rows, [v]) + 1 / size for v, size in enumerate(rows.sizes)]
        self._observed = rows
        self._is_drawn = False

    def redraw(self, parents: Parents, deadline: Deadline) -> None:
        """Draw the missing cells again under this graph, whose tables follow the draws.

        The first tables are from the observed cells alone. Draws from less would water every arc down.
        """
        if not self.missing:
            return
        scopes = [(v, *own) for v, own in enumerate(parents)]
        holders: Parents = [[] for _ in parents]
        for scope in scopes:
            for u in scope:
                holders[u].append(scope[0])
        # Tables that lag behind the rows would ask for arcs. A sweep leaves the missing share of their error.
        first = np.clip(round(4 / (1.01 - _missing_share(self._observed))), _SWEEPS, 5 * _SWEEPS)
        for sweep in range(_SWEEPS if self._is_drawn else first):
            if sweep >= _SWEEPS and deadline.is_past():
                break
            if self._is_drawn or sweep >= _SWEEPS // 2:
                factors = [self._factor(scope, self.rows, self.copies) for scope in scopes]
            elif not sweep:
                factors = [self._factor(scope, self._observed, 1) for scope in scopes]
                for v in filter(self.missing.__contains__, DAG(dict(enumerate(parents))).order):
                    self._draw(v, given_blanket(v, [factors[v]], self._states, self.missing[v]))
            for v, at in self.missing.items():
                self._draw(v, given_blanket(v, (factors[u] for u in holders[v]), self._states, at))
        self._is_drawn = True

    def _factor(
        self, scope: tuple[int, ...], rows: CodedRows, copies: int
    ) -> tuple[Sequence[int], TableNode]:
        prior = self._frequencies[scope[0]] / self._frequencies[scope[0]].sum()
        prior = prior.reshape(-1, *[1] * (len(scope) - 1))
        counts = family_counts(natural(rows, scope[0]), scope) / copies + prior
        if scope[0] in self._switches:
            counts = np.stack(np.broadcast_arrays(counts, prior), axis=-1)
            scope = (*scope, self._switches[scope[0]])
        return scope, TableNode(scope[0], scope[1:], counts / counts.sum(axis=0))

    def _draw(self, variable: int, odds: np.ndarray) -> None:
        below = odds.cumsum(axis=1)
        chances = self._rng.random((len(odds), 1)) * below[:, -1:]
        self.rows.states[variable, self.missing[variable]] = (below[:, :-1] <= chances).sum(axis=1)


def joined_by_pairs(rows: CodedRows, parents: Parents, score: Score) -> Parents:
    """The graph with its parts joined by the best pairs, each judged on the rows that have both (Prim)."""
    count = len(parents)
    joined = [list(own) for own in parents]
    strengths = np.full(count, -np.inf)  # of each variable's best link to those that are placed
    partners = np.zeros(count, np.int64)
    v = 0
    left = np.arange(1, count)
    while len(left):
        nats, freedom = information(rows.states, rows.sizes, rows.weights, v, left, left[:0], X_LOG_X)
        links = np.round(nats - freedom / 2, 6)  # less what chance gives
        links[[u in parents[v] or v in parents[u] for u in left.tolist()]] = np.inf
        partners[left[links > strengths[left]]] = v
        strengths[left] = np.maximum(strengths[left], links)
        v = int(left[strengths[left].argmax()])
        left = left[left != v]
        if 0 < strengths[v] < np.inf and _pays(rows, int(partners[v]), v, score):
            joined[v].append(int(partners[v]))
    return joined


def _pays(rows: CodedRows, one: int, other: int, score: Score) -> bool:
    counts = family_counts(rows, [one, other])
    total = counts.sum()
    gain = dependence(rows, one, other, ())[0] / 2 - score.arc_cost(len(rows.sizes), total)
    for sign, own in ((-1, counts), (1, counts.sum(axis=0)), (1, counts.sum(axis=1))):
        gain += (
            sign * score.costs(total, own.ndim, np.array([own.size]), np.array([np.count_nonzero(own)]))[0]
        )
    return bool(gain > 0)
