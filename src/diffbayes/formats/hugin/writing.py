"""Writing NET files that bnlearn, pgmpy and pyAgrum read too."""

import re
import warnings
from collections.abc import Iterator

from diffbayes.formats.common.layout import placed, position_text, upside_down
from diffbayes.formats.common.levels import are_numbers, levels_of, number_text
from diffbayes.formats.common.names import Dialect, experience_of, network_name, spell
from diffbayes.formats.common.notes import NOTE_KEY, Captioner, note_of
from diffbayes.formats.common.text import assignment, table_rows
from diffbayes.formats.hugin.gaussian import data_lines, distributions
from diffbayes.network import Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.annotations import Position
from diffbayes.network.display import showable
from diffbayes.network.variable import Variable

UNNAMED = "Network"
NODE_SIZE = "(100 40)"

_KINDS = "net|class|instance|temporal|discrete|continuous|node|decision|utility|function"
_NAME = re.compile(rf"(?!(?:{_KINDS}|potential|states|data|experience)\Z)[A-Za-z_][A-Za-z0-9_]*")
# bnlearn looks for braces and keywords without regard to quotes.
_UNSAFE = re.compile(r'["\\{}]|node\s|(?:potential|states)[\s=]*+\(')
_MILD_SIGNS = str.maketrans('"\\{}', "'/[]")


def _holds_state(text: str) -> bool:
    """Tools disagree about escapes, so none are written. An empty label means an unnamed state."""
    ends_early = "%" in text or ")" in text  # for bnlearn, even within quotes
    return bool(text.strip()) and text.isprintable() and not ends_early and not _UNSAFE.search(text)


def _showable(text: str) -> str:
    """With the nearest signs for those that other tools trip over, and their keywords in capitals."""
    text = showable(text).translate(_MILD_SIGNS)
    return _UNSAFE.sub(lambda keyword: keyword[0].capitalize(), text)


_DIALECT = Dialect("Hugin NET", _NAME.fullmatch, _holds_state, None, _showable, numeric=True, two_states=True)


def _attribute(name: str, shown: str) -> str:
    escaped = shown.replace("\n", "\\n").replace("\t", "\\t")
    return f'  {name} = "{escaped}";\n' if shown else ""


def write(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    yield f"net\n{{\n{_about(model.annotations)}}}\n"
    yield from _nodes_and_potentials(model)


def write_class(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    """What Hugin keeps in an .oobn file."""
    yield f"class {network_name(model, _DIALECT) or UNNAMED}\n"
    yield f"{{\n  inputs = ();\n  outputs = ();\n{_about(model.annotations)}"
    yield from _nodes_and_potentials(model)
    yield "}\n"


def _about(about: Annotations) -> str:
    captioner = Captioner(_showable)
    title = _attribute("label", captioner.text("title", about.title))
    description = _attribute("HR_Desc", captioner.text("description", about.description))
    return f"  node_size = {NODE_SIZE};\n{title}{description}{_attribute(NOTE_KEY, note_of(captioner.facts))}"


def _nodes_and_potentials(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    spelled = spell(model, _DIALECT, placed(model, negative=True))
    positions = upside_down({own.name: at for own, _ in spelled if (at := own.annotation.position)})
    continuous = {}
    if isinstance(model, BayesNet) and any(node.expression is not None for node in model._nodes.values()):
        continuous = distributions(
            model, {v: own.name for v, (own, _) in zip(model.variables, spelled, strict=True)}
        )
    for own, note in spelled:
        yield from _node(own, note, positions[own.name])
    sizes = {own.name: len(own.states) for own, _ in spelled}
    experience = experience_of(model, spelled)
    for own, _ in spelled:
        parents = sorted(own.parents, key=continuous.__contains__)
        given = f" | {' '.join(parents)}" if parents else ""
        yield f"\npotential ({own.name}{given})\n{{\n"
        if own.name in continuous:
            yield from data_lines(continuous[own.name], [sizes[p] for p in parents if p not in continuous])
        elif own.node:
            yield from assignment("  data", table_rows(own))
        if own.name in experience and own.annotation.form == "counted":
            yield from assignment("  experience", experience[own.name])
        yield "}\n"


def _node(own: Variable, note: str, position: Position) -> Iterator[str]:
    shown = own.annotation
    kind = own.kind if own.kind != "chance" else "node" if own.states else "continuous node"
    yield f"\n{kind} {own.name}\n{{\n"
    if own.states and own.kind != "utility":
        states = " ".join(f'"{state}"' for state in own.states)
        yield f"  states = ({states});\n"
    if (levels := levels_of(own)) and (own.intervals or are_numbers(levels)):
        yield f"  subtype = {'interval' if own.intervals else 'number'};\n"
        yield f"  state_values = ({' '.join(number_text(level, 'infinity') for level in levels)});\n"
    elif levels:
        warnings.warn(f"the values of the states of {own.name!r} are lost: Hugin's must rise", stacklevel=2)
    yield _attribute("label", shown.title)
    yield f"  position = {position_text(position, comma='')};\n"
    yield _attribute("HR_Desc", shown.description)
    for at, (state, title) in enumerate(shown.state_titles.items()):
        if title != str(state):
            yield _attribute(f"HR_State_{at}", title)
    yield f"{_attribute(NOTE_KEY, note)}}}\n"
