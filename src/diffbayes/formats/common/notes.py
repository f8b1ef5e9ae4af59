"""The note beside a variable: the facts that undo what a format made of its names, captions and intervals.

A fact about a text is keyed by a checksum of what is shown, so it lapses when someone edits that elsewhere.
"""

import warnings
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import parse_qsl, urlencode

from diffbayes.errors import FormatError
from diffbayes.formats.common.levels import have_same_edges, intervals_in
from diffbayes.network import Annotation, Intervals, Label
from diffbayes.network.variable import Variable

NOTE_KEY = "diffbayes_names"
"""The property or attribute of a variable that holds its note."""

Facts = dict[str, str]


def note_of(facts: Facts) -> str:
    return urlencode(facts, errors="surrogatepass")


def facts_in(note: str, variable: Label = None) -> Facts:
    try:
        return dict(parse_qsl(note, keep_blank_values=True, errors="surrogatepass")) if note else {}
    except ValueError:
        raise FormatError(f"its {NOTE_KEY} property is damaged", variable=variable) from None


def intervals_key(states: Sequence[Label]) -> str:
    return _keyed("intervals", "\n".join(map(str, states)))


def _keyed(part: str, shown: str) -> str:
    return f"{part}.{zlib.crc32(shown.encode(errors='surrogatepass')):x}"


class Captioner:
    """Collects the `facts` of one note. `showable` turns any text into one that the format holds."""

    def __init__(self, showable: Callable[[str], str]) -> None:
        self.facts: Facts = {}
        self._showable = showable

    def text(self, part: str, true: str) -> str:
        if (shown := self._showable(true)) != true:
            self.facts[_keyed(part, shown)] = true
        return shown

    def title(self, part: str, title: str, label: str, stand_in: str) -> str:
        """Without a title, the true name is shown in its place, where the format allows."""
        if not title:
            return label if label and self._showable(label) == label else stand_in
        if title == stand_in != label:
            self.facts[_keyed(part, title)] = title
        return self.text(part, title)


def true_text(facts: Facts, part: str, shown: str) -> str:
    return facts.get(_keyed(part, shown), shown) if facts else shown


def without_padding(
    variables: Mapping[Label, Variable], notes: Mapping[Label, str]
) -> dict[Label, tuple[Label, ...]]:
    """The one state of each variable that was given a second, unless another tool has put that to use."""
    return {
        v: own.states[:1]
        for v, note in notes.items()
        if (own := variables[v]).states[1:] == (facts_in(note, v).get("padding"),)
        and own.node
        and own.node.is_table
        and not own.node.expanded()[1].any()
    }


def restored(variables: Mapping[Label, Variable], notes: Mapping[Label, str]) -> list[Variable]:
    """The variables with the names, captions and intervals that their notes record."""
    facts = {v: facts_in(note, v) for v, note in notes.items()}
    names = {v: true.get(f"variable.{v}", v) for v, true in facts.items()}
    states = {v: {s: true.get(f"state.{s}", s) for s in variables[v].states} for v, true in facts.items()}
    if len({names.get(v, v) for v in variables}) < len(variables):
        raise FormatError(f"the {NOTE_KEY} properties give two variables the same name")
    found = []
    for v, own in variables.items():
        if own.annotation.title or own.annotation.description or own.annotation.state_titles:
            own = own._replace(annotation=_true_captions(own, facts.get(v, {})))
        if v in facts:
            own = own._replace(intervals=_true_intervals(own, facts[v]))
        found.append(own.renamed(names, states) if facts else own)
    return found


def _true_captions(own: Variable, facts: Facts) -> Annotation:
    def title(part: str, shown: str, kind: str, name: Label) -> str:
        only_repeats_name = shown in (str(name), facts.get(f"{kind}.{name}"))
        return facts.get(_keyed(part, shown), "" if only_repeats_name else shown)

    shown = own.annotation
    return replace(
        shown,
        title=title("title", shown.title, "variable", own.name),
        description=true_text(facts, "description", shown.description),
        state_titles={s: title(f"title.{s}", text, "state", s) for s, text in shown.state_titles.items()},
    )


def _true_intervals(own: Variable, facts: Facts) -> Intervals | None:
    """Those of the note, unless another tool has since changed the states or their bounds."""
    shown = own.intervals
    if (text := facts.get(intervals_key(own.states))) is None:
        if shown is None and any(key.startswith("intervals.") for key in facts):
            warnings.warn(
                f"the states of {own.name!r} were changed, so they are no longer intervals", stacklevel=2
            )
        return shown
    try:
        noted = intervals_in(text)
    except ValueError:
        raise FormatError(f"its {NOTE_KEY} property is damaged", variable=own.name) from None
    return noted if shown is None or have_same_edges(noted, shown) else shown
