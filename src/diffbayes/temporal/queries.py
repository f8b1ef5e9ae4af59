"""Questions about all the sequences of a frame."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, state_frame
from diffbayes.data.schema import Schema
from diffbayes.errors import counted
from diffbayes.inference import BatchPosterior
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.chains import NO_LIKELIHOODS, ChainEngine, StepAnswers, engine_for, step_limits
from diffbayes.inference.evidence import Likelihoods, Targets
from diffbayes.inference.results import Accuracy
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.beliefs import impossible_at
from diffbayes.temporal.sequences import Sequences
from diffbayes.temporal.wide import WideBeliefs, beliefs_for, is_wide

_ROUGH = 0.02  # an error that a reader of whole percentages would notice


def complete_variables(net: Slices, indices: np.ndarray) -> frozenset[Label]:
    return frozenset(
        v for v, column in zip(net.variables, indices.T, strict=True) if column.min(initial=0) >= 0
    )


def asked(net: BayesNet, targets: Targets) -> list[Label]:
    return list(net.variables) if targets is None else net._named(targets)


def spans_of(net: BayesNet, targets: Sequence[Label]) -> dict[Label, slice]:
    ends = accumulate(len(net.states[v]) for v in targets)
    return {v: slice(end - len(net.states[v]), end) for v, end in zip(targets, ends, strict=True)}


def largest_error(estimates: Mapping[int, Accuracy]) -> float:
    return max((each.errors.max(initial=0) for each in estimates.values()), default=0.0)


def warn_if_rough(answers: StepAnswers) -> None:
    if (error := largest_error(answers.estimates)) > _ROUGH:
        warnings.warn(
            f"too many variables are unobserved for an exact answer, and the estimates may be off by "
            f"{error:.2g}; `error` has each one's margin",
            RuntimeWarning,
            stacklevel=4,
        )


def labelled(
    net: BayesNet,
    targets: Sequence[Label],
    answers: StepAnswers,
    index: pd.Index,
    numbers: Mapping[Label, np.ndarray] | None = None,
) -> BatchPosterior:
    warn_if_rough(answers)
    logs, marginals, estimates = answers
    accuracies = list(map(estimates.get, range(len(logs)))) if estimates else []
    return BatchPosterior(net, spans_of(net, targets), marginals.T, logs, index, accuracies, numbers)


class Query:
    """A frame and its likelihoods, with a row of `indices` for each step."""

    def __init__(
        self,
        net: Slices,
        frame: Frame,
        id: Label = None,
        time: Label = None,
        likelihoods: Likelihoods = None,
        **limits: float,
    ) -> None:
        first = net.first
        sequences = Sequences.of(frame, id, time)
        self.net = net
        self.sequences = sequences
        self.limits = step_limits(**limits)
        cases = BatchEvidence.of_frame(first, Schema.of_network(first), sequences.frame, likelihoods, None)
        self.numbers = cases.numbers
        self.indices = np.full((len(sequences.steps), len(net.variables)), -1, np.int32)
        for v, column in zip(cases.variables, cases.indices.T, strict=True):
            self.indices[sequences.places, first._variable_labels.positions[v]] = column
        self.weights = np.ones((len(self.indices), first._state_count)) if cases.weights else NO_LIKELIHOODS
        for v, weights in cases.weights:
            self.weights[sequences.places, first._spans[v]] *= weights

    def filter(self, targets: Targets) -> BatchPosterior:
        steps = self.sequences.steps
        variables = asked(self.net.first, targets)
        complete = complete_variables(self.net, self.indices)
        if not is_wide(self.net, complete, self.limits):
            return self._posteriors(
                self._engine().filter(steps, self.indices, variables, self.weights), variables
            )
        beliefs = WideBeliefs(self.net, complete, self.limits)
        beliefs.add(int(np.sum(steps == 0)))
        answers = beliefs.advance(np.cumsum(steps == 0) - 1, self.indices, variables, self.weights)
        return self._posteriors(answers, variables)

    def smooth(self, targets: Targets) -> BatchPosterior:
        variables = asked(self.net.first, targets)
        answers = self._engine().smooth(self.sequences.steps, self.indices, variables, self.weights)
        return self._posteriors(answers, variables)

    def predict(self, targets: Targets) -> BatchPosterior:
        """All sequences take each step together."""
        steps = self.sequences.steps
        variables = asked(self.net.first, targets)
        owners = np.cumsum(steps == 0) - 1
        beliefs = beliefs_for(self.net, frozenset(), self.limits)
        beliefs.add(int(np.sum(steps == 0)))
        width = sum(len(self.net.states[v]) for v in variables)
        out = StepAnswers(np.full(len(steps), -np.inf), np.full((len(steps), width), np.nan), {})
        for rows in pd.Series(steps).groupby(steps).indices.values():
            if not len(rows := rows[beliefs.log_likelihoods[owners[rows]] > -np.inf]):
                break
            ahead = beliefs.copy().advance(owners[rows], np.full_like(self.indices[rows], -1), variables)
            weights = self.weights[rows] if len(self.weights) else self.weights
            out.log_evidence[rows] = beliefs.advance(
                owners[rows], self.indices[rows], [], weights
            ).log_evidence
            out.marginals[rows] = ahead.marginals
            for at, own in ahead.estimates.items():
                out.estimates[int(rows[at])] = own._replace(bounds=(-np.inf, np.inf))
        out.marginals[out.log_evidence == -np.inf] = np.nan
        return self._posteriors(out, variables)

    def path(self) -> pd.DataFrame:
        sequences = self.sequences
        impossible, states = self._engine().path(sequences.steps, self.indices, self.weights)
        if impossible.any():
            raise impossible_at(sequences.place(impossible))
        path = state_frame(self.net.states, states[sequences.places]).set_axis(sequences.frame.index)
        for at, (name, cells) in enumerate(sequences.keys.items()):
            path.insert(at, name, cells.array, allow_duplicates=True)
        return path

    def _engine(self) -> ChainEngine:
        return engine_for(self.net, complete_variables(self.net, self.indices), self.limits)

    def _posteriors(self, answers: StepAnswers, targets: Sequence[Label]) -> BatchPosterior:
        self._warn_if_impossible(answers.log_evidence)
        own = answers.part(self.sequences.places)
        return labelled(self.net.first, targets, own, self.sequences.frame.index, self.numbers)

    def _warn_if_impossible(self, log_evidence: np.ndarray) -> None:
        sequences = self.sequences
        if (impossible := log_evidence == -np.inf).any():
            count = int(np.sum(impossible & np.append(sequences.steps[1:] == 0, True)))
            warnings.warn(
                f"impossible evidence gives NaN and -inf in {counted(count, 'sequence')}; the first such row "
                f"is {sequences.place(impossible)}",
                RuntimeWarning,
                stacklevel=5,
            )
