"""Networks from the objects of pgmpy and pyAgrum. Neither library is imported."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from diffbayes.errors import NetworkError, listed
from diffbayes.formats.common.levels import intervals_between, state_numbers
from diffbayes.network import BayesNet, Label, NetworkBuilder

_DISCRETIZED, _LABELIZED = 0, 1  # pyAgrum's VarType; its other types are kinds of number


def from_pgmpy(model: Any) -> BayesNet:
    """The network of a pgmpy `DiscreteBayesianNetwork` whose variables all have a `TabularCPD`."""
    if not hasattr(model, "get_cpds"):
        raise TypeError(f"from_pgmpy takes a DiscreteBayesianNetwork, not a {type(model).__name__}")
    builder, cpds = NetworkBuilder(), {}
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
            true, own = list(cpds[parent].state_names[parent]), list(cpd.state_names[parent])
            if set(own) == set(true):
                table = table.take([own.index(state) for state in true], axis)
            elif own != list(range(len(true))):
                raise NetworkError(f"the CPD of {v!r} gives {parent!r} other states: {listed(own)}", v)
        builder.set_table(v, table, parents=cpd.variables[1:])
    return builder.build_network()


def from_pyagrum(model: Any) -> BayesNet:
    """The network of a pyAgrum `BayesNet`.

    Discretized variables become intervals, and the states of range, integer and numerical variables numbers.
    """
    if not hasattr(model, "generateCPTs"):  # an influence diagram has all that is called below
        raise TypeError(f"from_pyagrum takes a pyagrum.BayesNet, not a {type(model).__name__}")
    builder, nodes = NetworkBuilder(), sorted(model.nodes())
    for variable in map(model.variable, nodes):
        name, kind = variable.name(), variable.varType()
        states: Sequence[Label] = variable.labels()
        if kind not in (_DISCRETIZED, _LABELIZED):
            states = state_numbers(states)
        cuts = intervals_between(variable.ticks()) if kind == _DISCRETIZED else None
        title = "" if variable.description() == name else variable.description()
        builder.add(name, states, cuts=cuts, title=title)
    for table in map(model.cpt, nodes):
        builder.set_table(table.names[0], table.toarray().T, parents=table.names[1:])
    return builder.build_network()
