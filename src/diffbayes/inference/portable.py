"""An engine's tables and plan as plain lists, for a sweep in another language."""

from typing import Any

import numpy as np

from diffbayes.inference.engine import Engine


def portable_plan(engine: Engine) -> dict[str, Any]:
    """Tensors are numbered: the factors, then an indicator for each variable, then the steps' results.

    Each of the `steps` multiplies two tensors and keeps the variables of its own scope. Tables are in
    C order. A factor that has an owner is a distribution of the first variable in its scope.
    """
    compiled = engine._compiled
    problem = compiled.problem
    graph = problem.graph
    tree = problem.tree
    assert tree is not None
    leaves = np.split(graph.members, graph.starts[1:-1])
    results = (scope[:width] for scope, width in zip(tree.scopes, tree.widths, strict=True))
    return {
        "sizes": graph.sizes.tolist(),
        "scopes": [scope.tolist() for scope in (*leaves, *list(results)[len(leaves) :])],
        "tables": [table.tolist() for table in np.split(problem.entries, graph.entry_starts[1:-1])],
        "owners": compiled.owners.tolist(),
        "steps": tree.pairs.tolist(),
    }
