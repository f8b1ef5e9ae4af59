"""One decision's policy as people read it: a choice in each case, and what each option is worth."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from diffbayes.decisions.partition import Partition
from diffbayes.decisions.situation import Number
from diffbayes.decisions.solver import ROUNDING, Solved, are_best
from diffbayes.inference.expectation import Expectation
from diffbayes.network import Label


class Policy(NamedTuple):
    """The arrays have an axis for each of the `parents`, and some have one more for the options."""

    parents: tuple[Label, ...]
    partitions: Mapping[Label, Partition]
    """Of those parents that are numbers."""
    choices: np.ndarray
    probability: np.ndarray
    values: np.ndarray
    """NaN in a case that cannot occur."""
    errors: np.ndarray
    """Of the choice's lead over each option."""
    rounding: np.ndarray
    """Of each value."""

    @classmethod
    def of(cls, solved: Solved, decision: Label) -> Self:
        finest = solved.finest
        at = solved.best
        rule = finest.strategy.rules[decision]
        parents = tuple(v.variable if isinstance(v, Number) else v for v in rule.parents)
        outlooks = [version.outlooks.of(decision) for version in solved.versions]
        if solved.is_exact:
            reach, found = outlooks[0]
            values = np.where(found.probability > 0, found.value, np.nan)
            errors = np.zeros_like(values)
            return cls(
                parents, {}, rule.choices, reach.sum(axis=-1), values, errors, ROUNDING * found.magnitude
            )
        masses = outlooks[at].found.probability.sum(axis=-1)
        partitions = {
            v: Partition.of(finest.grids[v], rule.choices, masses, axis)
            for axis, v in enumerate(rule.parents)
            if isinstance(v, Number)
        }
        joined = []
        for version, (reach, (_, weights, values, sizes)) in zip(solved.versions, outlooks, strict=True):
            shares = [
                partitions[v].shares(version.grids[v]) if v in partitions else None for v in rule.parents
            ]
            sums = [_joined(each, shares) for each in (reach, weights, weights * values, weights * sizes)]
            joined.append([*sums[:2], *(each / np.where(sums[1] > 0, sums[1], 1) for each in sums[2:])])
        reaches, weights, values, sizes = map(np.array, zip(*joined, strict=True))
        values = np.where(weights > 0, values, values[at])
        # The coarser grids cannot follow a border between the choices that runs through several numbers.
        reach, value = (each[at] if len(partitions) > 1 else solved.value(each) for each in (reaches, values))
        choices = np.asarray(are_best(Expectation(0.0, weights[at], value, sizes[at])).argmax(axis=-1))
        leads = np.take_along_axis(values, choices[None, ..., None], axis=-1) - values
        policy = cls(
            parents,
            {v.variable: own for v, own in partitions.items()},
            choices,
            reach.clip(0).sum(axis=-1),
            np.where(weights[at] > 0, value, np.nan),
            solved.error(leads),
            ROUNDING * sizes[at],
        )
        return policy._without([v for v, own in policy.partitions.items() if not len(own.cuts)])

    def _without(self, uncut: Sequence[Label]) -> Self:
        """A number at which no choice changes is not needed after all."""
        tables: tuple[np.ndarray, ...] = self[2:]
        axes = tuple(map(self.parents.index, uncut))
        return type(self)(
            tuple(v for v in self.parents if v not in uncut),
            {v: own for v, own in self.partitions.items() if v not in uncut},
            *(np.squeeze(table, axes) for table in tables),
        )

    @property
    def doubts(self) -> np.ndarray:
        """Flags the other options that may be better than the choice, for all that the errors tell."""
        leads = np.take_along_axis(self.values, self.choices[..., None], axis=-1) - self.values
        is_other = self.choices[..., None] != np.arange(leads.shape[-1])
        return is_other & (leads < self.errors) & (self.errors > self.rounding)


def _joined(table: np.ndarray, shares: Sequence[np.ndarray | None]) -> np.ndarray:
    for axis, own in enumerate(shares):
        if own is not None:
            table = np.moveaxis(np.tensordot(own, table, (1, axis)), 0, axis)
    return table
