"""All that a fitted classifier predicts with."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from diffbayes.classifiers.fitted.cuts import Bins
from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.classifiers.fitted.networks import state_names, to_network, tree_network
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.classifiers.fitted.trees import PackedTrees
from diffbayes.data.schema import Schema
from diffbayes.inference import Engine
from diffbayes.kernels.classifiers.pooling import normalised, sum_known
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.threads import thread_map

CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class FittedEnsemble:
    """One or more members, and how their posteriors are pooled.

    Without `exponents` the posteriors are averaged. With them, each member's P(features | class) is raised
    to its exponent, and their product takes the prior's place as the likelihood. The `trees` are further
    members, which come after the others.
    """

    schema: Schema
    target: str
    classes: np.ndarray
    members: tuple[PackedNetwork, ...]
    exponents: np.ndarray | None = None
    intercepts: np.ndarray | float = 0.0  # (features, classes): the log-odds added for a known feature
    trees: PackedTrees | None = None
    importances: np.ndarray | None = None  # where the fit has measured them
    class_order: tuple[int, ...] | None = None  # positions in `classes`, lowest first, if they are ordered

    @property
    def member_bins(self) -> list[Bins]:
        return [member.bins for member in self.members] + (
            [self.trees.bins] * len(self.trees) if self.trees else []
        )

    @property
    def class_labels(self) -> list[Label]:
        """The classes as states of a network."""
        return [str(each) if isinstance(each, pd.Interval) else each for each in self.classes.tolist()]

    def log_posteriors(self, values: np.ndarray, threads: int) -> np.ndarray:
        """(rows, classes) for `values` as `Schema.values` gives them."""
        return np.concatenate(
            thread_map(lambda block: self._pool(*self._ask_members(block)), _blocks(values), threads)
        )

    def evidence(self, row: np.ndarray) -> list[dict[str, Label]]:
        """For each member, the state of each feature that the encoded `row` has."""
        found: dict[int, dict[str, Label]] = {}
        for bins in self.member_bins:
            if id(bins) not in found:
                states = bins.states(row[None])[0]
                cuts = bins.cuts
                found[id(bins)] = {
                    self.schema.names[at]: state_names(self.schema.columns[at], cuts[at])[states[at]]
                    for at in np.flatnonzero(states >= 0).tolist()
                }
        return [dict(found[id(bins)]) for bins in self.member_bins]

    def findings(self, values: np.ndarray) -> np.ndarray:
        """The state of each cell, or None; where members' cuts differ, the interval common to all."""
        all_cuts = [bins.cuts for bins in {id(bins): bins for bins in self.member_bins}.values()]
        found = np.full(values.shape, None, object)
        for at in np.flatnonzero(~np.isnan(values).all(axis=0)).tolist():
            cuts = np.unique(np.concatenate([each[at] for each in all_cuts]))
            known = ~np.isnan(values[:, at])
            names = np.array(state_names(self.schema.columns[at], cuts), object)
            found[known, at] = names[np.searchsorted(cuts, values[known, at], side="right")]
        return found

    def network(self, at: int) -> BayesNet:
        names = self.schema, self.target, self.class_labels
        if self.trees and at >= len(self.members):
            return tree_network(self.trees, at - len(self.members), *names, self.members[0].class_prior)
        if at not in self._networks:
            self._networks[at] = to_network(self.members[at], *names)
        return self._networks[at]

    def log_posteriors_and_evidence(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With log P(known features) of each row, averaged over the members that model the features.

        Those are the ones with the first's bins, where there are `exponents`: the rest serve the class alone.
        """
        joints, rest = self._ask_members(values)
        joints = list(joints)
        first = self.members[0].bins
        generative = [
            logsumexp(logs, axis=1)
            for logs, member in zip(joints, self.members, strict=True)
            if self.exponents is None or member.bins is first
        ]
        return self._pool(joints, rest), np.mean(generative, axis=0)

    def _ask_members(self, values: np.ndarray) -> tuple[Iterable[np.ndarray], np.ndarray | float]:
        """Each member's log P(class, known features), and what trees and intercepts add to the pool."""
        values = np.ascontiguousarray(values)
        latest = dict[int, np.ndarray]()

        def states_in(bins: Bins) -> np.ndarray:
            if id(bins) not in latest:
                if len(latest) > 1:  # each of hundreds of members may have its own
                    latest.clear()
                latest[id(bins)] = bins.states(values)
            return latest[id(bins)]

        rest: np.ndarray | float = 0.0
        if np.ndim(self.intercepts):
            rest = sum_known(values, np.asarray(self.intercepts))
        if self.trees and self.exponents is not None:
            rest += self.trees.scores(states_in(self.trees.bins), self.exponents[len(self.members) :])
        return (self._log_joint(at, states_in(each.bins)) for at, each in enumerate(self.members)), rest

    def _log_joint(self, at: int, states: np.ndarray) -> np.ndarray:
        logs = look_up(self.members[at], states)
        if (left := np.isnan(logs[:, 0])).any():
            logs[left] = self._ask_engine(at, states[left])
        return logs

    def _pool(self, joints: Iterable[np.ndarray], rest: np.ndarray | float) -> np.ndarray:
        if self.exponents is not None:
            exponents = self.exponents[: len(self.members)]
            pooled = sum(exponent * logs for exponent, logs in zip(exponents, joints, strict=True)) + rest
            return normalised(pooled + (1 - exponents.sum()) * np.log(self.members[0].class_prior))
        total = reduce(np.logaddexp, map(normalised, joints))
        return total if len(self.members) == 1 else normalised(total)

    def _ask_engine(self, at: int, states: np.ndarray) -> np.ndarray:
        if at not in self._engines:
            self._engines[at] = Engine(self.network(at), threads=1)
        batch = self._engines[at].query_indices(self.schema.names, states, [self.target])
        posteriors = batch.array(self.target).clip(np.finfo(np.float64).smallest_subnormal)
        return np.log(posteriors) + batch.log_evidence[:, None]

    @cached_property
    def _networks(self) -> dict[int, BayesNet]:
        return {}

    @cached_property
    def _engines(self) -> dict[int, Engine]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # without the caches


def _blocks(values: np.ndarray) -> list[np.ndarray]:
    step = max(64, CELLS_AT_ONCE // values.shape[1])
    return [values[start : start + step] for start in range(0, len(values) or 1, step)]
