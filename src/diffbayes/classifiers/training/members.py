"""Fitting one generative member of a `BayesNetClassifier`."""

from typing import NamedTuple

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork, compact
from diffbayes.classifiers.training.binned import BinnedData, coarse_states, coarsen
from diffbayes.classifiers.training.families import fit_family
from diffbayes.classifiers.training.latent_classes import find_latent_classes
from diffbayes.classifiers.training.structure import Parents, k_tree
from diffbayes.kernels.classifiers.families import Groups
from diffbayes.network import DAG

_LATENT_PSEUDO_COUNT = 0.1


class MemberSpec(NamedTuple):
    """A recipe for members."""

    parents: int
    latent_density: float = 0.0


def fit_random_member(binned: BinnedData, kind: MemberSpec, rng: np.random.Generator | None) -> PackedNetwork:
    """A member of this kind. Without `rng`, the plainest: no latent classes, and nothing left to chance."""
    groups = binned.class_groups
    if rng and kind.latent_density:
        groups = find_latent_classes(binned, kind.latent_density, rng)
    structure = _draw_structure(binned, kind.parents, rng)
    maps = {}
    for parent in sorted({parent for parent, _ in structure.arcs}):
        extra, shift = (rng.integers(-1, 3), rng.uniform(-0.5, 0.5)) if rng else (0, 0.0)
        bins = binned.coarse_bins + int(extra)
        maps[parent] = coarsen(binned.masses[parent], binned.nominal[parent], bins, shift)
    return fit_member(binned, groups, structure, maps)


def _draw_structure(binned: BinnedData, k: int, rng: np.random.Generator | None) -> DAG:
    """A k-tree, on an order drawn in proportion to I(X; C)."""
    parents: Parents = {}
    if k and len(binned.linked):
        delays = rng.exponential(size=len(binned.linked)) if rng else 1.0
        order = np.argsort(delays / (binned.mutual_information[binned.linked] + 1e-9), kind="stable")
        parents = k_tree(binned.linked[order], binned.conditional_information[np.ix_(order, order)], k)
    return DAG(parents | {feature: () for feature in range(len(binned.masses)) if feature not in parents})


def fit_member(
    binned: BinnedData, groups: Groups, structure: DAG, maps: dict[int, np.ndarray]
) -> PackedNetwork:
    """Estimate the tables. `maps` gives the coarse state of each fine state, for every parent."""
    data = binned.data
    all_maps = [maps.get(feature, np.zeros(size, int)) for feature, size in enumerate(data.sizes[:-1])]
    sizes = [int(its_map.max()) + 1 for its_map in all_maps]
    coarse = coarse_states(data.states, maps)
    tables = {}
    for at, parents in structure.parents.items():
        owners = binned.class_groups if binned.isolated[at] else groups
        family = fit_family(
            data.states[at], data.sizes[at], parents, coarse, sizes, owners, kernels=binned.kernels[at]
        )
        tables[at] = family.table if binned.isolated[at] else compact(family.table)

    masses = np.bincount(groups.of_rows, groups.weights) + _LATENT_PSEUDO_COUNT
    prior = masses * (binned.prior / np.bincount(groups.classes, masses))[groups.classes]
    return PackedNetwork.pack(
        binned.bins, structure, tables, binned.isolated, groups.classes, prior, np.concatenate(all_maps)
    )
