"""Both worlds as one network of tables, for exact answers (Balke and Pearl, 1994)."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffbayes.causal.worlds.coupling import coupled
from diffbayes.causal.worlds.mechanisms import Mechanisms, is_certain
from diffbayes.errors import TooLargeError
from diffbayes.graph.walks import reachable
from diffbayes.inference import Engine, Evidence
from diffbayes.network import BayesNet, Label

_MOST_ENTRIES = 2**22  # of a table that joins the two worlds
_SECONDS = 10  # beyond which draws serve better


@dataclass(frozen=True)
class _Other:
    """The name of a variable in the other world."""

    variable: Label


class Twin:
    """Raises `TooLargeError` where its tables or its queries would be."""

    def __init__(self, mechanisms: Mechanisms, case: Evidence, setting: Evidence) -> None:
        self._mechanisms = mechanisms
        self._actual = net = mechanisms.net
        self._names = {v: _Other(v) for v in (*setting.do, *mechanisms.changed)}
        self._known = {v: net.states[v].index(state) for v, state in case.observed.items()}
        self._known |= {_Other(v): net.states[v].index(state) for v, state in setting.observed.items()}
        self._sizes = {v: len(own) for v, own in net.states.items()}
        self._sizes |= {name: self._sizes[v] for v, name in self._names.items()}
        parents: dict[Label, Sequence[Label]] = dict(net.parents)
        tables = net.definitions
        for v in setting.do:
            parents[_Other(v)] = ()
            tables[_Other(v)] = setting.weights[setting.net._spans[v]]
        for v in mechanisms.changed:
            parents[_Other(v)], tables[_Other(v)] = self._family(v)
        twin = BayesNet(parents, tables, net.states, named_parameters=net.named_parameters)
        self._engine = Engine(twin, time_limit=_SECONDS)
        self._case = Evidence(twin, case.observed, case.likelihoods)
        self._told = {*case.variables, *reachable(case.variables, net.parents)}

    def probabilities(self, targets: Sequence[Label]) -> dict[Label, np.ndarray]:
        found = self._engine.query(self._case, [_Other(v) for v in targets])
        return {v: found.array(_Other(v)) for v in targets}

    def _in_other(self, variables: Sequence[Label]) -> list[Label]:
        return [self._names.get(v, v) for v in variables]

    def _grid(
        self, variables: Sequence[Label], states: int = 1
    ) -> tuple[list[Label], dict[Label, np.ndarray]]:
        """The unknowns among them, which each get an axis; and the positions of all along those axes."""
        unknown = [v for v in dict.fromkeys(variables) if v not in self._known]
        sizes = [self._sizes[v] for v in unknown]
        if states * math.prod(sizes) > _MOST_ENTRIES or len(sizes) > 30:
            raise TooLargeError("the two worlds do not fit in one table")
        known = {v: np.full([1] * len(sizes), self._known[v]) for v in variables if v in self._known}
        return unknown, known | dict(zip(unknown, np.indices(sizes, sparse=True), strict=True))

    def _family(self, v: Label) -> tuple[list[Label], np.ndarray]:
        node = self._actual._nodes[v]
        parents = self._actual.parents[v]
        others = self._in_other(parents)
        needs_actual = not is_certain(node)
        unknown, at = self._grid([v, *parents, *others] if needs_actual else others, self._sizes[v])
        table = _columns(node.expanded(), others, at)
        if needs_actual:
            table = coupled(
                _columns(node.expanded(), parents, at), table, at[v], self._mechanisms.orders.get(v)
            )
        return unknown, table

    def bounds(self, target: Label) -> np.ndarray:
        """(2, states), whatever the noise behind the plain tables. They are sharp if only its own matters."""
        net = self._actual
        above = {target, *reachable([target], net.parents, self._names.keys() - self._mechanisms.changed)}
        free = above.intersection(self._mechanisms.free)
        below = free | reachable(free, net.dag.children, net.states.keys() - above)
        part = [v for v in self._mechanisms.changed if v in below]
        if self._told.isdisjoint(part):
            return np.tile(self.probabilities([target])[target], (2, 1))
        sources = list(dict.fromkeys(u for v in part for u in net.parents[v] if u not in below))
        unknown, _ = self._grid([*sources, *self._in_other(sources), *part], self._sizes[target])
        posterior = np.asarray(self._engine.joint(unknown, self._case))
        low, high = self._bounds_of_whole(part, sources, posterior)
        with suppress(TooLargeError):
            least, most = self._bounds_by_steps(part, sources, posterior)
            low = np.maximum(low, least)
            high = np.minimum(high, most)
        return np.array([low, high])

    def _bounds_of_whole(self, part: list[Label], sources: list[Label], posterior: np.ndarray) -> np.ndarray:
        """Given its `sources` in both worlds, the `part` up to the target has a known distribution in each.

        The bounds pair the target's state with the actual outcomes that the evidence favours least or most.
        """
        net = self._actual
        target = part[-1]
        others = self._in_other(sources)
        unknown, at = self._grid([*sources, *others, *part])
        outcomes = math.prod(self._sizes[v] for v in part if v in unknown)

        def by_sources(array: Any) -> np.ndarray:
            return np.broadcast_to(array, posterior.shape).reshape(-1, outcomes).T

        prior = by_sources(math.prod(net.tables[v][at[v], *(at[u] for u in net.parents[v])] for v in part))
        is_same = by_sources(_are_same(sources, others, at))
        settled = np.bincount(
            by_sources(at[target])[is_same], by_sources(posterior)[is_same], self._sizes[target]
        )
        weights = np.where(is_same, 0, by_sources(posterior))
        ratios = np.divide(weights, prior, out=np.zeros(prior.shape), where=prior > 0)
        chances = _columns(self._response(target, part, sources), [u for u in others if u in unknown], at)
        chances = np.array([by_sources(own)[0] for own in chances])
        most = [[_most(ratios, prior, own).sum() for own in side] for side in (1 - chances, chances)]
        return settled + np.array([weights.sum() - np.array(most[0]), most[1]])

    def _bounds_by_steps(self, part: list[Label], sources: list[Label], posterior: np.ndarray) -> np.ndarray:
        """From the target back, each plain table does its worst, given all that is actual.

        This is sharp for a chain that was observed throughout.
        """
        net = self._actual
        size = self._sizes[part[-1]]
        twins = self._in_other(part)
        unknown, at = self._grid([*sources, *self._in_other(sources), *part, *twins], 2 * size)
        is_state = np.arange(size).reshape(-1, *[1] * len(unknown)) == at[twins[-1]]
        values = np.concatenate([~is_state, is_state]).astype(float)
        for v in reversed(part):
            parents = net.parents[v]
            others = self._in_other(parents)
            actual, other = (_columns(net.tables[v], own, at) for own in (parents, others))
            shares = coupled(actual, other, at[v], self._mechanisms.orders.get(v))
            if v in self._mechanisms.free:
                chance = net.tables[v][at[v], *(at[u] for u in parents)].clip(1e-300)
                shares = np.where(_are_same(parents, others, at), shares, np.minimum(other / chance, 1))
            axis = 1 + unknown.index(_Other(v))
            values = _most(values[None].swapaxes(0, 1 + axis), shares[:, None], 1.0)
        most = (
            (values.reshape(*values.shape[: 1 + posterior.ndim]) * posterior).reshape(2, size, -1).sum(axis=2)
        )
        return np.array([1 - most[0], most[1]])

    def _response(self, target: Label, part: list[Label], sources: list[Label]) -> np.ndarray:
        """The target's distribution, for each joint state of the other world's unknown sources."""
        net = self._actual
        roots = {u: np.full(self._sizes[u], 1 / self._sizes[u]) for u in sources}
        alone = BayesNet(
            dict.fromkeys(sources, ()) | {v: net.parents[v] for v in part},
            roots | {v: net.tables[v] for v in part},
        )
        pairs = zip(sources, self._in_other(sources), strict=True)
        known = {u: self._known[other] for u, other in pairs if other in self._known}
        asked = [target, *(u for u in sources if u not in known)]
        joint = np.asarray(Engine(alone, time_limit=_SECONDS).joint(asked, known))
        return joint / joint.sum(axis=0)


def _columns(table: np.ndarray, parents: Sequence[Label], at: Mapping[Label, np.ndarray]) -> np.ndarray:
    index: list[Any] = [slice(None), *(at[u] for u in parents)]
    return table[tuple(index)]


def _are_same(actual: Sequence[Label], other: Sequence[Label], at: Mapping[Label, np.ndarray]) -> np.ndarray:
    return np.asarray(math.prod(at[u] == at[w] for u, w in zip(actual, other, strict=True))) > 0


def _most(values: np.ndarray, limits: np.ndarray, total: Any) -> np.ndarray:
    """The greatest sum of `values` along axis 0, with weights up to their `limits` that add up to `total`."""
    values, limits = np.broadcast_arrays(values, limits)
    order = np.argsort(-values, axis=0)
    values, limits = (np.take_along_axis(each, order, 0) for each in (values, limits))
    return (values * (total - (limits.cumsum(axis=0) - limits)).clip(0, limits)).sum(axis=0)
