"""What the members of a `BayesNetClassifier` share: fine bins, and what is known of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from diffbayes.classifiers.family import NO_BLUR
from diffbayes.classifiers.information import States, dependence, relevance
from diffbayes.classifiers.sample import Bins, Sample
from diffbayes.discretizers.unsupervised import quantile_cuts, quantile_positions

FINE_BINS = (8, 24)
COARSE_BINS = (3, 10)
BLUR_WIDTHS = np.array([0.1, 0.17, 0.28, 0.45, 0.7])  # in standard deviations of a feature's normal score
_MOST_COARSE_CATEGORIES = 12
_MOST_LINKED_FEATURES = 500


@dataclass(frozen=True)
class Grid:
    bins: Bins
    data: States  # the distinct rows, sorted by class first
    nominal: list[bool]
    isolated: np.ndarray
    masses: list[np.ndarray]  # each state's share of the rows
    blurs: list[np.ndarray]
    coarse_bins: int
    relevance: np.ndarray
    linked: np.ndarray  # the features that may have parents or children
    dependence: np.ndarray  # among those
    points: np.ndarray  # the rows, placed so that like ones are near

    @classmethod
    def of(cls, sample: Sample, threads: int) -> Self:
        fine_bins = int(np.clip(np.sqrt(sample.total), *FINE_BINS))
        coarse_bins = int(np.clip(np.round(np.cbrt(sample.total / sample.classes)), *COARSE_BINS))
        given = [sample.category_cuts(feature) for feature in sample.features]
        nominal = [cuts is not None for cuts in given]
        cuts = [
            quantile_cuts(sample.column(at), fine_bins) if own is None else own
            for at, own in enumerate(given)
        ]
        bins = Bins.of(cuts)
        data = _distinct_rows(sample, bins)

        masses = [_shares(*pair, data.weights) for pair in zip(data.states, data.sizes, strict=True)]
        scores = [
            None if is_nominal else _normal_scores(mass)
            for is_nominal, mass in zip(nominal, masses, strict=True)
        ]
        blurs = [_blurs(score, mass) for score, mass in zip(scores, masses, strict=True)]
        maps = [
            coarsen(mass, is_nominal, coarse_bins) for is_nominal, mass in zip(nominal, masses, strict=True)
        ]
        coarse = data._replace(
            states=coarse_states(data.states, maps), sizes=np.array([m.max() + 1 for m in maps])
        )
        telling = relevance(coarse)
        usable = np.flatnonzero(~sample.isolated & (data.sizes > 1))
        linked = np.sort(usable[np.argsort(-telling[usable], kind="stable")[:_MOST_LINKED_FEATURES]])

        reach = np.sqrt(telling / (telling.max() or 1))
        axes = [np.zeros((len(data.labels), 0), np.float32)]
        for at in linked:
            score = scores[at]
            places = np.eye(coarse.sizes[at])[maps[at]] if score is None else score[:, None]
            places = np.vstack([places, masses[at] @ places])  # a gap, state -1, is placed at the mean
            axes.append((reach[at] * places).astype(np.float32)[data.states[at]])
        links = dependence(coarse, linked, threads, less_chance=True)
        return cls(
            bins,
            data,
            nominal,
            sample.isolated,
            masses,
            blurs,
            coarse_bins,
            telling,
            linked,
            links,
            np.hstack(axes),
        )


def coarsen(masses: np.ndarray, nominal: bool, bins: int, shift: float = 0.0) -> np.ndarray:
    """The coarse state of each fine one: `bins` runs of like weight, or the common categories and the rest."""
    states = np.arange(len(masses))
    if not nominal:
        return np.searchsorted(quantile_positions(masses, bins, shift), states, side="right")
    if len(masses) <= _MOST_COARSE_CATEGORIES:
        return states
    return np.argsort(np.argsort(-masses, kind="stable")).clip(max=_MOST_COARSE_CATEGORIES - 1)


def coarse_states(states: np.ndarray, maps: list[np.ndarray]) -> np.ndarray:
    coarse = np.empty_like(states)
    for at, its_map in enumerate(maps):
        coarse[at] = np.append(its_map, -1)[states[at]]
    return coarse


def _distinct_rows(sample: Sample, bins: Bins) -> States:
    """Equal rows merged and all sorted, so that neither their order nor weights for repeats change a draw."""
    keys = np.empty(
        (len(sample.labels), len(bins.sizes) + 1),
        ">u1" if max(bins.sizes.max(), sample.classes) < 256 else ">u4",
    )
    keys[:, 0] = sample.labels
    for feature, cuts in enumerate(bins.cuts):
        keys[:, feature + 1] = sample.states(feature, cuts) + 1
    _, first, inverse = np.unique(
        keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True
    )
    states = keys[first, 1:].T.astype(np.int32, order="C")
    states -= 1
    return States(
        states, bins.sizes, sample.labels[first], sample.classes, np.bincount(inverse, sample.weights)
    )


def _shares(states: np.ndarray, size: int, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(states + 1, weights, size + 1)[1:]
    return counts / counts.sum() if counts.any() else np.full(size, 1 / size)


def _normal_scores(masses: np.ndarray) -> np.ndarray:
    """Where each bin would lie if the feature were standard normal."""
    scores = ndtri((np.cumsum(masses) - masses / 2).clip(1e-9, 1 - 1e-9))
    scores -= scores @ masses
    return scores / (np.sqrt(scores**2 @ masses) or 1)


def _blurs(scores: np.ndarray | None, masses: np.ndarray) -> np.ndarray:
    """(widths, from, to): Gaussian blurs, balanced so that they leave the bins' own shares as they are."""
    if scores is None or len(scores) < 3:
        return NO_BLUR
    closeness = np.exp(-0.5 * ((scores[:, None] - scores) / BLUR_WIDTHS[:, None, None]) ** 2)
    balance = np.ones((len(BLUR_WIDTHS), 1, len(scores)))
    for _ in range(8):
        balance = np.sqrt(balance / (closeness * balance * masses).sum(axis=2)[:, None])
    blurs = closeness * balance * masses
    return blurs / blurs.sum(axis=2, keepdims=True)
