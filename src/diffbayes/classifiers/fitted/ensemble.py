"""All that a fitted classifier predicts with."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy.special import logsumexp

from diffbayes.classifiers.fitted.lookup import look_up
from diffbayes.classifiers.fitted.networks import state_names, to_network
from diffbayes.classifiers.fitted.packed import PackedNetwork
from diffbayes.data.schema import Schema
from diffbayes.inference import Engine
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.jit import kernel
from diffbayes.runtime.threads import thread_map

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class FittedEnsemble:
    """One or more members, and how their posteriors are pooled.

    Without `exponents` the posteriors are averaged. With them, each member's P(features | class) is raised
    to its exponent, and their product takes the prior's place as the likelihood.
    """

    schema: Schema
    target: str
    classes: np.ndarray
    members: tuple[PackedNetwork, ...]
    exponents: np.ndarray | None = None
    intercepts: np.ndarray | float = 0.0  # by class: the log-odds added for each known feature

    def log_posteriors(self, values: np.ndarray, threads: int) -> np.ndarray:
        """(rows, classes) for `values` as `Schema.values` gives them."""
        step = max(64, _CELLS_AT_ONCE // values.shape[1])
        blocks = [values[start : start + step] for start in range(0, len(values) or 1, step)]
        return np.concatenate(
            thread_map(lambda block: self._pool(self._log_joints(block), block), blocks, threads)
        )

    def evidence(self, row: np.ndarray) -> list[dict[str, Label]]:
        """For each member, the state of each feature that the encoded `row` has."""
        found: dict[int, dict[str, Label]] = {}
        for bins in (member.bins for member in self.members):
            if id(bins) not in found:
                states, cuts = bins.states(row[None])[0], bins.cuts
                found[id(bins)] = {
                    self.schema.names[at]: state_names(self.schema.columns[at], cuts[at])[states[at]]
                    for at in np.flatnonzero(states >= 0).tolist()
                }
        return [dict(found[id(member.bins)]) for member in self.members]

    def findings(self, row: np.ndarray) -> dict[int, Label]:
        """By feature, the state that `row` has; where members' cuts differ, the interval common to all."""
        all_cuts = {id(member.bins): member.bins.cuts for member in self.members}.values()
        found = {}
        for at in np.flatnonzero(~np.isnan(row)).tolist():
            cuts = np.unique(np.concatenate([each[at] for each in all_cuts]))
            found[at] = state_names(self.schema.columns[at], cuts)[
                np.searchsorted(cuts, row[at], side="right")
            ]
        return found

    def network(self, at: int) -> BayesNet:
        if at not in self._networks:
            self._networks[at] = to_network(self.members[at], self.schema, self.target, self.classes.tolist())
        return self._networks[at]

    def log_posteriors_and_evidence(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With log P(known features) of each row, averaged over the members."""
        joints = list(self._log_joints(values))
        log_evidence = np.mean([logsumexp(logs, axis=1) for logs in joints], axis=0)
        return self._pool(joints, values), log_evidence

    def _log_joints(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """Each member's log P(class, known features)."""
        values, bins = np.ascontiguousarray(values), None
        for at, member in enumerate(self.members):
            if member.bins is not bins:
                bins, states = member.bins, member.bins.states(values)
            logs = look_up(member, states)
            if (left := np.isnan(logs[:, 0])).any():
                logs[left] = self._ask_engine(at, states[left])
            yield logs

    def _pool(self, joints: Iterable[np.ndarray], values: np.ndarray) -> np.ndarray:
        if (exponents := self.exponents) is not None:
            pooled = sum(exponent * logs for exponent, logs in zip(exponents, joints, strict=True))
            pooled += np.count_nonzero(values == values, axis=1)[:, None] * self.intercepts
            return _normalised(pooled + (1 - exponents.sum()) * np.log(self.members[0].class_prior))
        total = reduce(np.logaddexp, map(_normalised, joints))
        return total if len(self.members) == 1 else _normalised(total)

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


@kernel
def _normalised(logs: np.ndarray) -> np.ndarray:
    """The log-softmax of each row, in place. SciPy's takes longer than the look-up itself."""
    for row in range(len(logs)):
        top, total = -np.inf, 0.0
        for label in range(logs.shape[1]):
            top = max(top, logs[row, label])
        for label in range(logs.shape[1]):
            logs[row, label] -= top
            total += math.exp(logs[row, label]) if logs[row, label] > -50 else 0.0
        log_total = math.log(total)
        for label in range(logs.shape[1]):
            logs[row, label] -= log_total
    return logs
