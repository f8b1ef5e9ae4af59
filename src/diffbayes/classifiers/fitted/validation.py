"""Checks on a classifier read from a file. The kernels test no bounds, so they must get nothing unsound."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.ensemble import FittedEnsemble
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.data.frames import Kind
from diffbayes.data.schema import Schema
from diffbayes.errors import FormatError
from diffbayes.kernels.classifiers.families import MIN_PROBABILITY
from diffbayes.kernels.classifiers.splitting import CHILD, FEATURE

_ROUNDING = 1e-9
_MAX_DEPTH = 64
_LEAST_FREQUENCY = 1e-30
_LEAST_MASS = 1e-30


def require(condition: object, rule: str) -> None:
    if not condition:
        raise FormatError(f"the saved classifier is damaged: {rule}")


def check_ensemble(fitted: FittedEnsemble, all_bins: Sequence[Bins]) -> None:
    schema = fitted.schema
    classes = fitted.classes.tolist()
    names = [*schema.names, fitted.target]
    require(schema.names and fitted.members, "it needs a column and a member")
    require(
        all(isinstance(name, str) for name in names) and _distinct(names), "its names must be distinct text"
    )
    require(_distinct(classes), "a class is listed twice")
    for column in schema.columns:
        require(column.kind in (*get_args(Kind), None), "a column is of an unknown kind")
        require(
            isinstance(column.categories, tuple) and _distinct(column.categories),
            "categories must be distinct",
        )
        require(0 <= column.novelty <= 1, "a column's novelty must be a share")
    for bins in all_bins:
        _check_bins(bins, schema)
    if fitted.trees is not None:
        require(fitted.exponents is not None, "only a pool with exponents can have trees")
        _check_trees(fitted.trees, len(classes))
    if (exponents := fitted.exponents) is not None:
        require(exponents.shape == (len(fitted.member_bins),), "each member needs one exponent")
        require(
            ((exponents >= 1e-15) & (exponents <= 1e6)).all(), "an exponent is far from any that a fit gives"
        )
    require(
        np.shape(fitted.intercepts) in ((), (len(schema.names), len(classes)))
        and (np.abs(fitted.intercepts) < 1e6).all(),
        "each column needs an intercept of modest size for each class",
    )
    if (importances := fitted.importances) is not None:
        require(importances.shape == (len(schema.names),), "each column needs an importance")
        require(
            importances.min() >= 0 and abs(importances.sum() - 1) < _ROUNDING, "importances must be shares"
        )
    if (order := fitted.class_order) is not None:
        require(
            all(type(at) is int for at in order) and sorted(order) == list(range(len(classes))),
            "the order of the classes must list each once",
        )
    for member in fitted.members:
        _check_structure(member, len(classes))
        _check_tables(member)


def _distinct(labels: Sequence[object]) -> bool:
    return len(set(labels)) == len(labels)


def _check_bins(bins: Bins, schema: Schema) -> None:
    starts = bins.starts
    require(starts.shape == (len(schema.names) + 1,) and starts[0] == 0, "each column needs its cuts")
    require(
        (starts[1:] > starts[:-1]).all() and bins.limits.shape == (starts[-1],), "each column needs a bin"
    )
    for name, cuts, column in zip(schema.names, bins.cuts, schema.columns, strict=True):
        require(np.isfinite(cuts).all() and (cuts[1:] > cuts[:-1]).all(), f"the cuts of {name!r} must rise")
        if column.intervals is not None:
            replace(column.intervals, cuts=cuts)  # refuses cuts outside the column's range
        require(
            column.kind != "category" or np.array_equal(cuts, np.arange(1, len(column.categories)) - 0.5),
            f"{name!r} needs a state for each category",
        )


def _check_structure(member: PackedNetwork, classes: int) -> None:
    order = member.order
    parents = member.parents
    sizes = member.bins.sizes
    count = len(sizes)
    require(order.shape == member.isolated.shape == (count,), "a member must cover every column")
    require(np.array_equal(np.sort(order), np.arange(count)), "a member must order every column")
    require(parents.ndim == 2 and len(parents) == count, "each column needs a list of parents")
    require(((parents >= -1) & (parents < count)).all(), "a parent is not a column")
    used = parents >= 0
    rank = np.argsort(order)
    ranked = np.sort(parents)
    require((used[:, 1:] <= used[:, :-1]).all(), "a list of parents has a hole")
    require((rank[parents] < rank[:, None])[used].all(), "a parent must come before its child")
    require(not ((ranked[:, 1:] == ranked[:, :-1]) & (ranked[:, 1:] >= 0)).any(), "a parent is listed twice")
    require(
        not (member.isolated[parents] | member.isolated[:, None])[used].any(),
        "an isolated column has an edge",
    )
    require(member.coarse.shape == (sizes.sum(),), "each state needs a coarse state")
    require(
        ((member.coarse >= 0) & (member.coarse < np.repeat(sizes, sizes))).all(), "a coarse state is unknown"
    )
    owners = member.group_classes
    require(owners.ndim == 1 and (owners[1:] >= owners[:-1]).all(), "latent classes must go by class")
    require(np.array_equal(np.unique(owners), np.arange(classes)), "a member must cover every class")


def _check_tables(member: PackedNetwork) -> None:
    layout = member.layout
    isolated = member.isolated
    bits = np.where(member.parents < 0, 0, np.log2(layout.parent_sizes)[member.parents]).sum(axis=1)
    require(bits.max() <= np.log2(member.tables.size + 1), "a table is too short for its parents")
    for flat, which in ((member.tables, ~isolated), (member.isolated_tables, isolated)):
        require(flat.shape == (layout.entries[which].sum(),), "the tables do not have their columns' sizes")
    require(member.prior.shape == member.group_classes.shape, "each class or latent class needs a prior")
    for table in (member.prior, *map(member.table, range(len(isolated)))):
        require(table.min() >= MIN_PROBABILITY, "probabilities must be above zero")
        require(np.abs(table.sum(axis=0) - 1).max() < _ROUNDING, "probabilities must add up to 1")


def _check_trees(trees: PackedTrees, classes: int) -> None:
    nodes = trees.nodes
    starts = trees.starts
    frequencies = trees.frequencies
    bins = trees.bins
    require(nodes.ndim == 2 and nodes.shape[1] == 4, "a node needs a column, two states and a child")
    require(
        starts.ndim == 1
        and len(starts) > 1
        and starts[0] == 0
        and starts[-1] == len(nodes)
        and (starts[1:] > starts[:-1]).all(),
        "each tree needs its nodes",
    )
    require(
        ((nodes[:, FEATURE] >= 0) & (nodes[:, FEATURE] < len(bins.sizes))).all(), "a node asks for no column"
    )
    # Breadth first, a tree's k-th split has the children 2k - 1 and 2k.
    is_split = nodes[:, CHILD] != 0
    sizes = np.diff(starts)
    before = np.cumsum(is_split) - is_split
    children = 2 * (before - before[starts[:-1]].repeat(sizes)) + 1
    own = np.arange(len(nodes)) - starts[:-1].repeat(sizes)
    require(
        ((nodes[:, CHILD] == children) & (children > own))[is_split].all()
        and np.array_equal(2 * np.add.reduceat(is_split, starts[:-1], dtype=int) + 1, sizes),
        "the nodes must make up trees",
    )
    require(frequencies.shape == bins.limits.shape, "each state needs a frequency")
    require(
        frequencies.min() >= _LEAST_FREQUENCY
        and np.abs(np.add.reduceat(frequencies, bins.starts[:-1]) - 1).max() < _ROUNDING,
        "frequencies must be above zero and add up to 1",
    )
    require(trees.masses.shape == ((~is_split).sum(), classes), "each leaf needs a probability in each class")
    require(
        ((trees.masses >= _LEAST_MASS) & (trees.masses <= 1)).all(),
        "a leaf's probabilities must be above zero",
    )
    require(trees.walk.depths.max() <= _MAX_DEPTH, "a tree is too deep")
    require(trees.walk.volumes.min() >= 1e-250, "a leaf allows next to no values")
