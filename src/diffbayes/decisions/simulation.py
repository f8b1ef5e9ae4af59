"""A diagram whose grids would be too wide, as situations counted from draws in which decisions are random."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from diffbayes.decisions.situation import Number, Question, Situation
from diffbayes.decisions.solver import Solved, Version, solve
from diffbayes.errors import TooLargeError, listed
from diffbayes.formulas.expression import Input
from diffbayes.inference.numeric.answer import MEAN_TOLERANCE, replicated
from diffbayes.inference.numeric.known import known_of
from diffbayes.inference.numeric.sampling import Values, draws
from diffbayes.inference.numeric.solver import Solver
from diffbayes.network import Label
from diffbayes.network.numeric.grid import Grid

_PARTS = 12  # independent samples, whose spread gives the errors
_DRAWS = 50_000  # in a batch
_EFFORT = 100_000_000  # values drawn, after which an answer stays unsettled
_MOST_CASES = 512  # joint states of the decisions and of what they see, so that each gets enough draws
_SCORES = np.linspace(-3, 3, 31)  # the quantiles at which a number is cut
_WIDENED = 1.0  # of a row's draws, on average
_WIDTH = 3.0  # of those, in standard deviations
_FARTHEST = 7.5
_DOMINANT = 0.1  # the share of the variance that one draw may have, if the spread is to be trusted


def simulated(question: Question, outline: Situation, seen: Sequence[Label]) -> Solved:
    """Of all that the decisions see, only `seen` matters. It draws until the expected utility settles."""
    simulation = _Simulation(question, outline, seen)
    size = _PARTS * _DRAWS * len(question.diagram.variables)
    for _ in range(max(_EFFORT // size, 1)):
        found = simulation.continued()
        if found.error([version.strategy.value for version in found.versions]) <= found.tolerance:
            break
    return found


class _Simulation:
    def __init__(self, question: Question, outline: Situation, seen: Sequence[Label]) -> None:
        diagram = question.diagram
        self._question = question
        self._solver = Solver(diagram._with_utilities, question.limits, 0)
        self._rng = np.random.default_rng(0)
        known = {
            d: tuple(Number(v) if v in diagram._numbers else v for v in own if v in seen)
            for d, own in outline.known.items()
        }
        self._order = order = list(dict.fromkeys(v for d, own in known.items() for v in (*own, d)))
        self._noisy: set[Input] = set()
        trial, _ = self._drawn(widened=0)
        self._grids = {v: _grid(trial[Input(v.variable)]) for v in order if isinstance(v, Number)}
        sizes = {**outline.sizes, **{v: len(grid) for v, grid in self._grids.items()}}
        if (cases := math.prod(sizes[v] for v in order)) > _MOST_CASES:
            names = listed([v.variable if isinstance(v, Number) else v for v in order])
            raise TooLargeError(
                f"the formulas are too entangled for grids, and {names} have too many cases to simulate",
                "Let the decisions see less, or give some of it as evidence.",
            )
        made = {d: at for d, at in outline.observed.items() if d in diagram.decisions}
        self._outline = replace(outline, sizes=sizes, observed=made, known=known)
        self._sums = np.zeros((_PARTS, 1 + len(outline.utilities), cases))
        """For each part and case: the count of draws, and then the sum of each utility."""
        self._squares: list[tuple[float, float, float]] = []
        """Of each batch: the utility's squared deviations; then, weighted again, their sum and largest."""

    def continued(self) -> Solved:
        """With one more batch of draws in each part."""
        for sums in self._sums:
            values, weights = self._drawn(widened=min(_WIDENED / max(len(self._noisy), 1), 0.25))
            cases = np.zeros(_DRAWS, np.intp)
            for v in self._order:
                cases = cases * self._outline.sizes[v] + self._states(v, values)
            amounts = [self._amounts(u, values) for u in self._outline.utilities]
            sums += [np.bincount(cases, weights * own, sums.shape[1]) for own in (1, *amounts)]
            squares = weights * (sum(amounts) - np.average(sum(amounts), weights=weights)) ** 2
            self._squares.append((squares.sum(), (weights * squares).sum(), (weights * squares).max()))
        situations = map(self._counted, (self._sums.sum(axis=0), *self._sums))
        totals, weighted, largest = np.array(self._squares).T
        return Solved(
            [Version(situation, solve(situation), self._grids) for situation in situations],
            replicated,
            MEAN_TOLERANCE * math.sqrt(totals.mean() / _DRAWS),
            bool(largest.max() <= _DOMINANT * weighted.sum()),
            best=0,
        )

    def _drawn(self, widened: float) -> tuple[Values, np.ndarray]:
        """That share of the noise is wider, so that rare events are seen. The weights undo that."""
        weights = np.ones(_DRAWS)

        def noise(v: Input) -> np.ndarray:
            scores = self._rng.standard_normal(_DRAWS)
            if v.variable not in self._question.diagram.decisions:
                self._noisy.add(v)
                scores[self._rng.random(_DRAWS) < widened] *= _WIDTH
                scores = scores.clip(-_FARTHEST, _FARTHEST)
                weights[:] /= 1 - widened + widened / _WIDTH * np.exp(scores**2 * (1 - _WIDTH**-2) / 2)
            return scores

        if (values := draws(self._solver, known_of(self._question.case), _DRAWS, self._rng, noise)) is None:
            raise self._question.case.impossible()
        return values, weights

    def _states(self, v: Label, values: Values) -> np.ndarray:
        if not isinstance(v, Number):
            return values[Input(v, True)].astype(np.intp)
        grid = self._grids[v]
        numbers = values[Input(v.variable)]
        cells = np.searchsorted(grid.inner, numbers, "right").clip(1, grid.intervals - 2)
        atoms = grid.intervals + np.searchsorted(grid.atoms, numbers)
        return np.where(np.isin(numbers, grid.atoms), atoms, cells)

    def _amounts(self, u: Label, values: Values) -> np.ndarray:
        diagram = self._question.diagram
        if u in diagram.formulas:
            return diagram.weights[u] * values[Input(u)]
        parents, table = self._outline.utilities[u]
        return np.broadcast_to(table[tuple(self._states(v, values) for v in parents)], _DRAWS)

    def _counted(self, sums: np.ndarray) -> Situation:
        """Each variable depends on all before it, and each utility on all."""
        outline = self._outline
        order = tuple(self._order)
        counts, *amounts = sums.reshape(len(sums), *(outline.sizes[v] for v in order))
        parents: dict[Label, tuple[Label, ...]] = dict.fromkeys([*outline.observed, *outline.known], ())
        factors = {}
        for at, v in enumerate(order):
            if v not in outline.known:
                joint = counts.sum(axis=tuple(range(at + 1, len(order))))
                joint = joint + (joint.sum(axis=-1, keepdims=True) == 0)
                parents[v] = order[:at]
                factors[v] = [(order[: at + 1], joint / joint.sum(axis=-1, keepdims=True))]
        utilities = {
            u: (order, np.where(counts > 0, own / np.maximum(counts, 1e-300), own.sum() / counts.sum()))
            for u, own in zip(outline.utilities, amounts, strict=True)
        }
        return replace(outline, parents=parents, factors=factors, utilities=utilities)


def _grid(numbers: np.ndarray) -> Grid:
    """A value that is more than one quantile is an atom."""
    quantiles, counts = np.unique(np.quantile(numbers, ndtr(_SCORES), method="lower"), return_counts=True)
    whole = bool((numbers == numbers.round()).all())
    grid = Grid(atoms=quantiles[:0] if whole else quantiles[counts > 1], whole=whole)
    return grid.with_inner(np.append(quantiles, [numbers.min() - 1, numbers.max() + 1]))
