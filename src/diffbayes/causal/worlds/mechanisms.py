"""A network in which each variable that an intervention reaches tells what its own noise was."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from diffbayes.formulas.distributions import SOFTMAX
from diffbayes.formulas.expression import Call, Expression, Input, distribution_of, inputs, is_random
from diffbayes.formulas.meaning import Scope
from diffbayes.graph.walks import reachable
from diffbayes.inference.figures import as_intervals
from diffbayes.network import BayesNet, Label
from diffbayes.network.nodes.formula import Formula, FormulaNode
from diffbayes.network.nodes.node import Node
from diffbayes.network.regression.laws import Ordinal

UNDONE = {"+", "-", "*", "/", "exp", "log", "sqrt", "min", "max"}
"""The operations whose value tells what one of their arguments was, given the others."""


@dataclass(frozen=True)
class Mechanisms:
    net: BayesNet
    """With a variable for each cause of a noisy node, and for each draw that a formula hides."""
    changed: list[Label]
    """What lies between the intervention and the targets, with those but without it. Parents come first."""
    orders: dict[Label, Sequence[int] | None]
    """Of those with states: how the states rise, if they do."""
    free: list[Label]
    """Those with a plain table, which leaves open how the two worlds go together."""

    @classmethod
    def of(cls, net: BayesNet, intervened: Iterable[Label], targets: Iterable[Label]) -> "Mechanisms":
        changed = _between(net, set(intervened), targets)
        orders = {v: _order(net, v) for v in changed}
        nodes = net._nodes
        free = [v for v in changed if nodes[v].is_table and not (nodes[v].regression or is_certain(nodes[v]))]
        parts = _Parts(net)
        for v in changed:
            if v in net.noisy:
                orders |= dict.fromkeys(parts.add_causes(v), net.noisy[v].rising)
            elif v in net._by_expression:
                parts.add_draws(v)
        net = parts.network()
        return cls(net, _between(net, set(intervened), targets), orders, free)


def is_certain(node: Node) -> bool:
    """Of a table: whether the parents decide its state."""
    return bool((np.count_nonzero(node.expanded(), axis=0) == 1).all())


def _between(net: BayesNet, intervened: set[Label], targets: Iterable[Label]) -> list[Label]:
    asked = set(targets) - intervened
    above = asked | reachable(asked, net.parents, intervened)
    below = reachable(intervened, net.dag.children)
    return [v for v in net.dag.order if v in above and v in below]


def _order(net: BayesNet, v: Label) -> Sequence[int] | None:
    in_turn = range(len(net.states[v]))
    if regression := net._nodes[v].regression:
        return in_turn if isinstance(regression.law, Ordinal) else None
    if v not in net._by_expression:
        with suppress(ValueError):
            places = as_intervals(net, v)[1]
            return in_turn if places is None else np.argsort(places).tolist()
    return None


@dataclass(frozen=True)
class _Draw:
    """The name of a draw inside a formula. Messages call it as they do the formula's variable."""

    owner: Label
    serial: int

    def __repr__(self) -> str:
        return repr(self.owner)


class _Understood(Formula):
    """A formula that is an expression already."""

    def __init__(self, expression: Expression, is_number: bool) -> None:
        self._expression = expression
        self._is_number = is_number

    def is_numeric(self, has_states: bool, has_cuts: bool) -> bool:
        return self._is_number

    def bound(self, variable: Label, parents: Sequence[Label], scope: Scope) -> FormulaNode:
        return FormulaNode(variable, tuple(parents), "", scope, self._expression)


class _Parts:
    """The arguments of a network, as variables are added to it."""

    def __init__(self, net: BayesNet) -> None:
        self._net = net
        self._parents: dict[Label, Sequence[Label]] = {}
        self._tables: dict[Label, Any] = {}
        self._states: dict[Label, Sequence[Label]] = {}
        self._draws: dict[tuple[Label, Call], Input] = {}

    def network(self) -> BayesNet:
        net = self._net
        if self._tables:
            net = BayesNet(
                {**net.parents, **self._parents},
                net.definitions | self._tables,
                {**net.states, **self._states},
                net.intervals,
                named_parameters=net.named_parameters,
            )
        reads_states = all(each.is_state for node in net._nodes.values() for each in node.inputs)
        return net.discretized() if reads_states and not net._numeric else net

    def add_causes(self, v: Label) -> list[Label]:
        chain = self._net._nodes[v].decomposed(self._net._variable_labels.positions)
        tables = [*chain.parameters, *chain.gates]
        for (part, *parents), table in tables:
            self._parents[part] = parents
            self._tables[part] = table
            self._states[part] = self._net.states[v]
        return [scope[0] for scope, _ in tables]

    def add_draws(self, v: Label) -> None:
        written = self._net._nodes[v].expression
        assert written is not None
        is_number = v in self._net._numeric
        if not is_number and distribution_of(written) is SOFTMAX:
            expression = self._with_arguments_drawn(written, v)
        else:
            expression = self._telling(written, v) if is_number else self._drawn(written, v)
        if expression != written:
            self._define(v, expression, is_number)

    def _define(self, v: Label, expression: Expression, is_number: bool) -> None:
        self._parents[v] = list(dict.fromkeys(each.variable for each in inputs(expression)))
        self._tables[v] = _Understood(expression, is_number)

    def _telling(self, expression: Expression, owner: Label) -> Expression:
        """With one draw at most in each branch, which its value gives away."""
        if not isinstance(expression, Call) or not expression.is_random:
            return expression
        operation = expression.operation
        arguments = expression.arguments
        if distribution_of(expression) not in (None, SOFTMAX):
            return self._with_arguments_drawn(expression, owner)
        if operation == "if":
            kept = {1, 2}
        elif operation in UNDONE:
            kept = {max(at for at, each in enumerate(arguments) if is_random(each))}
        else:
            return self._drawn(expression, owner)
        own = (
            (self._telling if at in kept else self._drawn)(each, owner) for at, each in enumerate(arguments)
        )
        return Call(operation, tuple(own))

    def _with_arguments_drawn(self, expression: Expression, owner: Label) -> Expression:
        assert isinstance(expression, Call)
        arguments = tuple(self._drawn(each, owner) for each in expression.arguments)
        return Call(expression.operation, arguments, expression.place)

    def _drawn(self, expression: Expression, owner: Label) -> Expression:
        """With a variable for each draw."""
        if not isinstance(expression, Call) or not expression.is_random:
            return expression
        if not (distribution := distribution_of(expression)):
            return self._with_arguments_drawn(expression, owner)
        if (owner, expression) not in self._draws:
            inner = self._with_arguments_drawn(expression, owner)
            name = _Draw(owner, len(self._draws))
            self._draws[owner, expression] = Input(name, distribution is SOFTMAX)
            self._define(name, inner, distribution is not SOFTMAX)
            if distribution is SOFTMAX:
                self._states[name] = range(len(expression.arguments))
        return self._draws[owner, expression]
