"""Dirichlet priors for a network's tables: given by the user, backing off to fewer parents, or its own."""

import math
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.data.rows import natural
from diffbayes.errors import listed
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.information import X_LOG_X, g_statistic
from diffbayes.kernels.rows import CodedRows
from diffbayes.kernels.smoothing import NO_KERNELS, Levels, back_off, empty_levels
from diffbayes.learning.parameters.main_effects import with_main_effects
from diffbayes.learning.parameters.training import Training
from diffbayes.network import BayesNet, Label
from diffbayes.network.base import checked_table
from diffbayes.runtime.partitions import Partitions

Prior: TypeAlias = Literal["backoff"] | float | Mapping[Label, ArrayLike]


Experience: TypeAlias = float | Mapping[Label, float] | None


def pseudo_counts(training: Training, prior: Prior) -> np.ndarray:
    """One for each entry, flat. They are fixed before EM starts, so that it has one objective."""
    net = training.net
    if isinstance(prior, str) and prior != "backoff":
        raise ValueError(f"the prior must be 'backoff', a number or a mapping from variables, not {prior!r}")
    if not isinstance(prior, Mapping):
        prior = {} if isinstance(prior, str) else dict.fromkeys(net.variables, prior)
    given: dict[Label, ArrayLike] = {net.variable(name): counts for name, counts in prior.items()}
    given = {v: 1.0 for v, node in net._nodes.items() if not node.is_table} | given
    tables = _backed_off(net, training.rows, [v for v in net.variables if v not in given])
    for v, counts in given.items():
        tables[v] = checked_table(counts, f"the prior of {v!r}", v)
        if tables[v].ndim and not net._nodes[v].is_table:
            raise ValueError(f"{v!r} has no plain table, so its prior must be a number")
        if tables[v].ndim and tables[v].shape != (shape := net.tables[v].shape):
            raise ValueError(
                f"the prior of {v!r} must be a number or have shape {shape}, not {tables[v].shape}"
            )
    parts = []
    for ((v, *_), table), seen in zip(net.parameters, net._by_factor(training.seen), strict=True):
        counts = np.broadcast_to(tables[v], table.shape)
        if v not in training.blank and not (v in given and tables[v].ndim):
            # A column that no row shows is shared out as the network has it, which keeps its meaning.
            total = np.count_nonzero(table, axis=0) * (tables[v] if v in given else 1)
            counts = np.where(seen.any(axis=0), counts, total * table)
        parts.append(counts.ravel())
    return np.concatenate(parts)


def worth_of(net: BayesNet, experience: Experience) -> dict[Label, float]:
    """Checked, by variable."""
    if not isinstance(experience, Mapping):
        experience = {} if experience is None else dict.fromkeys(net.variables, experience)
    for count in experience.values():
        if not (isinstance(count, Real) and 0 < count < math.inf):
            raise ValueError(f"`experience` must be a positive number of rows, not {count!r}")
    return {net.variable(name): count for name, count in experience.items()}


def experience_counts(net: BayesNet, experience: Experience, fixed: Collection[Label]) -> np.ndarray:
    """The network's own tables as pseudo-counts."""
    worth: dict[Label, ArrayLike] = dict.fromkeys(fixed, 0.0) | dict(net.experience)
    worth |= worth_of(net, experience)
    if unknown := [v for v in net.variables if v not in worth]:
        raise ValueError(
            f"the network does not say how many rows the tables of {listed(unknown)} are worth; give "
            "`experience`"
        )
    return np.concatenate([(table * np.asarray(worth[scope[0]])).ravel() for scope, table in net.parameters])


def _backed_off(net: BayesNet, rows: Partitions, variables: list[Label]) -> dict[Label, np.ndarray]:
    """Each table without its least telling parent, but with all main effects, times a strength."""
    numbers = net._variable_labels.positions

    def count(families: list[tuple[Label, ...]]) -> dict[tuple[Label, ...], np.ndarray]:
        parts = rows.gather(_count, [[numbers[v] for v in family] for family in families]) if families else []
        return {family: np.sum(counts, axis=0) for family, *counts in zip(families, *parts, strict=True)}

    pairs = count([(parent, v) for v in variables for parent in net.parents[v]])
    orders = {
        v: sorted(net.parents[v], key=lambda p: (-_above_chance(pairs[p, v]), str(p))) for v in variables
    }
    # A level's newest parent is its slowest axis, and the variable itself the fastest.
    levels = {
        v: [(*order[:k][::-1], v) for k in range(len(order) + 1)] for v, order in orders.items() if order
    }
    counts = pairs | count(
        [family for families in levels.values() for family in families if family not in pairs]
    )
    tables = dict.fromkeys(variables, np.ones(()))
    for v, families in levels.items():
        size = len(net.states[v])
        whole = counts[families[-1]]
        hierarchy = _hierarchy([counts[family] for family in families])
        probabilities, _, strength = back_off(hierarchy, 0.0, NO_KERNELS)
        # A prior must not outweigh the rows that chose it: where values are missing, EM has many more.
        strength = min(strength, max(whole.sum(), size))
        shorter = probabilities[hierarchy.shorter[hierarchy.ends[-2] :]].reshape(whole.shape)
        family = (v, *net.parents[v])
        axes = [families[-1].index(u) for u in family]
        intervals = [net.intervals.get(u) for u in family]
        tables[v] = strength * with_main_effects(
            shorter.transpose(axes), whole.transpose(axes), strength, intervals
        )
    return tables


def left_out_likelihood(rows: CodedRows) -> float:
    """Of each row's first variable given its others, under the table that is learned from the other rows."""
    order = sorted(range(1, len(rows.sizes)), key=lambda u: -_above_chance(family_counts(rows, [u, 0])))
    levels = [family_counts(rows, [*order[:k][::-1], 0]) for k in range(len(order) + 1)]
    hierarchy = _hierarchy(levels)
    last = slice(hierarchy.ends[-2], None)
    is_used = hierarchy.counts[last] > 0
    return float(
        hierarchy.counts[last][is_used] @ np.log(back_off(hierarchy, 0.0, NO_KERNELS)[1][last][is_used])
    )


def _hierarchy(levels: list[np.ndarray]) -> Levels:
    """Of a variable's counts with no parent, with one, and so on."""
    size = len(levels[0])
    hierarchy = empty_levels(size, np.zeros(1, np.int64), np.array(levels[-1].shape[-2::-1], np.int64))
    hierarchy.counts[:] = np.concatenate([counts.reshape(-1, size) for counts in (levels[0], *levels)])
    return hierarchy


def _count(rows: CodedRows, families: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """Each family has its child last."""
    return [family_counts(natural(rows, family[-1]), family) for family in families]


def _above_chance(pair: np.ndarray) -> float:
    nats, freedom = g_statistic(pair.ravel(), len(pair), np.zeros(pair.shape[1]), X_LOG_X)
    return round(nats - freedom / 2, 9)
