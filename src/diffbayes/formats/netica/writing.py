"""Writing DNET files."""

import re
from collections.abc import Iterator
from itertools import count

from diffbayes.formats.common.layout import placed, position_text
from diffbayes.formats.common.levels import are_numbers, levels_of, number_text
from diffbayes.formats.common.names import Dialect, spell
from diffbayes.formats.common.notes import NOTE_KEY
from diffbayes.formats.common.text import nested_rows, quote, table_rows
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram
from diffbayes.network.display import showable
from diffbayes.network.variable import Variable

_LONGEST_NAME = 30
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{_LONGEST_NAME - 1}}}")
_DIALECT = Dialect("Netica", _NAME.fullmatch, _NAME.fullmatch, _LONGEST_NAME, showable, numeric=True)


def write(model: BayesNet | InfluenceDiagram) -> Iterator[str]:
    about = placed(model)
    spelled = spell(model, _DIALECT, about)
    yield "// ~->[DNET-1]->~\n\nbnet Network {\n"
    yield from _captions(about, "")
    yield "\nvisual V1 {\n\tdefdispform = BELIEFBARS;\n\tnodelabeling = TITLE;\n\t};\n"
    for own, note in spelled:
        yield from _node(own, note)
    taken = {own.name for own, _ in spelled}
    names = (name for at in count(1) if (name := f"NOTE{at}") not in taken)
    for text, name in zip(about.notes, names, strict=False):
        yield f"\nnode {name} {{\n\tkind = CONSTANT;\n\tdiscrete = FALSE;\n\tparents = ();\n"
        yield from _ending(text)
    yield "};\n"


def _node(own: Variable, note: str) -> Iterator[str]:
    titles = own.annotation.state_titles
    is_utility = own.kind == "utility"
    kind, chance = ("NATURE", "CHANCE") if own.kind == "chance" else (own.kind.upper(), "DETERMIN")
    yield f"\nnode {own.name} {{\n\tkind = {kind};\n"
    yield f"\tdiscrete = {'FALSE' if own.intervals or is_utility else 'TRUE'};\n\tchance = {chance};\n"
    if not is_utility and not are_numbers(own.states):
        yield f"\tstates = ({', '.join(own.states)});\n"
    if any(title != str(state) for state, title in titles.items()):
        yield f"\tstatetitles = ({', '.join(_string(titles[state]) for state in own.states)});\n"
    if levels := levels_of(own):
        yield f"\tlevels = ({', '.join(number_text(level, 'INFINITY') for level in levels)});\n"
    yield f"\tparents = ({', '.join(own.parents)});\n"
    if own.node:
        yield "\tfunctable =" if is_utility else "\tprobs ="
        yield from nested_rows(table_rows(own), ",")
        yield ";\n"
    yield from _ending(own.annotation, note)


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
