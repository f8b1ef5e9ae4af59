"""What rows show of a network's parameters, which lie end to end as flat entries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from diffbayes.data.rows import natural, regimes
from diffbayes.errors import ImpossibleEvidenceError
from diffbayes.inference import Engine
from diffbayes.kernels.counts import family_counts
from diffbayes.kernels.rows import CodedRows
from diffbayes.network import BayesNet, Label
from diffbayes.runtime.partitions import Partitions

Expect = Callable[[np.ndarray], tuple[np.ndarray, float]]
"""For any entries: the expected counts and the log-likelihood of some rows, which must be possible."""


@dataclass(frozen=True)
class Training:
    """A network, and partitions of `CodedRows` to learn its tables from."""

    net: BayesNet
    rows: Partitions
    complete: np.ndarray  # the counts of the rows that need no inference
    partial: np.ndarray  # those of the other rows, where they have the entry's family
    expect: Expect | None  # for those other rows, if there are any
    origin: Callable[[Label], Label] = lambda v: v  # what several variables are copies of

    @classmethod
    def of(cls, net: BayesNet, rows: Partitions) -> "Training":
        complete, partial = np.sum(rows.gather(_seen_counts, rows.shared(net)), axis=0)
        if not net._is_plain:  # no row shows what each parameter did
            partial = complete + partial
            complete = np.zeros(len(complete))
        others = rows.map(_incomplete_rows if net._is_plain else _distinct_rows)
        if not any(others.gather(len)):
            return cls(net, rows, complete, partial, None)
        shipped = others.shared(Engine(net))

        def expect(entries: np.ndarray) -> tuple[np.ndarray, float]:
            counts, logs = zip(*others.gather(_expected_counts, shipped, entries), strict=True)
            if sum(logs) == -np.inf:
                raise ImpossibleEvidenceError("some rows are impossible under the tables that are fixed")
            return np.sum(counts, axis=0), sum(logs)

        return cls(net, rows, complete, partial, expect)

    @cached_property
    def given(self) -> np.ndarray:
        """The network's own entries."""
        return np.concatenate([table.ravel() for _, table in self.net.parameters])

    @cached_property
    def seen(self) -> np.ndarray:
        return self.complete + self.partial

    @cached_property
    def blank(self) -> set[Label]:
        """The variables whose tables are uniform throughout, and so say nothing yet."""
        known = {scope[0] for scope, table in self.net.parameters if table.min() < table.max()}
        return set(self.net.variables) - known

    def hidden(self) -> list[Label]:
        """The variables that no row has."""
        is_seen = np.any(self.rows.gather(_has_values), axis=0)
        return [v for v, flag in zip(self.net.variables, is_seen, strict=True) if not flag]

    def flags(self, wanted: Callable[[Label], bool]) -> np.ndarray:
        """For each entry, whether its variable is `wanted`."""
        scopes, tables = zip(*self.net.parameters, strict=True)
        return np.repeat([wanted(scope[0]) for scope in scopes], [table.size for table in tables])

    def totals(self, counts: np.ndarray) -> np.ndarray:
        """For each entry, the sum over its column."""
        return np.bincount(self._columns, counts)[self._columns]

    @cached_property
    def _columns(self) -> np.ndarray:
        numbers = np.arange(len(self.given))
        for table in self.net._by_factor(numbers):
            table[1:] = table[:1]
        return numbers


def parameter_counts(rows: CodedRows, net: BayesNet) -> np.ndarray:
    """For each entry, from the rows that have its family."""
    families = ([net._variable_labels.positions[v] for v in scope] for scope, _ in net.parameters)
    return np.concatenate([family_counts(natural(rows, family[0]), family).ravel() for family in families])


def _seen_counts(rows: CodedRows, net: BayesNet) -> np.ndarray:
    complete = replace(rows, weights=rows.weights * (rows.states >= 0).all(axis=0))
    return np.array([parameter_counts(part, net) for part in (complete, _incomplete_rows(rows))])


def _has_values(rows: CodedRows) -> np.ndarray:
    return rows.states.max(axis=1, where=rows.weights > 0, initial=-1) >= 0


def _incomplete_rows(rows: CodedRows) -> CodedRows:
    return rows.reweighted(rows.weights * (rows.states < 0).any(axis=0))


def _distinct_rows(rows: CodedRows) -> CodedRows:
    return rows.reweighted(rows.weights).distinct(range(len(rows.sizes)))


def _expected_counts(rows: CodedRows, engine: Engine, entries: np.ndarray) -> tuple[np.ndarray, float]:
    """Where a variable was set, its table is all ones, and so says nothing of its parents."""
    net = engine.net
    owners = [net._variable_labels.positions[scope[0]] for scope, _ in net.parameters]
    counts = np.zeros(len(entries))
    log_likelihood = 0.0
    for variables, flags in regimes(rows):
        is_cut = np.isin(owners, variables).repeat([table.size for _, table in net.parameters])
        some = rows if flags.all() else rows.reweighted(rows.weights * flags)
        own, log = engine._expected_counts(some, np.where(is_cut, 1.0, entries))
        counts += own * ~is_cut
        log_likelihood += log
    return counts, log_likelihood
