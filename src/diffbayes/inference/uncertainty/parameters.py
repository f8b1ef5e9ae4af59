"""How far a learned network's parameters may be off, as independent errors with a variance of 1."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from diffbayes.formulas.expression import Input
from diffbayes.inference.figures import Figure, figure_of
from diffbayes.network import BayesNet, Label
from diffbayes.network.regression.likelihood import Family, information, row_gradients

Values = dict[Input, np.ndarray]
"""The states and the numbers of variables, in some rows."""

_ADDED_ROWS = 1.0  # spread evenly over each column, so that what no row showed is still possible
_VAGUE = 0.1  # rows' worth of information on each coefficient, for those that few rows bear on


class Parameters:
    """Each method turns derivatives, with a first axis of figures, into the change that each error makes."""

    def __init__(self, net: BayesNet, simulate: Callable[[], Values]) -> None:
        self.net = net
        self._simulate = simulate
        self._roots: dict[Label, np.ndarray] = {}
        owners = [scope[0] for scope, _ in net.parameters]
        tables = [table for _, table in net.parameters]
        sizes = [table.size for table in tables]
        self.owners = np.repeat([net._variable_labels.positions[v] for v in owners], sizes).astype(np.intp)
        """Of each entry of the tables, which lie end to end."""
        self._columns = np.arange(sum(sizes))
        rows = np.zeros(sum(sizes))
        self.entries = np.concatenate([np.empty(0), *(table.ravel() for table in tables)])
        """Those at which derivatives are taken."""
        for v, columns, counts, entries in zip(
            owners, *map(net._by_factor, (self._columns, rows, self.entries)), strict=True
        ):
            columns[1:] = columns[:1]
            if net._nodes[v].is_table and np.any(net.support.get(v, 0)):
                counts[...] = net.support[v]
                entries[...] = (counts * entries + _ADDED_ROWS / len(entries)) / (counts + _ADDED_ROWS)
        variances = self.entries * (rows + _ADDED_ROWS + 1)
        self._scales = np.power(variances, -0.5, out=np.zeros(len(rows)), where=variances > 0)

    @cached_property
    def softened(self) -> BayesNet:
        """With these `entries`, and nothing that makes a query warn."""
        net = self.net
        found = net._nodes_from(self.entries)
        tables = {v: found[v].definition for v in net.support}
        return net.replace(tables=net.definitions | tables, undecided=(), learning=None)

    def of_entries(self, covariances: np.ndarray) -> np.ndarray:
        """From those with each entry's being used. A column has the variance of a Dirichlet distribution."""
        totals = [np.bincount(self._columns, own, len(own))[self._columns] for own in covariances]
        return (covariances - self.entries * totals) * self._scales

    def of_noisy(self, v: Label, changes: np.ndarray) -> np.ndarray:
        """From `of_entries` for its own entries, which knows of no rows for them."""
        if v not in self._roots:
            node = self.net.noisy[v]
            used = node.shares([self._simulated[Input(u, True)] for u in (v, *node.causes)])
            own = self.owners == self.net._variable_labels.positions[v]
            columns = self._columns[own]
            scores = (used - self.entries[own] * (used @ (columns[:, None] == columns))) * self._scales[own]
            self._roots[v] = _root(self.net.support[v] * scores.T @ scores / len(used) + np.eye(len(columns)))
        return changes @ self._roots[v]

    def of_regression(self, v: Label, values: Values, weights: np.ndarray) -> np.ndarray:
        """A derivative is the sum of the score in these rows, times their (figures, rows) `weights`."""
        node = self.net.regressions[v]
        if v not in self._roots:
            each = information(node, self._family(v, self._simulated))
            widths = [len(own.coefficients) for own in node.predictors]
            intercepts = np.diag(each)[np.cumsum([0, *widths[:-1]])]
            vague = np.append(intercepts.repeat(widths), np.ones(len(node.law.shape)))
            self._roots[v] = _root(node.rows * each + np.diag(_VAGUE * vague + 1e-300))
        return weights @ np.nan_to_num(row_gradients(node, self._family(v, values))) @ self._roots[v]

    def of_interval_means(self, v: Label, slopes: np.ndarray) -> np.ndarray:
        """From the derivatives by the mean within each interval of a number that has a table."""
        net = self.net
        if net.intervals[v].quantiles is None or v not in net.support or not net._nodes[v].is_table:
            return slopes[:, :0]
        rows = (net.tables[v] * net.support[v]).reshape(slopes.shape[1], -1).sum(axis=1)
        return slopes * self.spreads(v) / np.sqrt(rows.clip(1))

    def spreads(self, v: Label) -> np.ndarray:
        """The standard deviation within each of its intervals."""
        if (v, "within") not in self._roots:
            each = np.eye(len(self.net.states[v]))
            self._roots[v, "within"] = figure_of(self.net, v, Figure("std"), each)
        return self._roots[v, "within"]

    def _family(self, v: Label, values: Values) -> Family:
        child = values[Input(v, v not in self.net._numeric)]
        return Family(child, values, np.ones(len(child)))

    @cached_property
    def _simulated(self) -> Values:
        """The network keeps no rows, so its own stand for them."""
        return self._simulate()


def _root(precision: np.ndarray) -> np.ndarray:
    """Of its inverse. The scales of the coefficients may differ by many orders of magnitude."""
    scales = np.sqrt(np.diag(precision))
    values, vectors = np.linalg.eigh(precision / np.outer(scales, scales))
    return vectors / np.sqrt(values.clip(1e-12)) / scales[:, None]
