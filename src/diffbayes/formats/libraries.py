"""Networks from the objects of pgmpy and pyAgrum. Neither library is imported."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from diffbayes.errors import NetworkError, listed
from diffbayes.formats.common.formulas import linear_text
from diffbayes.formats.common.levels import intervals_between, state_numbers
from diffbayes.formulas.syntax import spelled
from diffbayes.network import BayesNet, Label, NetworkBuilder
from diffbayes.network.nodes.noisy import Cause, NoisyNode
from diffbayes.network.nodes.table import refuse_huge

_DISCRETIZED = 0  # pyAgrum's VarType; its types but these two are kinds of number
_LABELIZED = 1


def from_pgmpy(model: Any) -> BayesNet:
    """The network of a pgmpy `DiscreteBayesianNetwork` whose variables all have a `TabularCPD`, or of a
    `LinearGaussianBayesianNetwork`, whose variables get formulas.
    """
    if not hasattr(model, "get_cpds"):
        raise TypeError(f"from_pgmpy takes a DiscreteBayesianNetwork, not a {type(model).__name__}")
    if any(hasattr(cpd, "beta") for cpd in model.get_cpds()):
        return _linear_gaussian(model)
    builder = NetworkBuilder()
    cpds = {}
    for v in model.nodes:
        if not hasattr(cpd := model.get_cpds(v), "state_names"):
            raise NetworkError(f"{v!r} has no TabularCPD", v)
        if set(cpd.variables[1:]) != set(model.get_parents(v)):
            raise NetworkError(f"the CPD of {v!r} is not over the parents that it has in the graph", v)
        builder.add(v, cpd.state_names[v])
        cpds[v] = cpd
    for v, cpd in cpds.items():
        table = np.asarray(cpd.values)
        # Each CPD has its own list of a parent's states.
        for axis, parent in enumerate(cpd.variables[1:], 1):
            true = list(cpds[parent].state_names[parent])
            own = list(cpd.state_names[parent])
            if set(own) == set(true):
                table = table.take([own.index(state) for state in true], axis)
            elif own != list(range(len(true))):
                raise NetworkError(f"the CPD of {v!r} gives {parent!r} other states: {listed(own)}", v)
        builder.set_table(v, table, parents=cpd.variables[1:])
    return builder.build_network()


def _linear_gaussian(model: Any) -> BayesNet:
    cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
    parents = {}
    formulas = {}
    for v in model.nodes:
        if not hasattr(cpds.get(v), "beta"):
            raise NetworkError(f"{v!r} has no LinearGaussianCPD", v)
        parents[v] = cpds[v].evidence
        intercept, *slopes = np.ravel(cpds[v].beta).tolist()
        if set(parents[v]) != set(model.get_parents(v)) or len(slopes) != len(parents[v]):
            raise NetworkError(f"the CPD of {v!r} is not over the parents that it has in the graph", v)
        mean = linear_text(intercept, zip(map(spelled, parents[v]), slopes, strict=True))
        formulas[v] = f"normal({mean}, {float(cpds[v].std)!r})"
    return BayesNet(parents, formulas)


def from_pyagrum(model: Any) -> BayesNet:
    """The network of a pyAgrum `BayesNet`.

    Discretized variables become intervals, and the states of range, integer and numerical variables numbers.
    Its noisy-OR, OR and MAX nodes become noisy nodes. Logits and the other aggregators become tables.
    """
    if not hasattr(model, "generateCPTs"):  # an influence diagram has all that is called below
        raise TypeError(f"from_pyagrum takes a pyagrum.BayesNet, not a {type(model).__name__}")
    builder = NetworkBuilder()
    nodes = sorted(model.nodes())
    labels = {}
    for variable in map(model.variable, nodes):
        name = variable.name()
        kind = variable.varType()
        states: Sequence[Label] = variable.labels()
        if kind not in (_DISCRETIZED, _LABELIZED):
            states = state_numbers(states)
        cuts = intervals_between(variable.ticks()) if kind == _DISCRETIZED else None
        if cuts and variable.isEmpirical():
            cuts = replace(cuts, open_ends="both")
        title = "" if variable.description() == name else variable.description()
        builder.add(name, states, cuts=cuts, title=title)
        labels[name] = tuple(states)
    for table in map(model.cpt, nodes):
        name, *parents = table.names
        # Only a plain table stores every entry.
        is_plain = table.memoryFootprint() >= 8 * table.domainSize()
        noisy = None if is_plain else _noisy_max(table, labels)
        builder.set_table(name, noisy or _entries(table), parents=parents)
    return builder.build_network()


def _entries(table: Any) -> np.ndarray:
    """Through a plain copy: `toarray` of a noisy node or an aggregator gives whatever was in memory."""
    refuse_huge(table.names[0], table.shape)
    copy = type(table)()
    for variable in table.variablesSequence():
        copy.add(variable)
    return copy.fillWith(table).toarray().T


def _noisy_max(table: Any, labels: Mapping[str, tuple[Label, ...]]) -> NoisyNode | None:
    """The noisy-MAX that has each parent's own effect, if it also has their effects together.

    pyAgrum does not tell a node's kind. Each of its other kinds shows when all parents leave their off state.
    """
    count, *sizes = table.shape
    place = next(iter(table.loopIn()))

    def cumulative(states: Mapping[int, int]) -> np.ndarray:
        place.setFirst()
        for parent, state in states.items():
            place.chgVal(parent + 1, state)
        column = []
        for level in range(count):
            place.chgVal(0, level)
            column.append(table.get(place))
        return np.cumsum(column)

    if (leak := cumulative({}))[0] <= 0:
        return None
    alone = [
        [cumulative({parent: state}) / leak for state in range(size)] for parent, size in enumerate(sizes)
    ]
    for state in range(1, max(sizes, default=0)):
        states = {parent: min(state, size - 1) for parent, size in enumerate(sizes)}
        together = math.prod((alone[parent][own] for parent, own in states.items()), start=leak)
        if not np.allclose(together, cumulative(states), rtol=1e-9, atol=1e-15):
            return None
    effects = [np.diff(own, prepend=0, axis=1).round(15) for own in alone]
    if any(own.min() < 0 for own in effects):
        return None
    name, *parents = table.names
    causes = {p: Cause(labels[p], labels[p][0], own.T) for p, own in zip(parents, effects, strict=True)}
    return NoisyNode(name, labels[name], labels[name], np.diff(leak, prepend=0), causes)
