"""Questions about all the sequences of a frame."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, state_frame
from diffbayes.data.schema import Schema
from diffbayes.errors import ImpossibleEvidenceError, counted
from diffbayes.inference import BatchPosterior
from diffbayes.inference.batch_evidence import BatchEvidence
from diffbayes.inference.chains import ChainEngine, StepAnswers, step_limits
from diffbayes.inference.evidence import Targets
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.sequences import Sequences

engine_for = lru_cache(maxsize=4)(ChainEngine)
"""Planning takes longer than a short sequence does, so the last few plans are kept."""


def complete_variables(net: Slices, indices: np.ndarray) -> frozenset[Label]:
    return frozenset(
        v for v, column in zip(net.variables, indices.T, strict=True) if column.min(initial=0) >= 0
    )


def asked(net: BayesNet, targets: Targets) -> list[Label]:
    return list(net.variables) if targets is None else net._named(targets)


def spans_of(net: BayesNet, targets: Sequence[Label]) -> dict[Label, slice]:
    ends = accumulate(len(net.states[v]) for v in targets)
    return {v: slice(end - len(net.states[v]), end) for v, end in zip(targets, ends, strict=True)}


def coded(net: BayesNet, sequences: Sequences) -> tuple[np.ndarray, dict[Label, np.ndarray]]:
    """(steps, variables) positions of states, with -1 for unobserved; and the rows' plain numbers."""
    cases = BatchEvidence.of_frame(net, Schema.of_network(net), sequences.frame, None, None)
    indices = np.full((len(sequences.steps), len(net.variables)), -1, np.int32)
    for v, column in zip(cases.variables, cases.indices.T, strict=True):
        indices[sequences.places, net._variable_labels.positions[v]] = column
    return indices, cases.numbers


class Query:
    """A frame, encoded, and the engine for what it observes."""

    def __init__(
        self, net: Slices, frame: Frame, id: Label = None, time: Label = None, **limits: float
    ) -> None:
        self.net, self.sequences = net.first, Sequences.of(frame, id, time)
        self.indices, self.numbers = coded(net.first, self.sequences)
        self.engine = engine_for(net, complete_variables(net, self.indices), step_limits(**limits))

    def posteriors(
        self,
        method: Callable[[ChainEngine, np.ndarray, np.ndarray, list[Label]], StepAnswers],
        targets: Targets,
    ) -> BatchPosterior:
        sequences, variables = self.sequences, asked(self.net, targets)
        logs, marginals = method(self.engine, sequences.steps, self.indices, variables)
        if (impossible := logs == -np.inf).any():
            count = int(np.sum(impossible & np.append(sequences.steps[1:] == 0, True)))
            warnings.warn(
                f"impossible evidence gives NaN and -inf in {counted(count, 'sequence')}; the first such row "
                f"is {sequences.place(impossible)}",
                RuntimeWarning,
                stacklevel=3,
            )
        rows, spans = sequences.places, spans_of(self.net, variables)
        return BatchPosterior(
            self.net, spans, marginals[rows].T, logs[rows], sequences.frame.index, (), self.numbers
        )

    def path(self) -> pd.DataFrame:
        sequences = self.sequences
        impossible, states = self.engine.path(sequences.steps, self.indices)
        if impossible.any():
            raise impossible_at(sequences.place(impossible))
        path = state_frame(self.net.states, states[sequences.places]).set_axis(sequences.frame.index)
        for at, (name, cells) in enumerate(sequences.keys.items()):
            path.insert(at, name, cells.array, allow_duplicates=True)
        return path


def impossible_at(place: str) -> ImpossibleEvidenceError:
    return ImpossibleEvidenceError(f"the evidence is impossible (it has probability zero) at {place}")
