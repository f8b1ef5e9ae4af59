"""A member as an ordinary `BayesNet`, in the user's own names."""

from collections.abc import Container, Sequence
from itertools import pairwise

import numpy as np

from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.data.schema import Column, Schema
from diffbayes.network import BayesNet, Label

_MIN_DIGITS = 6


def unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def to_network(member: PackedNetwork, schema: Schema, target: str, classes: Sequence[Label]) -> BayesNet:
    """The class, its latent class if it has any, the features, and a coarse copy of each that is a parent."""
    prior, names = member.class_prior, schema.names
    parents: dict[str, list[str]] = {target: []}
    tables, states = {target: prior}, {target: list(classes)}
    taken = {target, *names}

    group = target
    if len(member.group_classes) > len(classes):
        group, owners = unused_name(f"{target} subtype", taken), member.group_classes
        numbers = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
        parents[group] = [target]
        tables[group] = np.eye(len(classes))[owners] * member.prior[:, None] / prior
        states[group] = [f"{classes[owner]} #{number}" for owner, number in zip(owners, numbers, strict=True)]
        taken.add(group)

    as_parent, layout, cuts = list(names), member.layout, member.bins.cuts
    is_coarsened = layout.parent_sizes < layout.sizes
    coarsened = [at for at in np.unique(member.parents).tolist() if at >= 0 and is_coarsened[at]]
    for feature in coarsened:
        as_parent[feature] = unused_name(f"{names[feature]} (coarse)", taken)
        taken.add(as_parent[feature])
    for feature, name in enumerate(names):
        owner = target if member.isolated[feature] else group
        parents[name] = [owner, *(as_parent[parent] for parent in member.parents_of(feature))]
        tables[name], states[name] = (
            member.table(feature),
            state_names(schema.columns[feature], cuts[feature]),
        )
    for feature in coarsened:
        name, coarse = as_parent[feature], member.coarse_of(feature)
        parents[name], tables[name] = [names[feature]], np.eye(coarse.max() + 1)[coarse].T
        states[name] = _coarse_names(schema.columns[feature], cuts[feature], coarse)
    return BayesNet(parents, tables, states)


def state_names(column: Column, cuts: np.ndarray) -> list[Label]:
    """A nominal feature's categories, or intervals such as "<2.45", "[2.45, 4.75)" and ">=4.75"."""
    if categories := column.categories:
        return list(categories)
    return _intervals(_cut_texts(cuts, column.kind == "date"))


def _coarse_names(column: Column, cuts: np.ndarray, coarse: np.ndarray) -> list[Label]:
    if categories := column.categories:
        alone = dict(zip(coarse.tolist(), categories, strict=True))
        rest = unused_name("other", set(map(str, categories)))
        return [alone[state] if count == 1 else rest for state, count in enumerate(np.bincount(coarse))]
    texts = _cut_texts(cuts, column.kind == "date")
    return _intervals([texts[at] for at in np.flatnonzero(np.diff(coarse))])


def _intervals(texts: list[str]) -> list[Label]:
    if not texts:
        return ["any"]
    return [f"<{texts[0]}", *(f"[{low}, {high})" for low, high in pairwise(texts)), f">={texts[-1]}"]


def _cut_texts(cuts: np.ndarray, dated: bool) -> list[str]:
    """As few digits as keep whole numbers whole and put each cut within a thousandth of a bin."""
    if not len(cuts):
        return []
    if dated and np.diff(cuts).min(initial=np.inf) > 1e-5:
        times = np.round(cuts * 1e6).astype("datetime64[us]")
        return [str(text).replace("T", " ") for text in np.datetime_as_string(times, unit="auto")]
    allowed = min(np.diff(cuts / 1000).min(initial=np.inf), 0.05)
    for digits in range(_MIN_DIGITS, 18):
        texts = [f"{cut:.{digits}g}" for cut in cuts]
        if np.abs(np.array(texts, float) - cuts).max() <= allowed:
            break
    return texts
