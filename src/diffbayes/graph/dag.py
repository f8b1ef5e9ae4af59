"""The directed acyclic graph, and the questions that need no numbers."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, runtime_checkable

from diffbayes.errors import CycleError, NetworkError
from diffbayes.graph.causal import back_door_sets, deciding_arcs, warn_of_undecided
from diffbayes.graph.equivalence import CPDAG, Arc, equivalence_class
from diffbayes.graph.walks import bayes_ball, reachable
from diffbayes.labels import Immutable, Label, Labels, distinct_labels

if TYPE_CHECKING:
    import networkx


@runtime_checkable
class _Network(Protocol):
    dag: "DAG"


@runtime_checkable
class _DiGraph(Protocol):
    nodes: Iterable[Label]

    def predecessors(self, node: Label) -> Iterable[Label]: ...


Structure: TypeAlias = "DAG | Mapping[Label, Iterable[Label]] | _Network | _DiGraph"
"""A DAG, a mapping from each variable to its parents, a BayesNet, or a networkx.DiGraph (pgmpy's too)."""


class DAG(Immutable):
    """A directed acyclic graph, from any `Structure`. Immutable.

    `parents` keeps the order given. Two graphs are equal if they have the same variables and arcs.
    `undecided` marks arcs that could as well point the other way. By default they are those of `structure`.

    >>> dag = DAG.from_arcs([("rain", "wet"), ("sprinkler", "wet")])
    >>> dag.independent("rain", "sprinkler"), dag.independent("rain", "sprinkler", given=["wet"])
    (True, False)
    """

    variables: tuple[Label, ...]
    parents: Mapping[Label, tuple[Label, ...]]
    undecided: frozenset[Arc] = frozenset()
    """Of a learned graph: the arcs whose direction the data could not tell."""

    def __init__(self, structure: Structure, *, undecided: Iterable[Arc] | None = None) -> None:
        if not isinstance(structure, DAG | Mapping):
            structure = structure.dag if isinstance(structure, _Network) else _predecessors(structure)
        if isinstance(structure, DAG):
            vars(self).update(vars(structure))
        else:
            self._set_parents(structure)
        if undecided is not None:
            vars(self).update(undecided=frozenset(map(checked_arc, undecided)))
            for arc in self.undecided.difference(self.arcs) if self.undecided else ():
                raise NetworkError(f"the undecided arc {arc!r} is not among the graph's arcs")

    def _set_parents(self, structure: Mapping[Label, Iterable[Label]]) -> None:
        variables = distinct_labels(structure, "variables")
        parents = {v: distinct_labels(structure[v], f"parents of {v!r}", v) for v in variables}
        vars(self).update(variables=variables, parents=MappingProxyType(parents))
        earlier: set[Label] = set()
        for v in variables:
            if not earlier.issuperset(parents[v]):
                _ = self.order  # refuses cycles and unknown parents
                break
            earlier.add(v)

    @classmethod
    def from_arcs(cls, arcs: Iterable[Arc], variables: Iterable[Label] = ()) -> "DAG":
        """The graph of these (parent, child) pairs. `variables` come first, and need not have an arc."""
        parents: dict[Label, dict[Label, None]] = {v: {} for v in distinct_labels(variables, "variables")}
        for parent, child in map(checked_arc, arcs):
            parents.setdefault(parent, {})
            parents.setdefault(child, {})[parent] = None
        return cls(parents)

    def to_networkx(self) -> "networkx.DiGraph":
        """The same graph in networkx, which must be installed."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.arcs)
        return graph

    @cached_property
    def arcs(self) -> tuple[Arc, ...]:
        """The (parent, child) pairs."""
        return tuple((parent, v) for v, parents in self.parents.items() for parent in parents)

    @cached_property
    def children(self) -> Mapping[Label, tuple[Label, ...]]:
        """The children of each variable."""
        children: dict[Label, list[Label]] = {v: [] for v in self.variables}
        for parent, child in self.arcs:
            children[parent].append(child)
        return MappingProxyType({v: tuple(found) for v, found in children.items()})

    @cached_property
    def order(self) -> tuple[Label, ...]:
        """The variables, each after its parents."""
        for v, parents in self.parents.items():
            self._labels.refuse_others(parents, f"{v!r} has as a parent an", v)
        try:
            return tuple(graphlib.TopologicalSorter(self.parents).static_order())
        except graphlib.CycleError as error:
            raise CycleError(error.args[1]) from None

    @cached_property
    def _labels(self) -> Labels:
        return Labels(self.variables, "variable")

    def ancestors(self, variables: Iterable[Label] | Label) -> set[Label]:
        """Those from which a directed path leads to the variable, or to one of several."""
        return reachable(self._labels.named(variables), self.parents)

    def descendants(self, variables: Iterable[Label] | Label) -> set[Label]:
        """Those to which a directed path leads from the variable, or from one of several."""
        return reachable(self._labels.named(variables), self.children)

    def markov_blanket(self, variable: Label) -> set[Label]:
        """Its parents, its children and their other parents. Given these, it is independent of the rest."""
        variable = self._labels.spelled(variable)
        families = ((v, *self.parents[v]) for v in (variable, *self.children[variable]))
        return set().union(*families) - {variable}

    def independent(
        self, a: Iterable[Label] | Label, b: Iterable[Label] | Label, given: Iterable[Label] | Label = ()
    ) -> bool:
        """Whether `given` d-separates `a` from `b`. Each is one variable or several."""
        sources, goals, blocked = (set(self._labels.named(names)) for names in (a, b, given))
        for shared in sources & goals | blocked & (sources | goals):
            raise ValueError(f"{shared!r} can be in only one of a, b and given")
        return goals.isdisjoint(bayes_ball(self.parents, self.children, sources, blocked).visited)

    def adjustment_sets(
        self, cause: Label, effect: Label, hidden: Iterable[Label] | Label = (), *, most: int = 100
    ) -> list[set[Label]]:
        """The minimal sets that block every back-door path from `cause` to `effect`, the smallest first.

        None has a `hidden` variable. The list is empty if there is no such set, and has the empty set if
        nothing needs adjusting for. The search ends when it has found `most`. If the effect depends on the
        direction of an `undecided` arc, no set is right for both directions, and a warning names the arc.

        >>> DAG({"age": [], "drug": ["age"], "cure": ["age", "drug"]}).adjustment_sets("drug", "cure")
        [{'age'}]
        """
        cause = self._labels.spelled(cause)
        effect = self._labels.spelled(effect)
        if cause == effect:
            raise ValueError(f"{cause!r} cannot be both the cause and the effect")
        if arcs := deciding_arcs(self.arcs, self.undecided, [cause], [effect]):
            warn_of_undecided(arcs, f"no set will do, since the effect of {cause!r}", stacklevel=2)
            return []
        return back_door_sets(
            self.parents, cause, effect, {*self._labels.named(hidden), *self.descendants([cause])}, most
        )

    def cpdag(self) -> CPDAG:
        """The Markov equivalence class: what all graphs with the same independences share."""
        return equivalence_class(self.parents)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __contains__(self, variable: object) -> bool:
        return variable in self.parents

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DAG) and (set(self), set(self.arcs)) == (set(other), set(other.arcs))

    def __hash__(self) -> int:
        return hash(frozenset(self.arcs))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), undecided=self.undecided), (dict(self.parents),)

    def __repr__(self) -> str:
        return f"<DAG: {len(self):,} variables, {len(self.arcs):,} arcs>"


def checked_arc(arc: object) -> Arc:
    if not isinstance(arc, tuple | list) or len(arc) != 2:
        raise NetworkError(f"an arc is a (parent, child) pair, not {arc!r}")
    return arc[0], arc[1]


def _predecessors(graph: object) -> dict[Label, list[Label]]:
    # Indexing a networkx graph gives a node's children, so it must never be read as a mapping.
    if not isinstance(graph, _DiGraph):
        raise TypeError(
            "a structure is a DAG, a BayesNet, a mapping from variables to their parents or a "
            f"networkx.DiGraph, not a {type(graph).__name__}; DAG.from_arcs takes a list of arcs"
        )
    return {v: list(graph.predecessors(v)) for v in graph.nodes}
