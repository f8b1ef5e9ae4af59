"""The cuts that turn a classifier's feature values into states."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from diffbayes.kernels.classifiers.binning import find_states


@dataclass(frozen=True)
class Bins:
    """The cuts of every feature. A nominal feature is cut between the positions of its categories.

    Feature j has the states starts[j] to starts[j + 1]; `limits` holds the upper limit of each.
    """

    limits: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, cuts: Sequence[np.ndarray]) -> "Bins":
        last = np.array([np.inf])
        limits = np.concatenate([part for its_cuts in cuts for part in (its_cuts, last)])
        return cls(limits, np.cumsum([0, *(len(its_cuts) + 1 for its_cuts in cuts)]))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def cuts(self) -> list[np.ndarray]:
        return [self.limits[start : stop - 1] for start, stop in pairwise(self.starts.tolist())]

    def states(self, values: np.ndarray) -> np.ndarray:
        """The state of each cell of `values` (rows, features); -1 if missing."""
        states = np.empty(values.shape, np.int32)
        find_states(np.require(values, requirements=["C", "W"]), self.limits, self.starts, states)
        return states
