"""Evidence as JSON has it."""

import math
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from diffbayes.explorer.outline import DEFAULT_STEPS, Message
from diffbayes.inference import Evidence
from diffbayes.network import Label, Network, between

Value: TypeAlias = str | bool | int | float
Weights: TypeAlias = list[float] | dict[str, float]


@dataclass
class Range(Message):
    """Both ends are included. One that is left out is no limit."""

    low: float | str | None = None
    high: float | str | None = None


@dataclass(kw_only=True)
class Case(Message):
    evidence: dict[str, Value | Range | None] = field(default_factory=dict)
    """A state, a number, a date or a range for each observed variable. Null is unobserved."""
    likelihoods: dict[str, Weights] = field(default_factory=dict)
    """A weight for each state, in order or by name."""
    do: dict[str, Value | Weights] = field(default_factory=dict)
    """Interventions: a state, a number, or a probability for each state."""
    steps: int = DEFAULT_STEPS
    """Of a dynamic network, whose variables are then NAME[0], NAME[1] and so on."""

    def findings(self) -> dict[str, Any]:
        return {v: between(x.low, x.high) if isinstance(x, Range) else x for v, x in self.evidence.items()}

    def about(self, net: Network) -> Evidence:
        return Evidence(net, self.findings(), self.likelihoods or None, self.do or None)

    @classmethod
    def of(cls, given: Evidence, steps: int = DEFAULT_STEPS) -> Self:
        """For the page, which holds one finding for each variable."""
        net = given.net
        case = cls(steps=steps)

        def written(v: Label, number: float) -> Any:
            intervals = net.intervals[v]
            if math.isinf(number):
                return None
            return number if intervals.kind == "number" else str(intervals.typed(np.array(number)))

        def by_state(v: Label, weights: np.ndarray) -> dict[str, float]:
            return dict(zip(map(str, net.states[v]), weights.tolist(), strict=True))

        for v, state in given.observed.items():
            value = written(v, given.numbers[v]) if v in given.numbers else str(state)
            (case.do if v in given.do else case.evidence)[str(v)] = value
        for v, ends in given.ranges.items():
            case.evidence[str(v)] = Range(*(written(v, end) for end in ends))
        for v, weights in given.distributions.items():
            case.do[str(v)] = by_state(v, weights)
        for v, weights in given.likelihoods.items():
            if v in given.ranges and v not in net._numeric:
                continue  # the range itself
            if str(v) in case.evidence or str(v) in case.do:
                raise ValueError(f"{v!r} has a likelihood and other evidence; the explorer shows one of them")
            case.likelihoods[str(v)] = by_state(v, weights)
        return case
