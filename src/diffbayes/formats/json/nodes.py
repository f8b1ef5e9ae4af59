"""Each kind of node as the one key that it adds to its variable's entry."""

from collections.abc import Callable
from typing import Any, NamedTuple

from diffbayes.errors import FormatError, listed
from diffbayes.formats.common.builder import Reading
from diffbayes.formats.json.regressions import read_regression, write_regression
from diffbayes.formats.json.values import decode_label, encode_label, field_in, labels_in, list_in, table_in
from diffbayes.formulas.meaning import Scope
from diffbayes.network.nodes.formula import Formula, FormulaNode
from diffbayes.network.nodes.node import Node
from diffbayes.network.nodes.noisy import Cause, NoisyNode
from diffbayes.network.nodes.regression import Regression
from diffbayes.network.nodes.table import TableNode, needs_cuts
from diffbayes.network.utility import utility_node
from diffbayes.network.variable import Variable


class _Kind(NamedTuple):
    node_class: type[Node]
    write: Callable[[Any], Any]
    """From a node to the value of the key."""
    read: Callable[[Any, Variable, Scope, Reading], Node]


def node_to_document(node: Node) -> dict[str, Any]:
    """Tables are flat lists in C order, with the axes that they have in the network."""
    node = node.regression or node
    return next({key: kind.write(node)} for key, kind in _KINDS.items() if isinstance(node, kind.node_class))


def node_from_document(entry: Any, own: Variable, scope: Scope, reading: Reading) -> Node:
    if len(keys := [key for key in _KINDS if key in entry]) != 1:
        raise FormatError(f"expected an object with just one of the keys {listed(list(_KINDS))}")
    return _KINDS[keys[0]].read(entry[keys[0]], own, scope, reading)


def _refuse_numbers(own: Variable, scope: Scope) -> None:
    for v in (own.name, *own.parents):
        if v in scope.numbers and v not in scope.states:
            raise needs_cuts(v, own.name)


def _read_table(values: Any, own: Variable, scope: Scope, reading: Reading) -> Node:
    v = own.name
    _refuse_numbers(own, scope)
    table = table_in({"table": values}, (v, *own.parents), scope.states, reading.budget, terms=True)
    is_exact = own.kind == "utility" or table.dtype == object
    return TableNode(v, own.parents, table if is_exact else reading.rows.mended(v, table))


def _write_noisy(node: NoisyNode) -> dict[str, Any]:
    leak, *others = ({"table": table.ravel().tolist()} for _, table in node.parameters)
    pairs = zip(node.causes.values(), others, strict=True)
    causes = [{"off": encode_label(cause.off)} | table for cause, table in pairs]
    return {"levels": encode_label(node.levels), "leak": leak, "causes": causes}


def _read_noisy(document: Any, own: Variable, scope: Scope, reading: Reading) -> Node:
    v = own.name
    states = scope.states
    _refuse_numbers(own, scope)
    if own.kind == "utility":
        raise FormatError("a utility cannot be a noisy node")
    if len(list_in(document, "causes")) != len(own.parents):
        raise FormatError("'causes' must have an entry for each parent")
    causes = {}
    for parent, cause in zip(own.parents, document["causes"], strict=True):
        table = table_in(cause, (v, parent), states, reading.budget, terms=True)
        causes[parent] = Cause(tuple(states[parent]), decode_label(field_in(cause, "off")), table)
    leak = table_in(field_in(document, "leak"), (v,), states, reading.budget, terms=True)
    return NoisyNode(v, own.states, labels_in(document, "levels"), leak, causes)


def _read_formula(text: Any, own: Variable, scope: Scope, reading: Reading) -> Node:
    formula = Formula(text, own.name)
    if own.kind == "utility":
        return utility_node(text, own.name, own.parents, scope)
    return formula.bound(own.name, own.parents, scope)


_KINDS = {
    "regression": _Kind(Regression, write_regression, read_regression),
    "table": _Kind(TableNode, lambda node: node.expanded().ravel().tolist(), _read_table),
    "noisy": _Kind(NoisyNode, _write_noisy, _read_noisy),
    "formula": _Kind(FormulaNode, lambda node: node.text, _read_formula),
}
