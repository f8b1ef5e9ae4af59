"""A network or an influence diagram as a record for each node, and back, for the builder and the files."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from diffbayes.labels import Label
from diffbayes.network.annotations import BLANK, Annotations
from diffbayes.network.bayes import BayesNet
from diffbayes.network.diagram import InfluenceDiagram
from diffbayes.network.utility import COLUMN, utility_definition
from diffbayes.network.variable import Variable


def variables_of(model: BayesNet | InfluenceDiagram, *, written: bool = False) -> dict[Label, Variable]:
    """As `written`, tables and weights hold their terms of named parameters, and otherwise numbers."""
    net = model if isinstance(model, BayesNet) else model._at_random
    found = {}
    for v, parents in model.parents.items():
        states = net.states.get(v, (COLUMN,))
        own = Variable(v, states, parents, net._nodes.get(v), net.intervals.get(v), model.annotations[v])
        if v in net._self_cut:
            own = own._replace(states=(), intervals=None)
        if isinstance(model, InfluenceDiagram) and model.kinds[v] != "chance":
            own = own._replace(node=None, kind=model.kinds[v])
            if own.kind == "utility":
                weights = model._written_weights if written else model.weights
                own = own._replace(node=model._utility_nodes[v], weight=weights[v])
        if own.node and own.node.written:
            own = own._replace(node=own.node.written if written else own.node.fixed)
        found[v] = own
    return found


def assembled(
    variables: Collection[Variable],
    about: Annotations,
    named_parameters: Mapping[str, float] | None = None,
    **learned: Any,
) -> BayesNet | InfluenceDiagram:
    """Checked. `about` has what is said of the whole, and `learned` has more arguments for a `BayesNet`."""
    said = {own.name: own.annotation for own in variables if own.annotation is not BLANK}
    about = replace(about, variables=said)
    parents = {own.name: own.parents for own in variables}
    tables = {own.name: own.node.definition for own in variables if own.node and own.kind == "chance"}
    states = {own.name: own.states for own in variables if own.states and own.kind != "utility"}
    cuts = {own.name: own.intervals for own in variables if own.intervals is not None}
    if all(own.kind == "chance" for own in variables):
        return BayesNet(
            parents, tables, states, cuts, annotations=about, named_parameters=named_parameters, **learned
        )
    utilities = [own for own in variables if own.kind == "utility"]
    return InfluenceDiagram(
        parents,
        tables,
        states,
        cuts,
        decisions=[own.name for own in variables if own.kind == "decision"],
        utilities={own.name: utility_definition(own.node) for own in utilities if own.node},
        weights={own.name: own.weight for own in utilities},
        annotations=about,
        named_parameters=named_parameters,
    )
