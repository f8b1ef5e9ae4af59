"""Noisy nodes among the `params`: as pytrees of their own parameters, and as chains to contract."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax

from diffbayes.errors import NetworkError
from diffbayes.network import DAG, Label, Structure
from diffbayes.network.nodes.node import Definition, Node
from diffbayes.network.nodes.noisy import Cause, NoisyNode

Arrays = Mapping[Label, Any]


def without_regressions(params: Arrays) -> Arrays:
    """Each as its table over intervals, which `net.tables` has too."""
    return {
        v: own.expanded() if isinstance(own, Node) and own.regression else own for v, own in params.items()
    }


def unfolded(structure: Structure, params: Arrays) -> tuple[DAG, Arrays]:
    """The same network in plain tables. Auxiliary variables come after the others."""
    dag = DAG(structure)
    params = without_regressions(params)
    for v, table in params.items():
        if isinstance(table, str) or getattr(table, "expression", None) is not None:
            raise NetworkError(f"{v!r} has no table, and JAX needs one; `net.discretized()` has tables", v)
    if not any(isinstance(table, Definition) for table in params.values()):
        return dag, params
    parents = dict(dag.parents)
    tables = dict(params)
    positions = {v: at for at, v in enumerate(dag)}
    for v in dag:
        if isinstance(node := params.get(v), Definition):
            if not isinstance(node, Node):
                raise NetworkError(
                    f"put the noisy table of {v!r} in a BayesNet, and pass its `definitions`", v
                )
            if node.variable != v or {u for scope, _ in node.parameters for u in scope[1:]} != {*parents[v]}:
                raise NetworkError(f"the table of {v!r} is {node!r}, which does not fit its parents", v)
            chain = node.decomposed(positions)
            for scope, table in chain.parameters + chain.gates:
                parents[scope[0]] = scope[1:]
                tables[scope[0]] = table
    return DAG(parents), tables


def _flattened(node: NoisyNode) -> tuple[list[Any], tuple[Any, ...]]:
    causes = tuple((parent, cause.states, cause.off) for parent, cause in node.causes.items())
    return [table for _, table in node.parameters], (node.variable, node.states, node.levels, causes)


def _rebuilt(labels: tuple[Any, ...], tables: Sequence[Any]) -> NoisyNode:
    variable, states, levels, causes = labels
    pairs = zip(causes, tables[1:], strict=True)
    return NoisyNode(variable, states, levels, tables[0], {p: Cause(s, off, t) for (p, s, off), t in pairs})


jax.tree_util.register_pytree_node(NoisyNode, _flattened, _rebuilt)
