"""The answers to queries on a network with numbers. They keep its numbers, and bin them on demand."""

import math
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from diffbayes.inference.evidence import Evidence
from diffbayes.inference.figures import Figure, as_intervals
from diffbayes.inference.numeric.answer import PROBABILITY_TOLERANCE, Answer, Estimate, Marginal
from diffbayes.inference.results import ComputedBatch, Posterior
from diffbayes.network import Label, Network

if TYPE_CHECKING:
    import pandas as pd

Focus = Callable[[Label, float], Marginal | None]
"""A variable's posterior again, on grids that also serve its tail beyond a value."""

_TRIES = {"cdf": 1, "quantile": 3}  # a quantile may move away from where its grids were aimed
_NO_VALUES = np.empty(0)


class NumericPosterior(Posterior):
    _is_numeric = True

    def __init__(
        self, case: Evidence, spans: dict[Label, slice], answer: Answer, focus: Focus | None = None
    ) -> None:
        super().__init__(
            case.net,
            spans,
            _NO_VALUES,
            float(answer.log_evidence.value),
            case.observed,
            case.numbers,
            ranges=case.ranges,
            case=case,
        )
        self._answer = answer
        self._focus = focus
        self._binned: dict[Label, Estimate] = {}

    def _probabilities(self, name: Label) -> Estimate:
        v = self._target(name)
        if v in self._answer.states and (v not in self.net._numeric or v not in self._answer.numbers):
            return self._answer.states[v]
        if v not in self._binned:
            intervals = self.net.intervals[v]
            if v in self._numbers or intervals.quantiles is None:
                self._binned[v] = self._marginal(v).binned(intervals.cuts, intervals.right_closed)
            else:
                self._binned[v] = self._marginal(v).binned(intervals.borders[1:-1], right_closed=False)
        return self._binned[v]

    def _marginal(self, v: Label) -> Marginal:
        return Marginal.known(self._numbers[v]) if v in self._numbers else self._answer.numbers[v]

    def array(self, variable: Label) -> np.ndarray:
        return self._probabilities(variable).value

    def _errors(self, variable: Label) -> np.ndarray:
        return self._probabilities(variable).error

    @property
    def exact(self) -> bool:
        return self._answer.is_exact

    @property
    def reliable(self) -> bool:
        return self._answer.is_reliable

    def unsettled_variables(self) -> list[Label]:
        """The targets whose errors stayed above the tolerances."""
        return [] if self.exact else [v for v, miss in self._answer.misses().items() if not miss <= 1]

    @cached_property
    def settled(self) -> bool:
        return self.reliable and not self.unsettled_variables()

    @property
    def log_evidence_bounds(self) -> tuple[float, float]:
        error = float(self._answer.log_evidence.error)
        return self.log_evidence - error, self.log_evidence + error

    def _estimate(
        self, variable: Label, figure: Figure, *, is_quiet: bool = False, is_refined: bool = True
    ) -> tuple[float, float]:
        if variable not in self._answer.numbers:
            return super()._estimate(variable, figure)
        marginal = self._marginal(variable)
        figure = figure.checked(self.net.intervals[variable])
        found, miss = _judged(marginal, figure, self.exact or marginal.is_rough)
        is_extreme = figure.kind == "quantile" and figure.at in (0, 1)
        for _ in range(_TRIES.get(figure.kind, 0) if is_refined and not is_extreme else 0):
            value = figure.at if figure.kind == "cdf" else found.value
            if miss <= 1 or not self._focus or (finer := self._focus(variable, float(value))) is None:
                break
            found, miss = min((found, miss), _judged(finer, figure, False), key=lambda pair: pair[1])
        if not (miss <= 1 or is_quiet):
            advice = (
                ", and may not exist"
                if found.error == math.inf and figure.at is None
                else f": its error is {found.error:.2g}"
            )
            warnings.warn(
                f"the {figure} of {variable!r} did not settle{advice}", RuntimeWarning, stacklevel=4
            )
        return float(found.value), float(found.error)

    def _shown(self, variable: Label) -> list[tuple[Label, float]] | None:
        if variable not in self.net._numeric or variable in self._numbers:
            return None
        marginal = self._marginal(variable)
        ends = [(f"{level:.0%}", float(marginal.quantile(level).value)) for level in (0.05, 0.95)]
        moments = {"mean": marginal.mean, "std": marginal.std}.items()
        return [*((name, float(value)) for name, (value, error) in moments if error < math.inf), *ends]


def _judged(marginal: Marginal, figure: Figure, is_exact: bool) -> tuple[Estimate, float]:
    """With its error in units of what is tolerated."""
    if figure.kind == "cdf":
        sides, error = marginal.sides(np.array(figure.at))
        is_certain = error <= 2 * marginal.floor < 1e-9
        miss = 0 if is_certain else error / (PROBABILITY_TOLERANCE * max(sides.min(), 1e-300))
        return Estimate(sides[0] if sides[0] < 0.5 else 1 - sides[1], error), 0 if is_exact else miss
    if figure.kind == "quantile":
        return marginal.quantile(figure.at), 0 if is_exact else marginal.miss_of_quantile(figure.at)
    if figure.kind == "mean":
        return marginal.mean, 0 if is_exact else marginal.miss_of_mean()
    return marginal.std, 0 if is_exact else marginal.miss_of_std()


class NumericBatch(ComputedBatch):
    """`rows` gives each row's place among the distinct `posteriors`. None is impossible."""

    _is_numeric = True

    def __init__(
        self,
        net: Network,
        targets: Sequence[Label],
        posteriors: Sequence[NumericPosterior | None],
        rows: np.ndarray,
        index: "pd.Index | None",
    ) -> None:
        self._posteriors = posteriors
        self._rows = rows
        log_evidence = self._each(lambda own: own.log_evidence, -np.inf)
        super().__init__(net, targets, log_evidence, index)

    def _each(self, read: Callable[[NumericPosterior], object], impossible: object) -> np.ndarray:
        return np.array(
            [*(impossible if own is None else read(own) for own in self._posteriors), impossible]
        )[self._rows]

    def array(self, variable: Label) -> np.ndarray:
        v = self._target(variable)
        return self._each(lambda own: own.array(v), np.full(len(self.net.states[v]), np.nan))

    def error(self, variable: Label) -> np.ndarray:
        v = self._target(variable)
        return self._each(lambda own: own._errors(v), np.zeros(len(self.net.states[v])))

    @property
    def exact(self) -> np.ndarray:
        return self._each(lambda own: own.exact, True)

    @property
    def reliable(self) -> np.ndarray:
        return self._each(lambda own: own.reliable, True)

    @property
    def settled(self) -> np.ndarray:
        return self._each(lambda own: own.settled, True)

    @property
    def log_evidence_bounds(self) -> np.ndarray:
        return self._each(lambda own: own.log_evidence_bounds, (-np.inf, -np.inf))

    def _estimates(self, variable: Label, figure: Figure) -> tuple[np.ndarray, np.ndarray]:
        """Each row's figure, and its error."""
        values, errors = self._each(
            lambda own: own._estimate(variable, figure, is_quiet=True), (np.nan, 0.0)
        ).T
        return values, errors

    def _figure(self, name: Label, figure: Figure) -> np.ndarray:
        v = self._target(name)
        values, errors = self._estimates(v, figure)
        if lost := np.count_nonzero(errors == np.inf):
            warnings.warn(
                f"the {figure} of {v!r} did not settle in {lost:,} rows", RuntimeWarning, stacklevel=3
            )
        return figure.typed(as_intervals(self.net, v)[0], values)
