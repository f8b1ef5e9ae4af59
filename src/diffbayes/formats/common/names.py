"""Names and lone states that a format cannot hold: stand-ins for other tools, and a note to undo them."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from diffbayes.errors import FormatError, listed
from diffbayes.formats.common.levels import are_numbers, as_edges, intervals_text, without_quantiles
from diffbayes.formats.common.notes import Captioner, intervals_key, note_of
from diffbayes.formats.common.states import restated
from diffbayes.network import Annotation, Annotations, BayesNet, InfluenceDiagram, Label
from diffbayes.network.assembly import variables_of
from diffbayes.network.variable import Variable

Rule = Callable[[str], object]
"""Tells whether a format can hold a name as it is."""

# Without these, the stand-ins of "<5" and ">5", or of "[-1, 2)" and "[1, 2)", could not be told apart.
_SIGNS = {"<=": "le", "≤": "le", ">=": "ge", "≥": "ge", "<": "lt", ">": "gt", "-": "minus", "∞": "inf"}
_SIGN = re.compile(r"[<>]=?|[≤≥∞]|(?<![^\s\[(,<>=≤≥eE])-(?=[\d.∞]|inf)")
_MAX_PADDING = 1_000_000  # table entries
_ROOM_TO_DIFFER = 10  # characters, for a prefix and a count
_HALF_OPEN = re.compile(r"\A(\[[^()]*+)\)")
_MILD_CHANGES = str.maketrans({"(": "[", ")": "]", "%": " percent"})


class Dialect(NamedTuple):
    """What a format can hold of a variable."""

    title: str
    holds_variable: Rule
    holds_state: Rule
    longest: int | None = None
    """Its limit on a name."""
    showable: Callable[[str], str] | None = None
    """If it has titles: as `Captioner` takes it."""
    numeric: bool = False
    """Whether it has intervals and numbered states."""
    two_states: bool = False
    """Whether a variable of one state gets an impossible second: bnlearn and pyAgrum need two."""
    only_tables: bool = True
    """Whether noisy nodes are expanded, and utilities multiplied by their weights."""
    cuts_formulas: bool = False
    """Whether a variable with a formula may have intervals."""


def spell(
    model: BayesNet | InfluenceDiagram, dialect: Dialect, about: Annotations | None = None
) -> list[tuple[Variable, str]]:
    """Each variable as a file will show it, and its note, which is empty if nothing changed.

    Where the format has titles, the variable and each state have one. `about` replaces the annotations.
    A formula is left for the writer to spell.
    """
    about = about or model.annotations
    variables = variables_of(model)
    for v, own in variables.items():
        if own.node and own.node.expression is not None:
            own = own._replace(node=None)
            variables[v] = own if dialect.cuts_formulas else own._replace(states=(), intervals=None)
    if dialect.only_tables:
        variables = {
            v: own.with_table(own.node.expanded() * own.weight) if own.node else own
            for v, own in variables.items()
        }
    lone = _lone(variables) if dialect.two_states else {}
    texts = _as_text(model.variables, "variables")
    stand_ins = _stand_ins(texts, dialect.holds_variable, "v", dialect.longest)
    names = dict(zip(variables, stand_ins, strict=True))
    states = {}
    padded = {}
    notes = []
    changes = []
    for v, own in variables.items():
        numeric = dialect.numeric and v not in lone
        written = _written_states(own, dialect, numeric)
        states[v] = dict(zip(own.states, written, strict=True))
        # Keyed by stand-in, not by position, so the note stays true if another tool reorders or renames.
        pairs = [("variable", names[v], v), *(("state", states[v][s], s) for s in own.states)]
        changed = [(kind, shown, str(true)) for kind, shown, true in pairs if str(shown) != str(true)]
        changes += changed
        facts = {f"{kind}.{shown}": true for kind, shown, true in changed}
        annotation = about[v]
        if (values := _values(v, annotation, own.states) if numeric else {}) or annotation.state_values:
            annotation = replace(annotation, state_values=values)
        if dialect.showable:
            captioner = Captioner(dialect.showable)
            annotation = _captioned(annotation, v, names[v], states[v], captioner)
            facts |= captioner.facts
        shown = as_edges(own.intervals) if own.intervals and numeric else None
        if own.intervals and shown != without_quantiles(own.intervals):
            facts[intervals_key(written)] = intervals_text(own.intervals)
        if v in lone:
            facts["padding"] = "impossible_2" if written == ["impossible"] else "impossible"
            padded[names[v]] = (*written, facts["padding"])
        variables[v] = own._replace(annotation=annotation, intervals=shown)
        notes.append(note_of(facts))
    if changes:
        _, stand_in, true = changes[0]
        warnings.warn(
            f"{dialect.title} cannot hold {len(changes):,} of the names, so other tools will show stand-ins, "
            f"such as {stand_in!r} for {true!r}. diffbayes reads the original names back",
            stacklevel=2,
        )
    if lone:
        warnings.warn(
            f"other tools need two states in {dialect.title}, so they will show the state 'impossible' for "
            f"{listed(list(lone), 3)}. diffbayes reads the file back without it",
            stacklevel=2,
        )
    spelled = restated({names[v]: own.renamed(names, states) for v, own in variables.items()}, padded)
    return list(zip(spelled.values(), notes, strict=True))


def network_name(model: BayesNet | InfluenceDiagram, dialect: Dialect) -> str:
    """The name that it had in its file, or a stand-in for that; empty if it had none."""
    if (name := model.annotations.name) and not dialect.holds_variable(name):
        (name,) = _stand_ins([name], dialect.holds_variable, "n", dialect.longest)
        warnings.warn(f"in {dialect.title}, the network's name becomes {name!r}", stacklevel=2)
    return name


def experience_of(
    model: BayesNet | InfluenceDiagram, spelled: list[tuple[Variable, str]]
) -> dict[str, np.ndarray]:
    """The counts behind the tables, by the file's names and with its padding."""
    known = model.experience if isinstance(model, BayesNet) else {}
    return {
        own.name: np.atleast_1d(np.broadcast_to(known[v], own.node.shape[1:]))
        for v, (own, _) in zip(model.variables, spelled, strict=True)
        if v in known and own.node
    }


def _written_states(own: Variable, dialect: Dialect, numeric: bool) -> list[Label]:
    if numeric and are_numbers(own.states):
        return list(own.states)
    return _stand_ins(_as_text(own.states, "states", own.name), dialect.holds_state, "s", dialect.longest)


def _captioned(
    true: Annotation, v: Label, name: str, states: Mapping[Label, Label], captioner: Captioner
) -> Annotation:
    titles = {
        state: captioner.title(f"title.{shown}", true.state_titles.get(state, ""), str(state), str(shown))
        for state, shown in states.items()
    }
    return replace(
        true,
        title=captioner.title("title", true.title, str(v), name),
        description=captioner.text("description", true.description),
        state_titles=titles,
    )


def _values(v: Label, annotation: Annotation, states: tuple[Label, ...]) -> dict[Label, float]:
    """The number that each state stands for, in order, if each has one."""
    values = {state: state for state in states} if are_numbers(states) else annotation.state_values
    if 0 < len(values) < len(states):
        warnings.warn(f"only some states of {v!r} have a value, so none is written", stacklevel=2)
    return {state: values[state] for state in states} if len(values) == len(states) else {}


def _lone(variables: Mapping[Label, Variable]) -> dict[Label, Variable]:
    """Those to pad. Each parent of one state doubles a table, so a network with very many goes without."""
    lone = {v: own for v, own in variables.items() if len(own.states) == 1 and own.kind != "utility"}
    added = sum(
        math.prod(own.node.shape) * (2 ** len(lone.keys() & {v, *own.parents}) - 1)
        for v, own in variables.items()
        if own.node
    )
    if added > _MAX_PADDING:
        return {}
    if decisions := [v for v, own in lone.items() if own.kind == "decision"]:
        reason = "a decision with one option would gain a second in this format; save as .json"
        raise FormatError(reason, variable=decisions[0])
    return lone


def _as_text(labels: tuple[Label, ...], what: str, variable: Label = None) -> list[str]:
    texts = list(map(str, labels))
    if len(set(texts)) < len(texts):
        text = Counter(texts).most_common(1)[0][0]
        twins = " and ".join(repr(label) for label in labels if str(label) == text)
        raise FormatError(
            f"the {what} {twins} are the same as text; rename one, or save as .json", variable=variable
        )
    return texts


def _stand_ins(texts: list[str], holds: Rule, prefix: str, longest: int | None) -> list[str]:
    """`texts`, with a distinct stand-in for each that the format cannot hold: near it, or an identifier."""
    taken = set(texts)
    uses = Counter[str]()
    result = []
    for text in texts:
        if not holds(text):
            stem = _HALF_OPEN.sub(r"\1[", text).translate(_MILD_CHANGES)  # [1, 2[ is ISO's way to write it
            if not holds(stem):
                stem = _identifier(text)[: longest and longest - _ROOM_TO_DIFFER]
                stem = stem if stem[:1].isalpha() and holds(stem) else f"{prefix}_{stem}"
            text = stem
            while text in taken:
                uses[stem] += 1
                text = f"{stem}_{uses[stem] + 1}"
            taken.add(text)
        result.append(text)
    return result


def _identifier(text: str) -> str:
    worded = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", text)
    letters = "".join(c for c in unicodedata.normalize("NFKD", worded) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[A-Za-z0-9]+", letters))
