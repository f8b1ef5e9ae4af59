"""Growing one member of a `BayesNetClassifier`."""

from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.family import Groups, fit_family
from diffbayes.classifiers.grid import Grid, coarse_states, coarsen
from diffbayes.classifiers.member import Member, compact
from diffbayes.classifiers.structure import Structure, k_tree
from diffbayes.classifiers.subtypes import find_subtypes

_SUBTYPE_PSEUDO_COUNT = 0.1


class Kind(NamedTuple):
    """A recipe for members."""

    parents: int
    subtype_density: float = 0.0
    coarse_bins: int | None = None  # None: by the size of the sample


def grow(grid: Grid, kind: Kind, rng: np.random.Generator | None) -> Member:
    """A member of this kind. Without `rng`, the plainest: no subtypes, and nothing left to chance."""
    groups = grid.class_groups
    if rng and kind.subtype_density:
        groups = find_subtypes(grid, kind.subtype_density, rng)
    structure = _draw_structure(grid, kind.parents, rng)
    maps = {}
    for parent in sorted({parent for parents in structure.values() for parent in parents}):
        extra, shift = (rng.integers(-1, 3), rng.uniform(-0.5, 0.5)) if rng else (0, 0.0)
        bins = kind.coarse_bins or grid.coarse_bins + int(extra)
        maps[parent] = coarsen(grid.masses[parent], grid.nominal[parent], bins, shift)
    return fit_member(grid, groups, structure, maps)


def _draw_structure(grid: Grid, k: int, rng: np.random.Generator | None) -> Structure:
    """A k-tree, on an order drawn in proportion to I(X; C)."""
    structure: Structure = {}
    if k and len(grid.linked):
        delays = rng.exponential(size=len(grid.linked)) if rng else 1.0
        order = np.argsort(delays / (grid.relevance[grid.linked] + 1e-9), kind="stable")
        structure = k_tree(grid.linked[order], grid.dependence[np.ix_(order, order)], k)
    return structure | {feature: () for feature in range(len(grid.masses)) if feature not in structure}


def fit_member(grid: Grid, groups: Groups, structure: Structure, maps: dict[int, np.ndarray]) -> Member:
    """Estimate the tables. `maps` gives the coarse state of each fine state, for every parent."""
    data = grid.data
    all_maps = [maps.get(feature, np.zeros(size, int)) for feature, size in enumerate(data.sizes)]
    sizes = [int(its_map.max()) + 1 for its_map in all_maps]
    coarse, tables = coarse_states(data.states, maps), {}
    for at, parents in structure.items():
        owners = grid.class_groups if grid.isolated[at] else groups
        family = fit_family(
            data.states[at], data.sizes[at], parents, coarse, sizes, owners, blurs=grid.blurs[at]
        )
        tables[at] = family.table if grid.isolated[at] else compact(family.table)

    masses = np.bincount(groups.of_rows, groups.weights) + _SUBTYPE_PSEUDO_COUNT
    prior = masses * (grid.prior / np.bincount(groups.classes, masses))[groups.classes]
    return Member.pack(
        grid.bins, structure, tables, grid.isolated, groups.classes, prior, np.concatenate(all_maps)
    )
