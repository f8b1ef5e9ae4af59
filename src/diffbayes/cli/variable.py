"""`diffbayes info NET VARIABLE`: what a network says of one variable."""

from itertools import compress, product

from diffbayes.cli.terminal import print_json, print_table, printable
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.nodes.node import Node

_Rows = list[tuple[dict[Label, Label], list[float]]]


def print_variable(net: Network, v: Label, as_json: bool) -> None:
    if not isinstance(net, BayesNet):
        raise ValueError(f"{v!r} has no table of its own, since this is a Markov network")
    about = net.annotations[v]
    states = net.states[v]
    parents = net.parents[v]
    node = net._nodes[v]
    rows = _rows(net, node)
    if as_json:
        listed = [
            {"given": {str(p): s for p, s in given.items()}, "probabilities": row} for given, row in rows
        ]
        captions = {"title": about.title, "description": about.description}
        print_json(
            {"states": states, "parents": parents, **captions, "noisy": v in net.noisy, "rows": listed}
        )
        return
    print(printable(f"{v}: {about.title}" if about.title else v))
    if about.description:
        print(printable(about.description))
    if node.is_table:
        header, keys = list(parents), [list(map(str, given.values())) for given, _ in rows]
    else:
        print(node.summary)
        header, keys = (
            ["cause"],
            [
                [", ".join(f"{p}={s}" for p, s in given.items()) or f"({node.no_setting_text})"]
                for given, _ in rows
            ],
        )
    # As text, since a table's numbers would otherwise be cut to four digits.
    lines = [[*key, *(f"{p:.7g}" for p in row)] for key, (_, row) in zip(keys, rows, strict=True)]
    print_table([*map(str, header), *map(str, states)], lines)


def _rows(net: BayesNet, node: Node) -> _Rows:
    """Each column of the node's parameters that is free, with its parents' states; one without those last."""
    rows: _Rows = []
    for ((_, *parents), table), is_free in zip(node.parameters, node.adjustable(), strict=True):
        keys = (
            dict(zip(parents, key, strict=True)) for key in product(*map(net.states.__getitem__, parents))
        )
        rows += compress(zip(keys, table.reshape(len(table), -1).T.tolist(), strict=True), is_free.flat)
    return sorted(rows, key=lambda row: not row[0])
