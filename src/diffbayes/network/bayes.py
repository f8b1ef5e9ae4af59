"""The Bayesian network."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from diffbayes.errors import NetworkError, counted
from diffbayes.formulas.meaning import Scope, checked_parameter
from diffbayes.formulas.terms import with_terms
from diffbayes.graph.dag import DAG, Structure
from diffbayes.graph.equivalence import Arc
from diffbayes.labels import Label, Labels
from diffbayes.network.annotations import Annotations
from diffbayes.network.base import Editable, Factor, Network, checked_states, checked_table, frozen
from diffbayes.network.display import MAX_VARIABLES, visible
from diffbayes.network.family import Family
from diffbayes.network.intervals import Intervals
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.nodes.table import TableNode
from diffbayes.network.numeric.preview import Preview
from diffbayes.network.on_demand import OnDemand

if TYPE_CHECKING:
    import pandas as pd

    from diffbayes.network.nodes.regression import Regression

_MOST_PLAIN_ENTRIES = 2**22  # of the tables that stand for regressions, before those are split into parts


class BayesNet(Network, Editable):
    """A Bayesian network. Immutable.

    `parents` is a `DAG`, or maps every variable to its parents. `tables[v]` has `v` on axis 0 and then its
    parents in order, so each column `tables[v][:, i, j]` sums to 1. `states[v]` labels axis 0; by default
    the states are 0, 1, ... `cuts[v]`, a list of cut points or `Intervals`, makes `v` take plain numbers.
    A table may also be a `noisy_or`, a `noisy_max`, or the text of a formula, which may use the
    `named_parameters`. A formula gives a number, unless its variable has states and no cuts. An entry of a
    table may be text too, such as "1 - p".

    >>> net = BayesNet({"rain": [], "wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0], [0.1, 1]]})
    >>> net.states["wet"]
    (0, 1)
    """

    dag: DAG
    parents: Mapping[Label, tuple[Label, ...]]
    tables: Mapping[Label, np.ndarray]
    """That of a noisy node is expanded when it is read, and raises `TooLargeError` if it does not fit."""
    named_parameters: Mapping[str, float]
    """The numbers that formulas and tables use by name."""
    _nodes: Mapping[Label, Node]
    experience: Mapping[Label, np.ndarray]
    """Of learned tables: for each joint state of the parents, how many rows its column is worth."""
    support: Mapping[Label, np.ndarray]
    """The same without the prior, and without rows that had a gap in the family: what intervals rest on.

    It is the `experience` unless it is given. A noisy node has one number.
    """
    notation: Mapping[str, Any] | None
    """Of a network learned from a file: how that spelled its values, for reading others alike."""
    learning: Mapping[str, Any] | None
    """Of a learned network: the knowledge and the weights that it was learned with, as plain data."""

    def __init__(
        self,
        parents: Structure,
        tables: Mapping[Label, ArrayLike | Definition],
        states: Mapping[Label, Iterable[Label]] | None = None,
        cuts: Mapping[Label, ArrayLike | Intervals] | None = None,
        *,
        undecided: Iterable[Arc] | None = None,
        experience: Mapping[Label, ArrayLike] | None = None,
        support: Mapping[Label, ArrayLike] | None = None,
        notation: Mapping[str, Any] | None = None,
        annotations: Annotations | None = None,
        learning: Mapping[str, Any] | None = None,
        named_parameters: Mapping[str, float] | None = None,
    ) -> None:
        dag = DAG(parents, undecided=undecided)
        intervals = {v: checked_intervals(given, v) for v, given in (cuts or {}).items()}
        states = dict(states or {})
        states |= {v: each.labels for v, each in intervals.items() if v not in states}
        known = Labels(dag, "variable")
        known.refuse_others(tables, "a table is given for an")
        known.refuse_others(states, "states are given for an")
        for v in dag:
            if v not in tables:
                raise NetworkError(f"{v!r} has no table", v)
        named = {name: checked_parameter(name, x, dag) for name, x in (named_parameters or {}).items()}
        given = {v: _definition(tables[v], v) for v in dag}
        formulas = {v: each for v, each in given.items() if isinstance(each, Formula)}
        numeric = frozenset(v for v, each in formulas.items() if each.is_numeric(v in states, v in intervals))
        self_cut = numeric.difference(intervals)
        numeric |= {v for v in intervals if given[v].gives_number}
        labels = {
            v: checked_states(states[v] if v in states else given[v].default_states, v)
            for v in dag
            if v not in self_cut
        }
        for v, each in intervals.items():
            each.check_states(labels[v], v)
        scope = Scope(labels, numeric.union(intervals), named, intervals)
        nodes = {v: given.pop(v).bound(v, dag.parents[v], scope) for v in dag}
        if preview := formulas and Preview(dag, nodes, intervals, numeric):
            intervals |= preview.intervals(labels)
            labels = {v: intervals[v].labels if v in self_cut else labels[v] for v in dag}
        super().__init__(labels, chain.from_iterable(node.parameters for node in nodes.values()))
        worth = _checked_rows(experience or {}, nodes, "experience")
        vars(self).update(
            dag=dag,
            parents=dag.parents,
            tables=MappingProxyType(OnDemand(dag, {}, lambda v: nodes[v].expanded())),
            experience=MappingProxyType(worth),
            support=MappingProxyType(worth | _checked_rows(support or {}, nodes, "support")),
            intervals=MappingProxyType(intervals),
            notation=notation,
            learning=learning,
            formulas=MappingProxyType({v: nodes[v].definition for v in formulas}),
            named_parameters=MappingProxyType(named),
            _numeric=numeric,
            _is_tabled=all(node.is_tabled for node in nodes.values()),
            _by_expression=frozenset(
                v for v, node in nodes.items() if not (node.is_tabled or node.regression)
            ),
            _self_cut=self_cut,
            _nodes=nodes,
            _owners=dict(enumerate(dag)),
        )
        if preview and (rare := preview.rare_intervals(self)):
            intervals |= rare
            super().__init__(labels | {v: own.labels for v, own in rare.items()}, self.parameters)
        if annotations is not None:
            annotations.check(self.states)
            vars(self).update(annotations=annotations)

    @property
    def undecided(self) -> frozenset[Arc]:
        """Of a learned network: the arcs whose direction the data could not tell."""
        return self.dag.undecided

    @cached_property
    def noisy(self) -> Mapping[Label, NoisyNode]:
        """The noisy-OR and noisy-MAX nodes, with their own parameters."""
        return MappingProxyType({v: node for v, node in self._nodes.items() if isinstance(node, NoisyNode)})

    @cached_property
    def regressions(self) -> Mapping[Label, "Regression"]:
        """Of a learned network: the nodes that are equations of their parents. Each prints as that."""
        return MappingProxyType({v: node.regression for v, node in self._nodes.items() if node.regression})

    @cached_property
    def _has_intervals(self) -> bool:  # type: ignore[override]
        return bool(self.support or self.regressions) and not self._by_expression

    @cached_property
    def _is_plain(self) -> bool:
        return all(node.is_table for node in self._nodes.values())

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Each family with its table. Noisy nodes are expanded for this."""
        return tuple(((v, *self.parents[v]), table) for v, table in self.tables.items())

    @property
    def definitions(self) -> dict[Label, Any]:
        """As `tables`, with noisy nodes, formulas and terms as written: for building a changed network."""
        return {v: node.definition for v, node in self._nodes.items()}

    def _adjustable(self) -> np.ndarray:
        """Flat, for each entry of the `parameters`: whether it may be changed."""
        columns = chain.from_iterable(node.adjustable() for node in self._nodes.values())
        pairs = zip(columns, self.parameters, strict=True)
        flags = (np.broadcast_to(own, table.shape).ravel() for own, (_, table) in pairs)
        return np.concatenate([np.ones(0, bool), *flags])

    def _nodes_from(self, entries: np.ndarray) -> dict[Label, Node]:
        """With other numbers: one for each entry of the `parameters`, flat."""
        own: dict[Label, list[np.ndarray]] = {v: [] for v in self.variables}
        for (scope, _), table in zip(self.parameters, self._by_factor(entries), strict=True):
            own[scope[0]].append(table)
        return {v: self._nodes[v].with_parameters(tables) for v, tables in own.items()}

    def _definitions_from(self, entries: np.ndarray) -> dict[Label, Any]:
        """A node whose numbers stay the same keeps its named parameters."""
        pairs = zip(self._nodes.values(), self._nodes_from(entries).values(), strict=True)
        return {
            old.variable: (old if old.written and old.fixed == new else new).definition for old, new in pairs
        }

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, BayesNet)
            and list(self.states.items()) == list(other.states.items())
            and self._nodes == other._nodes
            and self.named_parameters == other.named_parameters
        )

    __hash__ = Network.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._parts()), ()

    def replace(self, **parts: Any) -> "BayesNet":
        """A network like this one, with other values for some of the constructor's arguments."""
        if "tables" in parts:
            parts.setdefault("experience", None)
        if parts.get("experience", self.experience) is not self.experience:
            parts.setdefault("support", None)
        if "parents" in parts and not (dag := DAG(parts["parents"])).undecided:
            parts.setdefault("undecided", self.undecided.intersection(dag.arcs))
        return BayesNet(**self._parts() | parts)

    def with_parameters(self, /, **values: float) -> "BayesNet":
        """The same network with other values for some of its `named_parameters`."""
        Labels(self.named_parameters, "parameter").refuse_others(values, "a value is given for an")
        return self.replace(named_parameters={**self.named_parameters, **values})

    def discretized(self, bins: int | None = None) -> "BayesNet":
        """The same network with tables in place of its formulas and regressions, for what needs states.

        A number keeps its intervals, or gets about `bins` that suit it. A formula with more than two numbers
        is split into parts, which become variables too. So is a regression, if tables would be too large.
        """
        if self._is_tabled:
            return self
        if bins is not None and operator.index(bins) < 2:
            raise ValueError(f"`bins` must be at least 2, not {bins}")
        if bins is None and not self._by_expression:
            others = {v: node for v, node in self._nodes.items() if not node.is_tabled}
            if sum(math.prod(node.shape) for node in others.values()) <= _MOST_PLAIN_ENTRIES:
                return self.replace(tables=self.definitions | {v: self.tables[v] for v in others})
        from diffbayes.network.numeric.discretizing import discretized_parts  # which loads SciPy

        parts = discretized_parts(self, bins)
        annotations = self.annotations.within({v: parts["states"].get(v, ()) for v in self.variables})
        return BayesNet(**parts, annotations=annotations, notation=self.notation)

    def table(self, variable: Label) -> "pd.DataFrame":
        """A variable's table, with a row for each joint state of its parents and a column for each state."""
        v = self.variable(variable)
        labels = [self._state_labels(member) for member in (v, *self.parents[v])]
        return Family(v, self.parents[v], labels).frame(self.tables[v])

    def _parts(self) -> dict[str, Any]:
        mappings = {
            "tables": self.definitions,
            "states": {v: own for v, own in self.states.items() if v not in self._self_cut},
            "cuts": {v: own for v, own in self.intervals.items() if v not in self._self_cut},
            "named_parameters": self.named_parameters,
            "experience": self.experience,
            "support": self.support,
        }
        parts = {name: dict(mapping) for name, mapping in mappings.items()}
        extras = {"learning": self.learning, "notation": self.notation, "annotations": self.annotations}
        return {**parts, **extras, "parents": self.dag}

    @cached_property
    def links(self) -> tuple[tuple[Label, Label], ...]:
        """The lines of a drawing: each parent and its child."""
        return self.dag.arcs

    def _listed_links(self) -> tuple[str, Mapping[Label, Sequence[Label]]]:
        return "parents", self.parents

    def _equations(self) -> list[str]:
        shown = filter(self.regressions.__contains__, self.variables[:MAX_VARIABLES])
        return [visible(line) for v in shown for line in self.regressions[v].outline]

    def __repr__(self) -> str:
        arcs = len(self.dag.arcs)
        entries = sum(table.size for _, table in self.parameters)
        formulas = f", {counted(len(self.formulas), 'formula')}" if self.formulas else ""
        formulas += f", {counted(len(self.regressions), 'regression')}" if self.regressions else ""
        sizes = f"{len(self.variables):,} variables, {arcs:,} arcs, {entries:,} table entries"
        return f"<BayesNet: {sizes}{formulas}>"


def _definition(given: ArrayLike | Definition, variable: Label) -> Definition:
    if isinstance(given, Definition):
        return given
    if isinstance(given, str):
        return Formula(given, variable)
    if (entries := with_terms(given)) is None:
        entries = checked_table(given, f"the table of {variable!r}", variable)
    return TableNode(variable, (), entries)


def checked_intervals(given: ArrayLike | Intervals, variable: Label) -> Intervals:
    try:
        return given if isinstance(given, Intervals) else Intervals(given)
    except NetworkError as error:
        raise NetworkError(f"of {variable!r}, {error}", variable) from None


def _checked_rows(
    given: Mapping[Label, ArrayLike], nodes: Mapping[Label, Node], what: str
) -> dict[Label, np.ndarray]:
    worth = {v: frozen(checked_table(rows, f"the {what} of {v!r}", v)) for v, rows in given.items()}
    for v, rows in worth.items():
        node = nodes.get(v)
        is_one = what == "support" and isinstance(node, NoisyNode) and not rows.ndim
        if not (is_one or (node and node.is_table and rows.shape == node.shape[1:])):
            raise NetworkError(f"the {what} of {v!r} needs one number for each column of its table", v)
    return worth
