"""What a builder holds, and the checked steps that its changes are made of."""

from collections.abc import Iterable

import numpy as np

from diffbayes.errors import NetworkError
from diffbayes.formulas.meaning import Scope
from diffbayes.graph.dag import DAG
from diffbayes.labels import Label, Labels, distinct_labels, plain
from diffbayes.network.diagram import utility_as_parent
from diffbayes.network.family import Family, Row, Table, distribution
from diffbayes.network.nodes.formula import Formula
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.nodes.table import needs_cuts
from diffbayes.network.utility import UtilityFamily, utility_node
from diffbayes.network.variable import Variable


class Draft:
    _variables: dict[Label, Variable]
    _parameters: dict[str, float]

    def _find(self, name: Label) -> Variable:
        try:
            return self._variables[name]
        except (KeyError, TypeError):
            return self._variables[Labels(self._variables, "variable").spelled(name)]

    def _unused(self, name: Label) -> Label:
        if (name := plain(name)) in self._variables:
            raise NetworkError(f"there is already a variable {name!r}", name)
        if name in self._parameters:
            raise NetworkError(f"there is already a parameter {name!r}", name)
        return name

    def _parent_names(self, variable: Label, parents: Iterable[Label]) -> tuple[Label, ...]:
        names = distinct_labels(parents, f"parents of {variable!r}", variable)
        if not all(map(self._variables.__contains__, names)):
            known = Labels(self._variables, "variable")
            known.refuse_others(names, f"{variable!r} has as a parent an", variable)
        if variable in names:
            raise NetworkError(f"{variable!r} cannot be its own parent", variable)
        for name in names:
            if self._variables[name].kind == "utility":
                raise utility_as_parent(name, variable)
        return names

    def _children(self, parent: Variable) -> list[Variable]:
        return [each for each in self._variables.values() if parent.name in each.parents]

    def _family(self, own: Variable) -> Family:
        if own.kind == "decision":
            raise NetworkError(f"{own.name!r} is a decision, which has no table", own.name)
        for member in (own, *map(self._variables.__getitem__, own.parents)):
            if not member.states:
                raise needs_cuts(member.name, own.name)
        family = UtilityFamily if own.kind == "utility" else Family
        labels = [own.labels, *(self._variables[p].labels for p in own.parents)]
        return family(own.name, own.parents, labels, self._parameters)

    def _store(self, changed: Iterable[Variable]) -> None:
        """All of them are worked out before any is stored."""
        self._variables.update({each.name: each for each in changed})

    def _with_table(self, own: Variable, table: Table) -> Variable:
        if isinstance(table, Definition) and own.kind == "chance":
            node = table.bound(own.name, own.parents, self._scope(own))
            return own._replace(node=node.written or node)
        return own.with_table(self._family(own).table(table))

    def _with_formula(self, own: Variable, text: str, parents: tuple[Label, ...] = ()) -> Variable:
        if own.kind == "decision":
            raise NetworkError(f"{own.name!r} is a {own.kind} node, which has no formula", own.name)
        formula = Formula(text, own.name)
        named = formula.parents(self._variables, self._parameters)
        own = own._replace(
            states=own.states or (() if own.name in self._variables else formula.default_states),
            parents=self._parent_names(own.name, dict.fromkeys([*parents, *named]).keys()),
        )
        if own.kind == "utility":
            return own._replace(node=utility_node(text, own.name, own.parents, self._scope(own)))
        return self._with_table(own, formula)

    def _scope(self, own: Variable) -> Scope:
        family = [own, *map(self._variables.__getitem__, own.parents)]
        numbers = {each.name for each in family if each.intervals is not None or not each.states}
        states = {each.name: each.states for each in family if each.states}
        intervals = {each.name: each.intervals for each in family if each.intervals is not None}
        return Scope(states, numbers, self._parameters, intervals)

    def _refuse_cycle(self, variable: Label, parents: tuple[Label, ...]) -> None:
        DAG({v: own.parents for v, own in self._variables.items()} | {variable: parents})

    def _linked(self, parent: Variable, child: Variable) -> Variable:
        if parent.kind == "utility":
            raise utility_as_parent(parent.name, child.name)
        if parent.name in child.parents:
            raise NetworkError(f"there is already an arc from {parent.name!r} to {child.name!r}", child.name)
        self._refuse_cycle(child.name, (*child.parents, parent.name))
        if (
            not parent.states
            and child.kind != "decision"
            and not (child.node and child.node.expression is not None)
        ):
            raise needs_cuts(parent.name, child.name)
        return child.with_parent(parent)

    def _cut(self, parent: Variable, child: Variable, given: "Row | None") -> Variable:
        if given is None and not (child.node and child.node.depends_on(parent.name)):
            if not child.node:
                return child.without_parent(parent.name, np.ones(1))
            given = {parent.states[0]: 1}
        elif given is None and not parent.parents and parent.node and parent.node.expression is None:
            given = parent.node.expanded()
        elif given is None:
            raise NetworkError(
                f"the rows of {child.name!r} differ by {parent.name!r}; say with `given` for which of its "
                "states to keep them, or under which distribution to average them",
                child.name,
            )
        what = f"what is `given` for {parent.name!r}"
        weights = distribution(given, parent.labels, what, parent.name, self._parameters)
        return child.without_parent(
            parent.name, weights if weights.dtype == object else weights / weights.sum()
        )

    def _complete(self, own: Variable) -> Node:
        if own.node is None:
            raise NetworkError(f"{own.name!r} has no table; give it one with `set_table`", own.name)
        own.node.refuse_unset(lambda index: self._family(own).row_name(index))
        return own.node
