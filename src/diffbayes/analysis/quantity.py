"""The one number that an analysis studies, and its derivatives by the table entries."""

import math
from typing import NamedTuple, Self

import numpy as np

from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.derivatives import LogDerivatives
from diffbayes.inference.figures import Figure, as_intervals, figure_of, probability_between, shares_between
from diffbayes.network import Label
from diffbayes.network.numeric.spread import Between


class Quantity(NamedTuple):
    """The probability of the target's `state`, which may be a range; or its mean."""

    target: Label
    state: Label
    is_mean: bool

    @classmethod
    def of(cls, case: Evidence, target: Label, state: Label) -> Self:
        """A `state` of None asks for the mean."""
        labels = case.net._state_labels(target)
        is_mean = state is None and None not in labels.positions
        if not (is_mean or isinstance(state, Between)):
            if target in case.net._numeric and case.net.intervals[target].number(state) is not None:
                if not case.net.intervals[target].whole:
                    raise ValueError(f"{target!r} is a number: ask for a range of it, not for one value")
                return cls.of(case, target, Between(state, state))
            return cls(target, labels.spelled(state), False)
        try:
            intervals, _ = as_intervals(case.net, target)
        except ValueError:
            raise ValueError(f"{target!r} is no number, so name one of its states") from None
        if not is_mean:
            state.ends(intervals)
        return cls(target, state, is_mean)

    def by_state(self, case: Evidence) -> np.ndarray:
        """What it is, given each state of the target."""
        net = case.net
        count = len(net.states[self.target])
        if self.is_mean:
            ends = case.ranges.get(self.target)
            return figure_of(net, self.target, Figure("mean"), np.eye(count), ends=ends)
        if not isinstance(self.state, Between):
            return np.eye(1, count, net._state_labels(self.target).index(self.state))[0]
        return shares_between(net, self.target, self.state, case.ranges.get(self.target))

    def estimate(self, posterior: Posterior) -> tuple[float, float]:
        """With its error."""
        if self.is_mean:
            return posterior._estimate(self.target, Figure("mean"))
        if isinstance(self.state, Between):
            return probability_between(posterior, self.target, self.state)
        return posterior[self.target][self.state], posterior.error(self.target)[self.state]

    def read(self, posterior: Posterior) -> float:
        return self.estimate(posterior)[0]


class Halves(NamedTuple):
    """The evidence with and without an event, whose posterior is (the quantity - `low`) / `span`."""

    yes: LogDerivatives
    no: LogDerivatives
    low: float = 0.0
    span: float = 1.0

    @classmethod
    def of_tables(cls, engine: Engine, case: Evidence, quantity: Quantity) -> Self:
        """In two sweeps."""
        values = quantity.by_state(case)
        low, span = (float(values.min()), float(np.ptp(values)) or 1.0) if quantity.is_mean else (0.0, 1.0)
        shares = ((values - low) / span).clip(0, 1)
        yes, no = (
            engine._log_derivatives(case.within(quantity.target, held), [], tables=True)
            for held in (shares, 1 - shares)
        )
        if yes.log_evidence == no.log_evidence == -np.inf:
            raise case.impossible()
        return cls(yes, no, low, span)

    @property
    def log_total(self) -> float:
        return float(np.logaddexp(self.yes.log_evidence, self.no.log_evidence))

    @property
    def answer(self) -> float:
        return self.low + self.span * math.exp(self.yes.log_evidence - self.log_total)
