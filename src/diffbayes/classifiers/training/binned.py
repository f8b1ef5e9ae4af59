"""What the generative members share: quantile bins, and what the sample says of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.training.fine import FineData
from diffbayes.classifiers.training.sample import LabelledRows
from diffbayes.data.bins import quantile_positions
from diffbayes.data.information import conditional_information, mutual_information
from diffbayes.kernels.classifiers.families import Groups
from diffbayes.kernels.smoothing import NO_KERNELS

COARSE_BINS = (3, 10)
BANDWIDTHS = np.array([0.1, 0.17, 0.28, 0.45, 0.7])  # in standard deviations of a feature's normal score
_MAX_COARSE_CATEGORIES = 12
_MAX_LINKED_FEATURES = 500


@dataclass(frozen=True)
class BinnedData:
    """The sample in quantile bins."""

    bins: Bins
    maps: dict[int, np.ndarray]  # from the states of the `FineData`
    data: LabelledRows  # sorted by class
    prior: np.ndarray
    nominal: list[bool]
    isolated: np.ndarray
    masses: list[np.ndarray]  # each state's share of the rows
    kernels: list[np.ndarray]
    coarse_bins: int
    mutual_information: np.ndarray
    linked: np.ndarray  # the features that may have parents and children, and that shape the latent classes
    conditional_information: np.ndarray  # among those

    @classmethod
    def of(cls, fine: FineData, threads: int) -> Self:
        data = fine.data
        bins = fine.quantiles
        nominal = fine.nominal.tolist()
        pairs = enumerate(zip(bins.cuts, fine.bins.cuts, strict=True))
        maps = {at: np.searchsorted(cuts, np.append(finer, np.inf)) for at, (cuts, finer) in pairs}
        coarse_bins = int(np.clip(np.round(np.cbrt(data.weights.sum() / data.classes)), *COARSE_BINS))
        masses = [np.bincount(its_map, fine.frequencies[fine.span(at)]) for at, its_map in maps.items()]
        kernels = [
            NO_KERNELS if is_nominal or len(shares) < 3 else _kernels(shares)
            for shares, is_nominal in zip(masses, nominal, strict=True)
        ]
        unknown = np.empty(0)
        binned = cls(
            bins,
            maps | {data.class_at: np.arange(data.classes)},
            data,
            fine.prior,
            nominal,
            fine.isolated,
            masses,
            kernels,
            coarse_bins,
            unknown,
            unknown,
            unknown,
        )
        return binned.with_rows(data, threads)

    def with_rows(self, data: LabelledRows, threads: int) -> Self:
        """The same bins for other rows of the `FineData`. Nothing learned from the classes carries over."""
        sizes = np.append(self.bins.sizes, data.classes)
        data = replace(data, states=coarse_states(data.states, self.maps), sizes=sizes)
        maps = [coarsen(*each, self.coarse_bins) for each in zip(self.masses, self.nominal, strict=True)]
        maps.append(np.arange(data.classes))
        sizes = np.array([its_map.max() + 1 for its_map in maps])
        coarse = replace(data, states=coarse_states(data.states, dict(enumerate(maps))), sizes=sizes)
        telling = mutual_information(coarse, np.arange(data.class_at), data.class_at)
        usable = np.flatnonzero(~self.isolated & (data.sizes[:-1] > 1))
        linked = np.sort(usable[np.argsort(-telling[usable], kind="stable")[:_MAX_LINKED_FEATURES]])
        links = conditional_information(coarse, linked, data.class_at, threads, less_chance=True)
        return replace(
            self, data=data, mutual_information=telling, linked=linked, conditional_information=links
        )

    @cached_property
    def class_groups(self) -> Groups:
        return Groups(self.data.labels, self.data.weights, np.arange(self.data.classes))

    @cached_property
    def points(self) -> np.ndarray:
        """(rows, axes): like rows are near, and a missing value is NaN. Telling features reach further."""
        reach = np.sqrt(self.mutual_information / (self.mutual_information.max() or 1))
        axes = [np.zeros((len(self.data.labels), 0), np.float32)]
        for at in self.linked:
            masses = self.masses[at]
            if self.nominal[at]:
                coarse = coarsen(masses, True, self.coarse_bins)
                places = np.eye(coarse.max() + 1)[coarse]
            else:
                places = _normal_scores(masses)[:, None]
            places = np.vstack([places, np.full(places.shape[1], np.nan)])  # a missing value is state -1
            axes.append((reach[at] * places).astype(np.float32)[self.data.states[at]])
        return np.hstack(axes)


def coarsen(masses: np.ndarray, nominal: bool, bins: int, shift: float = 0.0) -> np.ndarray:
    """Each fine state's coarse one: `bins` runs of like weight, or the common categories and the rest."""
    states = np.arange(len(masses))
    if not nominal:
        return np.searchsorted(quantile_positions(masses, bins, shift), states, side="right")
    if len(masses) <= _MAX_COARSE_CATEGORIES:
        return states
    return np.argsort(np.argsort(-masses, kind="stable")).clip(max=_MAX_COARSE_CATEGORIES - 1)


def coarse_states(states: np.ndarray, maps: dict[int, np.ndarray]) -> np.ndarray:
    """`states` (features, rows) through `maps`; the other features' lines are left at 0."""
    coarse = np.zeros(states.shape, np.int32)
    for feature, its_map in maps.items():
        coarse[feature] = np.append(its_map, -1).take(states[feature])
    return coarse


def _normal_scores(masses: np.ndarray) -> np.ndarray:
    """Where each bin would lie if the feature were standard normal."""
    scores = ndtri((np.cumsum(masses) - masses / 2).clip(1e-9, 1 - 1e-9))
    scores -= scores @ masses
    return scores / (np.sqrt(scores**2 @ masses) or 1)


def _kernels(masses: np.ndarray) -> np.ndarray:
    """(widths, from, to): Gaussian kernels, balanced so that they leave the bins' own shares as they are."""
    scores = _normal_scores(masses)
    pulls = np.exp(-0.5 * ((scores[:, None] - scores) / BANDWIDTHS[:, None, None]) ** 2) * masses
    balance = np.ones((len(BANDWIDTHS), len(masses)))
    for _ in range(8):
        balance = np.sqrt(balance / np.einsum("wft,wt->wf", pulls, balance))
    kernels = pulls * balance[:, None]
    return kernels / kernels.sum(axis=2, keepdims=True)
