"""Writing XDSL files."""

import re
from collections.abc import Iterator, Mapping
from html import escape

from diffbayes.formats.common.layout import placed
from diffbayes.formats.common.names import Dialect, network_name, spell
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.states import restated
from diffbayes.formats.common.xmltree import DECLARATION
from diffbayes.formats.genie import diagnosis, equations, mau, plate, tables
from diffbayes.formats.genie.extensions import UNTITLED, attribute, extensions
from diffbayes.formats.genie.noisy_max import ORDER_KEY
from diffbayes.formats.genie.notation import right_sides
from diffbayes.network import BayesNet, InfluenceDiagram
from diffbayes.network.assembly import variables_of
from diffbayes.network.display import showable
from diffbayes.network.nodes.noisy import NoisyNode
from diffbayes.network.slices import Slices
from diffbayes.network.variable import Variable

_ID = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_DIALECT = Dialect(
    "XDSL", _ID.fullmatch, _ID.fullmatch, showable=showable, only_tables=False, cuts_formulas=True
)


def write(model: BayesNet | InfluenceDiagram | Slices) -> Iterator[str]:
    first = model.first if isinstance(model, Slices) else model
    changing = set(model.variables) - set(model.static) if isinstance(model, Slices) else set()
    about = placed(first)
    spelled = dict(zip(first.variables, spell(first, _DIALECT, about), strict=True))
    true = variables_of(first)
    variables = {own.name: own for own, _ in spelled.values()}
    orders = {
        name: own.node.levels[::-1]
        for name, own in variables.items()
        if isinstance(own.node, NoisyNode) and own.node.levels[::-1] != own.states
    }
    falling = restated(variables, orders)
    texts = (
        right_sides(first, {v: own for v, (own, _) in spelled.items()}) if isinstance(first, BayesNet) else {}
    )
    name = network_name(first, _DIALECT) or UNTITLED
    yield f'{DECLARATION}<smile version="1.0" id="{name}" numsamples="10000" discsamples="10000">\n'
    if about.properties:
        yield f"  <properties>\n{_properties(about.properties, '    ')}  </properties>\n"
    yield "  <nodes>\n"
    for v in (first.dag if isinstance(first, BayesNet) else first.graph).order:
        own, note = spelled[v]
        properties = {ORDER_KEY: " ".join(own.states) if own.name in orders else "", NOTE_KEY: note}
        if v in texts:
            yield f'    <{equations.TAG} id="{own.name}">\n'
            yield from equations.lines(own, texts[v], true[v].intervals)
            yield f"{_own_properties(own, properties)}    </{equations.TAG}>\n"
        else:
            yield from _node(falling[own.name], properties, v in changing)
    yield from mau.lines(list(variables.values()))
    yield "  </nodes>\n"
    if isinstance(model, Slices):
        yield from plate.lines(model, {v: own for v, (own, _) in spelled.items()})
    yield from diagnosis.cost_lines(falling)
    yield from diagnosis.case_lines(about, falling)
    yield from extensions(about, variables.values())
    yield "</smile>\n"


def _node(own: Variable, ours: Mapping[str, str], changes: bool) -> Iterator[str]:
    tag = tables.tag_of(own)
    shown = own.annotation
    dynamic = f' dynamic="{plate.PLATE}"' if changes else ""
    yield f'    <{tag} id="{own.name}"{dynamic}{diagnosis.node_attributes(shown.diagnosis)}>\n'
    for state in () if own.kind == "utility" else own.states:
        title = shown.state_titles[state]
        label = "" if title == state else f' label="{attribute(title)}"'
        yield f'      <state id="{state}"{label}{diagnosis.state_attributes(shown.diagnosis, state)} />\n'
    yield from tables.lines(own, own.parents)
    yield f"{_own_properties(own, ours)}    </{tag}>\n"


def _own_properties(own: Variable, ours: Mapping[str, str]) -> str:
    return _properties(
        {**own.annotation.properties, **{k: text for k, text in ours.items() if text}}, "      "
    )


def _properties(properties: Mapping[str, str], indent: str) -> str:
    pairs = properties.items()
    return "".join(
        f'{indent}<property id="{attribute(k)}">{escape(showable(text))}</property>\n' for k, text in pairs
    )
