"""The several queries of one analysis, with one warning for all."""

import warnings
from collections.abc import Sequence
from typing import Self

from diffbayes.inference import Engine, Evidence
from diffbayes.inference.numeric.case import posterior_of
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.inference.numeric.solver import Solver
from diffbayes.network import Label


class Queries:
    """A context manager, which warns at its end if some answers did not settle."""

    def __init__(self, engine: Engine) -> None:
        assert engine._numeric
        self._solver = engine._numeric.solver
        self._count = 0
        self._unsettled = 0
        self.exact = True

    def ask(self, case: Evidence, targets: Sequence[Label]) -> NumericPosterior | None:
        """None if the evidence is impossible. The case may be about a variant of the engine's network."""
        solver = self._solver
        if case.net is not solver.net:
            solver = Solver(case.net, solver.limits, solver.seed)  # type: ignore[arg-type]
        if case.do and not self._count:
            case.warn_if_undecided(targets)
        self._count += 1
        if (posterior := posterior_of(solver, case, targets)) is not None:
            self.exact &= posterior.exact
            self._unsettled += not posterior.settled
        return posterior

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._unsettled and error is None:
            warnings.warn(
                f"{self._unsettled:,} of the {self._count:,} queries behind this analysis did not settle, so "
                "its figures are rough",
                RuntimeWarning,
                stacklevel=4,
            )
