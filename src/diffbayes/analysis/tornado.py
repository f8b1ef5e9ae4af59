"""How far an answer moves when one table entry's odds are divided or multiplied by a factor.

Slopes alone mislead here: the steepest belong to entries near 0, which are seldom wrong by as much as others.
"""

from typing import NamedTuple

import numpy as np

from diffbayes.analysis.hypotheses import open_question
from diffbayes.inference import Engine, Evidence
from diffbayes.inference.evidence import Findings
from diffbayes.network import BayesNet, Label

_ROUNDING = 1e-11


class TornadoBar(NamedTuple):
    """P(`variable` = `state` | `given`) is `value`; the answer would be `lowered` or `raised` with it."""

    variable: Label
    state: Label
    given: dict[Label, Label]
    value: float
    lowered: float
    raised: float
    phrase: str
    """How the node words `given` in a sentence, as a template for `str.format`."""


class Tornado(NamedTuple):
    target: Label
    state: Label
    answer: float
    factor: float
    widest: list[TornadoBar]


def tornado_bars(
    engine: Engine, target: Label, state: Label, evidence: Findings, factor: float, most: int
) -> Tornado:
    """The `most` widest bars, exactly, from two sweeps. Each column of a table gives only its widest."""
    target, case = open_question(engine, target, evidence, None, None)
    net = engine.net
    if not isinstance(net, BayesNet):
        raise ValueError(
            "a tornado needs a Bayesian network: a Markov network's entries are no probabilities"
        )
    if not 1 < factor < np.inf:
        raise ValueError(f"the factor must be above 1, not {factor}")
    state = net._state_labels(target).spelled(state)
    answer = engine.exact_only().query(case, [target])[target][state]
    if answer == 0:
        return Tornado(target, state, answer, factor, [])
    held = np.array([each is state for each in net.states[target]])
    gradients = (_gradients(engine, each, target) for each in (case, case.within(target, held)))
    found = []
    for ((v, *parents), table), overall, if_so in zip(net.parameters, *gradients, strict=True):
        if not overall.any():
            continue
        node, columns = net._nodes[v], table.reshape(len(table), -1)
        phrase = node.setting_phrase if parents else node.no_setting_phrase
        lowered, raised = (
            answer * _growth(columns, if_so, by) / _growth(columns, overall, by)
            for by in (1 / factor, factor)
        )
        widths = np.abs(raised - lowered)
        # An entry and its only rival swing alike; rounding must not choose between them.
        rows = (widths >= widths.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
        for column in np.argsort(-widths.max(axis=0), kind="stable")[:most]:
            if widths[at := (rows[column], column)] > _ROUNDING * answer:
                setting = zip(parents, np.unravel_index(column, table.shape[1:]), strict=True)
                given = {parent: net.states[parent][position] for parent, position in setting}
                value, low, high = (float(array[at]) for array in (columns, lowered, raised))
                found.append(TornadoBar(v, net.states[v][rows[column]], given, value, low, high, phrase))
    found.sort(key=lambda bar: -abs(bar.raised - bar.lowered))
    return Tornado(target, state, answer, factor, found[:most])


def _gradients(engine: Engine, case: Evidence, target: Label) -> list[np.ndarray]:
    """Of log P(evidence), by each of the `parameters`; zero for those of barren variables."""
    logs = engine._log_derivatives(case, [target], tables=True)
    with np.errstate(over="ignore"):
        return engine.net._by_factor(np.exp(logs.entries - logs.log_evidence))


def _growth(columns: np.ndarray, gradient: np.ndarray, factor: float) -> np.ndarray:
    """For each entry, what multiplying its odds by `factor` multiplies the probability of the evidence by."""
    # An entry times its gradient is the posterior of its state and its parents' states together.
    family = columns * np.where(columns > 0, gradient.reshape(columns.shape), 0)
    parents = family.sum(axis=0)
    return 1 - parents + (parents + (factor - 1) * family) / (1 + (factor - 1) * columns)
