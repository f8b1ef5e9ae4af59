"""`diffbayes info NET VARIABLE`: what a network says of one variable."""

from itertools import product

from diffbayes.cli.terminal import print_json, print_table, printable
from diffbayes.network import BayesNet, Label, Network
from diffbayes.network.noisy import NoisyNode

_Rows = list[tuple[dict[Label, Label], list[float]]]


def print_variable(net: Network, v: Label, as_json: bool) -> None:
    if not isinstance(net, BayesNet):
        raise ValueError(f"{v!r} has no table of its own, since this is a Markov network")
    about, states, parents, noisy = net.annotations[v], net.states[v], net.parents[v], net.noisy.get(v)
    rows = _table_rows(net, v) if noisy is None else _noisy_rows(noisy)
    if as_json:
        listed = [
            {"given": {str(p): s for p, s in given.items()}, "probabilities": row} for given, row in rows
        ]
        captions = {"title": about.title, "description": about.description}
        print_json({"states": states, "parents": parents, **captions, "noisy": bool(noisy), "rows": listed})
        return
    print(printable(f"{v}: {about.title}" if about.title else v))
    if about.description:
        print(printable(about.description))
    if noisy is None:
        header, keys = list(parents), [list(map(str, given.values())) for given, _ in rows]
    else:
        print(f"A noisy-{'OR' if len(states) == 2 else 'MAX'} node: each row is what one cause does alone.")
        header, keys = (
            ["cause"],
            [[", ".join(f"{p}={s}" for p, s in given.items()) or "(leak)"] for given, _ in rows],
        )
    # As text, since a table's numbers would otherwise be cut to four digits.
    lines = [[*key, *(f"{p:.7g}" for p in row)] for key, (_, row) in zip(keys, rows, strict=True)]
    print_table([*map(str, header), *map(str, states)], lines)


def _table_rows(net: BayesNet, v: Label) -> _Rows:
    parents, table = net.parents[v], net.tables[v]
    keys = (dict(zip(parents, key, strict=True)) for key in product(*map(net.states.__getitem__, parents)))
    return list(zip(keys, table.reshape(len(table), -1).T.tolist(), strict=True))


def _noisy_rows(node: NoisyNode) -> _Rows:
    rows: _Rows = [
        ({parent: state}, column)
        for parent, cause in node.causes.items()
        for state, column in zip(cause.states, cause.table.T.tolist(), strict=True)
        if state != cause.off
    ]
    return [*rows, ({}, node.leak.tolist())]
