"""The online filter: the belief about a sequence's latest step, updated as findings arrive."""

import hashlib
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame
from diffbayes.errors import TooLargeError
from diffbayes.inference import BatchPosterior, Evidence, Posterior
from diffbayes.inference.chains import Belief, StepAnswers, step_limits
from diffbayes.inference.evidence import Findings, Likelihoods, Targets
from diffbayes.network import Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.queries import asked, coded, engine_for, impossible_at, spans_of
from diffbayes.temporal.sequences import MAX_SKIPPED, Sequences


class Filter:
    """Follows one sequence, in constant memory and constant time a step. `DynamicNet.filter` makes one.

    A call that fails, as on impossible evidence, leaves the filter as it was.
    """

    def __init__(
        self,
        net: Slices,
        state: Mapping[str, Any] | None = None,
        complete: Iterable[Label] = (),
        **limits: float,
    ) -> None:
        self.net, self._complete, self._limits = net, frozenset(net.first._named(complete)), limits
        self._engine = engine_for(net, self._complete, step_limits(**limits))
        self._belief = self._engine.start()
        self.log_likelihood = 0.0
        """The natural logarithm of the probability of all findings so far."""
        if state is not None:
            self._resume(state)

    @property
    def steps(self) -> int:
        """How many it has seen, which is the number of the next."""
        return self._belief.steps

    def update(
        self, evidence: Findings = None, targets: Targets = None, likelihoods: Likelihoods = None
    ) -> Posterior:
        """Take the next step's findings, and give its posteriors.

        Their `log_evidence` is that of these findings given all earlier ones.
        """
        first, variables = self.net.first, asked(self.net.first, targets)
        if (case := Evidence(first, evidence, likelihoods)).intervened:
            raise ValueError("a filter takes findings and likelihoods, but no interventions")
        states = [
            first.states[v].index(case.observed[v]) if v in case.observed else -1 for v in first.variables
        ]
        logs, marginals = self._advance(np.array([states], np.int32), variables, weights=case.weights[None])
        return Posterior(
            first, spans_of(first, variables), marginals[0], logs.item(), case.observed, case.numbers
        )

    def extend(self, frame: Frame, targets: Targets = None) -> BatchPosterior:
        """`update` for each row of a frame in turn, in compiled code."""
        first, variables, rows = self.net.first, asked(self.net.first, targets), Sequences.of(frame)
        indices, numbers = coded(first, rows)
        logs, marginals = self._advance(indices, variables, rows.frame.index)
        return BatchPosterior(
            first, spans_of(first, variables), marginals.T, logs, rows.frame.index, (), numbers
        )

    def predict(self, steps: int = 1, targets: Targets = None) -> BatchPosterior:
        """The posteriors of the next `steps` steps, a row for each. The filter stays where it is."""
        if operator.index(steps) < 0:
            raise ValueError(f"the number of steps cannot be negative: {steps}")
        if steps > MAX_SKIPPED:
            raise TooLargeError(f"at most {MAX_SKIPPED:,} steps can be predicted, not {steps:,}")
        first, variables = self.net.first, asked(self.net.first, targets)
        engine = engine_for(self.net, frozenset(), step_limits(**self._limits))
        nothing = np.full((steps, len(first.variables)), -1, np.int32)
        marginals = engine.advance(self._engine.widened(self._belief, engine), nothing, variables)[
            0
        ].marginals
        index = pd.RangeIndex(self.steps, self.steps + steps, name="step")
        return BatchPosterior(first, spans_of(first, variables), marginals.T, np.zeros(steps), index)

    def _advance(
        self,
        indices: np.ndarray,
        targets: Sequence[Label],
        index: pd.Index | None = None,
        weights: np.ndarray | None = None,
    ) -> StepAnswers:
        """`extend` for (rows, variables) positions of states; -1 is unobserved. `index` names the rows."""

        def place(flags: np.ndarray) -> str:
            row = int(flags.argmax())
            return f"step {self.steps + row}" if index is None else f"{index.name or 'row'} {index[row]}"

        for v, column in zip(self.net.variables, indices.T, strict=True):
            if v in self._complete and column.min(initial=0) < 0:
                raise ValueError(f"{v!r} is named in `complete`, but has no value at {place(column < 0)}")
        likelihoods = () if weights is None else (weights,)
        answers, belief = self._engine.advance(self._belief, indices, targets, *likelihoods)
        if (gain := float(answers.log_evidence.sum())) == -math.inf:
            raise impossible_at(place(answers.log_evidence == -np.inf))
        self._belief, self.log_likelihood = belief, self.log_likelihood + gain
        return answers

    def state(self) -> dict[str, Any]:
        """Plain values for JSON, from which `DynamicNet.filter(state=...)` goes on exactly."""
        steps, values, in_logs, recent = self._belief
        return {
            "network": _fingerprint(self.net, self._complete),
            "steps": steps,
            "log_likelihood": self.log_likelihood,
            "in_logs": in_logs,
            "belief": [None if value == -math.inf else value for value in values.tolist()],
            "recent": recent.tolist(),
        }

    def _resume(self, state: Mapping[str, Any]) -> None:
        start, damaged = self._belief, ValueError("the filter's state is damaged")
        try:
            network, steps, in_logs = state["network"], operator.index(state["steps"]), state["in_logs"]
            if network == _fingerprint(self.net, self._complete):
                values = np.array([-math.inf if value is None else value for value in state["belief"]], float)
                recent = np.array(state["recent"], np.int32).reshape(start.recent.shape)
                self.log_likelihood = float(state["log_likelihood"])
        except (KeyError, TypeError, ValueError, OverflowError):
            raise damaged from None
        if network != _fingerprint(self.net, self._complete):
            raise ValueError("the filter's state is of another network, or of other `complete` variables")
        with np.errstate(over="ignore"):
            plain = np.exp(values) if in_logs else values
        if not (
            values.shape == start.values.shape
            and isinstance(in_logs, bool)
            and 0 <= steps < 2**62
            and math.isfinite(self.log_likelihood)
            and plain.min() >= 0
            and (not steps or abs(plain.sum() - 1) < 1e-6)
            and ((recent >= 0) & (recent < list(map(len, self.net.states.values())))).all()
        ):
            raise damaged
        self._belief = Belief(steps, values, in_logs, recent)

    def __reduce__(self) -> tuple[Any, ...]:
        limits: dict[str, Any] = self._limits
        return partial(Filter, **limits), (self.net, self.state(), list(self._complete))

    def __repr__(self) -> str:
        return f"<Filter: {self.steps:,} steps, log-likelihood {self.log_likelihood:.6g}>"


@lru_cache(maxsize=4)
def _fingerprint(net: Slices, complete: frozenset[Label]) -> str:
    shape = list(net.states.items()), [tied[:3] for tied in net._tied], [v in complete for v in net.variables]
    digest = hashlib.sha256(repr(shape).encode(errors="backslashreplace"))
    for tied in net._tied:
        digest.update(tied.table.astype("<f8").tobytes())
    return digest.hexdigest()[:16]
