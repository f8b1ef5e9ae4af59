"""The online filter: the belief about a sequence's latest step, updated as findings arrive."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame
from diffbayes.errors import TooLargeError
from diffbayes.inference import BatchPosterior, Evidence, Posterior
from diffbayes.inference.chains import interface, step_limits
from diffbayes.inference.evidence import Findings, Likelihoods, Targets
from diffbayes.network import Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.beliefs import Beliefs
from diffbayes.temporal.queries import Query, asked, labelled, spans_of, warn_if_rough
from diffbayes.temporal.sequences import MAX_SKIPPED
from diffbayes.temporal.wide import WideBeliefs, beliefs_for


def checked_steps(steps: int) -> int:
    """Of a forecast."""
    if operator.index(steps) < 0:
        raise ValueError(f"the number of steps cannot be negative: {steps}")
    if steps > MAX_SKIPPED:
        raise TooLargeError(f"at most {MAX_SKIPPED:,} steps can be predicted, not {steps:,}")
    return steps


class Filter:
    """Follows one sequence, in memory and time a step that do not grow. `DynamicNet.filter` makes one.

    A call that fails, as on impossible evidence, leaves the filter as it was.
    """

    def __init__(
        self,
        net: Slices,
        state: Mapping[str, Any] | None = None,
        complete: Iterable[Label] = (),
        **options: Any,
    ) -> None:
        self.net = net
        self._options = options
        self._beliefs = self._new_beliefs(frozenset(net.first._named(complete)), **options)
        if state is None:
            self._beliefs.add(1)
        else:
            self._beliefs.resume([state])

    def _new_beliefs(self, complete: frozenset[Label], **limits: Any) -> Beliefs[Any]:
        return beliefs_for(self.net, complete, step_limits(**limits))

    @property
    def steps(self) -> int:
        """How many it has seen, which is the number of the next."""
        return int(self._beliefs.steps[0])

    @property
    def log_likelihood(self) -> float:
        """The natural logarithm of the probability of all findings so far."""
        return float(self._beliefs.log_likelihoods[0])

    def update(
        self, evidence: Findings = None, targets: Targets = None, likelihoods: Likelihoods = None
    ) -> Posterior:
        """Take the next step's findings, and give its posteriors.

        Their `log_evidence` is that of these findings given all earlier ones.
        """
        first = self.net.first
        variables = asked(self.net.first, targets)
        case, index = self._case(evidence, likelihoods)
        states = [
            first.states[v].index(case.observed[v]) if v in case.observed else -1 for v in first.variables
        ]
        answers = self._advance(np.array([states], np.int32), variables, index, case.weights[None])
        warn_if_rough(answers)
        logs, marginals, estimates = answers
        spans = spans_of(first, variables)
        return Posterior(
            first,
            spans,
            marginals[0],
            logs.item(),
            case.observed,
            case.numbers,
            estimates.get(0),
            case.ranges,
        )

    def extend(
        self, frame: Frame, targets: Targets = None, likelihoods: Likelihoods = None
    ) -> BatchPosterior:
        """`update` for each row of a frame in turn. `likelihoods` are as in `Engine.query_batch`."""
        rows = Query(self.net, frame, likelihoods=likelihoods)
        variables = asked(self.net.first, targets)
        index = rows.sequences.frame.index
        answers = self._advance(rows.indices, variables, index, rows.weights)
        return labelled(self.net.first, variables, answers, index, rows.numbers)

    def predict(self, steps: int = 1, targets: Targets = None) -> BatchPosterior:
        """The posteriors of the next `steps` steps, a row for each. The filter stays where it is."""
        steps = checked_steps(steps)
        net = self.net
        variables = asked(self.net.first, targets)
        ahead = self._beliefs.copy()
        if interface(net, ahead.complete) != interface(net, ()):  # nothing is complete in the future
            ahead = WideBeliefs(net, ahead.complete, ahead.limits)
            ahead.resume([self.state()])
        answers = ahead.advance(np.zeros(steps, np.int64), ahead.blank(steps), variables)
        index = pd.RangeIndex(self.steps, self.steps + steps, name="step")
        return labelled(net.first, variables, answers._replace(log_evidence=np.zeros(steps)), index)

    def state(self) -> dict[str, Any]:
        """Plain values for JSON, from which `DynamicNet.filter(state=...)` goes on exactly."""
        return self._beliefs.states()[0]

    def _case(self, evidence: Findings, likelihoods: Likelihoods) -> tuple[Evidence, pd.Index]:
        """With the index of the next step."""
        if (case := Evidence(self.net.first, evidence, likelihoods)).intervened:
            raise ValueError("a filter takes findings and likelihoods, but no interventions")
        return case, pd.RangeIndex(self.steps, self.steps + 1, name="step")

    def _advance(
        self, indices: np.ndarray, targets: Sequence[Label], index: pd.Index, weights: np.ndarray
    ) -> Any:
        def place(flags: np.ndarray) -> str:
            return f"{index.name or 'row'} {index[flags.argmax()]}"

        after = self._beliefs.copy()
        answers = after.follow(np.zeros(len(indices), np.int64), indices, targets, place, weights)
        self._beliefs = after
        return answers

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._options), (self.net, self.state(), list(self._beliefs.complete))

    def __repr__(self) -> str:
        return f"<Filter: {self.steps:,} steps, log-likelihood {self.log_likelihood:.6g}>"
