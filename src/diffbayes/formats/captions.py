"""Titles and descriptions as a format can show them, and the facts for a note that undo any change.

A fact is keyed by a checksum of what is shown, so it lapses when someone edits that in another tool.
"""

import zlib
from collections.abc import Callable, Mapping

from diffbayes.network import Label
from diffbayes.network.annotations import Annotation

Facts = dict[str, str]


def keyed(part: str, shown: str) -> str:
    return f"{part}.{zlib.crc32(shown.encode(errors='surrogatepass')):x}"


class Captioner:
    """Collects the `facts` of one note. `showable` turns any text into one that the format holds."""

    def __init__(self, showable: Callable[[str], str]) -> None:
        self.facts: Facts = {}
        self._showable = showable

    def text(self, part: str, true: str) -> str:
        if (shown := self._showable(true)) != true:
            self.facts[keyed(part, shown)] = true
        return shown

    def title(self, part: str, title: str, label: str, stand_in: str) -> str:
        """Without a title, the true name is shown in its place, where the format allows."""
        if not title:
            return label if label and self._showable(label) == label else stand_in
        if title == stand_in != label:
            self.facts[keyed(part, title)] = title
        return self.text(part, title)


def true_text(facts: Facts, part: str, shown: str) -> str:
    return facts.get(keyed(part, shown), shown) if facts else shown


def true_title(facts: Facts, part: str, shown: str, *names: Label) -> str:
    """A title that only repeats a name is none."""
    untitled = "" if shown in map(str, names) else shown
    return facts.get(keyed(part, shown), untitled) if facts else untitled


def restored(shown: Annotation, facts: Facts, name: str, states: Mapping[Label, Label]) -> Annotation:
    """The annotation of the variable that the file calls `name`. `states` has the true name of each."""
    titles = {
        s: true_title(facts, f"title.{s}", title, s, states.get(s)) for s, title in shown.state_titles.items()
    }
    title = true_title(facts, "title", shown.title, name, facts.get(f"variable.{name}", name))
    description = true_text(facts, "description", shown.description)
    return Annotation(title, description, shown.position, titles, shown.state_values).for_states(states)
