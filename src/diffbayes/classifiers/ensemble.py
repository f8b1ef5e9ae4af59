"""The recommended classifier: several smoothed networks, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from diffbayes.classifiers.base import Classifier, Learned, Progress
from diffbayes.classifiers.family import Groups, add_left_out, fit_family
from diffbayes.classifiers.grid import Grid, coarse_states, coarsen
from diffbayes.classifiers.member import Member, compact
from diffbayes.classifiers.pooling import fit_exponents
from diffbayes.classifiers.sample import Sample
from diffbayes.classifiers.structure import Structure, k_tree
from diffbayes.classifiers.subtypes import find_subtypes
from diffbayes.discretizers.transformers import POSITIVE_COUNT


class Kind(NamedTuple):
    """A recipe for members."""

    parents: int
    subtype_density: float = 0.0
    coarse_bins: int | None = None  # None: by the size of the sample


KINDS = (Kind(2), Kind(0, 1.0), Kind(1, 0.35, 3))
MOST_JUDGED_ROWS = 2000


@dataclass(eq=False, repr=False)
class BayesNetClassifier(Classifier):
    """Doc."""

    n_estimators: int = 9
    random_state: Any = 0

    _parameter_constraints: ClassVar[dict[str, Any]] = Classifier._parameter_constraints | {
        "n_estimators": [POSITIVE_COUNT],
        "random_state": ["random_state"],
    }

    @property
    def temperature_(self) -> float:
        check_is_fitted(self)
        return float(1 / np.sum(self._committee.exponents))

    @property
    def weights_(self) -> np.ndarray:
        return self.temperature_ * np.asarray(self._committee.exponents)

    def _learn(self, sample: Sample, names: Sequence[str], progress: Progress) -> Learned:
        grid, seed = Grid.of(sample, self._threads), check_random_state(self.random_state).randint(2**31)
        data = grid.data
        judged = np.sort(np.random.default_rng(seed).permutation(len(data.labels))[:MOST_JUDGED_ROWS])
        kinds = np.arange(self.n_estimators) % len(KINDS)

        def grow(at: int) -> tuple[Member, np.ndarray]:
            return grow_member(grid, KINDS[kinds[at]], np.random.default_rng([seed, at + 1]), at > 0, judged)

        members, scores = zip(*self._map(grow, range(self.n_estimators), progress), strict=True)
        by_kind = np.array([np.mean(scores[kind :: len(KINDS)], axis=0) for kind in np.unique(kinds)])
        exponents = fit_exponents(by_kind, data.labels[judged], data.weights[judged], members[0].class_prior)
        return Learned(members, grid.bins, (exponents / np.bincount(kinds))[kinds])


def grow_member(
    grid: Grid, kind: Kind, rng: np.random.Generator, varied: bool, judged: np.ndarray
) -> tuple[Member, np.ndarray]:
    data = grid.data
    classes = Groups(data.labels, data.weights, np.arange(data.classes))
    groups = find_subtypes(grid, kind.subtype_density, rng) if kind.subtype_density else classes
    structure: Structure = {}
    if kind.parents and len(grid.linked):
        delays = rng.exponential(size=len(grid.linked)) if varied else 1
        order = np.argsort(delays / (grid.relevance[grid.linked] + 1e-9), kind="stable")
        structure = k_tree(grid.linked[order], grid.dependence[np.ix_(order, order)], kind.parents)
    structure |= {at: () for at in range(len(data.sizes)) if at not in structure}
    maps = [np.zeros(size, int) for size in data.sizes]
    coarse = np.empty_like(data.states)
    for at in sorted({parent for parents in structure.values() for parent in parents}):
        bins = kind.coarse_bins or grid.coarse_bins + varied * rng.integers(-1, 3)
        maps[at] = coarsen(grid.masses[at], grid.nominal[at], bins, varied * rng.uniform(-0.5, 0.5))
        coarse[at] = np.append(maps[at], -1)[data.states[at]]
    sizes = [int(m.max()) + 1 for m in maps]
    tables = {}
    scores, class_scores = np.zeros((len(judged), len(groups.classes))), np.zeros((len(judged), data.classes))
    jc, js, jg = (
        np.ascontiguousarray(coarse[:, judged]),
        np.ascontiguousarray(data.states[:, judged]),
        groups.of_rows[judged],
    )
    for at, parents in structure.items():
        alone = grid.isolated[at]
        family = fit_family(
            data.states[at],
            data.sizes[at],
            parents,
            coarse,
            sizes,
            classes if alone else groups,
            blurs=grid.blurs[at],
        )
        add_left_out(
            class_scores if alone else scores, family, js[at], jc, data.labels[judged] if alone else jg
        )
        tables[at] = family.table if alone else compact(family.table)
    masses = np.bincount(groups.of_rows, data.weights)
    left = masses[jg] - np.minimum(data.weights[judged], 1)
    masses += 0.1
    scores[np.arange(len(judged)), jg] += np.log((left + 0.1) / masses[jg])
    shares = masses / np.bincount(groups.classes, masses)[groups.classes]
    scores += np.log(shares)
    starts = np.searchsorted(groups.classes, np.arange(data.classes))
    top = np.maximum.reduceat(scores, starts, axis=1)
    class_scores += top + np.log(np.add.reduceat(np.exp(scores - top[:, groups.classes]), starts, axis=1))
    prior = np.bincount(data.labels, data.weights) + 1
    member = Member.pack(
        grid.bins,
        structure,
        tables,
        grid.isolated,
        groups.classes,
        shares * (prior / prior.sum())[groups.classes],
        np.concatenate(maps),
    )
    return member, class_scores
