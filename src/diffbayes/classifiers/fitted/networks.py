"""A member as an ordinary `BayesNet`, in the user's own names."""

import operator
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from typing import overload

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.data.schema import Column, Schema
from diffbayes.errors import counted
from diffbayes.network import BayesNet, Intervals, Label


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def to_network(member: PackedNetwork, schema: Schema, target: str, classes: Sequence[Label]) -> BayesNet:
    """The class, its latent class if it has any, the features, and a coarse copy of each that is a parent."""
    prior = member.class_prior
    names = schema.names
    parents: dict[str, list[str]] = {target: []}
    tables = {target: prior}
    states = {target: list(classes)}
    taken = {target, *names}

    group = target
    if len(member.group_classes) > len(classes):
        group = unused_name(f"{target} subtype", taken)
        owners = member.group_classes
        numbers = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
        parents[group] = [target]
        tables[group] = np.eye(len(classes))[owners] * member.prior[:, None] / prior
        states[group] = [f"{classes[owner]} #{number}" for owner, number in zip(owners, numbers, strict=True)]
        taken.add(group)

    as_parent = list(names)
    layout = member.layout
    cuts = member.bins.cuts
    is_coarsened = layout.parent_sizes < layout.sizes
    coarsened = [at for at in np.unique(member.parents).tolist() if at >= 0 and is_coarsened[at]]
    for feature in coarsened:
        as_parent[feature] = unused_name(f"{names[feature]} (coarse)", taken)
        taken.add(as_parent[feature])
    intervals = {}
    for feature, (name, column) in enumerate(schema.by_name.items()):
        owner = target if member.isolated[feature] else group
        parents[name] = [owner, *(as_parent[parent] for parent in member.parents_of(feature))]
        tables[name] = member.table(feature)
        states[name] = list(state_names(column, cuts[feature]))
        if column.kind != "category":
            intervals[name] = _intervals(column, cuts[feature])
    for feature in coarsened:
        name = as_parent[feature]
        coarse = member.coarse_of(feature)
        column = schema.columns[feature]
        parents[name] = [names[feature]]
        tables[name] = np.eye(coarse.max() + 1)[coarse].T
        if column.kind == "category":
            states[name] = _coarse_categories(column, coarse)
        else:
            kept = np.flatnonzero(np.diff(coarse))
            intervals[name] = _intervals(column, cuts[feature][kept])
            states[name] = list(
                intervals[name].named([intervals[names[feature]].cut_texts[at] for at in kept])
            )
    return BayesNet(parents, tables, states, intervals)


def tree_network(
    trees: PackedTrees, tree: int, schema: Schema, target: str, classes: Sequence[Label], prior: np.ndarray
) -> BayesNet:
    """The class, the leaf, and the features. Those that the tree never asks for have no parent."""
    leaf = unused_name(f"{target} leaf", {target, *schema.names})
    of_leaves = trees.leaf_table(tree)
    parents: dict[str, list[str]] = {target: [], leaf: [target]}
    tables = {target: prior, leaf: of_leaves}
    intervals = {}
    states = {target: list(classes), leaf: [f"#{at + 1}" for at in range(len(of_leaves))]}
    for feature, (column, cuts) in enumerate(zip(schema.columns, trees.bins.cuts, strict=True)):
        name = schema.names[feature]
        tables[name] = trees.feature_table(tree, feature)
        states[name] = list(state_names(column, cuts))
        parents[name] = [leaf] if tables[name].ndim > 1 else []
        if column.kind != "category":
            intervals[name] = _intervals(column, cuts)
    return BayesNet(parents, tables, states, intervals)


class Networks(Sequence[BayesNet]):
    """A classifier's networks. Each is built when it is asked for, since a deep tree's tables are large."""

    def __init__(self, build: Callable[[int], BayesNet], count: int) -> None:
        self._build = build
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, at: int) -> BayesNet: ...

    @overload
    def __getitem__(self, at: slice) -> list[BayesNet]: ...

    def __getitem__(self, at: int | slice) -> BayesNet | list[BayesNet]:
        return (
            [*map(self._build, self._numbers[at])]
            if isinstance(at, slice)
            else self._build(self._numbers[at])
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'network')}>"


def state_names(column: Column, cuts: np.ndarray) -> Sequence[Label]:
    """A nominal feature's categories, or else its intervals."""
    return column.categories or _intervals(column, cuts).labels


def _intervals(column: Column, cuts: np.ndarray) -> Intervals:
    return replace(
        column.intervals or Intervals((), kind="date" if column.kind == "date" else "number"), cuts=cuts
    )


def _coarse_categories(column: Column, coarse: np.ndarray) -> list[Label]:
    alone = dict(zip(coarse.tolist(), column.categories, strict=True))
    rest = unused_name("other", set(map(str, column.categories)))
    return [alone[state] if count == 1 else rest for state, count in enumerate(np.bincount(coarse))]
