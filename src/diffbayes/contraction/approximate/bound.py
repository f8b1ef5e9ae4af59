"""Weighted mini-buckets (Liu and Ihler, 2011): an upper bound on a sum, and a proposal for sampling it.

The mini-buckets of a variable sum it out apart, each by a power sum, with weights that add up to 1. By
Hölder's inequality that gives an upper bound for any weights, and for any shifts between the mini-buckets
that cancel. Passes over the buckets tune both.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from diffbayes.contraction.approximate.minibuckets import Buckets, total_entries
from diffbayes.contraction.approximate.reduced import Reduced
from diffbayes.kernels.contraction.particles import Steps, Table, make_steps

_LEAST_BELIEF = 1e-12  # keeps the shifts finite
_LEAST_WEIGHT = 0.01


@dataclass
class _Node:
    """A mini-bucket. Its variable comes first in `scope`, and is the first of the two axes of `table`."""

    scope: list[int]
    shape: list[int]
    offset: int
    table: np.ndarray  # after a pass, the variable's distribution given the others
    weight: float
    shift: np.ndarray
    factors: list[np.ndarray] = field(default_factory=list)
    children: list[tuple["_Node", list[int]]] = field(default_factory=list)  # with a shape to broadcast to
    is_sampled: bool = False
    message: np.ndarray = field(default_factory=lambda: np.zeros(1))
    outside: np.ndarray = field(default_factory=lambda: np.ones(1))  # the belief in the others' states
    entropy: float = 0.0


class WeightedMiniBuckets:
    """`log_bound` is that of the latest pass, and `least_bound` the best of all."""

    def __init__(self, case: Reduced, buckets: Buckets) -> None:
        self._constant = case.constant
        self._values = np.empty(total_entries(buckets))
        self._buckets: dict[int, list[_Node]] = {}
        self._make_nodes(case, buckets)
        self.cutset = [v for v in reversed(buckets) if self._buckets[v][0].is_sampled]
        """The variables whose buckets are split, or get a message from such. The rest are summed exactly."""
        self._step = 1.0
        self.least_bound = math.inf
        self._forward(list(buckets))

    def _make_nodes(self, case: Reduced, buckets: Buckets) -> None:
        ranks = {v: at for at, v in enumerate(buckets)}
        sizes = case.sizes
        offset = 0
        tables = list(case.tables.items())
        nodes = list[_Node]()
        for v, minis in buckets.items():
            for mini in minis:
                scope = sorted(mini.scope, key=ranks.__getitem__)
                block = self._values[offset : offset + mini.entries].reshape(sizes[v], -1)
                shift = np.zeros((sizes[v], 1))
                node = _Node(scope, [sizes[u] for u in scope], offset, block, 1 / len(minis), shift)
                for item in mini.items:
                    if item < len(tables):
                        own, table = tables[item]
                        axes = sorted(range(len(own)), key=lambda axis: ranks[own[axis]])
                        shape = [sizes[u] if u in own else 1 for u in scope]
                        node.factors.append(table.transpose(axes).reshape(shape))
                    else:
                        child = nodes[item - len(tables)]
                        node.children.append((child, [sizes[u] if u in child.scope else 1 for u in scope]))
                node.is_sampled = len(minis) > 1 or any(child.is_sampled for child, _ in node.children)
                nodes.append(node)
                offset += mini.entries
            self._buckets[v] = nodes[-len(minis) :]
        self._roots = [node for node in nodes if len(node.scope) == 1]

    def tighten(self) -> float:
        """One pass back and one forth. Returns by how much the bound fell, which may be negative."""
        before = self.log_bound
        self._backward(self.cutset)
        self._forward(self.cutset[::-1], reweigh=True)
        if self.log_bound > before:
            self._step /= 2
        return before - self.log_bound

    def _forward(self, variables: list[int], reweigh: bool = False) -> None:
        with np.errstate(divide="ignore"):
            for v in variables:
                nodes = self._buckets[v]
                for node in nodes:
                    _gather(node)
                if len(nodes) > 1:
                    self._match(nodes)
                    if reweigh:
                        self._reweigh(nodes)
                for node in nodes:
                    _sum_out(node)
        self.log_bound = self._constant + sum(float(node.message[0]) for node in self._roots)
        self.least_bound = min(self.least_bound, self.log_bound)

    def _match(self, nodes: list[_Node]) -> None:
        """Shift the mini-buckets towards one belief in their variable."""
        beliefs = []
        for node in nodes:
            logs = (node.table - _finite(node.message)) / node.weight + np.log(node.outside)
            logs -= _finite(logs.max())
            belief = np.exp(logs, out=logs).sum(axis=1, keepdims=True)
            beliefs.append(np.log(belief / max(belief.sum(), 1.0) + _LEAST_BELIEF))
        mean = sum(node.weight * belief for node, belief in zip(nodes, beliefs, strict=True))
        for node, belief in zip(nodes, beliefs, strict=True):
            change = self._step * node.weight * (mean - belief)
            node.shift += change
            node.table += change

    def _reweigh(self, nodes: list[_Node]) -> None:
        """The bound's derivative by a weight is the conditional entropy of that mini-bucket."""
        mean = sum(node.weight * node.entropy for node in nodes)
        weights = [
            max(node.weight * math.exp(self._step * (mean - node.entropy)), _LEAST_WEIGHT / len(nodes))
            for node in nodes
        ]
        total = sum(weights)
        for node, weight in zip(nodes, weights, strict=True):
            node.weight = weight / total

    def marginals(self) -> dict[int, np.ndarray]:
        """Over the kept states. They are exact if there is no cutset."""
        self._backward(list(reversed(self._buckets)))
        beliefs = {v: (nodes[0].table * nodes[0].outside).sum(axis=1) for v, nodes in self._buckets.items()}
        return {v: belief / belief.sum() for v, belief in beliefs.items()}

    def _backward(self, variables: list[int]) -> None:
        for v in variables:
            for node in self._buckets[v]:
                belief = node.table * node.outside
                if len(self._buckets[v]) > 1:
                    node.entropy = -float((belief * np.log(np.maximum(node.table, 1e-300))).sum())
                for child, shape in node.children:
                    if child.is_sampled or not self.cutset:
                        axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
                        child.outside = belief.reshape(node.shape).sum(axis=axes).ravel()

    def proposal(self) -> tuple[list[int], Steps]:
        """The variables in the order of sampling, cutset first, and their steps. No pass can follow this.

        A term is the bound times one entry of each of these tables.
        """
        order = self.cutset + [v for v in reversed(self._buckets) if not self._buckets[v][0].is_sampled]
        rows = {v: at for at, v in enumerate(order)}
        steps = list[list[Table]]()
        for v in order:
            steps.append([])
            for node in self._buckets[v]:
                if len(self._buckets[v]) > 1:
                    _gather(node)
                    np.exp(node.table - _finite(node.message), out=node.table)
                node.table.ravel()[:] = node.table.T.flatten()  # a draw then reads one cache line
                scope = [*node.scope[1:], v]
                shape = [*node.shape[1:], node.shape[0]]
                steps[-1].append(Table(node.offset, [rows[u] for u in scope], shape))
        return order, make_steps(list(range(len(order))), steps, self._values)


def _finite(logs: np.ndarray) -> np.ndarray:
    """What to subtract from logarithms whose largest is `logs`, without making NaN."""
    return np.where(logs > -np.inf, logs, 0.0)


def _gather(node: _Node) -> None:
    node.table[:] = node.shift
    whole = node.table.reshape(node.shape)
    for factor in node.factors:
        whole += factor
    for child, shape in node.children:
        whole += child.message.reshape(shape)


def _sum_out(node: _Node) -> None:
    table = node.table
    top = _finite(node.table.max(axis=0))
    table -= top
    if node.weight != 1:
        table /= node.weight
    total = np.exp(table, out=table).sum(axis=0)
    table /= np.maximum(total, 1.0)  # a total is 0, or else at least 1
    node.message = top + node.weight * np.log(total)
