"""The derivatives of P(evidence) by indicators and table entries."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.contraction import sums
from diffbayes.contraction.planning.slicing import Limits
from diffbayes.inference import groups
from diffbayes.inference.compiled import CompiledNetwork
from diffbayes.inference.evidence import Evidence
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.nodes.node import Node
from diffbayes.network.on_demand import OnDemand

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Gradients:
    """The derivatives of log P(evidence), each entry taken as free of the others.

    `tables` is keyed by variable; for a Markov network, by the factor's position. `noisy` is shaped as
    `net.noisy`, with a derivative in place of each parameter. Reading such a node's table expands it.
    """

    log_evidence: float
    indicators: dict[Label, np.ndarray]
    tables: Mapping[Label, np.ndarray]
    noisy: dict[Label, Node]
    _net: Network = field(repr=False)
    _entries: np.ndarray = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each indicator and each parameter: `kind`, `variable`, `state`, `given`, `derivative`."""
        import pandas as pd

        net = self._net
        rows: list[tuple[Label, ...]] = [
            ("indicator", v, state, "") for v in self.indicators for state in net.states[v]
        ]
        for scope, _ in net.parameters:
            given = [
                ", ".join(each) for each in product(*([f"{u}={s}" for s in net.states[u]] for u in scope[1:]))
            ]
            if isinstance(net, BayesNet):
                node = net._nodes[scope[0]]
                given = [node.setting_text.format(text) if text else node.no_setting_text for text in given]
            own = [(scope[0], state) for state in net.states[scope[0]]] if scope else [(None, None)]
            rows += [("parameter", *each, text) for each in own for text in given]
        frame = pd.DataFrame(rows, columns=["kind", "variable", "state", "given"], dtype=object)
        return frame.assign(derivative=np.concatenate([*self.indicators.values(), self._entries]))


class LogDerivatives(NamedTuple):
    """Logarithms of P(evidence) and of its derivatives, which may lie far outside the range of a float."""

    log_evidence: float
    states: np.ndarray  # laid out as `net._spans` says
    entries: np.ndarray  # as `net._by_factor` takes them; empty unless asked for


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
        weights = compiled.weights(evidence)
        active = compiled.active(evidence, variables)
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
    tables = OnDemand(found, plain, expand) if others else plain
    return Gradients(logs.log_evidence, indicators, tables, others, net, entries)


def _expanded_gradient(net: BayesNet, limits: Limits, case: Evidence, variable: Label) -> np.ndarray:
    expanded = net.replace(tables=net.definitions | {variable: net.tables[variable]})
    return gradients(CompiledNetwork(expanded, limits, None), Evidence(expanded, case)).tables[variable]
