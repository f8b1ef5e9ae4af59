"""From plain findings straight to a circuit. Making `Evidence` of them takes longer than a small one runs."""

from array import array
from functools import partial
from math import inf
from typing import TYPE_CHECKING

from numpy import frombuffer

from diffbayes.inference.evidence import Targets
from diffbayes.inference.results import Posterior
from diffbayes.kernels.contraction.terms import Circuit, evaluate
from diffbayes.network import Label, Network

if TYPE_CHECKING:
    from diffbayes.inference.engine import Engine


class Shortcut:
    def __init__(self, net: Network, circuit: Circuit) -> None:
        self._net = net
        self._spans = net._spans
        self._exact = net._findings.exact
        self._ones = array("d", [1.0]) * int(circuit.state_starts[-1])
        self._evaluate = partial(evaluate, *circuit)

    def posterior(self, findings: dict[Label, Label], targets: Targets, engine: "Engine") -> Posterior | None:
        """None unless the findings are possible, and spelled as the network spells them."""
        cells = self._ones[:]
        observed: dict[Label, Label] = {}
        try:
            for finding in findings.items():
                variable, state, span, zeros, place = self._exact[finding]
                observed[variable] = state
                cells[span] = zeros
                cells[place] = 1.0
        except (KeyError, TypeError):
            return None
        log_total = self._evaluate(states := frombuffer(cells))
        if not log_total > -inf:
            return None
        spans = self._spans if targets is None else self._net._spans_of(self._net._named(targets))
        return Posterior(self._net, spans, states, log_total, observed, {}, None, None, None, engine)
