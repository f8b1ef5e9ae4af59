"""The Kalman filter and smoother, for the steps that are linear in what is unknown, with normal noise.

A belief keeps a root of its covariance, and a finding projects the noise behind it. Nothing is inverted or
subtracted from a variance, so vague priors and exact relations keep their digits.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from diffbayes.formulas.expression import Input, evaluate, substituted
from diffbayes.formulas.linear import Linear, linear
from diffbayes.inference.numeric.normal import DEPENDENT, LOG_ROOT_TWO_PI
from diffbayes.temporal.numeric.rules import AGREEMENT, Cell, Rule, seen
from diffbayes.temporal.numeric.sheet import Sheet

_KEPT_BYTES = 1 << 25


class Gaussian(NamedTuple):
    """The unknown cells of the past are `means + root @ z`, where z is standard normal."""

    cells: tuple[Cell, ...] = ()
    means: np.ndarray = np.zeros(0)
    root: np.ndarray = np.zeros((0, 0))

    def draws(self, count: int, rng: np.random.Generator) -> dict[Cell, np.ndarray]:
        values = self.means[:, None] + self.root @ rng.standard_normal((self.root.shape[1], count))
        return dict(zip(self.cells, values, strict=True))


@lru_cache(maxsize=4096)
def _linear(rule: Rule, known: tuple[Input, ...]) -> Linear | None:
    if rule.output.is_state:
        return None
    return linear(substituted(rule.expression, {each: seen(each.variable) for each in known}))


class Kalman:
    """The coefficients of a sheet's rows, with the known cells in the intercepts."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.is_linear = np.zeros(sheet.is_active.shape, bool)
        """Of the active channels."""
        self._intercepts, self._stds = np.zeros((2, *sheet.is_active.shape))
        self._slopes: dict[tuple[int, Cell], np.ndarray] = {}
        for rule, rows in sheet.rules(np.flatnonzero(sheet.is_active.any(axis=1))):
            if not rule.output.is_state and len(rows := rows[sheet.is_active[rows, rule.cell.channel]]):
                self._add(rule, rows)
        self.is_gaussian = ~((sheet.is_core & ~self.is_linear) | (sheet.is_weighed & sheet.is_core)).any(
            axis=1
        )
        """Whether a row keeps a Gaussian belief Gaussian."""
        self._arcs = list(self._slopes)
        flags = np.packbits(np.hstack([self.is_linear, sheet.is_known]), axis=1)
        used = self._stds[:, self.is_linear.any(axis=0)]
        self._keys = np.column_stack([sheet.stages, flags, used, *self._slopes.values()])
        self._updates: dict[tuple[object, ...], Update] = {}

    def _add(self, rule: Rule, rows: np.ndarray) -> None:
        given = {each: self.sheet.column(each.variable, rows) for each in rule.inputs}
        is_usable = np.ones(len(rows), bool)
        for each, values in given.items():
            if each.is_state or not each.variable.lag:
                is_linear = not each.is_state and self.is_linear[rows, each.variable.channel]
                is_usable &= ~np.isnan(values) | is_linear
        if form := _linear(rule, ()):
            groups = [(form, is_usable)]
        else:  # it may yet be linear in the numbers that a row lacks
            is_known = np.reshape([~np.isnan(x) for x in given.values()], (len(given), len(rows)))
            patterns, kinds = np.unique(is_known.T, axis=0, return_inverse=True)
            known = (tuple(each for each, flag in zip(given, own, strict=True) if flag) for own in patterns)
            forms = enumerate(_linear(rule, each) for each in known)
            groups = [(form, is_usable & (kinds.ravel() == kind)) for kind, form in forms if form]
        for form, flags in groups:
            if flags.any():
                self._set(rule, form, rows[flags], {each: x[flags] for each, x in given.items()})

    def _set(self, rule: Rule, form: Linear, rows: np.ndarray, given: dict[Input, np.ndarray]) -> None:
        channel = rule.cell.channel
        values = given | {seen(each.variable): x for each, x in given.items()}
        intercepts = evaluate(form.intercept, values)
        for each, expression in form.slopes.items():
            slopes = rule.checked(evaluate(expression, values))
            is_unknown = np.isnan(given[each])
            intercepts = intercepts + slopes * np.where(is_unknown, 0, given[each])
            if is_unknown.any():
                if (arc := (channel, each.variable)) not in self._slopes:
                    self._slopes[arc] = np.zeros(len(self._stds))
                self._slopes[arc][rows] = slopes * is_unknown
        self._intercepts[rows, channel] = rule.checked(intercepts)
        self._stds[rows, channel] = rule.checked(np.sqrt(evaluate(form.variance, values)))
        self.is_linear[rows, channel] = True

    def advanced(self, row: int, belief: Gaussian) -> tuple["Update", np.ndarray, float]:
        """With the means of the update's rows, and the log density of the findings."""
        key = self._keys[row].tobytes(), belief.cells, belief.root.tobytes()
        # Covariances do not depend on the values, so they repeat between sequences, and once they settle.
        if (update := self._updates.get(key)) is None:
            update = self._update(row, belief)
            if len(self._updates) * (4 * update.weights.nbytes + 2000) > _KEPT_BYTES:
                self._updates.clear()
            self._updates[key] = update
        intercepts = self._intercepts[row][update.channels]
        given = np.concatenate([belief.means, intercepts, self.sheet.now[row][update.found]])
        scores = update.scores @ given
        log_density = update.log_scale - 0.5 * (scores @ scores)
        if (
            len(update.ties)
            and (abs(update.ties @ given) > AGREEMENT * (abs(update.ties) @ abs(given))).any()
        ):
            log_density = -np.inf
        return update, update.weights @ given, log_density

    def _update(self, row: int, belief: Gaussian) -> "Update":
        channels = [rule.cell.channel for rule in self.sheet.active(row, self.is_linear)]
        cells = [*belief.cells, *map(Cell, channels)]
        places = {cell: at for at, cell in enumerate(cells)}
        slopes = np.zeros((len(cells), len(cells)))
        own = self._keys[row, self._keys.shape[1] - len(self._arcs) :]
        for at in np.flatnonzero(own).tolist():
            channel, parent = self._arcs[at]
            slopes[places[Cell(channel)], places[parent]] = own[at]
        is_found = [not lag and self.sheet.is_known[row, channel] for channel, lag in cells]
        carried = set(self.sheet.model.carried)
        kept = sorted(
            (Cell(channel, lag + 1), at)
            for at, (channel, lag) in enumerate(cells)
            if not is_found[at] and (channel, lag + 1) in carried
        )
        stds = self._stds[row, channels]
        return Update(belief.root, np.array(channels, np.intp), slopes, stds, np.flatnonzero(is_found), kept)


class Update:
    """One step, as linear maps of the past's means, the intercepts and the findings.

    Its rows are the past's cells, the step's `channels`, and the z behind the past.
    """

    def __init__(
        self,
        past: np.ndarray,
        channels: np.ndarray,
        slopes: np.ndarray,
        stds: np.ndarray,
        found: np.ndarray,
        kept: list[tuple[Cell, int]],
    ) -> None:
        before, noises = past.shape
        count = len(slopes)
        self.channels = channels
        self.found = channels[found - before]
        self._own = slice(before, count)
        self.weights = np.zeros((count + noises, count + len(found)))
        spread = self.weights[:count, :count]
        np.fill_diagonal(spread, 1)
        for at in range(before, count):
            spread[at] += slopes[at, :at] @ spread[:at]
        root = np.eye(count + noises, noises + len(stds), -count)
        root[:count, :noises] = spread[:, :before] @ past
        root[:count, noises:] = spread[:, before:] * stds
        sizes = abs(spread) @ np.append(_lengths(past), stds)
        self._condition(root, found, stds[found - before] > 0, sizes)
        self.stds = _lengths(root[self._own])
        self._cells = tuple(cell for cell, _ in kept)
        self._kept = np.array([at for _, at in kept], np.intp)
        basis, self._root = _compressed(root[self._kept])
        self._onward = root[before:] @ basis  # by the z of the next belief
        self._rest = root[before:] - self._onward @ basis.T
        self._smoothed: tuple[bytes, np.ndarray, np.ndarray] | None = None

    def _condition(
        self, root: np.ndarray, found: np.ndarray, is_noisy: np.ndarray, sizes: np.ndarray
    ) -> None:
        scores = []
        ties = []
        self.log_scale = 0.0
        for serial, at in enumerate(found.tolist()):
            surprise = -self.weights[at]
            surprise[len(sizes) + serial] += 1
            spread = np.sqrt(root[at] @ root[at])
            if not (is_noisy[serial] or spread > DEPENDENT * sizes[at]):
                ties.append(surprise)
                continue
            scores.append(surprise / spread)
            self.log_scale -= np.log(spread) + LOG_ROOT_TWO_PI
            direction = root[at] / spread
            loadings = (root @ direction)[:, None]
            self.weights += loadings * scores[-1]
            root -= loadings * direction
        if not is_noisy.all():
            root[np.flatnonzero(_lengths(root[: len(sizes)]) <= DEPENDENT * sizes)] = 0
        self.scores = np.reshape(scores, (len(scores), self.weights.shape[1]))
        self.ties = np.reshape(ties, (len(ties), self.weights.shape[1]))
        """Of the findings that the others fix: what must be zero."""

    def own(self, means: np.ndarray) -> np.ndarray:
        return means[self._own]

    def belief(self, means: np.ndarray) -> Gaussian:
        return Gaussian(self._cells, means[self._kept], self._root)

    def smoothed(self, means: np.ndarray, later: Gaussian) -> tuple[np.ndarray, np.ndarray, Gaussian]:
        """From what later rows say of the next belief's z: the step's means and stds, and its own z."""
        count = len(self.channels)
        if self._smoothed is None or self._smoothed[0] != later.root.tobytes():
            root = np.hstack([self._onward @ later.root, self._rest])
            self._smoothed = later.root.tobytes(), _lengths(root[:count]), _compressed(root[count:])[1]
        means = means[self._own.start :] + self._onward @ later.means
        return means[:count], self._smoothed[1], Gaussian((), means[count:], self._smoothed[2])

    def untold(self) -> Gaussian:
        """The next belief's z, where no rows follow."""
        return Gaussian((), np.zeros(self._root.shape[1]), np.eye(self._root.shape[1]))


def _lengths(root: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", root, root))


def _compressed(root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis of its noise, and itself in that basis: triangular, with a positive diagonal."""
    basis, upper = np.linalg.qr(root.T)
    signs = np.where(upper.diagonal() < 0, -1.0, 1.0)
    return basis * signs, upper.T * signs
