"""The influence diagram: a Bayesian network with decisions to make and utilities to gain."""

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, counted, listed
from diffbayes.formulas.expression import Input, evaluate, inputs, is_random
from diffbayes.formulas.meaning import Scope, checked_parameter
from diffbayes.graph.dag import DAG, Structure
from diffbayes.labels import Immutable, Label, Labels, distinct_labels
from diffbayes.network.annotations import Annotations
from diffbayes.network.base import Editable, checked_states
from diffbayes.network.bayes import BayesNet, checked_intervals
from diffbayes.network.display import MAX_VARIABLES, some, text_table
from diffbayes.network.family import Family
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.on_demand import OnDemand
from diffbayes.network.utility import COLUMN, checked_amount, utility_definition, utility_node
from diffbayes.network.variable import Kind

if TYPE_CHECKING:
    import pandas as pd


class InfluenceDiagram(Immutable, Editable):
    """Chance, decision and utility nodes, from `load` or a `NetworkBuilder`, for `decide`. Immutable.

    `parents` has every node, and a decision's parents are what is known when it is made. `tables`, `states`
    and `cuts` are as in `BayesNet`, and the states of the `decisions` are their options. `utilities[u]` has
    an axis for each parent of `u`, or is a formula. What is gained is the sum of all utilities, each times
    its weight. Entries and weights may be text that uses the `named_parameters`.
    """

    variables: tuple[Label, ...]
    """All nodes, of every kind."""
    parents: Mapping[Label, tuple[Label, ...]]
    states: Mapping[Label, tuple[Label, ...]]
    """Of the chance and decision nodes."""
    kinds: Mapping[Label, Kind]
    """Each node's kind: "chance", "decision" or "utility"."""
    decisions: tuple[Label, ...]
    utilities: Mapping[Label, np.ndarray]
    """Reading that of a utility with a formula raises `NetworkError`."""
    weights: Mapping[Label, float]
    """Of each utility in the total; 1 unless given."""
    formulas: Mapping[Label, str]
    """Of the chance and utility nodes that have one in place of a table."""
    named_parameters: Mapping[str, float]
    """The numbers that formulas, tables and weights use by name."""
    annotations: Annotations
    graph: DAG
    _at_random: BayesNet
    """The chance and decision nodes as a network, in which each decision is made blindly and uniformly."""
    _utility_nodes: Mapping[Label, Node]
    _written_weights: Mapping[Label, float | str]

    def __init__(
        self,
        parents: Structure,
        tables: Mapping[Label, ArrayLike | Definition],
        states: Mapping[Label, Iterable[Label]],
        cuts: Mapping[Label, ArrayLike | Intervals] | None = None,
        *,
        decisions: Iterable[Label],
        utilities: Mapping[Label, ArrayLike],
        weights: Mapping[Label, float | str] | None = None,
        annotations: Annotations | None = None,
        named_parameters: Mapping[str, float] | None = None,
    ) -> None:
        graph = DAG(parents)
        about = annotations or Annotations()
        weights = weights or {}
        kinds = _kinds(graph, distinct_labels(decisions, "decisions"), utilities, tables)
        Labels(utilities, "utility").refuse_others(weights, "a weight is given for an")
        states = {v: checked_intervals(c, v).labels for v, c in (cuts or {}).items()} | dict(states)
        options = {v: checked_states(states.get(v, ()), v) for v in graph if kinds[v] == "decision"}
        inner = {v: () if v in options else graph.parents[v] for v in graph if kinds[v] != "utility"}
        uniform = {v: np.full(len(own), 1 / len(own)) for v, own in options.items()}
        said = Annotations(about.title, about.description, {v: about[v] for v in inner}, about.notes)
        net = BayesNet(
            inner,
            {**tables, **uniform},
            states | options,
            cuts,
            annotations=said,
            named_parameters=named_parameters,
        )
        about.check({v: net.states.get(v, ()) for v in graph})
        named = net.named_parameters
        for name, value in named.items():
            checked_parameter(name, value, graph)
        scope = Scope(
            {v: own for v, own in net.states.items() if v not in net._self_cut}, net.intervals, named
        )
        nodes = {u: utility_node(utilities[u], u, graph.parents[u], scope) for u in graph if u in utilities}
        factors = {u: checked_amount(weights.get(u, 1.0), f"the weight of {u!r}", u, named) for u in nodes}
        formulas = {u: node.definition for u, node in nodes.items() if node.expression is not None}
        vars(self).update(
            variables=graph.variables,
            parents=graph.parents,
            states=net.states,
            graph=graph,
            kinds=MappingProxyType(kinds),
            decisions=tuple(options),
            utilities=MappingProxyType(OnDemand(nodes, {}, lambda u: nodes[u].expanded()[0, ...])),
            weights=MappingProxyType(factors),
            formulas=MappingProxyType({**net.formulas, **formulas}),
            named_parameters=named,
            annotations=about,
            _at_random=net,
            _utility_nodes=nodes,
            _written_weights=factors | {u: w for u, w in weights.items() if isinstance(w, str)},
        )

    def with_parameters(self, /, **values: float) -> "InfluenceDiagram":
        """The same diagram with other values for some of its `named_parameters`."""
        Labels(self.named_parameters, "parameter").refuse_others(values, "a value is given for an")
        parts = self._parts()
        parts["named_parameters"] |= values
        return type(self)(**parts)

    def discretized(self, bins: int | None = None) -> "InfluenceDiagram":
        """The same diagram with tables alone, as `BayesNet.discretized` makes them."""
        if self._is_tabled:
            return self
        net = self._with_utilities
        fine = {u: _subdivided(net.intervals[u]) for u in self.utilities if u in self.formulas}
        net = net.replace(cuts=net._parts()["cuts"] | fine).discretized(bins)
        parents = {**net.parents, **{d: self.parents[d] for d in self.decisions}}
        utilities = {}
        for u, node in self._utility_nodes.items():
            utilities[u] = self._tabulated(u, net)
            if node.expression is None and utilities[u].shape != net.tables[u].shape[1:]:
                raise NetworkError(f"the table of {u!r} needs its parents' own cuts; leave out `bins`", u)
        return InfluenceDiagram(
            parents,
            {v: own for v, own in net.definitions.items() if self.kinds.get(v, "chance") == "chance"},
            {v: own for v, own in net.states.items() if v not in utilities},
            {v: own for v, own in net.intervals.items() if v not in utilities},
            decisions=self.decisions,
            utilities=utilities,
            weights=self.weights,
            annotations=self.annotations.within({v: net.states[v] for v in self.variables}),
        )

    def _tabulated(self, u: Label, discretized: BayesNet) -> np.ndarray:
        expression = self._utility_nodes[u].expression
        parents = discretized.parents[u]
        if expression is None:
            return self.utilities[u]
        table = discretized.tables[u]
        read = inputs(expression)
        if is_random(expression) or any(v not in parents or v in discretized.intervals for v, _ in read):
            return np.tensordot(discretized.intervals[u].means, table, 1)
        states = {Input(v, True): at for v, at in zip(parents, np.indices(table.shape[1:]), strict=True)}
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.broadcast_to(evaluate(expression, states), table.shape[1:]))

    @property
    def _is_tabled(self) -> bool:
        """Whether tables define it exactly, as they do not with a formula or a regression."""
        return self._at_random._is_tabled and not self.formulas

    @cached_property
    def _numbers(self) -> frozenset[Label]:
        """The chance nodes that a formula or a regression gives a number, or reads as one."""
        net = self._at_random
        nodes = (*(node for node in net._nodes.values() if not node.is_tabled), *self._utility_nodes.values())
        read = (each.variable for node in nodes for each in node.inputs if not each.is_state)
        return net._numeric.union(read).difference(self.decisions)

    @cached_property
    def _with_utilities(self) -> BayesNet:
        """`_at_random`, with a number for each utility's formula, and one state for each utility's table."""
        net = self._at_random
        own = {
            u: np.ones(node.shape) if node.expression is None else node.definition
            for u, node in self._utility_nodes.items()
        }
        parents = {**net.parents, **{u: self.parents[u] for u in own}}
        return net.replace(parents=parents, tables=net.definitions | own)

    @cached_property
    def _decisions_above(self) -> Mapping[Label, frozenset[Label]]:
        """For each node, the decisions from which a directed path leads to it."""
        above: dict[Label, frozenset[Label]] = {}
        for v in self.graph.order:
            own = frozenset(parent for parent in self.parents[v] if self.kinds[parent] == "decision")
            above[v] = own.union(*(above[parent] for parent in self.parents[v]))
        return MappingProxyType(above)

    def to_network(self, choices: Mapping[Label, Label]) -> BayesNet:
        """The Bayesian network in which every decision has the option that `choices` names."""
        net = self._at_random
        known = Labels(self.decisions, "decision")
        chosen = {known.spelled(name): option for name, option in choices.items()}
        if unmade := [d for d in self.decisions if d not in chosen]:
            raise ValueError(f"`choices` has no option for {listed(unmade)}; `decide` finds the best ones")
        tables = {
            d: (np.arange(len(net.states[d])) == net._state_labels(d).index(option)).astype(float)
            for d, option in chosen.items()
        }
        return net.replace(tables=net.definitions | tables)

    def table(self, variable: Label) -> "pd.DataFrame":
        """A chance node's probabilities or a utility node's utilities, as in `BayesNet.table`."""
        v = Labels(self.variables, "variable").spelled(variable)
        net = self._at_random
        if self.kinds[v] == "decision":
            raise ValueError(f"{v!r} is a decision, which has no table; `decide` finds its policy")
        if self.kinds[v] == "chance":
            return net.table(v)
        labels = [Labels([COLUMN], "state"), *map(net._state_labels, self.parents[v])]
        frame = Family(v, self.parents[v], labels).frame(self.utilities[v][None])
        return frame if self.parents[v] else frame.set_axis([COLUMN])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, InfluenceDiagram)
            and list(self.parents.items()) == list(other.parents.items())
            and (self.kinds, self._at_random) == (other.kinds, other._at_random)
            and (self._utility_nodes, self._written_weights) == (other._utility_nodes, other._written_weights)
        )

    def __hash__(self) -> int:
        return hash(self.variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parts()), ()

    def _parts(self) -> dict[str, Any]:
        own = self._at_random._parts()
        return {
            **{name: own[name] for name in ("states", "cuts", "named_parameters")},
            "parents": self.graph,
            "tables": {v: table for v, table in own["tables"].items() if self.kinds[v] == "chance"},
            "decisions": self.decisions,
            "utilities": {u: utility_definition(node) for u, node in self._utility_nodes.items()},
            "weights": self._written_weights,
            "annotations": self.annotations,
        }

    def __repr__(self) -> str:
        kinds = list(self.kinds.values())
        counts = (counted(kinds.count(kind), f"{kind} node") for kind in ("chance", "decision", "utility"))
        return f"<InfluenceDiagram: {', '.join(counts)}>"

    def __str__(self) -> str:
        shown = self.variables[:MAX_VARIABLES]
        rows = [[str(v), self.kinds[v], some(self.states.get(v, ())), some(self.parents[v])] for v in shown]
        header = ["variable", "kind", "states", "parents"]
        return text_table(repr(self).strip("<>"), [header, *rows], len(self.variables) - len(shown))


def _subdivided(intervals: Intervals) -> np.ndarray:
    """Cuts so close that a utility loses little by counting as its interval's mean."""
    ends = np.unique([intervals.low, *intervals.cuts, intervals.high])
    return np.unique(np.linspace(ends[:-1], ends[1:], 5))


def _kinds(
    graph: DAG, decisions: Iterable[Label], utilities: Iterable[Label], tables: Iterable[Label]
) -> dict[Label, Kind]:
    known = Labels(graph, "variable")
    given = dict[Label, Kind]()
    groups: dict[Kind, Iterable[Label]] = {"chance": tables, "decision": decisions, "utility": utilities}
    for kind, names in groups.items():
        known.refuse_others(names, f"a {kind} node is an")
        for v in names:
            if given.setdefault(v, kind) != kind:
                raise NetworkError(f"{v!r} is given as both a {given[v]} node and a {kind} node", v)
    for u in utilities:
        for child in graph.children[u]:
            raise utility_as_parent(u, child)
    return {v: given.get(v, "chance") for v in graph}


def utility_as_parent(utility: Label, child: Label) -> NetworkError:
    return NetworkError(f"{utility!r} is a utility node, so it cannot be a parent of {child!r}", child)
