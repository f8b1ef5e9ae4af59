"""The derivatives of P(evidence) by indicators and table entries."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.inference.results import Gradients, LogDerivatives
from diffbayes.network import BayesNet, Label
from diffbayes.network.on_demand import TablesOnDemand


def log_derivatives(
    whole: CompiledNetwork, evidence: Evidence, variables: Sequence[Label], tables: bool
) -> LogDerivatives:
    compiled = whole.under(evidence, variables)
    problem = compiled.problem
    wanted = problem.leaves(tables, compiled.flags(variables))
    wanted[len(whole.net.parameters) : problem.factors] = False
    wanted[compiled.factors_of(evidence.intervened)] = False
    if compiled.is_grouped:
        case = groups.Case.of(compiled, evidence)
        logs = groups.log_derivatives(compiled, case, variables, wanted)
    else:
        weights, active = compiled.weights(evidence), compiled.active(evidence, variables)
        logs = sums.log_derivatives(problem, weights, active, wanted)
    if tables and not len(logs.entries):  # interventions have replaced every table
        logs = logs._replace(entries=np.full(len(problem.entries), -np.inf))
    return LogDerivatives(*logs)


def gradients(whole: CompiledNetwork, case: Evidence) -> Gradients:
    net = whole.net
    logs = log_derivatives(whole, case, net.variables, tables=True)
    if logs.log_evidence == -math.inf:
        raise case.impossible()
    count = whole.problem.graph.entry_starts[len(net.parameters)]
    with np.errstate(over="ignore"):
        states = np.exp(logs.states - logs.log_evidence)
        entries = np.exp(logs.entries[:count] - logs.log_evidence)
    for v, distribution in case.distributions.items():  # it takes the table's place, and is no indicator
        states[net._spans[v]] *= distribution
    indicators = {v: states[span] for v, span in net._spans.items()}
    if not isinstance(net, BayesNet):
        return Gradients(
            logs.log_evidence, indicators, dict(enumerate(net._by_factor(entries))), {}, net, entries
        )
    found = net._nodes_from(entries)
    plain = {v: node.expanded() for v, node in found.items() if node.is_table}
    others = {v: node for v, node in found.items() if v not in plain}
    expand = partial(_expanded_gradient, net, whole.problem.limits, case)
    tables = TablesOnDemand(found, plain, expand) if others else plain
    return Gradients(logs.log_evidence, indicators, tables, others, net, entries)


def _expanded_gradient(net: BayesNet, limits: Limits, case: Evidence, variable: Label) -> np.ndarray:
    expanded = net.replace(tables=net.definitions | {variable: net.tables[variable]})
    return gradients(CompiledNetwork(expanded, limits, None), Evidence(expanded, case)).tables[variable]
