"""The joint posterior of some variables: the marginal of one more factor, of ones, over them."""

import math

import numpy as np

from diffbayes.contraction import sums
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import Label


def joint(whole: CompiledNetwork, asked: list[Label], case: Evidence) -> tuple[np.ndarray, float]:
    """With log P(evidence)."""
    net, limits = whole.net, whole.problem.limits
    shape = [len(net.states[v]) for v in asked]
    limits.check_memory(f"the joint of these {len(asked)} variables", 32 * math.prod(shape))
    compiled = CompiledNetwork(net, limits, whole.problem.progress, asked)
    compiled.problem.tree = None  # one case is planned for itself alone
    compiled, extra = compiled.under(case, asked), compiled.extra_factor
    wanted = compiled.problem.leaves(np.arange(extra + 1) == extra, False)
    result = sums.marginals(compiled.problem, compiled.weights(case), compiled.active(case, asked), wanted)
    if result.log_total == -math.inf:
        raise case.impossible()
    start = compiled.problem.graph.entry_starts[extra]
    table = result.entries[start : start + math.prod(shape)].reshape(shape)
    return np.asarray(table / table.sum()), result.log_total
