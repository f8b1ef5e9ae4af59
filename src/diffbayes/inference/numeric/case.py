"""From one case's evidence to its posterior, on a network with formulas or regressions."""

from collections.abc import Sequence
from functools import partial

from diffbayes.inference.evidence import Evidence
from diffbayes.inference.numeric.answer import Marginal
from diffbayes.inference.numeric.known import known_of
from diffbayes.inference.numeric.posterior import NumericPosterior
from diffbayes.inference.numeric.solver import Solver
from diffbayes.network import Label
from diffbayes.network.numeric.program import Known
from diffbayes.runtime.cancelling import checkpoint


def posterior_of(solver: Solver, case: Evidence, asked: Sequence[Label] | None) -> NumericPosterior | None:
    """None if the evidence is impossible."""
    net = solver.net
    spans = net._spans if asked is None else net._spans_of(asked)
    is_plain = len(case.numbers) == len(case.observed) and not (case.do or case.likelihoods or case.ranges)
    if is_plain and solver.small and (answer := solver.small.answer(case.numbers)):
        return NumericPosterior(case, spans, answer)
    checkpoint()
    known = known_of(case)
    answer = solver.answer(known, list(spans))
    focus = None if solver.members else partial(_focused, solver, known)  # regressions are too wide for grids
    return answer and NumericPosterior(case, spans, answer, focus)


def _focused(solver: Solver, known: Known, variable: Label, value: float) -> Marginal | None:
    answer = solver.on_grids(known, variable, value)
    return answer and answer.numbers.get(variable)
