"""Writing BIF, in its two dialects."""

import re
from collections.abc import Iterator
from itertools import product

from diffbayes.formats.bif.properties import UNNAMED, properties_of
from diffbayes.formats.common.names import Dialect, network_name, spell
from diffbayes.formats.common.text import number_rows, quote, table_rows
from diffbayes.network import BayesNet

_KEYWORDS = "network|variable|probability|property|type|discrete|table|default"
_BARE_VARIABLE = re.compile(rf"(?!(?i:{_KEYWORDS})\Z)[A-Za-z_][A-Za-z0-9_]*")
_BARE_STATE = re.compile(rf"(?!(?i:{_KEYWORDS})\Z)(?:[A-Za-z0-9_.<>=+-]|/(?!/))+")
_BARE = Dialect("BIF", _BARE_VARIABLE.fullmatch, _BARE_STATE.fullmatch, two_states=True)
_QUOTED = Dialect("BIF", str.isprintable, str.isprintable)


def write(net: BayesNet) -> Iterator[str]:
    """The dialect that bnlearn, pgmpy and pyAgrum read: bare names and keyed rows."""
    spelled = spell(net, _BARE)
    states = {own.name: own.states for own, _ in spelled}
    yield f"network {network_name(net, _BARE) or UNNAMED} {{\n}}\n"
    for own, note in spelled:
        yield f"variable {own.name} {{\n"
        yield f"  type discrete [ {len(own.states)} ] {{ {', '.join(own.states)} }};\n"
        yield from (f'  property {key} = "{value}";\n' for key, value in properties_of(own.annotation, note))
        yield "}\n"
    for own, _ in spelled:
        given = f" | {', '.join(own.parents)}" if own.parents else ""
        yield f"probability ( {own.name}{given} ) {{\n"
        keys = product(*(states[parent] for parent in own.parents))
        for key, row in zip(keys, number_rows(table_rows(own), ", "), strict=True):
            yield f"  ({', '.join(key)}) {row};\n" if key else f"  table {row};\n"
        yield "}\n"


def write_quoted(net: BayesNet) -> Iterator[str]:
    """The dialect of JavaBayes: quoted names and flat tables."""
    spelled = spell(net, _QUOTED)
    yield f"network {quote(network_name(net, _QUOTED) or UNNAMED)} {{\n}}\n"
    for own, note in spelled:
        yield f"variable {quote(own.name)} {{\n"
        yield f"  type discrete[{len(own.states)}] {{ {' '.join(map(quote, own.states))} }};\n"
        yield from (f'  property "{key} = {value}";\n' for key, value in properties_of(own.annotation, note))
        yield "}\n"
    for (own, _), table in zip(spelled, net.tables.values(), strict=True):
        yield f"probability ( {' '.join(map(quote, (own.name, *own.parents)))} ) {{\n  table"
        yield from (f"\n    {row}" for row in number_rows(table))
        yield ";\n}\n"
