"""`diffbayes info` on an influence diagram."""

from itertools import product

from diffbayes.cli.terminal import print_json, print_table, printable
from diffbayes.cli.variable import print_variable
from diffbayes.network import InfluenceDiagram, Label, Labels


def print_diagram(diagram: InfluenceDiagram, name: str | None, as_json: bool) -> None:
    """All nodes, or the one with this name."""
    nodes = diagram.variables
    if name is not None:
        v = Labels(nodes, "variable").spelled(name, loose=True)
        if diagram.kinds[v] == "chance":
            return print_variable(diagram._at_random, v, as_json)
        if diagram.kinds[v] == "utility":
            return _print_utility(diagram, v, as_json)
        nodes = (v,)
    facts = {v: (diagram.kinds[v], diagram.states.get(v, ()), diagram.parents[v]) for v in nodes}
    header = ["kind", "states", "parents"]
    if as_json:
        variables = {str(v): dict(zip(header, own, strict=True)) for v, own in facts.items()}
        return print_json({"kind": type(diagram).__name__, "variables": variables})
    about = diagram.annotations
    for text in filter(None, (about.title, about.description, f"{repr(diagram)[1:-1]}\n")):
        print(printable(text))
    rows = [
        (str(v), kind, *(", ".join(map(str, each)) for each in lists)) for v, (kind, *lists) in facts.items()
    ]
    print_table(["variable", *header], rows)


def _print_utility(diagram: InfluenceDiagram, u: Label, as_json: bool) -> None:
    parents, weight = diagram.parents[u], diagram.weights[u]
    keys = product(*(diagram.states[parent] for parent in parents))
    rows = list(zip(keys, diagram.utilities[u].ravel().tolist(), strict=True))
    if as_json:
        listed = [{"given": dict(zip(map(str, parents), key, strict=True)), "utility": x} for key, x in rows]
        return print_json({"parents": parents, "weight": weight, "rows": listed})
    print(printable(u if weight == 1 else f"{u}, which counts {weight:g} times"))
    print_table([*parents, "utility"], [[*map(str, key), x] for key, x in rows], digits=7)
