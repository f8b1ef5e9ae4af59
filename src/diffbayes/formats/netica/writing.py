"""Writing DNET files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from diffbayes.formats.common.layout import placed, position_text
from diffbayes.formats.common.levels import are_numbers, levels_of, number_text
from diffbayes.formats.common.names import Dialect, experience_of, network_name, spell
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.text import assignment, quote, resulting_states, table_rows
from diffbayes.formats.netica.equations import constant_in, outdated
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.display import showable
from diffbayes.network.variable import Variable

UNNAMED = "Network"
DISPLAY = {"defdispform": "BELIEFBARS", "nodelabeling": "TITLE"}

_LONGEST_NAME = 30
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST_NAME - 1}}}")
_DIALECT = Dialect("Netica", _NAME.fullmatch, _NAME.fullmatch, _LONGEST_NAME, showable, numeric=True)


def write(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    about = placed(model)
    spelled = spell(model, _DIALECT, about)
    yield f"// ~->[DNET-1]->~\n\nbnet {network_name(model, _DIALECT) or UNNAMED} {{\n"
    yield from _captions(about, "")
    settings = "".join(f"\t{name} = {value};\n" for name, value in DISPLAY.items())
    yield f"\nvisual V1 {{\n{settings}\t}};\n"
    experience = experience_of(model, spelled)
    dropped = outdated(model)
    for v, (own, note) in zip(model.variables, spelled, strict=True):
        yield from _declaration(own)
        if not _is_disconnected(own):
            yield from _relation(own)
        if own.name in experience:
            yield from assignment("\tnumcases", experience[own.name], ",")
        if own.annotation.equation and v not in dropped:
            yield f"\tequation = {_string(own.annotation.equation)};\n"
        yield from _ending(own.annotation, note)
    taken = {own.name for own, _ in spelled}
    names = (name for at in count(1) if (name := f"NOTE{at}") not in taken)
    for text in about.notes:
        if (constant := constant_in(text)) and constant["name"] not in taken:
            name = constant["name"]
            value = f"\tvalue = {constant['value']};\n"
            text = replace(text, description=constant["comment"] or "")
        else:
            name = next(names)
            value = ""
        taken.add(name)
        yield f"\nnode {name} {{\n\tkind = CONSTANT;\n\tdiscrete = FALSE;\n\tparents = ();\n{value}"
        yield from _ending(text)
    yield "};\n"


def _is_disconnected(own: Variable) -> bool:
    """Whether it still only stands for a parent that a fragment has lost."""
    is_root = own.kind == "chance" and not own.parents
    return own.annotation.form == "disconnected" and is_root and not np.ptp(table_rows(own))


def _declaration(own: Variable) -> Iterator[str]:
    titles = own.annotation.state_titles
    is_utility = own.kind == "utility"
    if _is_disconnected(own):
        yield f"\nparam {own.name} {{\n\tkind = DISCONNECTED;\n"
    else:
        yield f"\nnode {own.name} {{\n\tkind = {'NATURE' if own.kind == 'chance' else own.kind.upper()};\n"
    chance = "CHANCE" if own.kind == "chance" and _results(own) is None else "DETERMIN"
    yield f"\tdiscrete = {'FALSE' if own.intervals or is_utility else 'TRUE'};\n\tchance = {chance};\n"
    if not is_utility and not are_numbers(own.states):
        yield f"\tstates = ({', '.join(own.states)});\n"
    if any(title != str(state) for state, title in titles.items()):
        yield f"\tstatetitles = ({', '.join(_string(titles[state]) for state in own.states)});\n"
    if levels := levels_of(own):
        yield f"\tlevels = ({', '.join(number_text(level, 'INFINITY') for level in levels)});\n"


def _results(own: Variable) -> np.ndarray | None:
    """The functable of a deterministic node. That of a continuous one would need numbers."""
    if own.intervals or (positions := resulting_states(own)) is None:
        return None
    names = [f"#{at}" for at in range(len(own.states))] if are_numbers(own.states) else own.states
    return np.array(names)[positions]


def _relation(own: Variable) -> Iterator[str]:
    yield f"\tparents = ({', '.join(own.parents)});\n"
    if (results := _results(own)) is not None:
        yield from assignment("\tfunctable", results, ",")
    elif own.node:
        yield from assignment("\tfunctable" if own.kind == "utility" else "\tprobs", table_rows(own), ",")


def _captions(about: Annotation | Annotations, indent: str) -> Iterator[str]:
    for name, text in (("title", about.title), ("comment", about.description)):
        if text:
            yield f"{indent}{name} = {_string(text)};\n"


def _ending(shown: Annotation, note: str = "") -> Iterator[str]:
    yield from _captions(shown, "\t")
    if note:
        yield f'\tuser U1 {{\n\t\t{NOTE_KEY} = "{note}";\n\t\t}};\n'
    yield f"\tvisual V1 {{\n\t\tcenter = {position_text(shown.position)};\n\t\t}};\n\t}};\n"


def _string(text: str) -> str:
    return quote(showable(text)).replace("\n", "\\n").replace("\t", "\\t")
