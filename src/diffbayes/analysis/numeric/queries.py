"""The several queries of one analysis, with one warning for all."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.graph.dag import DAG
from diffbayes.graph.walks import Requisite, bayes_ball
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.numeric.case import posterior_of
from diffbayes.network import BayesNet, Label


def requisite(case: Evidence, targets: Sequence[Label]) -> Requisite:
    """All that may bear on the targets. The rest has no effect at all, which inexact queries would blur."""
    net = case.net
    assert isinstance(net, BayesNet)
    dag = DAG({**net.parents, **dict.fromkeys(case.do, ())})
    # An interval alone does not screen off the number within it.
    given = {v for v in case.observed if v in case.numbers or v not in net.intervals}
    return bayes_ball(dag.parents, dag.children, [*targets, *set(case.variables) - given], given)


class Queries:
    """A context manager, which warns at its end if some answers did not settle."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine.exact_only()
        self._seed = engine._fallback.seed
        self._count = 0
        self._unsettled = 0

    def ask(self, case: Evidence, targets: Sequence[Label], **parts: Any) -> Any:
        """The posterior, or None if the evidence is impossible. `parts` replace some of the network's."""
        engine = self.engine
        if parts:
            net = engine.net
            assert isinstance(net, BayesNet)
            # Numbers keep their intervals, so that the evidence means the same.
            net = net.replace(**parts, states=net.states, cuts=net.intervals)
            memory, seconds, threads = engine.limits
            engine = Engine(net, memory, time_limit=seconds, threads=threads, seed=self._seed)
            case = Evidence(net, case)
        self._count += 1
        if engine._numeric is None:
            with suppress(ImpossibleEvidenceError):
                return engine.query(case, targets)
            return None
        if case.do and self._count == 1:
            case.warn_if_undecided(targets)
        if (posterior := posterior_of(engine._numeric.solver, case, targets)) is not None:
            self._unsettled += not posterior.settled
        return posterior

    def answer(self, case: Evidence, targets: Sequence[Label]) -> Any:
        """As `ask`, for evidence that must be possible."""
        if (posterior := self.ask(case, targets)) is None:
            raise case.impossible()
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
