"""A network without hidden variables while it is being learned: its cuts can still change."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.training.families import add_left_out, fit_family
from diffbayes.classifiers.training.sample import LabelledRows, Sample
from diffbayes.kernels.classifiers.families import Family, Groups
from diffbayes.network import DAG


@dataclass
class DiscretizationState:
    """A sample, each feature's present cuts, and the states that those give."""

    sample: Sample
    smoothing: float | str
    cuts: list[np.ndarray]
    data: LabelledRows

    @classmethod
    def of(cls, sample: Sample, smoothing: float | str, cuts: list[np.ndarray]) -> Self:
        return cls(sample, smoothing, cuts, sample.coded(cuts))

    def copy(self) -> Self:
        data = replace(self.data, states=self.data.states.copy(), sizes=self.data.sizes.copy())
        return replace(self, cuts=list(self.cuts), data=data)

    def set_cuts(self, feature: int, cuts: np.ndarray, states: np.ndarray | None = None) -> None:
        if not np.array_equal(cuts, self.cuts[feature]):
            self.cuts[feature] = cuts
            self.data.sizes[feature] = len(cuts) + 1
            self.data.states[feature] = self.sample.states(feature, cuts) if states is None else states

    def fit(self, structure: DAG, features: Iterable[int]) -> dict[int, Family]:
        groups = Groups(self.sample.labels, self.sample.weights, np.arange(self.sample.classes))
        states = self.data.states
        sizes = self.data.sizes.tolist()
        return {
            at: fit_family(
                states[at], sizes[at], structure.parents[at], states, sizes, groups, self.smoothing
            )
            for at in features
        }

    def left_out_scores(self, families: dict[int, Family]) -> np.ndarray:
        """log P(class, row) for each training row, as if that row had not been counted."""
        scores = np.tile(
            np.log(replace(self.sample, class_factors=1.0).prior(self._pseudo_count)),
            (len(self.sample.labels), 1),
        )
        self.add_scores(scores, families)
        return scores

    def add_scores(self, scores: np.ndarray, families: dict[int, Family], sign: float = 1.0) -> None:
        for feature, family in families.items():
            add_left_out(
                scores, family, self.data.states[feature], self.data.states, self.sample.labels, sign
            )

    def member(self, structure: DAG, families: dict[int, Family], bins: Bins) -> PackedNetwork:
        tables = {feature: family.table for feature, family in families.items()}
        classes = np.arange(self.sample.classes)
        return PackedNetwork.pack(
            bins, structure, tables, self.sample.isolated, classes, self.sample.prior(self._pseudo_count)
        )

    @property
    def _pseudo_count(self) -> float:
        return 1.0 if self.smoothing == "backoff" else float(self.smoothing)
