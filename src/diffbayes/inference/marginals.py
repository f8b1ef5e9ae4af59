"""The exact marginals of a case, by the quickest way that the network allows."""

import math

from diffbayes.contraction import sums
from diffbayes.inference import groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.kernels.contraction.terms import evaluate
from diffbayes.network import Label
from diffbayes.runtime import warmup


def marginals(compiled: CompiledNetwork, case: Evidence, asked: list[Label] | None) -> sums.ContractionResult:
    """Of the `asked` variables at least; None is all."""
    problem = compiled.problem
    weights = compiled.weights(case)
    if warmup.is_over and compiled.circuit:
        log_total = evaluate(*compiled.circuit, states := weights.copy())
        if not math.isnan(log_total):
            return sums.ContractionResult(log_total, states, states[:0])
    if not warmup.is_over:
        wanted = problem.leaves(False, compiled.own_variables if asked is None else compiled.flags(asked))
        if found := sums.plain_marginals(problem, weights, compiled.active(case, asked), wanted):
            return found
    if compiled.is_quick:
        return sums.whole_marginals(problem, weights, problem.leaves(False, True))
    if compiled.is_grouped:
        targets = compiled.net.variables if asked is None else asked
        return groups.marginals(compiled, groups.Case.of(compiled, case), targets)
    wanted = problem.leaves(False, True if asked is None else compiled.flags(asked))
    if asked is None and not (case.observed or case.variables):
        compiled.prior = compiled.prior or sums.marginals(problem, weights, None, wanted)
        return compiled.prior._replace(states=compiled.prior.states.copy())
    return sums.marginals(problem, weights, compiled.active(case, asked), wanted)
