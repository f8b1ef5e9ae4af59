"""The one number that an analysis studies, and its derivatives by the table entries."""

import math
from typing import NamedTuple, Self

import numpy as np

from diffbayes.inference import Engine, Evidence, Posterior
from diffbayes.inference.figures import Figure, as_intervals, figure_of
from diffbayes.inference.results import LogDerivatives
from diffbayes.network import Label
from diffbayes.network.numeric.spread import Between, Spread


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
            if target in case.ranges:
                raise ValueError(f"a range of the target {target!r} is among the findings; leave it out")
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
        intervals, places = as_intervals(net, self.target)
        shares = Spread(intervals, self.state.ends(intervals)).shares
        return shares if places is None else shares[places]

    def read(self, posterior: Posterior) -> float:
        target = self.target
        if self.is_mean:
            return posterior._estimate(target, Figure("mean"))[0]
        if not (isinstance(self.state, Between) and target in posterior.net._numeric):
            return float(self.by_state(Evidence(posterior.net)) @ posterior.array(target))
        intervals = posterior.net.intervals[target]
        low, high = self.state.ends(intervals)
        below = np.nextafter(low, -math.inf)
        up_to = [
            float(end > 0)
            if math.isinf(end)
            else posterior.cdf(target, intervals.typed(np.array(end)).item())
            for end in (below, high)
        ]
        return max(up_to[1] - up_to[0], 0.0)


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
