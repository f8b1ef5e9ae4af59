"""From a network's shapes to the pairwise steps that JAX runs. Nothing here is traced."""

import functools
import string
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from diffbayes.autodiff.noisy import unfolded
from diffbayes.contraction.planning.planner import plan_whole, restrict
from diffbayes.errors import NetworkError, TooLargeError, bytes_text
from diffbayes.kernels.contraction.factor_graph import UNIT_FACTORS, make_graph
from diffbayes.network import DAG, Label, Structure

Order = tuple[tuple[int, int], ...]
Scopes = tuple[tuple[int, ...], ...]


class Step(NamedTuple):
    """Tensors are numbered: the tables, constant ones, the evidence vectors, then each step's result."""

    left: int
    right: int
    axes: tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]  # of left, right and result, as in einsum
    shape: tuple[int, ...]  # the length of each of those axes


class Steps(NamedTuple):
    leaf_sizes: tuple[int, ...]
    steps: tuple[Step, ...]


def make_einsum_string(dag: Structure) -> str:
    """The polynomial as an einsum of the evidence vectors and then the tables, each in the order of `dag`.

    Names that are all single letters stand for themselves. Past 52 variables the symbols are not ASCII,
    which opt_einsum and JAX take and NumPy does not.

    >>> make_einsum_string({"A": [], "B": ["A"], "C": ["A"]})
    'A,B,C,A,BA,CA->'
    """
    dag = DAG(dag)
    letters = string.ascii_uppercase + string.ascii_lowercase
    own = set(dag) <= set(letters)
    symbols = list(dag) if own else [letters[at] if at < 52 else chr(0x10000 + at) for at in range(len(dag))]
    return ",".join([*symbols, *("".join(symbols[v] for v in family) for family in _families(dag))]) + "->"


def compute_elim_order(dag: Structure, params: Mapping[Label, Any]) -> Order:
    """The planner's order of pairwise contractions. It depends on shapes only, and is hashable for `jit`."""
    return _order(*_shapes(*unfolded(dag, params)))


def plan_steps(dag: DAG, params: Mapping[Label, Any], order: Order | None) -> Steps:
    """The steps, for tensors from which axes of length 1 have been squeezed."""
    sizes, families = _shapes(dag, params)
    if order is None:
        return _steps(sizes, families, _order(sizes, families))
    pairs = np.asarray(order)
    leaves = 2 * len(sizes) + UNIT_FACTORS
    if (
        pairs.shape != (leaves - 1, 2)
        or not np.array_equal(np.sort(pairs, axis=None), np.arange(pairs.size))
        or (pairs.max(axis=1) >= leaves + np.arange(len(pairs))).any()
    ):
        raise ValueError("elim_order must be what compute_elim_order gave for this network")
    return _steps(sizes, families, tuple(map(tuple, pairs.tolist())))


def _families(dag: DAG) -> Scopes:
    numbers = {name: at for at, name in enumerate(dag)}
    return tuple(tuple(numbers[member] for member in (v, *dag.parents[v])) for v in dag)


def _shapes(dag: DAG, params: Mapping[Label, Any]) -> tuple[tuple[int, ...], Scopes]:
    families = _families(dag)
    for name in dag:
        if name not in params or not np.ndim(params[name]):
            raise NetworkError(f"{name!r} has no table", name)
    sizes = tuple(len(params[name]) for name in dag)
    for name, family in zip(dag, families, strict=True):
        if np.shape(params[name]) != (shape := tuple(sizes[v] for v in family)):
            raise NetworkError(f"the table of {name!r} has shape {np.shape(params[name])}, not {shape}", name)
    return sizes, families


@functools.lru_cache(maxsize=16)
def _order(sizes: tuple[int, ...], families: Scopes) -> Order:
    tree = plan_whole(make_graph(sizes, families))
    if tree is None:
        raise TooLargeError(f"this network needs {bytes_text(np.inf)} of memory")
    return tuple(map(tuple, tree.pairs.tolist()))


@functools.lru_cache(maxsize=16)
def _steps(sizes: tuple[int, ...], families: Scopes, order: Order) -> Steps:
    graph = make_graph(sizes, families)
    leaves = 2 * len(sizes) + UNIT_FACTORS
    tree = restrict(graph, np.array(order, np.int64), graph.sizes, np.ones(leaves, bool))
    if tree.cost == np.inf:
        raise TooLargeError(f"this elim_order needs {bytes_text(np.inf)} of memory")
    scopes = [scope[:width] for scope, width in zip(tree.scopes.tolist(), tree.widths, strict=True)]
    steps = []
    for result, (left, right) in enumerate(tree.pairs.tolist(), start=leaves):
        local = {v: at for at, v in enumerate(dict.fromkeys(scopes[left] + scopes[right]))}
        a, b, c = (tuple(local[v] for v in scopes[tensor]) for tensor in (left, right, result))
        steps.append(Step(left, right, (a, b, c), tuple(sizes[v] for v in local)))
    return Steps(tuple(map(int, tree.entries[:leaves])), tuple(steps))
