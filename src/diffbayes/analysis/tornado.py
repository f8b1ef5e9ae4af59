"""How far an answer moves when one table entry's odds are divided or multiplied by a factor.

Slopes alone mislead here: the steepest belong to entries near 0, which are seldom wrong by as much as others.
"""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from diffbayes.analysis.hypotheses import open_question
from diffbayes.analysis.quantity import Halves, Quantity
from diffbayes.analysis.study import studied
from diffbayes.inference import Engine
from diffbayes.inference.evidence import Findings
from diffbayes.network import BayesNet, Label

if TYPE_CHECKING:
    from diffbayes.analysis.numeric.named import NamedParameters

_ROUNDING = 1e-11
PARAMETER_SHARE = 0.1
"""Of its own value: how far a named parameter or a coefficient is moved each way."""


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


class ParameterBar(NamedTuple):
    """The answer would be `lowered` with the parameter at `low`, and `raised` with it at `high`."""

    name: str
    value: float
    low: float
    high: float
    lowered: float
    raised: float
    digits: int = 6


class Tornado(NamedTuple):
    target: Label
    state: Label
    """None if the answer is the target's mean."""
    answer: float
    factor: float
    widest: list[TornadoBar]
    parameters: Sequence[ParameterBar] = ()


def tornado_bars(
    engine: Engine, target: Label, state: Label, evidence: Findings, factor: float, most: int
) -> Tornado:
    """The `most` widest bars of each kind. Each column of a table gives only its widest."""
    target, case = open_question(engine, target, evidence, None, None)
    net = engine.net
    if not isinstance(net, BayesNet):
        raise ValueError(
            "a tornado needs a Bayesian network: a Markov network's entries are no probabilities"
        )
    if not 1 < factor < np.inf:
        raise ValueError(f"the factor must be above 1, not {factor}")
    quantity = Quantity.of(case, target, state)
    with studied(engine, case, quantity) as (halves, named):
        moved = [bar for each in named for bar in _parameter_bars(each, halves.answer)]
    moved.sort(key=lambda bar: -np.ptp([bar.lowered, halves.answer, bar.raised]))
    entries = _entry_bars(net, halves, factor, most)
    return Tornado(target, quantity.state, halves.answer, factor, entries, moved[:most])


def _parameter_bars(named: "NamedParameters", answer: float) -> Iterator[ParameterBar]:
    """A parameter stays where it is on a side where no value is allowed."""
    for name, value in named.values.items():
        ends = []
        for step in (-PARAMETER_SHARE * named.size(name), PARAMETER_SHARE * named.size(name)):
            whole = [math.copysign(max(round(abs(step)), 1), step)] if float(value).is_integer() else []
            tried = ((value + each, named.answer(name, value + each)) for each in (step, *whole) if step)
            ends.append(next((pair for pair in tried if not math.isnan(pair[1])), (value, answer)))
        (low, lowered), (high, raised) = ends
        if np.ptp([lowered, answer, raised]) > _ROUNDING * abs(answer):
            yield ParameterBar(str(name), value, low, high, lowered, raised, named.digits)


def _entry_bars(net: BayesNet, halves: Halves, factor: float, most: int) -> list[TornadoBar]:
    yes = halves.yes
    no = halves.no
    log_total = halves.log_total
    if (share := math.exp(yes.log_evidence - log_total)) == 0:
        return []
    with np.errstate(over="ignore"):
        overall_logs = np.logaddexp(yes.entries, no.entries) - log_total
        gradients = [net._by_factor(np.exp(each)) for each in (overall_logs, yes.entries - yes.log_evidence)]
    found = []
    for ((v, *parents), table), overall, if_so in zip(net.parameters, *gradients, strict=True):
        if not overall.any():
            continue
        node = net._nodes[v]
        columns = table.reshape(len(table), -1)
        phrase = node.setting_phrase if parents else node.no_setting_phrase
        lowered, raised = (
            share * _growth(columns, if_so, by) / _growth(columns, overall, by) for by in (1 / factor, factor)
        )
        widths = np.abs(raised - lowered)
        # An entry and its only rival swing alike; rounding must not choose between them.
        rows = (widths >= widths.max(axis=0) * (1 - 1e-6)).argmax(axis=0)
        for column in np.argsort(-widths.max(axis=0), kind="stable")[:most]:
            if widths[at := (rows[column], column)] > _ROUNDING * share:
                setting = zip(parents, np.unravel_index(column, table.shape[1:]), strict=True)
                given = {parent: net.states[parent][position] for parent, position in setting}
                value = float(columns[at])
                low, high = (halves.low + halves.span * float(each[at]) for each in (lowered, raised))
                found.append(TornadoBar(v, net.states[v][rows[column]], given, value, low, high, phrase))
    found.sort(key=lambda bar: -abs(bar.raised - bar.lowered))
    return found[:most]


def _growth(columns: np.ndarray, gradient: np.ndarray, factor: float) -> np.ndarray:
    """For each entry, what multiplying its odds by `factor` multiplies the probability of the evidence by."""
    # An entry times its gradient is the posterior of its state and its parents' states together.
    family = columns * np.where(columns > 0, gradient.reshape(columns.shape), 0)
    parents = family.sum(axis=0)
    return 1 - parents + (parents + (factor - 1) * family) / (1 + (factor - 1) * columns)
