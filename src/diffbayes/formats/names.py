"""Names and lone states that a format cannot hold: stand-ins for other tools, and a note to undo them."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

import numpy as np

from diffbayes.errors import FormatError, listed
from diffbayes.formats.captions import Captioner, Facts, keyed, restored
from diffbayes.formats.levels import (
    are_numbers,
    as_edges,
    edges_of,
    intervals_in,
    intervals_text,
    without_quantiles,
)
from diffbayes.network import Annotation, BayesNet, Intervals, Label, Structure

NOTE_KEY = "diffbayes_names"
"""The property or attribute of a variable that holds its note."""

Rule = Callable[[str], object]
"""Tells whether a format can hold a name as it is."""

# Without these, the stand-ins of "<5" and ">5", or of "[-1, 2)" and "[1, 2)", could not be told apart.
_SIGNS = {"<=": "le", "≤": "le", ">=": "ge", "≥": "ge", "<": "lt", ">": "gt", "-": "minus", "∞": "inf"}
_SIGN = re.compile(r"[<>]=?|[≤≥∞]|(?<![^\s\[(,<>=≤≥eE])-(?=[\d.∞]|inf)")
_MAX_PADDING = 1_000_000  # table entries
_ROOM_TO_DIFFER = 10  # characters, for a prefix and a count
_HALF_OPEN = re.compile(r"\A(\[[^()]*+)\)")
_MILD_CHANGES = str.maketrans({"(": "[", ")": "]", "%": " percent"})


class Node(NamedTuple):
    """A variable as a file will spell it. `note` is empty if nothing changed."""

    name: str
    states: list[str]
    parents: list[str]
    table: np.ndarray
    note: str
    annotation: Annotation
    """As it is shown. Where the format has titles, the variable and each state have one."""
    edges: list[float]
    """Of its intervals, where the format has those."""
    values: list[float]
    """Of its states, where the format has those. If it is `numbered`, they are the states."""
    numbered: bool
    kind: str = "chance"


def spell(
    net: BayesNet,
    title: str,
    holds_variable: Rule,
    holds_state: Rule,
    two_states: bool = False,
    *,
    showable: Callable[[str], str] | None = None,
    numeric: bool = False,
    longest: int | None = None,
    expand: bool = True,
) -> list[Node]:
    """The network's variables for the format called `title`. Warns if any name needs a stand-in.

    With `two_states`, a variable of one state gets an impossible second: bnlearn and pyAgrum need two.
    A format with titles gives `showable`, as `Captioner` takes it. A `numeric` one has intervals and
    numbered states. `longest` is its limit on a name. Without `expand`, a noisy node's table is its leak.
    """
    tables = _padded_tables(net) if two_states else net.tables
    if not expand:
        tables = {v: net.noisy[v].leak if v in net.noisy else tables[v] for v in net.variables}
    lone = [v for v in net.variables if len(tables[v]) > len(net.states[v])]
    labels = dict(zip(net.variables, _as_text(net.variables, "variables"), strict=True))
    names = dict(
        zip(net.variables, _stand_ins(list(labels.values()), holds_variable, "v", longest), strict=True)
    )
    nodes, changes = [], []
    for v in net.variables:
        texts = _as_text(net.states[v], "states", v)
        has_numbers, intervals = numeric and len(tables[v]) == len(texts), net.intervals.get(v)
        numbered = has_numbers and are_numbers(net.states[v])
        states = texts if numbered else _stand_ins(texts, holds_state, "s", longest)
        # Keyed by stand-in, not by position, so the note stays true if another tool reorders or renames.
        pairs = [("variable", names[v], labels[v])]
        pairs += [("state", *pair) for pair in zip(states, texts, strict=True)]
        changed = [(kind, written, true) for kind, written, true in pairs if written != true]
        facts = [(f"{kind}.{written}", true) for kind, written, true in changed]
        annotation = Annotation(position=net.annotations[v].position)
        if showable:
            captioner = Captioner(showable)
            annotation = _captioned(net, v, names[v], states, captioner)
            facts += captioner.facts.items()
        as_levels = as_edges(intervals) if intervals and has_numbers else None
        if intervals and as_levels != without_quantiles(intervals):
            facts.append((_intervals_key(states), intervals_text(intervals)))
        edges = edges_of(intervals) if intervals and as_levels else []
        values = list(net.states[v]) if numbered else _values(net, v) if has_numbers else []
        if len(tables[v]) > len(states):
            states.append("impossible_2" if states == ["impossible"] else "impossible")
            facts.append(("padding", states[1]))
        note = urlencode(facts, errors="surrogatepass")
        parents = [names[p] for p in net.parents[v]]
        nodes.append(Node(names[v], states, parents, tables[v], note, annotation, edges, values, numbered))
        changes += changed
    if changes:
        _, written, true = changes[0]
        warnings.warn(
            f"{title} cannot hold {len(changes):,} of the names, so other tools will show stand-ins, such as "
            f"{written!r} for {true!r}. diffbayes reads the original names back",
            stacklevel=2,
        )
    if lone:
        warnings.warn(
            f"other tools need two states in {title}, so they will show the state 'impossible' for "
            f"{listed(lone, 3)}. diffbayes reads the file back without it",
            stacklevel=2,
        )
    return nodes


def _captioned(net: BayesNet, v: Label, name: str, states: list[str], captioner: Captioner) -> Annotation:
    true = net.annotations[v]
    titles = {
        written: captioner.title(f"title.{written}", true.state_titles.get(state, ""), str(state), written)
        for state, written in zip(net.states[v], states, strict=True)
    }
    title = captioner.title("title", true.title, str(v), name)
    return Annotation(title, captioner.text("description", true.description), true.position, titles)


def _values(net: BayesNet, v: Label) -> list[float]:
    values = net.annotations[v].state_values
    if 0 < len(values) < len(net.states[v]):
        warnings.warn(f"only some states of {v!r} have a value, so none is written", stacklevel=2)
    return [values[state] for state in net.states[v]] if len(values) == len(net.states[v]) else []


def _intervals_key(states: Sequence[Label]) -> str:
    return keyed("intervals", "\n".join(map(str, states)))


def _padded_tables(net: BayesNet) -> Mapping[Label, np.ndarray]:
    """Each parent of one state doubles a table, so a network with very many goes without."""
    shapes = {v: [max(size, 2) for size in table.shape] for v, table in net.tables.items()}
    if not 0 < sum(math.prod(shapes[v]) - net.tables[v].size for v in shapes) <= _MAX_PADDING:
        return net.tables
    return {
        v: np.broadcast_to(table if len(table) > 1 else np.concatenate([table, 0 * table]), shapes[v])
        for v, table in net.tables.items()
    }


def note_in(property_text: str) -> str | None:
    """The note, if this free-text property is one."""
    key, _, note = property_text.partition("=")
    return note.strip() if key.strip() == NOTE_KEY else None


def facts_in(note: str, variable: Label = None) -> Facts:
    try:
        return dict(parse_qsl(note, keep_blank_values=True, errors="surrogatepass")) if note else {}
    except ValueError:
        raise FormatError(f"its {NOTE_KEY} property is damaged", variable=variable) from None


def restore_names(net: BayesNet, notes: Mapping[str, str]) -> BayesNet:
    """The network with the names, captions and intervals that the notes of its variables record."""
    names, states, kept, annotations, cuts = {}, {}, {}, {}, {}
    for v in net.variables:
        true = facts_in(notes.get(v, ""), v)
        names[v] = true.get(f"variable.{v}", v)
        # The padding stays if another tool has put it to use.
        padded = net.states[v][1:] == (true.get("padding"),) and not (net.noisy or net.tables[v][1].any())
        kept[v] = slice(1 if padded else None)
        written = net.states[v][kept[v]]
        states[names[v]] = [true.get(f"state.{state}", state) for state in written]
        if v in net.annotations.variables:
            spelled = dict(zip(written, states[names[v]], strict=True))
            annotations[names[v]] = restored(net.annotations[v], true, v, spelled)
        if intervals := _true_intervals(true, v, written, net.intervals.get(v)):
            cuts[names[v]] = intervals
    if len(states) < len(names):
        raise FormatError(f"the {NOTE_KEY} properties give two variables the same name")
    parents: Structure = net.dag
    if tuple(states) != net.variables:
        parents = {names[v]: [names[p] for p in net.parents[v]] for v in net.variables}
    spellings = {v: dict(zip(net.states[v], states[names[v]], strict=False)) for v in net.variables}
    tables = {
        names[v]: table[tuple(kept[u] for u in (v, *net.parents[v]))]
        if isinstance(table, np.ndarray)
        else table.renamed(names, spellings)
        for v, table in net.definitions.items()
    }
    return BayesNet(
        parents, tables, states, cuts, annotations=replace(net.annotations, variables=annotations)
    )


def _true_intervals(
    facts: Facts, v: str, states: Sequence[Label], shown: Intervals | None
) -> Intervals | None:
    """Those of the note, unless another tool has since changed the states or their bounds."""
    if (text := facts.get(_intervals_key(states))) is None:
        if shown is None and any(key.startswith("intervals.") for key in facts):
            warnings.warn(f"the states of {v!r} were changed, so they are no longer intervals", stacklevel=2)
        return shown
    try:
        noted = intervals_in(text)
    except ValueError:
        raise FormatError(f"its {NOTE_KEY} property is damaged", variable=v) from None
    return noted if shown is None or as_edges(noted) == shown else shown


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
    taken, uses, result = set(texts), Counter[str](), []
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
