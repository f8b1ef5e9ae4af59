"""What is known of a graph before the search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

import numpy as np

from diffbayes.errors import CycleError, NetworkError, listed
from diffbayes.graph.dag import checked_arc
from diffbayes.graph.equivalence import Arc
from diffbayes.graph.tiers import Tiers, tier_ranks
from diffbayes.kernels.learning.scores import MAX_PARENTS
from diffbayes.network import DAG, Label, Labels, Structure

Parents: TypeAlias = list[list[int]]
"""Of each variable, by number."""


@dataclass(frozen=True)
class Knowledge:
    required: Parents
    allowed: np.ndarray  # (children, parents)
    max_parents: int
    start: Parents
    """A graph that keeps the other three."""
    tiers: np.ndarray
    given: np.ndarray  # `allowed`, before the search has added rules of its own, which decide no arc

    @classmethod
    def of(
        cls,
        names: Sequence[Label],
        unused: Sequence[Label] = (),
        require: Iterable[Arc] = (),
        forbid: Iterable[Arc] = (),
        tiers: Tiers = (),
        max_parents: int | None = None,
        start: "Structure | None" = None,
        allow: Iterable[Arc] | None = None,
    ) -> "Knowledge":
        """About the variables `names`. The columns `unused` may be named too, but not in a required arc."""
        count = len(names)
        labels = Labels([*names, *unused], "column")
        if max_parents is not None and not (isinstance(max_parents, Integral) and max_parents >= 0):
            raise ValueError(f"`max_parents` must be a whole number from 0, not {max_parents!r}")
        most = MAX_PARENTS if max_parents is None else min(int(max_parents), MAX_PARENTS)
        ranks = tier_ranks(labels, tiers)
        in_order = ~(ranks[None, :] > ranks[:, None])
        allowed = in_order & ~np.eye(len(ranks), dtype=bool)
        required_arcs = _numbered(labels, require)
        if allow is not None:
            is_listed = np.zeros_like(allowed)
            for parent, child in (*_numbered(labels, allow), *required_arcs):
                is_listed[child, parent] = True
            allowed &= is_listed
        for parent, child in _numbered(labels, forbid):
            allowed[child, parent] = False

        required: Parents = [[] for _ in names]
        for parent, child in required_arcs:
            arc = f"the required arc {labels.labels[parent]!r} -> {labels.labels[child]!r}"
            if max(parent, child) >= count:
                raise NetworkError(f"{arc} has a column that is left out, as an id or for being empty")
            if not allowed[child, parent]:
                fault = "is a cycle" if parent == child else "is forbidden"
                raise NetworkError(f"{arc} {fault if in_order[child, parent] else 'goes against the tiers'}")
            required[child].append(parent)
        for name, own in zip(names, required, strict=True):
            if len(own) > most:
                which = listed([names[u] for u in own])
                raise NetworkError(f"{name!r} has the required parents {which}, but may have {most} at most")

        first = [list(own) for own in required]
        _refuse_cycle(names, first, "required")
        for parent, child in _numbered(labels, () if start is None else DAG(start).arcs):
            if max(parent, child) < count and parent not in first[child]:
                arc = f"the starting arc {names[parent]!r} -> {names[child]!r}"
                if not allowed[child, parent]:
                    raise NetworkError(f"{arc} is forbidden, not allowed, or goes against the tiers")
                if len(first[child]) == most:
                    raise NetworkError(f"{arc} is one more than the {most} parents that are allowed")
                first[child].append(parent)
        _refuse_cycle(names, first, "required and starting")
        allowed = allowed[:count, :count]
        return cls(required, allowed.copy(), most, first, np.nan_to_num(ranks[:count]), allowed)

    def with_root(self) -> "Knowledge":
        """With one more variable, the last. It has no parents, and may be a parent of any other."""
        allowed, given = (np.pad(own, (0, 1)) for own in (self.allowed, self.given))
        allowed[:-1, -1] = given[:-1, -1] = True
        tiers = np.append(self.tiers, -1)
        return Knowledge([*self.required, []], allowed, self.max_parents, [*self.start, []], tiers, given)

    def directed(self, parents: Parents) -> list[tuple[int, int]]:
        """The arcs of a graph that could not point the other way."""
        arcs = ((parent, v) for v, own in enumerate(parents) for parent in own)
        return [(parent, v) for parent, v in arcs if parent in self.required[v] or not self.given[parent, v]]


def _numbered(labels: Labels, arcs: Iterable[Arc]) -> list[tuple[int, int]]:
    return sorted({(labels.index(parent), labels.index(child)) for parent, child in map(checked_arc, arcs)})


def _refuse_cycle(names: Sequence[Label], parents: Parents, which: str) -> None:
    try:
        DAG({name: [names[u] for u in own] for name, own in zip(names, parents, strict=True)})
    except CycleError as error:
        raise CycleError(error.cycle, f"the {which} arcs") from None
