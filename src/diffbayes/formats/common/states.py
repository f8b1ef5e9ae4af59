"""Variables with other states than a file has, or than it can hold: in another order, fewer or more."""

from collections.abc import Mapping

import numpy as np

from diffbayes.network import Label
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.variable import Variable


def restated(
    variables: Mapping[Label, Variable], states: Mapping[Label, tuple[Label, ...]]
) -> dict[Label, Variable]:
    """With these `states` for some variables. A new one has probability 0, and the rows of the first."""
    changed = dict(variables)
    sources = {}
    for v, labels in states.items():
        own = variables[v]
        places = {state: at for at, state in enumerate(own.states)}
        sources[v] = [places.get(state, 0) for state in labels]
        changed[v] = own = own._replace(
            states=labels, annotation=own.annotation.for_states({state: state for state in labels})
        )
        if isinstance(own.node, NoisyNode):
            changed[v] = own._replace(node=own.node.adjusted(own.parents, {v: labels}))
        elif own.node:
            table = np.take(own.node.expanded(), sources[v], axis=0)
            table[[state not in places for state in labels]] = 0
            changed[v] = own.with_table(table)
    for v, own in variables.items():
        for parent in filter(sources.__contains__, own.parents):
            changed[v] = changed[v].following(changed[parent], sources[parent])
    return changed
