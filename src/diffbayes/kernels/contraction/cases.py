"""Many cases in one call, each cut down, laid out and swept by itself. Threads then never wait for Python."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from diffbayes.kernels.arrays import Flags, Floats, Floats2, Ints2
from diffbayes.kernels.contraction.annealing import anneal
from diffbayes.kernels.contraction.domains import Supports, drop_unsupported, fold_scalars, weighted_states
from diffbayes.kernels.contraction.factor_graph import FactorGraph
from diffbayes.kernels.contraction.layout import lay_out
from diffbayes.kernels.contraction.peeling import BRANCH, Case, drop_indicators, peel, unpeel
from diffbayes.kernels.contraction.sweep import SweepInputs, SweepOutputs, sweep
from diffbayes.kernels.contraction.tree import Prices, priced_tree
from diffbayes.kernels.jit import kernel

_MOVES = 1e-3  # for each nanosecond of reducible cost, so that annealing takes up to a tenth of that
_SETTLED = 0.7  # annealing is repeated while it leaves less than this share of the cost


class Planned(NamedTuple):
    graph: FactorGraph
    entries: Floats
    supports: Supports
    pairs: Ints2  # of the whole tree
    prices: Prices
    least_annealed: float  # the reducible cost from which a case's tree is annealed
    most_reducible: float  # a case that stays dearer deserves a longer search, and threads


@kernel
def sum_each(
    planned: Planned,
    weights: Floats2,
    actives: Annotated[np.ndarray, np.bool_, 2],
    wanted: Flags,
    work: Floats,
    marginals: Floats2,
) -> np.ndarray:
    """Each row's log sum, and the `wanted` indicators' part of its `marginals`, which start as zeros.

    NaN for a case that is too dear, too large for `work` or out of range. `actives` are overwritten.
    """
    graph, entries, supports, pairs, prices, least_annealed, most_reducible = planned
    log_totals = np.full(len(weights), -np.inf)
    control = np.zeros(8, np.int64)
    foldable = np.ones(len(wanted), np.bool_)
    no_leaves = np.zeros(len(wanted), np.bool_)
    branches = np.empty(len(graph.sizes) + 1, BRANCH)
    trial_weights = np.empty(weights.shape[1])
    for row in range(len(weights)):
        own = weights[row].copy()
        active = actives[row]
        domains = weighted_states(graph, own)
        if not (
            domains.counts.all()
            and drop_unsupported(graph, supports, active[: len(supports.packed)], domains)
        ):
            continue
        log_scale, settled = fold_scalars(graph, (entries, own), domains, foldable, active)
        if log_scale == -np.inf:
            continue
        case = Case(entries, own, domains, active, wanted.copy())
        uses = np.zeros((len(graph.sizes), 2), np.int64)
        peeled = branches[: peel(graph, case, uses, branches, trial_weights)]
        log_scale += drop_indicators(graph, case, uses, marginals[row])
        log_totals[row] = np.nan
        tree = priced_tree(graph, pairs, domains.counts, active, prices)
        while least_annealed < tree.reducible < np.inf:
            before = tree.reducible
            trial = priced_tree(graph, tree.pairs, domains.counts, active, prices)
            anneal(trial, domains.counts, int(_MOVES * min(before, most_reducible)), 0.3, 1e-2, 0, prices)
            trial = priced_tree(graph, trial.pairs, domains.counts, active, prices)
            tree = trial if trial.reducible < before else tree
            if tree.reducible > before * _SETTLED:
                break
        if tree.reducible > most_reducible:
            continue
        program = lay_out(graph, tree, domains, case.wanted, no_leaves, 1)
        inputs = SweepInputs(entries, own, np.ones(1), 1)
        out = SweepOutputs(np.empty(1), np.zeros(1), marginals[row], entries[:0])
        if program.workspace <= len(work) and sweep(
            program.nodes, program.offsets, inputs, False, work, out, control
        ):
            fraction, power = math.frexp(out.mantissas[0])
            log_totals[row] = np.log(2 * fraction) + (out.exponents[0] + power - 1) * math.log(2) + log_scale
            for place in settled:
                marginals[row, place] = 1.0
            unpeel(graph, case, peeled, marginals[row])
    return log_totals
