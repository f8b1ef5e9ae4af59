"""Questions about all the sequences of a frame."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from diffbayes.data.frames import Frame, state_frame
from diffbayes.data.schema import Schema
from diffbayes.errors import ImpossibleEvidenceError, counted
from diffbayes.inference import BatchPosterior
from diffbayes.inference.chains import ChainEngine, StepAnswers, step_limits
from diffbayes.network import BayesNet, Label
from diffbayes.network.slices import Slices
from diffbayes.temporal.sequences import Sequences

if TYPE_CHECKING:
    from diffbayes.inference.engine import Targets

engine_for = lru_cache(maxsize=4)(ChainEngine)
"""Planning takes longer than a short sequence does, so the last few plans are kept."""


def complete_variables(net: Slices, indices: np.ndarray) -> frozenset[Label]:
    return frozenset(
        v for v, column in zip(net.variables, indices.T, strict=True) if column.min(initial=0) >= 0
    )


def asked(net: BayesNet, targets: "Targets") -> list[Label]:
    return list(net.variables) if targets is None else net._named(targets)


def spans_of(net: BayesNet, targets: Sequence[Label]) -> dict[Label, slice]:
    ends = accumulate(len(net.states[v]) for v in targets)
    return {v: slice(end - len(net.states[v]), end) for v, end in zip(targets, ends, strict=True)}


class Query:
    """A frame, encoded, and the engine for what it observes."""

    def __init__(
        self, net: Slices, frame: Frame, id: Label = None, time: Label = None, **limits: float
    ) -> None:
        self.net, self.sequences = net.first, Sequences.of(frame, id, time)
        self.indices = self.sequences.encoded(Schema.of_network(net.first))
        self.engine = engine_for(net, complete_variables(net, self.indices), step_limits(**limits))

    def posteriors(
        self,
        method: Callable[[ChainEngine, np.ndarray, np.ndarray, list[Label]], StepAnswers],
        targets: "Targets",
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
        return BatchPosterior(self.net, spans, marginals[rows].T, logs[rows], sequences.frame.index)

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
